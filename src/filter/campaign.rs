//! Knowing a message again, or another of its mailing, and what an analyst has ruled about it.

use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::desk::{Label, Record, days};
use crate::mail::{Address, LinkPlace, Message, split_header};
use crate::signals::{Authentication, Finding, Kind};
use crate::store::{self, Id, Index, Mark, Shelf, Store};

/// Enough text to tell mailings apart, and little enough to read for every message.
const TEXT_BYTES: usize = 2048;
/// With less text than this, the subject counts too.
const SHORT_TEXT_BYTES: usize = 40;
const CAMPAIGN_DAYS: i32 = 30;

/// The same for messages with the same words, from the same site, that lead to the same sites.
/// Words that change from reader to reader are left out: numbers, addresses and the reader's name.
pub fn key(message: &Message) -> Id {
    let headers = &message.headers;
    let reader = headers.to.first().into_iter().flat_map(|reader| {
        let local = reader.address.iter().map(|it| it.local.as_str());
        reader.name.split_ascii_whitespace().take(4).chain(local)
    });
    let reader = Vec::from_iter(reader);
    let mut words = String::with_capacity(TEXT_BYTES);
    for text in [&message.text, &headers.subject] {
        if words.len() >= SHORT_TEXT_BYTES {
            break;
        }
        for word in text[..text.floor_char_boundary(TEXT_BYTES)].split_ascii_whitespace() {
            let varies = (word.bytes()).any(|byte| matches!(byte, b'/'..=b'9' | b'@'));
            let bare = word.trim_end_matches([',', '!', ':', '.']);
            if !varies && !reader.iter().any(|name| name.eq_ignore_ascii_case(bare)) {
                words.push_str(word);
            }
        }
    }
    // The last words before the cut depend on the length of those that were left out.
    words.truncate(words.floor_char_boundary(TEXT_BYTES / 2));

    let mut hosts = Vec::from_iter(written_links(message).filter_map(|link| link.url.host_str()));
    hosts.sort_unstable();
    hosts.dedup();
    let site = |host| psl::domain_str(host).unwrap_or(host);
    let mut parts = Vec::from_iter(hosts.into_iter().map(site));
    parts.sort_unstable();
    parts.dedup();
    let author = headers.author();
    // With no link to tell them apart, a fraud and its model differ only in who sends them.
    let local = author.filter(|_| parts.is_empty()).map(|it| &*it.local);
    parts.extend([&words, local.unwrap_or_default()]);
    parts.push(author.map_or("", |it| it.domain.site()));
    parts.extend(headers.reply_to.first().map(|it| it.domain.site()));
    parts.extend((!message.attachments.is_empty()).then_some("+"));
    Id::of(&parts)
}

/// The links that are there whether or not attachments and pictures have been inspected.
fn written_links(message: &Message) -> impl Iterator<Item = &crate::mail::Link> {
    (message.links.iter())
        .filter(|link| !matches!(link.place, LinkPlace::QrCode | LinkPlace::Attachment))
}

/// The same for each copy of a message, whatever servers have added to its header.
pub fn fingerprint(message: &Message, raw: &[u8]) -> Id {
    let headers = &message.headers;
    let author = headers.author().map(ToString::to_string);
    let name = headers.message_id.as_ref().unwrap_or(&headers.subject);
    Id::of(&[&author.unwrap_or_default(), name, &body_digest(raw)])
}

/// Leaves out white space, which servers and mailboxes change.
pub fn body_digest(raw: &[u8]) -> String {
    let mut body = split_header(raw).1.to_vec();
    body.retain(|byte| !byte.is_ascii_whitespace());
    hex::encode(Sha256::digest(body))
}

/// Everything that a reader could act on.
fn content(message: &Message) -> Id {
    let headers = &message.headers;
    let people = headers.author().into_iter().chain(&headers.reply_to);
    let mut parts = Vec::from_iter(people.map(ToString::to_string));
    parts.push(message.text.split_whitespace().collect());
    parts.extend(written_links(message).map(|link| link.url.to_string()));
    let files = message.attachments.iter();
    parts.extend(files.map(|file| hex::encode(Sha256::digest(&file.bytes))));
    parts.extend(message.attached.iter().map(|it| content(it).to_string()));
    Id::of(&Vec::from_iter(parts.iter().map(String::as_str)))
}

/// What one label means for later mail of its campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub campaign: Id,
    label: Label,
    time: Timestamp,
    /// `None` if the message itself was no longer there.
    content: Option<Id>,
    proven_author: Option<Address>,
}

impl Ruling {
    pub fn new(label: Label, message: &Message, authentication: &Authentication) -> Self {
        Self {
            campaign: key(message),
            label,
            time: Timestamp::now(),
            content: Some(content(message)),
            proven_author: authentication.proven_author(&message.headers).cloned(),
        }
    }

    pub fn of_record(label: Label, record: &Record) -> Option<Self> {
        let author = Address::parse(&record.from);
        Some(Self {
            campaign: record.campaign?,
            label,
            time: Timestamp::now(),
            content: None,
            proven_author: author.filter(|it| record.authentication.proves(&it.domain)),
        })
    }

    fn covers_campaign(&self, message: &Message, author: Option<&Address>) -> bool {
        let applies = match self.label {
            // A forgery says nothing against the mail that it copies.
            Label::Phishing => author.is_none() || self.proven_author.is_some(),
            // Anybody can copy genuine words, and put other files or pages behind them.
            Label::Legitimate => {
                let carries = !(message.attachments.is_empty() && message.attached.is_empty());
                author.is_some() && author == self.proven_author.as_ref() && !carries
            }
        };
        applies && Timestamp::now() < self.time + days(CAMPAIGN_DAYS)
    }
}

/// What the rulings on its campaign say of a message: the latest on this very content, or else
/// the latest that covers it.
pub fn finding(rulings: &[Ruling], message: &Message, author: Option<&Address>) -> Option<Finding> {
    let content = rulings.first().map(|_| content(message));
    let is_exact = |ruling: &Ruling| {
        // The content leaves out pictures, and one of those may have been swapped for a QR code.
        let has_code = || message.links.iter().any(|it| it.place == LinkPlace::QrCode);
        ruling.content == content && (ruling.label == Label::Phishing || !has_code())
    };
    let ruling = (rulings.iter())
        .filter(|ruling| is_exact(ruling) || ruling.covers_campaign(message, author))
        .max_by_key(|ruling| (is_exact(ruling), ruling.time))?;
    Some(Finding::new(match ruling.label {
        Label::Phishing => Kind::ConfirmedPhishing,
        Label::Legitimate => Kind::ConfirmedLegitimate,
    }))
}

pub struct Rulings(Arc<Index<AllRulings>>);

/// Each ruling whole, by the id of its label. The mark says whether it confirms phishing.
#[derive(Default, Serialize, Deserialize)]
struct AllRulings {
    by_label: FxHashMap<Id, Ruling>,
    by_campaign: FxHashMap<Id, Vec<Id>>,
}

impl store::Digest for AllRulings {
    fn note(&mut self, label: Id, record: Option<&[u8]>) -> anyhow::Result<Option<Mark>> {
        if let Some(old) = self.by_label.remove(&label)
            && let Some(mut labels) = self.by_campaign.remove(&old.campaign)
        {
            labels.retain(|&it| it != label);
            (self.by_campaign).extend((!labels.is_empty()).then_some((old.campaign, labels)));
        }
        let Some(ruling) = record.map(serde_json::from_slice::<Ruling>).transpose()? else {
            return Ok(None);
        };
        let confirms = ruling.label == Label::Phishing;
        self.by_campaign
            .entry(ruling.campaign)
            .or_default()
            .push(label);
        self.by_label.insert(label, ruling);
        Ok(Some(confirms.into()))
    }

    fn is_news(confirms: Mark) -> bool {
        confirms != 0
    }
}

impl Rulings {
    pub async fn load(store: Arc<dyn Store>) -> anyhow::Result<Self> {
        Index::load(store, Shelf::Rulings).await.map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.digest().by_label.is_empty()
    }

    pub fn on(&self, campaign: Id) -> Vec<Ruling> {
        let all = self.0.digest();
        let labels = all.by_campaign.get(&campaign).into_iter().flatten();
        labels
            .filter_map(|it| all.by_label.get(it).cloned())
            .collect()
    }

    pub fn confirm(&self, campaign: Id) -> bool {
        self.on(campaign)
            .iter()
            .any(|it| it.label == Label::Phishing)
    }

    pub async fn set(&self, label: Id, ruling: Option<Ruling>) -> anyhow::Result<()> {
        let record = ruling.as_ref().map(serde_json::to_vec).transpose()?;
        let set = self.0.update(move |_, changes| {
            changes.push((label, record));
            Ok(())
        });
        set.await
    }

    /// The campaigns that have been confirmed since the last call, on any host.
    pub fn take_news(&self) -> Vec<Id> {
        let (labels, all) = (self.0.take_news(), self.0.digest());
        Vec::from_iter(
            labels
                .iter()
                .filter_map(|it| Some(all.by_label.get(it)?.campaign)),
        )
    }

    pub async fn exchange(&self) -> anyhow::Result<()> {
        self.0.exchange().await
    }

    pub async fn cache(&self, is_due: bool) -> anyhow::Result<()> {
        self.0.cache(is_due).await
    }
}
