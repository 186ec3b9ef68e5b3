//! What lets the daemon's own mail through its own milter. A pass is a random number that is good
//! once, for one recipient and one body, and only in this process.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::filter::campaign::body_digest;
use crate::store::{Id, locked};

/// Time for a relay to queue the message before the milter sees it.
const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Passes(Mutex<FxHashMap<String, (Id, Instant)>>);

impl Passes {
    pub fn issue(&self, recipient: &str, raw: &[u8]) -> String {
        let pass = hex::encode(rand::random::<[u8; 16]>());
        let terms = (terms(recipient, raw), Instant::now());
        let mut passes = locked(&self.0);
        passes.retain(|_, (_, issued)| issued.elapsed() < LIFETIME);
        passes.insert(pass.clone(), terms);
        pass
    }

    /// Uses the pass up, and says whether it was good for this message.
    pub fn redeem(&self, pass: &[u8], recipients: &[String], raw: &[u8]) -> bool {
        let issued = locked(&self.0).remove(&*String::from_utf8_lossy(pass));
        matches!((issued, recipients), (Some((wanted, issued)), [recipient])
            if issued.elapsed() < LIFETIME && wanted == terms(recipient, raw))
    }
}

fn terms(recipient: &str, raw: &[u8]) -> Id {
    Id::of(&[&recipient.to_lowercase(), &body_digest(raw)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_good_once_for_one_recipient_and_one_body() {
        let (passes, mail) = (Passes::default(), b"Subject: a\r\n\r\nbody\r\n");
        let issue = || passes.issue("ana@example.org", mail).into_bytes();
        let [ana, bo] = ["ana@example.org", "bo@example.org"].map(String::from);
        let both = [ana, bo];
        let (to_ana, to_bo) = both.split_at(1);

        assert!(!passes.redeem(&[b'0'; 32], to_ana, mail));
        assert!(!passes.redeem(&issue(), to_bo, mail));
        assert!(!passes.redeem(&issue(), &both, mail));
        assert!(!passes.redeem(&issue(), to_ana, b"Subject: a\r\n\r\nother\r\n"));
        let (pass, relayed) = (issue(), [b"Received: by us\r\n", &mail[..]].concat());
        assert!(passes.redeem(&pass, to_ana, &relayed));
        assert!(!passes.redeem(&pass, to_ana, &relayed));
    }
}
