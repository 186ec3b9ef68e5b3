//! What the milter does with a verdict, and for whom.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Networks;
use super::values::written_as_text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Actions {
    pub phishing: Action,
    pub suspicious: Action,
    pub unchecked: FailureAction,
    pub outbound: OutboundAction,
    pub subject_tags: SubjectTags,
    pub banner: Banner,
    pub recipients: Vec<RecipientActions>,
}

impl Actions {
    /// Every action that some recipient's flagged mail may get.
    pub fn for_flagged_mail(&self) -> impl Iterator<Item = Action> {
        let rules = self.recipients.iter();
        let special = rules.flat_map(|rule| [rule.phishing, rule.suspicious]);
        special.flatten().chain([self.phishing, self.suspicious])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Tag,
    Quarantine,
    Reject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureAction {
    #[default]
    Tag,
    /// Asks the sender to try again later.
    Defer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutboundAction {
    #[default]
    Skip,
    /// Judges it, for the log alone.
    Log,
    /// Refuses it if it is `phishing`.
    Reject,
}

/// Which mail gets a warning at the top of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Banner {
    #[default]
    None,
    Phishing,
    /// Suspicious mail too.
    Flagged,
}

/// Text to put before the subject; empty for none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubjectTags {
    pub phishing: String,
    pub suspicious: String,
}

/// Other actions for some recipients. One that is left out comes from a wider rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecipientActions {
    pub to: Vec<Recipients>,
    pub phishing: Option<Action>,
    pub suspicious: Option<Action>,
}

/// One mailbox, or everyone at a domain and its subdomains.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipients {
    /// In lower case.
    pub local: Option<String>,
    /// In lower-case ASCII.
    pub domain: String,
}

written_as_text!(Recipients);

impl FromStr for Recipients {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_matches(['<', '>']);
        let (local, domain) = text.rsplit_once('@').unwrap_or(("", text));
        let is_plain = !local.contains([' ', '@', ',', '<', '*']);
        match idna::domain_to_ascii_strict(domain.trim_matches('.')) {
            Ok(domain) if is_plain => Ok(Self {
                local: (!local.is_empty()).then(|| local.to_lowercase()),
                domain,
            }),
            _ => Err("one address or domain, such as ana@example.org or example.org"),
        }
    }
}

impl fmt::Display for Recipients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.local {
            Some(local) => write!(f, "{local}@{}", self.domain),
            None => f.write_str(&self.domain),
        }
    }
}

/// How to know the organisation's own phishing drills. A drill must meet every test that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Drills {
    pub networks: Networks,
    pub secret_file: Option<PathBuf>,
}
