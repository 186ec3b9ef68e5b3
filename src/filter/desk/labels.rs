//! The feedback queue: one label for each message that an analyst has ruled on, with its bytes.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Desk;
use crate::filter::{CheckId, Verdict};
use crate::store::{Durability, Id, Stamp, Vault, blocking, locked};

const PAGE: usize = 500;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Label {
    Phishing,
    Legitimate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// The message's fingerprint: the same for each copy of it, whatever its label.
    pub id: Id,
    pub label: Label,
    /// The analyst who gave it.
    pub by: String,
    pub time: Timestamp,
}

/// One entry of the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    #[serde(flatten)]
    pub labelled: Labelled,
    pub campaign: Option<Id>,
    /// What was known of the sender when it arrived; the bytes alone may not say.
    pub authentication: crate::signals::Authentication,
    /// Zero if only its row in the log was left to label: then there is nothing to learn from.
    pub bytes: usize,
    /// Its rows in the log, with the verdicts on which it was delivered or held: a report has none.
    pub logged: Vec<(CheckId, Option<Verdict>)>,
    /// The blacklist entries that are there because of it.
    pub listed: Vec<Id>,
}

pub(super) struct Labels {
    vault: Arc<dyn Vault>,
    index: Mutex<Index>,
    is_loaded: AtomicBool,
    seen: Mutex<Option<Stamp>>,
}

#[derive(Default)]
struct Index {
    queue: BTreeMap<Id, Feedback>,
    by_row: FxHashMap<CheckId, Id>,
}

impl Index {
    fn insert(&mut self, feedback: Feedback) {
        let id = feedback.labelled.id;
        (self.by_row).extend(feedback.logged.iter().map(|(row, _)| (*row, id)));
        self.queue.insert(id, feedback);
    }

    fn remove(&mut self, id: Id) {
        for (row, _) in self.queue.remove(&id).iter().flat_map(|it| &it.logged) {
            if self.by_row.get(row) == Some(&id) {
                self.by_row.remove(row);
            }
        }
    }
}

impl Labels {
    pub fn new(vault: Arc<dyn Vault>) -> Self {
        Self {
            vault,
            index: Mutex::default(),
            is_loaded: AtomicBool::default(),
            seen: Mutex::default(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.is_loaded.load(Ordering::Acquire)
    }

    /// Reads the vault, or what other hosts have changed in it.
    pub async fn refresh(self: &Arc<Self>) -> anyhow::Result<()> {
        let labels = self.clone();
        blocking(move || {
            let mut seen = locked(&labels.seen);
            let updates = labels.vault.updates(&mut seen, |(_, note)| {
                Ok(note.map(serde_json::from_slice).transpose()?)
            })?;
            let mut index = locked(&labels.index);
            if updates.is_whole {
                *index = Index::default();
            }
            for (name, feedback) in updates.messages {
                name.parse().into_iter().for_each(|id| index.remove(id));
                feedback
                    .flatten()
                    .into_iter()
                    .for_each(|it| index.insert(it));
            }
            labels.is_loaded.store(true, Ordering::Release);
            Ok(())
        })
        .await
    }

    pub fn get(&self, id: Id) -> Option<Feedback> {
        locked(&self.index).queue.get(&id).cloned()
    }

    pub fn of(&self, row: CheckId) -> Option<Labelled> {
        let index = locked(&self.index);
        Some(index.queue.get(index.by_row.get(&row)?)?.labelled.clone())
    }

    pub fn of_logged_mail(&self) -> Vec<(CheckId, Verdict, Label)> {
        let mut rows = Vec::new();
        for feedback in locked(&self.index).queue.values() {
            let label = feedback.labelled.label;
            rows.extend(
                feedback
                    .logged
                    .iter()
                    .filter_map(|&(id, was)| Some((id, was?, label))),
            );
        }
        rows
    }

    /// Whether a label other than `except` has put `entry` on the blacklist.
    pub fn claims(&self, entry: Id, except: Id) -> bool {
        let index = locked(&self.index);
        let mut others = index.queue.iter().filter(|(id, _)| **id != except);
        others.any(|(_, feedback)| feedback.listed.contains(&entry))
    }

    /// `raw` is `None` if the message is stored already.
    pub async fn put(&self, feedback: Feedback, raw: Option<Vec<u8>>) -> anyhow::Result<()> {
        let (vault, note) = (self.vault.clone(), feedback.clone());
        blocking(move || {
            let name = note.labelled.id.to_string();
            if let Some(raw) = raw {
                let about = serde_json::to_vec(&note.labelled.id)?;
                vault.put(&name, &about, &raw, Durability::Synced)?;
            }
            vault.set_note(&name, &serde_json::to_vec(&note)?)
        })
        .await?;
        locked(&self.index).insert(feedback);
        Ok(())
    }

    pub async fn remove(&self, id: Id) -> anyhow::Result<()> {
        let vault = self.vault.clone();
        blocking(move || vault.remove(&id.to_string())).await?;
        locked(&self.index).remove(id);
        Ok(())
    }
}

impl Desk {
    /// The next labels after `after`, in the order of their ids; none at the end. Reading takes
    /// nothing off the queue: it is every label in force.
    pub async fn feedback(&self, after: Option<Id>) -> anyhow::Result<Vec<Feedback>> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        let index = locked(&self.labels().await?.index);
        let page = index.queue.range((start, Bound::Unbounded)).take(PAGE);
        Ok(page.map(|(_, feedback)| feedback.clone()).collect())
    }

    /// `None` if the label has been withdrawn, or has no bytes.
    pub async fn feedback_raw(&self, id: Id) -> anyhow::Result<Option<Vec<u8>>> {
        let vault = self.labels().await?.vault.clone();
        let raw = blocking(move || vault.raw(&id.to_string())).await?;
        Ok(raw.filter(|raw| !raw.is_empty()))
    }
}
