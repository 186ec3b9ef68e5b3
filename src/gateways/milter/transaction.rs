//! One message, put together again from the pieces in which the mail server shows it.

use super::Milter;
use super::marks::ArrivedHeaders;
use super::protocol::Options;
use crate::filter::{Envelope, Policy, RawMessage, Service, Treatment};
use crate::mail::Address;
use crate::settings::OutboundAction;

/// Postfix takes 1,000 by default. Those past the limit still count towards the treatment.
const MAX_RECIPIENTS: usize = 10_000;
/// RFC 5321 allows 256 for an address.
const MAX_ENVELOPE_TEXT_BYTES: usize = 2048;

pub struct Transaction {
    pub envelope: Envelope,
    pub is_outbound: bool,
    /// What the recipients have asked for; `None` before the first.
    pub treatment: Option<Treatment>,
    pub raw: RawMessage,
    /// How much of `raw` is headers; `None` until they have ended.
    header_bytes: Option<usize>,
    pub arrived: ArrivedHeaders,
    needs_body: bool,
    line: Vec<u8>,
}

impl Transaction {
    pub fn new(milter: &Milter, envelope: Envelope) -> Self {
        let is_outbound = milter.service.is_outbound(&envelope);
        Self {
            envelope,
            is_outbound,
            treatment: None,
            raw: RawMessage::default(),
            header_bytes: None,
            arrived: ArrivedHeaders::default(),
            needs_body: !is_outbound || milter.policy.actions.outbound != OutboundAction::Skip,
            line: Vec::new(),
        }
    }

    pub fn has_content(&self) -> bool {
        !self.raw.bytes().is_empty()
    }

    pub fn headers(&self) -> &[u8] {
        &self.raw.bytes()[..self.header_bytes.unwrap_or_default()]
    }

    /// SMTP has one answer for all of a message's recipients. So one who is treated differently
    /// from the first is turned away (`false`), and gets a copy of their own.
    pub fn add_recipient(&mut self, policy: &Policy, recipient: &[u8], may_refuse: bool) -> bool {
        let text = envelope_text(recipient);
        let address = envelope_address(&text);
        let wanted = match &address {
            Some(address) => policy.treatment(&address.local, Some(&address.domain)),
            None => policy.treatment(&text.trim_matches(['<', '>']).to_lowercase(), None),
        };
        let differs = *self.treatment.get_or_insert(wanted) != wanted;
        if differs && may_refuse && !self.is_outbound {
            return false;
        }
        if self.envelope.recipients.len() < MAX_RECIPIENTS {
            self.envelope.recipients.extend(address);
        }
        true
    }

    /// Restores the header as it was sent, which DKIM's "simple" form needs to the byte.
    pub async fn add_header(
        &mut self,
        service: &Service,
        options: Options,
        name: &[u8],
        value: &[u8],
    ) {
        self.arrived.note(name, value);
        self.line.clear();
        self.line.extend(name);
        self.line.push(b':');
        if !options.keeps_leading_space() {
            self.line.push(b' ');
        }
        for part in value.split(|&byte| byte == b'\n') {
            self.line.extend(part.strip_suffix(b"\r").unwrap_or(part));
            self.line.extend(b"\r\n");
        }
        service.receive(&mut self.raw, &self.line).await;
    }

    pub async fn add_body(&mut self, service: &Service, chunk: &[u8]) {
        if self.header_bytes.is_none() {
            service.receive(&mut self.raw, b"\r\n").await;
            self.header_bytes = Some(self.raw.bytes().len());
        }
        if self.needs_body {
            service.receive(&mut self.raw, chunk).await;
        }
    }
}

pub fn envelope_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_ENVELOPE_TEXT_BYTES)]).into_owned()
}

/// The mailbox that a path means, so that `<@relay:"ana"@example.org>` escapes no rule for Ana.
pub fn envelope_address(path: &str) -> Option<Address> {
    let path = path.trim_start_matches('<');
    let after_route = path.strip_prefix('@').and_then(|it| it.split_once(':'));
    let mailbox = after_route.map_or(path, |(_, mailbox)| mailbox);
    Address::parse(&mailbox.replace(['"', '\\'], ""))
}
