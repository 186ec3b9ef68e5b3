//! The warning at the top of flagged mail.

use super::Verdict;
use crate::mail::Notice;

/// The message with a banner. `None` if it is to stay as it is: unflagged, signed, encrypted, or
/// with a broken header.
pub fn with_banner(raw: &[u8], verdict: Verdict, explanation: &str) -> Option<Vec<u8>> {
    notice(verdict, explanation)?.put_on(raw)
}

/// The message as it was sent, if it has the banner for this very verdict and explanation.
pub fn without_banner(raw: &[u8], verdict: Verdict, explanation: &str) -> Option<Vec<u8>> {
    notice(verdict, explanation)?.take_off(raw)
}

fn notice(verdict: Verdict, text: &str) -> Option<Notice<'_>> {
    let (heading, border, background) = match verdict {
        Verdict::Phishing => ("Warning: this looks like phishing.", "#b3261e", "#fdecea"),
        Verdict::Suspicious => ("Caution: this may be phishing.", "#9a6700", "#fff6dd"),
        Verdict::Clean | Verdict::Unchecked => return None,
    };
    Some(Notice {
        heading,
        text,
        border,
        background,
    })
}
