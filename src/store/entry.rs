//! One line of the blacklist or the allow list.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Id, Minute, Shelf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum List {
    #[strum(to_string = "blacklist")]
    Black,
    #[strum(to_string = "allow list")]
    Allow,
}

impl List {
    pub(super) fn shelf(self) -> Shelf {
        match self {
            Self::Black => Shelf::Blacklist,
            Self::Allow => Shelf::Allowlist,
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// One page
    Url,
    /// Links to one host or IP address
    Host,
    /// Links to, and mail from, a domain and its subdomains
    Domain,
    /// Mail from one address, or that asks for replies to it
    Sender,
    /// A file, by its SHA-256 hash
    Attachment,
}

impl Scope {
    /// The id of an entry with this scope. A URL's scheme and a host's `www.` make no difference.
    pub fn id(self, value: &str) -> Id {
        let value = match self {
            Self::Url => without_www(value.split_once("://").map_or(value, |(_, rest)| rest)),
            Self::Host => without_www(value),
            _ => value,
        };
        Id::of(&[self.into(), value])
    }
}

/// A set of scopes.
#[derive(Clone, Copy, Debug)]
pub struct Scopes(pub(super) u8);

impl Scopes {
    pub const ALL: Self = Self(u8::MAX);

    pub fn has(self, scope: Scope) -> bool {
        self.0 & (1 << scope as u8) != 0
    }
}

fn without_www(text: &str) -> &str {
    text.strip_prefix("www.").unwrap_or(text)
}

/// From the least trusted to the most. Indexes store these places.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Detection,
    Feed,
    Person,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub scope: Scope,
    pub value: String,
    pub origin: Origin,
    pub reason: String,
    pub added: Timestamp,
    pub expires: Option<Timestamp>,
    /// For a detection, the `X-Phishweir-Id` of the message that added it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// For a detection, the sender whose share of the list it takes up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Id>,
}

impl Entry {
    pub fn new(scope: Scope, value: String, origin: Origin, reason: &str) -> Self {
        const MAX_REASON_CHARS: usize = 200;
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let now = Timestamp::now();
        Self {
            scope,
            value,
            origin,
            reason: crate::mail::fold(reason.trim())
                .chars()
                .map(printable)
                .take(MAX_REASON_CHARS)
                .collect(),
            added: Timestamp::from_second(now.as_second()).unwrap_or(now),
            expires: None,
            message: None,
            sender: None,
        }
    }

    pub fn lasting(self, days: u16) -> Self {
        let span = jiff::SignedDuration::from_hours(24 * i64::from(days));
        Self {
            expires: self.added.checked_add(span).ok(),
            ..self
        }
    }

    pub fn id(&self) -> Id {
        self.scope.id(&self.value)
    }

    pub(super) fn end(&self) -> Minute {
        self.expires.map_or(Minute::NEVER, Minute::from)
    }
}
