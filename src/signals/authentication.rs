//! What SPF, DKIM and DMARC said about a message.

use serde::{Deserialize, Serialize};

use crate::mail::Domain;

/// The default is "nothing known", which is no evidence either way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Authentication {
    pub spf: Outcome,
    /// The envelope sender's domain, which `spf` is about.
    pub spf_domain: Option<Domain>,
    pub dkim: Outcome,
    /// The domains whose signatures verified.
    pub signers: Vec<Domain>,
    pub dmarc: Outcome,
    /// The author's domain, which `dmarc` is about.
    pub dmarc_domain: Option<Domain>,
    /// The `Authentication-Results` header that these came from; `None` if we checked ourselves.
    pub recorded: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Not checked, or DNS failed.
    #[default]
    Unknown,
    /// Checked, and there was no record or signature to go by.
    None,
    Pass,
    SoftFail,
    Fail,
}

impl Authentication {
    /// Whether `domain`'s owner really sent the message: DMARC's relaxed alignment.
    pub fn proves(&self, domain: &Domain) -> bool {
        let aligned = |other: &Domain| other.site() == domain.site();
        let passed = |outcome, about: &Option<Domain>| {
            outcome == Outcome::Pass && about.as_ref().is_some_and(aligned)
        };
        passed(self.dmarc, &self.dmarc_domain)
            || passed(self.spf, &self.spf_domain)
            || self.signers.iter().any(aligned)
    }
}
