//! What the log knows of one message. It is stored as it stands: add fields, and rename none.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::filter::{CheckId, Checked, Envelope, Verdict, WeighedFinding};
use crate::signals::{Authentication, Kind, Slot};
use crate::store::Id;

const MAX_TEXT_BYTES: usize = 500;
const MAX_LINKS: usize = 50;
const MAX_LINK_BYTES: usize = 2048;

/// All of its text but the explanation is the sender's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: CheckId,
    pub time: Timestamp,
    pub entrance: Entrance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imap: Option<ImapPlace>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<IpAddr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helo: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_id: Option<String>,
    /// The envelope's; empty for a bounce.
    pub sender: String,
    /// The envelope's, blind copies included: never show one recipient to another.
    pub recipients: Vec<String>,
    /// The From header's address.
    pub from: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from_name: String,
    pub subject: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    pub bytes: usize,
    pub verdict: Verdict,
    pub score: f32,
    pub explanation: String,
    /// Strongest first.
    pub findings: Vec<LoggedFinding>,
    /// Of flagged mail only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    pub authentication: Authentication,
    /// The same for copies of one mailing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign: Option<Id>,
    pub models: String,
    pub action: Taken,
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
pub enum Entrance {
    Milter,
    /// Sent by one of the organisation's own users, through the milter
    Outbound,
    Imap,
    /// Forwarded to the report address
    Report,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImapPlace {
    pub account: String,
    pub folder: String,
    pub uid_validity: u32,
    pub uid: u32,
}

/// The action that was taken on a message when it arrived.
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
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Taken {
    Tag,
    Quarantine,
    Reject,
    Defer,
    Move,
    Flag,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoggedFinding {
    /// A [`Kind`]'s name. The log may outlast the kind.
    pub kind: String,
    pub weight: f32,
    /// Of flagged mail only.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brand: Option<String>,
    /// The link that it is about, in flagged mail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl Record {
    pub fn new(checked: &Checked, envelope: &Envelope, entrance: Entrance, action: Taken) -> Self {
        let judgement = &checked.judgement;
        let is_flagged = judgement.verdict.is_flagged();
        let headers = checked.message.as_ref().map(|message| &message.headers);
        let author = headers.and_then(|headers| headers.from.first());
        let text = |text: Option<&String>| text.map(|it| cut(it, MAX_TEXT_BYTES));
        let links = judgement.urls.iter().take(MAX_LINKS).filter(|_| is_flagged);
        let from = author.and_then(|it| Some(it.address.as_ref()?.to_string()));
        Self {
            id: checked.id,
            time: checked.id.time(),
            entrance,
            imap: None,
            client: envelope.client,
            helo: envelope.helo.clone(),
            queue_id: envelope.queue_id.clone(),
            sender: envelope.sender.iter().map(ToString::to_string).collect(),
            recipients: Vec::from_iter(envelope.recipients.iter().map(ToString::to_string)),
            from: text(from.as_ref()).unwrap_or_default(),
            from_name: text(author.map(|it| &it.name)).unwrap_or_default(),
            subject: text(headers.map(|it| &it.subject)).unwrap_or_default(),
            message_id: text(headers.and_then(|it| it.message_id.as_ref())),
            bytes: checked.raw.bytes().len(),
            verdict: judgement.verdict,
            score: rounded(judgement.score),
            explanation: judgement.explanation.clone(),
            findings: (judgement.findings.iter())
                .map(|found| LoggedFinding::new(found, is_flagged))
                .collect(),
            links: Vec::from_iter(links.map(|it| cut(it.url.as_str(), MAX_LINK_BYTES))),
            authentication: Authentication {
                recorded: None,
                ..checked.authentication.clone()
            },
            campaign: checked.campaign,
            models: checked.models.to_string(),
            action,
        }
    }

    /// The findings that spoke against the message.
    pub fn reasons(&self) -> impl Iterator<Item = &LoggedFinding> {
        self.findings.iter().filter(|found| found.weight > 0.0)
    }

    pub fn is_test(&self) -> bool {
        let kind: &str = Kind::TestString.into();
        self.findings.iter().any(|found| found.kind == kind)
    }

    /// The brand that flagged mail pretends to be from.
    pub fn brand(&self) -> Option<&str> {
        let brand = self.reasons().find_map(|found| found.brand.as_deref());
        brand.filter(|_| self.verdict.is_flagged())
    }
}

impl LoggedFinding {
    fn new(found: &WeighedFinding, is_flagged: bool) -> Self {
        let mut slots = found.finding.slots.iter();
        let brand = slots.find(|(slot, _)| *slot == Slot::Brand);
        let link = found.finding.link.as_ref().filter(|_| is_flagged);
        Self {
            kind: <&str>::from(found.kind).into(),
            weight: rounded(found.weight),
            detail: if is_flagged { &found.detail } else { "" }.into(),
            brand: brand.map(|(_, name)| cut(name, MAX_TEXT_BYTES)),
            link: link.map(|url| cut(url.as_str(), MAX_LINK_BYTES)),
        }
    }
}

fn cut(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].to_owned()
}

fn rounded(value: f32) -> f32 {
    (value * 1000.0).round() / 1000.0
}
