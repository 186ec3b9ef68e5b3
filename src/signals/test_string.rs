//! The string with which an administrator tests the filter. Anybody can put it in any message, so
//! such a message is `phishing` and nothing may be learnt from it.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{Case, Finding, Kind};
use crate::mail::Message;

pub const TEST_STRING: &str = "PHISHWEIR_TEST_7C1E9A4D_ALWAYS_PHISHING";

pub(super) fn find(case: &Case, findings: &mut Vec<Finding>) {
    findings.extend(is_test(case.message).then(|| Finding::new(Kind::TestString)));
}

/// An attached test counts, since it would otherwise pass for attached phishing.
pub fn is_test(message: &Message) -> bool {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(TEST_STRING));
    let texts = [&message.headers.subject, &message.text];
    texts.iter().any(|it| FINDER.find(it.as_bytes()).is_some())
        || message.attached.iter().any(is_test)
}
