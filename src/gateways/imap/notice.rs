//! The message that tells a reader what was moved or flagged, and why.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use super::Finding;
use crate::explain::inert;
use crate::settings::ImapAction;
use crate::store::Progress;

const MOST_PARAGRAPHS: usize = 50;
const QUOTED_CHARS: usize = 120;
/// Makes lines of 76 characters in Base64.
const LINE_BYTES: usize = 57;

pub fn add(progress: &mut Progress, found: &Finding) {
    if progress.untold.len() >= MOST_PARAGRAPHS {
        progress.untold_more += 1;
        return;
    }
    let done = match found.action {
        ImapAction::Move => "Moved to this folder",
        _ => "Flagged in your inbox",
    };
    let quote = |text: &str| inert(&format!("{text:.QUOTED_CHARS$}"));
    progress.untold.push(format!(
        "{done} as {}:\r\n  From: {}\r\n  Subject: {}\r\n  Why: {}\r\n\r\n",
        found.verdict,
        quote(&found.from),
        quote(&found.subject),
        inert(&found.explanation),
    ));
}

pub fn compose(mark: &str, progress: &Progress, now: Timestamp) -> Vec<u8> {
    let mut text = progress.untold.concat();
    if progress.untold_more > 0 {
        text += &format!("And {} more.\r\n\r\n", progress.untold_more);
    }
    text += "If a message in this folder is genuine, drag it back to your inbox, where it will \
        stay. If you find phishing in your inbox, drag it here. This notice has no links and \
        never asks you for anything else.\r\n";
    let subject = match progress.untold.len() + progress.untold_more as usize {
        1 => "Why a message was moved or flagged".into(),
        count => format!("Why {count} messages were moved or flagged"),
    };
    let mut notice = format!(
        "{mark}From: phishweir <notice@phishweir.invalid>\r\n\
        Subject: {subject}\r\n\
        Date: {}\r\n\
        Message-ID: <{:032x}@phishweir.invalid>\r\n\
        Auto-Submitted: auto-generated\r\n\
        MIME-Version: 1.0\r\n\
        Content-Type: text/plain; charset=utf-8\r\n\
        Content-Transfer-Encoding: base64\r\n\r\n",
        now.strftime("%a, %d %b %Y %H:%M:%S %z"),
        rand::random::<u128>(),
    );
    for line in text.as_bytes().chunks(LINE_BYTES) {
        notice += &(BASE64_STANDARD.encode(line) + "\r\n");
    }
    notice.into()
}
