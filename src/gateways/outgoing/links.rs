//! The links in a digest. Each names one message and one of its recipients, and expires.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

use crate::filter::CheckId;
use crate::store::{Memo, Store};

const SIGNATURE_BYTES: usize = 18;

pub struct LinkKey([u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub message: CheckId,
    /// A place among its recipients, which keeps the address out of proxies' logs.
    pub recipient: usize,
    pub expires: Timestamp,
}

impl LinkKey {
    /// `None` if no link has ever been made.
    pub async fn load(store: &Arc<dyn Store>) -> anyhow::Result<Option<Self>> {
        Ok(store.load(Memo::LinkKey).await?.map(Self))
    }

    pub async fn load_or_create(store: &Arc<dyn Store>) -> anyhow::Result<Self> {
        if let Some(key) = Self::load(store).await? {
            return Ok(key);
        }
        let key = Self(rand::random());
        store.save(Memo::LinkKey, &key.0).await?;
        Ok(key)
    }

    pub fn sign(&self, ticket: Ticket) -> String {
        let expires = ticket.expires.as_second();
        let terms = format!("{}-{}-{expires}", ticket.message, ticket.recipient);
        let signature = signer(&self.0, terms.as_bytes()).finalize().into_bytes();
        let signature = BASE64_URL_SAFE_NO_PAD.encode(&signature[..SIGNATURE_BYTES]);
        // Mail programs would leave a final hyphen out of the link.
        format!("{signature}.{terms}")
    }

    /// `None` unless the token is ours and still good at `now`.
    pub fn verify(&self, token: &str, now: Timestamp) -> Option<Ticket> {
        let (signature, terms) = token.split_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok();
        let signature = signature.filter(|it| it.len() == SIGNATURE_BYTES)?;
        let signed = signer(&self.0, terms.as_bytes());
        signed.verify_truncated_left(&signature).ok()?;
        let mut terms = terms.split('-');
        let ticket = Ticket {
            message: terms.next()?.parse().ok()?,
            recipient: terms.next()?.parse().ok()?,
            expires: Timestamp::from_second(terms.next()?.parse().ok()?).ok()?,
        };
        (now < ticket.expires).then_some(ticket)
    }
}

pub(super) fn signer(key: &[u8], text: &[u8]) -> Hmac<Sha256> {
    let hmac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    hmac.chain_update(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_good_until_it_expires_and_only_as_it_was_signed() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let ticket = Ticket {
            message: CheckId::first_at(at(100)),
            recipient: 2,
            expires: at(500),
        };
        let key = LinkKey([7; 32]);
        let token = key.sign(ticket);
        assert_eq!(key.verify(&token, at(499)), Some(ticket));
        assert_eq!(key.verify(&token, at(500)), None);
        assert_eq!(LinkKey([8; 32]).verify(&token, at(0)), None);
        for place in 0..token.len() {
            let other = if &token[place..=place] == "1" {
                "3"
            } else {
                "1"
            };
            let altered = [&token[..place], other, &token[place + 1..]].concat();
            assert_eq!(key.verify(&altered, at(0)), None, "{altered}");
        }
    }
}
