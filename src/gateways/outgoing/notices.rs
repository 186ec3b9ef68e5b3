//! Digests for recipients, and the warning before unreviewed mail expires.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Context;
use jiff::Timestamp;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use tokio::sync::Mutex;

use super::{Courier, LinkKey, Ticket};
use crate::explain::inert;
use crate::filter::desk::{Desk, Label, Row, days};
use crate::store::Duty;

const ITEMS_PER_DIGEST: usize = 100;
const SHOWN_CHARS: usize = 300;

/// The schedule and a command must not both announce one message.
static ANNOUNCING: Mutex<()> = Mutex::const_new(());

/// Who was sent a digest, and whose the relay did not take.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Digested {
    pub sent: Vec<String>,
    /// With the reason.
    pub failed: BTreeMap<String, String>,
}

impl Courier {
    /// Tells each recipient who `is_due` of the mail that is newly held from them.
    pub async fn send_digests(
        &self,
        desk: &Desk,
        is_due: impl Fn(&str) -> bool,
    ) -> anyhow::Result<Digested> {
        let (_turn, settings) = (ANNOUNCING.lock().await, &desk.settings);
        let base = settings.http.public_url.as_ref();
        let base = base.context("digests need `http.public_url`")?.to_string();
        let _only_host = desk.memory.store.turn(Duty::Announcing).await?;
        let key = LinkKey::load_or_create(&desk.memory.store).await?;
        let expires = Timestamp::now() + days(settings.digest.link_days.get());

        let mut rows = desk.unannounced().await?;
        rows.retain(|row| {
            row.label
                .as_ref()
                .is_none_or(|it| it.label != Label::Phishing)
        });
        let mut by_recipient = BTreeMap::<&str, Vec<&Row>>::new();
        for row in &rows {
            for to in row.held_for.iter().filter(|to| is_due(to)) {
                by_recipient.entry(to).or_default().push(row);
            }
        }
        let link = |row: &Row, to: &str| {
            let recipient = row
                .record
                .recipients
                .iter()
                .take_while(|it| *it != to)
                .count();
            let token = key.sign(Ticket {
                message: row.record.id,
                recipient,
                expires,
            });
            format!("{}/held/{token}", base.trim_end_matches('/'))
        };

        let mut digested = Digested::default();
        for (to, rows) in by_recipient {
            let send = async {
                for rows in rows.chunks(ITEMS_PER_DIGEST) {
                    let subject = format!("{} held for you", messages(rows.len()));
                    let text = digest_text(rows, expires, |row| link(row, to));
                    self.notify(desk, to, &subject, text).await?;
                    for row in rows {
                        desk.note_announced(row.record.id, to.into()).await?;
                    }
                }
                anyhow::Ok(())
            };
            match send.await.map_err(|error| format!("{error:#}")) {
                Ok(()) => digested.sent.push(to.into()),
                Err(error) => {
                    tracing::warn!(to, error, "cannot send a digest");
                    digested.failed.insert(to.into(), error);
                }
            }
        }
        Ok(digested)
    }

    /// Says whether there was anything to warn of.
    pub(super) async fn warn_of_expiry(&self, desk: &Desk) -> anyhow::Result<bool> {
        let (now, quarantine) = (Timestamp::now(), &desk.settings.quarantine);
        let expiring = desk.expiring(now).await?;
        if expiring.is_empty() {
            return Ok(false);
        }
        let subject = format!("{} will expire unreviewed", messages(expiring.len()));
        tracing::warn!(
            messages = expiring.len(),
            "held mail will expire unreviewed"
        );
        if let Some(to) = &quarantine.notify {
            let mut text = String::from(
                "Nobody has released or labelled this held mail, which will be deleted in three\n\
                 days. `phishweir quarantine show ID` describes each message.\n\n",
            );
            expiring.iter().for_each(|id| _ = writeln!(text, "{id}"));
            self.notify(desk, &to.to_string(), &subject, text).await?;
        }
        for id in expiring {
            desk.note_warned(id, now).await?;
        }
        Ok(true)
    }

    async fn notify(
        &self,
        desk: &Desk,
        to: &str,
        subject: &str,
        text: String,
    ) -> anyhow::Result<()> {
        let (_, domain) = to.rsplit_once('@').context("the address has no domain")?;
        let from = self.smtp.from.as_ref().map(ToString::to_string);
        let login = self.smtp.relay.user.as_ref();
        let from = from.or_else(|| login.filter(|user| user.contains('@')).cloned());
        let from = from.unwrap_or_else(|| format!("postmaster@{domain}"));
        // With no sender in the envelope, it cannot start a loop of bounces or absence notes. But
        // a provider lets a login send only as itself.
        let sender = login.map_or(String::new(), |_| from.clone());
        let from = Mailbox::new(Some("Mail quarantine".into()), from.parse()?);
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let message = Message::builder()
            // The envelope is what delivers it, also to an address that lettre cannot write.
            .to(to.parse().unwrap_or_else(|_| from.clone()))
            .from(from)
            .subject(subject)
            .message_id(Some(format!(
                "<{:x}@{}>",
                rand::random::<u128>(),
                self.host
            )))
            .header(ContentType::TEXT_PLAIN)
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
            .body(text)?;
        let message = message.formatted();
        let pass = desk.passes.issue(to, &message).await?;
        self.send(&sender, to, &pass, &message).await
    }
}

fn messages(count: usize) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}

fn digest_text(rows: &[&Row], expires: Timestamp, link: impl Fn(&Row) -> String) -> String {
    let mut text = String::from(
        "This mail was held because it looks like phishing. If you do not want it, do nothing.\n",
    );
    for row in rows {
        text.push('\n');
        for (name, value) in described(row) {
            _ = writeln!(text, "{:9} {value}", format!("{name}:"));
        }
        let offer = match row.is_releasable() {
            true => "To release it:",
            false => "To ask your security team for it:",
        };
        _ = writeln!(text, "{offer}\n{}", link(row));
    }
    let day = expires.strftime("%F");
    text + &format!("\nThe links work until {day}. They never ask for a password.\n")
}

/// What a recipient is told about a held message. No other recipient is in it.
pub fn described(row: &Row) -> [(&'static str, String); 4] {
    let record = &row.record;
    let quote = |text: &str| inert(&format!("{text:.SHOWN_CHARS$}"));
    [
        ("From", quote(&record.from)),
        ("Subject", quote(&record.subject)),
        ("Received", record.time.strftime("%F %R UTC").to_string()),
        ("Why", inert(&record.explanation)),
    ]
}
