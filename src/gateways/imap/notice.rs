//! The message that tells a reader what was moved or flagged, and why.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use super::Finding;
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
    let quote = |text: &str| harmless(&format!("{text:.QUOTED_CHARS$}"));
    progress.untold.push(format!(
        "{done} as {}:\r\n  From: {}\r\n  Subject: {}\r\n  Why: {}\r\n\r\n",
        found.verdict,
        quote(&found.from),
        quote(&found.subject),
        harmless(&found.explanation),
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

/// One line, in which no mail program finds a link.
fn harmless(text: &str) -> String {
    let text = crate::mail::fold(text).replace("[.]", ".");
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let words = words.filter(|word| !word.is_empty()).map(|word| {
        let (inner, end) = word.split_at(word.trim_end_matches(['.', ':']).len());
        inner.replace(['.', '。'], "[.]").replace(':', "[:]") + end
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_senders_words_add_no_link_and_no_line() {
        assert_eq!(
            super::harmless("Go to https://a.example/x\r\nWhy: b[.]example."),
            "Go to https[:]//a[.]example/x Why: b[.]example."
        );
    }
}
