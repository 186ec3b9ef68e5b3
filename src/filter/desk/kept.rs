//! The copies of mail: held, flagged or reported. The vault is the truth; this is their index.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Actor, Label, Record, Taken};
use crate::filter::{CheckId, RawMessage};
use crate::store::{Durability, Duty, Id, Room, Stamp, Store, Vault, blocking, locked};

/// About what a file takes beyond its message.
const OVERHEAD_BYTES: u64 = 4096;

/// What has happened to a kept message since it arrived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    pub released: Vec<Release>,
    pub refusal: Option<String>,
    pub reports: Vec<Report>,
    /// For reported mail, by which a second report of it is known.
    pub fingerprint: Option<Id>,
    /// The recipients who have had it in a digest.
    pub announced: Vec<String>,
    /// When the warning went out that it would expire.
    pub warned: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub to: String,
    pub by: Actor,
    pub time: Timestamp,
}

/// A recipient's word, which waits for an analyst. `Legitimate` on held mail asks for its release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub by: String,
    pub label: Label,
    pub time: Timestamp,
}

pub(super) struct Copy {
    pub key: Box<str>,
    /// The number of recipients from whom it was held; zero for mail that was let through.
    held_from: usize,
    bytes: u64,
    pub notes: Notes,
    /// Whether the vault may lack a change to the notes.
    is_unstored: bool,
}

impl Copy {
    fn new(record: &Record, notes: Notes) -> Self {
        let mut key = String::new();
        record.write_key(&mut key);
        let is_held = record.action == Taken::Quarantine;
        Self {
            key: key.into(),
            held_from: if is_held { record.recipients.len() } else { 0 },
            bytes: record.bytes as u64 + OVERHEAD_BYTES,
            notes,
            is_unstored: false,
        }
    }

    pub fn is_held(&self) -> bool {
        self.notes.released.len() < self.held_from
    }

    pub fn is_unannounced(&self) -> bool {
        self.is_held() && self.notes.announced.len() < self.held_from
    }
}

pub(super) struct Kept {
    store: Arc<dyn Store>,
    pub vault: Arc<dyn Vault>,
    pub copies: Mutex<BTreeMap<CheckId, Copy>>,
    used_bytes: AtomicU64,
    is_loaded: AtomicBool,
    /// Held while the index or notes change, so that it and the vault change in the same order.
    seen: Mutex<Option<Stamp>>,
}

impl Kept {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            vault: store.vault(Room::Quarantine),
            store,
            copies: Mutex::default(),
            used_bytes: AtomicU64::default(),
            is_loaded: AtomicBool::default(),
            seen: Mutex::default(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.is_loaded.load(Ordering::Acquire)
    }

    /// Reads the vault, or what other hosts have changed in it.
    pub async fn refresh(self: &Arc<Self>) -> anyhow::Result<()> {
        let kept = self.clone();
        blocking(move || kept.follow(&mut locked(&kept.seen))).await
    }

    fn follow(&self, seen: &mut Option<Stamp>) -> anyhow::Result<()> {
        let updates = self.vault.updates(seen, |(about, note)| {
            let notes = note.map(serde_json::from_slice).transpose()?;
            Ok(Copy::new(
                &serde_json::from_slice(about)?,
                notes.unwrap_or_default(),
            ))
        })?;
        let mut copies = locked(&self.copies);
        if updates.is_whole {
            let bytes = std::mem::take(&mut *copies)
                .into_values()
                .map(|it| it.bytes);
            self.used_bytes.fetch_sub(bytes.sum(), Ordering::Relaxed);
        }
        for (name, copy) in updates.messages {
            if let Ok(id) = name.parse() {
                let bytes = copy.as_ref().map_or(0, |copy| copy.bytes);
                self.used_bytes.fetch_add(bytes, Ordering::Relaxed);
                self.set(&mut copies, id, copy);
            }
        }
        self.is_loaded.store(true, Ordering::Release);
        Ok(())
    }

    /// Gives back the room of the copy that was there, and says whether there was one.
    fn set(&self, copies: &mut BTreeMap<CheckId, Copy>, id: CheckId, copy: Option<Copy>) -> bool {
        let old = copies.remove(&id);
        copies.extend(copy.map(|copy| (id, copy)));
        let freed = old.map(|old| self.used_bytes.fetch_sub(old.bytes, Ordering::Relaxed));
        freed.is_some()
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes.load(Ordering::Relaxed)
    }

    /// Keeps a message unless all of them together would take more than `budget`.
    pub async fn add(
        self: &Arc<Self>,
        record: Record,
        raw: Arc<RawMessage>,
        budget: u64,
        durability: Durability,
    ) -> anyhow::Result<()> {
        ensure!(raw.is_whole(), "it is too large to be kept whole");
        let kept = self.clone();
        blocking(move || {
            let (copy, name) = (Copy::new(&record, Notes::default()), record.id.to_string());
            let about = serde_json::to_vec(&record)?;
            let reserve = |used| Some(used + copy.bytes).filter(|&total| total <= budget);
            (kept.used_bytes)
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, reserve)
                .ok()
                .context("there is no room within `quarantine.max_megabytes`")?;
            if let Err(error) = kept.vault.put(&name, &about, raw.bytes(), durability) {
                kept.used_bytes.fetch_sub(copy.bytes, Ordering::Relaxed);
                return Err(error);
            }
            kept.set(&mut locked(&kept.copies), record.id, Some(copy));
            Ok(())
        })
        .await
    }

    pub fn notes(&self, id: CheckId) -> Option<Notes> {
        Some(locked(&self.copies).get(&id)?.notes.clone())
    }

    /// The ids of the copies that are wanted, oldest first.
    pub fn select(&self, is_wanted: impl Fn(CheckId, &Copy) -> bool) -> Vec<CheckId> {
        let copies = locked(&self.copies);
        let wanted = copies.iter().filter(|(id, copy)| is_wanted(**id, copy));
        wanted.map(|(id, _)| *id).collect()
    }

    pub async fn records(&self, ids: Vec<CheckId>) -> anyhow::Result<Vec<Record>> {
        let vault = self.vault.clone();
        let record = move |id: CheckId| {
            let about = vault.about(&id.to_string()).transpose()?;
            Some(about.and_then(|about| Ok(serde_json::from_slice(&about)?)))
        };
        blocking(move || ids.into_iter().filter_map(record).collect()).await
    }

    /// Changes the notes in memory alone, and gives them if the vault may lack something of them.
    pub fn change_here(&self, id: CheckId, change: impl FnOnce(&mut Notes)) -> Option<Notes> {
        let mut copies = locked(&self.copies);
        let copy = copies.get_mut(&id)?;
        let before = copy.notes.clone();
        change(&mut copy.notes);
        copy.is_unstored |= copy.notes != before;
        copy.is_unstored.then(|| copy.notes.clone())
    }

    /// If the vault cannot be read, nothing changes. If it cannot be written, the change holds here,
    /// until the daemon stops or another host changes the notes, and the next change stores it too.
    pub async fn change(
        self: &Arc<Self>,
        id: CheckId,
        change: impl FnOnce(&mut Notes) + Send + 'static,
    ) -> anyhow::Result<()> {
        let kept = self.clone();
        blocking(move || {
            let _turn = kept.store.wait_for_turn(Duty::ChangingNotes)?;
            let mut seen = locked(&kept.seen);
            kept.follow(&mut seen)?;
            let Some(notes) = kept.change_here(id, change) else {
                return Ok(());
            };
            (kept.vault).set_note(&id.to_string(), &serde_json::to_vec(&notes)?)?;
            if let Some(copy) = locked(&kept.copies).get_mut(&id) {
                copy.is_unstored = copy.notes != notes;
            }
            Ok(())
        })
        .await
    }

    /// Says whether there was a copy.
    pub async fn remove(self: &Arc<Self>, id: CheckId) -> anyhow::Result<bool> {
        let kept = self.clone();
        blocking(move || {
            let _seen = locked(&kept.seen);
            kept.vault.remove(&id.to_string())?;
            Ok(kept.set(&mut locked(&kept.copies), id, None))
        })
        .await
    }
}
