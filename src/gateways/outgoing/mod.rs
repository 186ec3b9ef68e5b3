//! What the daemon sends: mail, through `smtp.relay`, and the webhook.

mod connect;
mod links;
mod notices;
mod release;
mod schedule;
mod webhook;

use std::time::Duration;

use anyhow::Context;
use lettre::transport::smtp::extension::Extension;

use crate::metrics::Failure;
use crate::settings::{Settings, SmtpSettings};

pub use links::{LinkKey, Ticket};
pub use notices::{Digested, described};
pub use schedule::Schedule;
pub use webhook::Webhook;

/// Carries the pass with which our own mail gets by our own milter, which removes it.
pub const PASS_HEADER: &str = "X-Phishweir-Pass";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Courier {
    smtp: SmtpSettings,
    host: String,
}

impl Courier {
    pub fn new(settings: &Settings) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
        Self {
            smtp: settings.smtp.clone(),
            host: host.map_or("localhost".into(), |name| name.trim().into()),
        }
    }

    /// One recipient a time, so that each has an answer of their own and learns of no other.
    /// The addresses go out as they came in, which lettre's own address type would not allow.
    async fn send(&self, from: &str, to: &str, pass: &str, message: &[u8]) -> anyhow::Result<()> {
        let relay = &self.smtp.relay;
        let converse = async {
            let mut smtp = self.connect().await?;
            let mut mail = format!("MAIL FROM:<{from}>");
            for (is_plain, extension, parameter) in [
                (
                    message.is_ascii(),
                    Extension::EightBitMime,
                    " BODY=8BITMIME",
                ),
                (
                    from.is_ascii() && to.is_ascii(),
                    Extension::SmtpUtfEight,
                    " SMTPUTF8",
                ),
            ] {
                if !is_plain && smtp.server_info().supports_feature(extension) {
                    mail.push_str(parameter);
                }
            }
            for command in [&mail, &format!("RCPT TO:<{to}>"), "DATA"] {
                smtp.command(format!("{command}\r\n")).await?;
            }
            let pass = format!("{PASS_HEADER}: {pass}\r\n");
            smtp.message_iter([pass.as_bytes(), message].into_iter())
                .await?;
            anyhow::Ok(smtp)
        };
        let sent = tokio::time::timeout(PATIENCE, converse).await;
        let mut smtp = (sent.context("no answer in time").flatten())
            .inspect_err(|_| Failure::Relay.count())
            .with_context(|| format!("{relay} (`smtp.relay`) did not take it"))?;
        // The message is the relay's by now, whatever it says to QUIT.
        _ = tokio::time::timeout(PATIENCE, smtp.abort()).await;
        Ok(())
    }
}
