//! What lets a daemon's own mail through the milter. A pass is a random number that is good once,
//! for one recipient and one body. A relay may ask any host's milter, so hosts share their passes.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use crate::filter::campaign::body_digest;
use crate::store::{Id, PROMPTLY, Shelf, Store, locked};

/// Time for a relay to queue the message before the milter sees it.
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// What a pass is good for, and until when.
type Terms = (Id, Timestamp);

/// By the hash of the pass.
pub enum Passes {
    /// In memory, so that mail can be released from a full disk.
    Own(Mutex<FxHashMap<Id, Terms>>),
    Shared(Arc<dyn Store>),
}

impl Passes {
    pub fn new(store: &Arc<dyn Store>) -> Self {
        match store.is_shared() {
            true => Self::Shared(store.clone()),
            false => Self::Own(Mutex::default()),
        }
    }

    pub async fn issue(&self, recipient: &str, raw: &[u8]) -> anyhow::Result<String> {
        let pass = hex::encode(rand::random::<[u8; 16]>());
        let (id, terms) = (
            Id::of(&[&pass]),
            (terms(recipient, raw), Timestamp::now() + LIFETIME),
        );
        match self {
            Self::Own(passes) => drop(locked(passes).insert(id, terms)),
            Self::Shared(store) => {
                let change = (id, Some(serde_json::to_vec(&terms)?));
                store.write(Shelf::Passes, vec![change]).await?;
            }
        }
        Ok(pass)
    }

    /// Uses the pass up, and says whether it was good for this message.
    pub async fn redeem(&self, pass: &[u8], recipients: &[String], raw: &[u8]) -> bool {
        let issued = self.take(Id::of(&[&String::from_utf8_lossy(pass)])).await;
        matches!((issued, recipients), (Some((wanted, end)), [recipient])
            if Timestamp::now() < end && wanted == terms(recipient, raw))
    }

    async fn take(&self, id: Id) -> Option<Terms> {
        match self {
            Self::Own(passes) => locked(passes).remove(&id),
            Self::Shared(store) => {
                let take = async {
                    let read = store.run(move |store| store.read_promptly(Shelf::Passes, id));
                    let record = read.await.ok()??;
                    store.delete(Shelf::Passes, &[id]).await.ok()?;
                    serde_json::from_slice::<Terms>(&record).ok()
                };
                // Any sender can claim to have a pass.
                tokio::time::timeout(PROMPTLY, take).await.ok()?
            }
        }
    }

    /// Forgets the passes of mail that never came by the milter.
    pub(super) async fn sweep(&self) -> anyhow::Result<()> {
        let (now, mut old) = (Timestamp::now(), Vec::new());
        match self {
            Self::Own(passes) => locked(passes).retain(|_, (_, end)| now < *end),
            Self::Shared(store) => {
                let note = |id, record: &[u8]| {
                    old.extend((serde_json::from_slice::<Terms>(record)?.1 <= now).then_some(id));
                    Ok(())
                };
                store.each(Shelf::Passes, note).await?;
                store.delete(Shelf::Passes, &old).await?;
            }
        }
        Ok(())
    }
}

fn terms(recipient: &str, raw: &[u8]) -> Id {
    Id::of(&[&recipient.to_lowercase(), &body_digest(raw)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pass_is_good_once_for_one_recipient_and_one_body() {
        let (passes, mail) = (Passes::Own(Mutex::default()), b"Subject: a\r\n\r\nbody\r\n");
        let issue = async || {
            passes
                .issue("ana@example.org", mail)
                .await
                .unwrap()
                .into_bytes()
        };
        let [ana, bo] = ["ana@example.org", "bo@example.org"].map(String::from);
        let both = [ana, bo];
        let (to_ana, to_bo) = both.split_at(1);

        assert!(!passes.redeem(&[b'0'; 32], to_ana, mail).await);
        assert!(!passes.redeem(&issue().await, to_bo, mail).await);
        assert!(!passes.redeem(&issue().await, &both, mail).await);
        assert!(
            !passes
                .redeem(&issue().await, to_ana, b"Subject: a\r\n\r\nother\r\n")
                .await
        );
        let (pass, relayed) = (issue().await, [b"Received: by us\r\n", &mail[..]].concat());
        assert!(passes.redeem(&pass, to_ana, &relayed).await);
        assert!(!passes.redeem(&pass, to_ana, &relayed).await);
    }
}
