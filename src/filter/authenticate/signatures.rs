//! DKIM signatures and ARC seals. The body is hashed only once there is a key to check it with.

use futures_util::future::join_all;
use mail_auth::common::crypto::{Algorithm, HashAlgorithm};
use mail_auth::common::headers::Header;
use mail_auth::common::verify::{DomainKey, VerifySignature};
use mail_auth::dkim::{Canonicalization, DkimError, Signature};
use mail_auth::{AuthenticatedMessage, DkimOutput, DkimResult, Error, Parameters};
use tokio::time::timeout_at;

use super::dns::failure;
use super::unfolded;
use super::verify::Verification;
use crate::mail::Domain;
use crate::signals::{Authentication, Outcome};

const MAX_SIGNATURES: usize = 4;
const MAX_SEALS: usize = 10;
const MAX_SIGNED_HEADERS: usize = 200;
/// A body up to this size is hashed faster than it could be handed to another thread.
const SMALL_BODY_BYTES: usize = 128 << 10;

/// The signatures that would prove something, the author's own first.
pub fn take_signatures<'x>(
    message: &mut AuthenticatedMessage<'x>,
    author: Option<&Domain>,
) -> Vec<Header<'x, Signature>> {
    let mut signatures = std::mem::take(&mut message.dkim_headers);
    message.errors.clear();
    signatures.retain(|it| is_sound(it.header.a, &it.header.h));
    let is_authors = |name| {
        Domain::parse(name)
            .zip(author)
            .is_some_and(|(it, author)| it.site() == author.site())
    };
    let mut ranked: Vec<_> = signatures
        .iter()
        .map(|it| (!is_authors(&it.header.d), it.clone()))
        .collect();
    ranked.sort_by_key(|(is_foreign, _)| *is_foreign);
    let plain = |(_, mut signature): (bool, Header<'x, Signature>)| {
        // Reports and third-party records would cost lookups that change nothing.
        (signature.header.r, signature.header.atps) = (false, None);
        signature
    };
    ranked.into_iter().take(MAX_SIGNATURES).map(plain).collect()
}

/// It covers From (RFC 6376, section 6.1.1) and does not rest on SHA-1 (RFC 8301).
fn is_sound(algorithm: Algorithm, signed: &[String]) -> bool {
    algorithm != Algorithm::RsaSha1
        && signed.len() <= MAX_SIGNED_HEADERS
        && signed.iter().any(|name| name.eq_ignore_ascii_case("from"))
}

pub fn dkim_outcome(output: &DkimOutput<'_>) -> Outcome {
    match output.result() {
        DkimResult::Pass => Outcome::Pass,
        DkimResult::Fail(_) | DkimResult::Neutral(Error::Dkim(DkimError::FailedBodyHashMatch)) => {
            Outcome::Fail
        }
        DkimResult::TempError(_) => Outcome::Unknown,
        DkimResult::Neutral(_) | DkimResult::PermError(_) | DkimResult::None => Outcome::None,
    }
}

impl Verification<'_> {
    pub(super) async fn dkim<'s, 'x>(
        &self,
        message: &mut AuthenticatedMessage<'x>,
        signatures: &'s [Header<'x, Signature>],
    ) -> Vec<DkimOutput<'s>> {
        let keys = join_all(
            signatures
                .iter()
                .map(|signature| self.key(&signature.header)),
        )
        .await;
        message.body_hashes.clear();
        let mut outputs = Vec::new();
        for (signature, key) in signatures.iter().zip(keys) {
            let verified = async {
                key?;
                self.hash_body(message, signature.header.cb, signature.header.l)
                    .await?;
                message.dkim_headers = vec![signature.clone()];
                let check = self
                    .dns
                    .resolver
                    .verify_dkim(Parameters::new(&*message).with_txt_cache(&self.dns.keys));
                let checked = timeout_at(self.deadline, check)
                    .await
                    .map_err(|_| failure())?;
                Ok(
                    match checked.first().ok_or_else(failure)?.result().clone() {
                        DkimResult::Pass => DkimOutput::pass(),
                        DkimResult::Fail(error) => DkimOutput::fail(error),
                        DkimResult::Neutral(error) | DkimResult::PermError(error) => {
                            DkimOutput::neutral(error)
                        }
                        DkimResult::TempError(_) | DkimResult::None => {
                            DkimOutput::temp_err(failure())
                        }
                    },
                )
            };
            outputs.push(
                verified
                    .await
                    .unwrap_or_else(DkimOutput::dns_error)
                    .with_signature(&signature.header),
            );
        }
        outputs
    }

    /// What a trusted forwarder found on arrival, if it was the last to seal the message.
    pub(super) async fn vouched(
        &self,
        message: &mut AuthenticatedMessage<'_>,
        forwarders: &[Domain],
    ) -> Option<Authentication> {
        let (seal, signature) = (
            &message.as_headers.last()?.header,
            message.ams_headers.last()?.header.clone(),
        );
        let is_trusted =
            |name| Domain::parse(name).is_some_and(|domain| forwarders.contains(&domain));
        if !is_trusted(&seal.d)
            || !is_trusted(&signature.d)
            || !is_sound(signature.a, &signature.h)
            || message.as_headers.len() > MAX_SEALS
        {
            return None;
        }
        self.key(&signature).await.ok()?;
        self.hash_body(message, signature.cb, signature.l)
            .await
            .ok()?;
        let check = self
            .dns
            .resolver
            .verify_arc(Parameters::new(&*message).with_txt_cache(&self.dns.keys));
        let chain = timeout_at(self.deadline, check).await.ok()?;
        let last = chain
            .sets()
            .last()
            .filter(|_| *chain.result() == DkimResult::Pass)?;
        Some(Authentication::from_header(&unfolded(last.results.value)))
    }

    async fn key(&self, signature: &impl VerifySignature) -> mail_auth::Result<()> {
        let name = signature.domain_key().to_lowercase();
        self.dns
            .record::<DomainKey>(&name, &self.dns.keys, self.first_deadline)
            .await
            .map(drop)
    }

    /// Hashes the whole body whatever `l=` says, so that a signature passes only if nothing was
    /// added after the part that it covers.
    async fn hash_body(
        &self,
        message: &mut AuthenticatedMessage<'_>,
        form: Canonicalization,
        length: u64,
    ) -> mail_auth::Result<()> {
        if !self.raw.is_whole() {
            return Err(failure());
        }
        let (raw, start, algorithm) = (
            self.raw.clone(),
            message.raw_message.len(),
            HashAlgorithm::Sha256,
        );
        let is_small = raw.bytes().len() - start <= SMALL_BODY_BYTES;
        let hash = move || {
            algorithm
                .hash(form.canonical_body(&raw.bytes()[start..], 0))
                .as_ref()
                .to_vec()
        };
        let digest = match message.body_hashes.iter().find(|known| known.0 == form) {
            Some(known) => known.3.clone(),
            None if is_small => hash(),
            None => tokio::task::spawn_blocking(hash)
                .await
                .map_err(|_| failure())?,
        };
        message.body_hashes.push((form, algorithm, length, digest));
        Ok(())
    }
}
