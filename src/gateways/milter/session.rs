//! One connection from the mail server, which may carry many messages.

use std::ops::ControlFlow;
use std::pin::pin;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Milter;
use super::connection::{Connection, ConnectionError};
use super::outcome;
use super::protocol::{
    Command, LOGIN_MACRO, Options, Packet, Peer, ProtocolError, QUEUE_ID_MACRO, Reply,
};
use super::transaction::{Transaction, envelope_address, envelope_text};
use crate::filter::Envelope;
use crate::gateways::listener::Stream;
use crate::settings::Banner;

/// RFC 5321 4.5.3.1.10: the sender delivers to the recipients so far, then comes back for this one.
const SEND_SEPARATELY: &str = "452 4.5.3 Too many recipients: send to this one separately";

pub struct Session<'a> {
    milter: &'a Milter,
    connection: Connection,
    options: Option<Options>,
    peer: Peer,
    helo: Option<String>,
    /// From the macros that precede MAIL.
    user: Option<String>,
    queue_id: Option<String>,
    transaction: Option<Transaction>,
}

impl<'a> Session<'a> {
    pub fn new(milter: &'a Milter, stream: Stream) -> Self {
        Self {
            milter,
            connection: Connection::new(stream),
            options: None,
            peer: Peer::default(),
            helo: None,
            user: None,
            queue_id: None,
            transaction: None,
        }
    }

    pub async fn run(mut self, stop: &CancellationToken) -> Result<(), ConnectionError> {
        let settings = &self.milter.settings;
        let [idle, stall] = [settings.idle_seconds, settings.stall_seconds]
            .map(|seconds| Duration::from_secs(seconds.get().into()));
        let mut stopped = pin!(stop.cancelled());
        loop {
            while let Some(packet) = self.connection.next_buffered()? {
                if self.obey(&packet).await?.is_break() {
                    return Ok(());
                }
                self.connection.flush(stall).await?;
            }
            // Until the content starts the server waits on its SMTP client, who may be slow.
            let in_content = self.transaction.as_ref().is_some_and(|it| it.has_content());
            let may_idle = self.options.is_some() && !in_content;
            let is_open = tokio::select! {
                biased;
                filled = self.connection.fill(if may_idle { idle } else { stall }) => filled?,
                () = &mut stopped, if self.transaction.is_none() => false,
            };
            if !is_open {
                return Ok(());
            }
        }
    }

    async fn obey(&mut self, packet: &Packet) -> Result<ControlFlow<()>, ProtocolError> {
        let Milter {
            service, policy, ..
        } = self.milter;
        let out_of_turn = || ProtocolError::Command(packet.letter);
        let command = packet.command()?;
        if let Command::Negotiate(offer) = command {
            let edits_body = policy.actions.banner != Banner::None;
            let agreed = offer.agree(policy.may_differ_by_recipient(), edits_body)?;
            self.connection.queue(Reply::Negotiate(agreed));
            self.options = Some(agreed);
        }
        let options = self.options.ok_or_else(out_of_turn)?;

        let mut reply = Reply::Continue;
        match command {
            Command::Negotiate(_) | Command::Unneeded => {}
            Command::Macros(macros) => {
                if let Some(user) = macros.get(LOGIN_MACRO) {
                    self.user = Some(envelope_text(user));
                }
                // It comes again before every header.
                let known = self.queue_id.as_deref().map(str::as_bytes);
                if let Some(id) = macros.get(QUEUE_ID_MACRO).filter(|&id| Some(id) != known) {
                    self.queue_id = Some(envelope_text(id));
                }
            }
            Command::Connect(peer) => self.peer = peer,
            Command::Helo(name) => self.helo = Some(envelope_text(name)),
            Command::Mail(sender) => self.begin(sender),
            Command::Recipient(recipient) => {
                let transaction = self.transaction.as_mut().ok_or_else(out_of_turn)?;
                let may_refuse = options.awaits_reply(packet.letter);
                if !transaction.add_recipient(policy, recipient, may_refuse) {
                    reply = Reply::Refuse(SEND_SEPARATELY);
                }
            }
            Command::Header(name, value) => {
                let transaction = self.transaction.as_mut().ok_or_else(out_of_turn)?;
                transaction.add_header(service, options, name, value).await;
            }
            Command::Body(chunk) => {
                let transaction = self.transaction.as_mut().ok_or_else(out_of_turn)?;
                transaction.add_body(service, chunk).await;
            }
            Command::End(chunk) => {
                let mut transaction = self.transaction.take().ok_or_else(out_of_turn)?;
                transaction.add_body(service, chunk).await;
                transaction.envelope.queue_id = self.queue_id.take();
                let outcome = outcome::decide(self.milter, transaction).await;
                outcome.send(&mut self.connection, options);
                self.forget_message();
            }
            Command::Abort => self.forget_message(),
            Command::NextClient => {
                self.forget_message();
                (self.peer, self.helo) = Default::default();
            }
            Command::Quit => return Ok(ControlFlow::Break(())),
        }
        if options.awaits_reply(packet.letter) {
            self.connection.queue(reply);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn begin(&mut self, sender: &[u8]) {
        let envelope = Envelope {
            client: self.peer.address,
            helo: self.helo.clone(),
            sender: envelope_address(&envelope_text(sender)),
            user: self.user.take(),
            is_local_submission: self.peer.is_local_submission(),
            ..Envelope::default()
        };
        self.transaction = Some(Transaction::new(self.milter, envelope, sender));
    }

    fn forget_message(&mut self) {
        (self.transaction, self.user, self.queue_id) = Default::default();
    }
}
