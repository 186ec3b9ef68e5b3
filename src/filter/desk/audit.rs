//! Who did what: releases, labels, deletions and changes to the lists.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::log::newest_first;
use super::query::Field;
use super::{Desk, Found, Query};
use crate::filter::CheckId;
use crate::store::{Day, Durability, Entry, Id, List, blocking};

/// An import is one deed, and names only its first few entries.
const ENTRIES_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// A login, or a recipient's address.
    pub name: String,
    pub trust: Trust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trust {
    /// Their word takes effect at once.
    Analyst,
    /// Their word waits for an analyst.
    Recipient,
}

impl Actor {
    pub fn analyst(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            trust: Trust::Analyst,
        }
    }

    pub fn recipient(address: impl Into<String>) -> Self {
        Self {
            name: address.into(),
            trust: Trust::Recipient,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Deed {
    Released,
    ReleaseFailed,
    Deleted,
    Expired,
    Exported,
    Labelled,
    WithdrewLabel,
    Reported,
    DismissedReport,
    Listed,
    Unlisted,
    AddedUser,
    RemovedUser,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: CheckId,
    pub time: Timestamp,
    pub by: Actor,
    pub deed: Deed,
    /// The message that it was done to.
    pub message: Option<CheckId>,
    pub detail: String,
}

impl AuditEntry {
    fn write_key(&self, key: &mut String) {
        key.push_str(&self.id.to_string());
        let message = self.message.map(|id| id.to_string()).unwrap_or_default();
        for text in [&*self.by.name, self.deed.into(), &message, &self.detail] {
            Field::Text.push(text, key);
        }
    }
}

impl Desk {
    /// The deed is done already, so a failure here only goes to the daemon's own log.
    pub async fn audit(&self, by: &Actor, deed: Deed, message: Option<CheckId>, detail: &str) {
        let (id, trail) = (CheckId::next(), self.trail.clone());
        let entry = AuditEntry {
            id,
            time: id.time(),
            by: by.clone(),
            deed,
            message,
            detail: detail.to_owned(),
        };
        let (today, key) = (Day::of(entry.time), AuditEntry::write_key);
        let written = blocking(move || trail.append(today, &[entry], key, Durability::Synced));
        if let Err(error) = written.await {
            let (error, id) = (format!("{error:#}"), message.map(|id| id.to_string()));
            tracing::warn!(error, by = by.name, %deed, id, detail, "left out of the audit trail");
        }
    }

    /// Newest first. It heeds a query's text (a message's id, say), period and paging.
    pub async fn audit_trail(&self, query: Query) -> anyhow::Result<Found<AuditEntry>> {
        let trail = self.trail.clone();
        blocking(move || newest_first(&*trail, &query)).await
    }

    /// Adds entries to a list, and gives the number that were new.
    pub async fn list(&self, list: List, entries: Vec<Entry>, by: &Actor) -> anyhow::Result<usize> {
        let detail = describe(list, &entries);
        let new = self.memory.listing(list).add(entries).await?;
        self.audit(by, Deed::Listed, None, &detail).await;
        self.announce_news();
        Ok(new)
    }

    /// Gives the entries that were listed.
    pub async fn unlist(&self, list: List, ids: &[Id], by: &Actor) -> anyhow::Result<Vec<Entry>> {
        let removed = self.memory.listing(list).remove(ids).await?;
        self.audit_removal(list, &removed, by).await;
        Ok(removed)
    }

    /// Takes back what the detection of one message put on the blacklist.
    pub async fn unlist_detections(&self, message: &str, by: &Actor) -> anyhow::Result<Vec<Entry>> {
        let blacklist = self.memory.listing(List::Black);
        let removed = blacklist.remove_added_by(message).await?;
        self.audit_removal(List::Black, &removed, by).await;
        Ok(removed)
    }

    async fn audit_removal(&self, list: List, removed: &[Entry], by: &Actor) {
        if !removed.is_empty() {
            let detail = describe(list, removed);
            self.audit(by, Deed::Unlisted, None, &detail).await;
        }
    }
}

fn describe(list: List, entries: &[Entry]) -> String {
    let named = entries.iter().take(ENTRIES_NAMED);
    let named = Vec::from_iter(named.map(|entry| entry.value.as_str())).join(" ");
    match entries.len().saturating_sub(ENTRIES_NAMED) {
        0 => format!("{list}: {named}"),
        more => format!("{list}: {named} and {more} more"),
    }
}
