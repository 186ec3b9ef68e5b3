//! One list: its entries in the store, and in memory just enough of each to match it.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::records::PAGE;
use super::{Entry, Id, List, Minute, Origin, Scopes, Shelf, Store, locked};

const MAX_DETECTIONS_PER_SENDER: usize = 50;
const MAX_DETECTIONS: usize = 100_000;

pub struct Listing {
    store: Arc<dyn Store>,
    shelf: Shelf,
    index: DashMap<Id, Mark>,
    scopes: AtomicU8,
    detections: Mutex<Detections>,
    /// Held while the store changes, so that it and the index change in the same order.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
struct Mark {
    origin: Origin,
    end: Minute,
}

#[derive(Default)]
struct Detections {
    by_sender: FxHashMap<Option<Id>, Vec<Id>>,
    count: usize,
    /// In the index, and not yet in the store.
    unsaved: Vec<Entry>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// Where the next page starts; `None` at the end.
    pub next: Option<Id>,
}

impl Listing {
    pub async fn load(store: Arc<dyn Store>, list: List) -> anyhow::Result<Self> {
        let listing = Self {
            store,
            shelf: list.shelf(),
            index: DashMap::new(),
            scopes: AtomicU8::new(0),
            detections: Mutex::default(),
            writing: tokio::sync::Mutex::default(),
        };
        let index = |id, record: &[u8]| {
            let entry = serde_json::from_slice(record)?;
            listing.mark(id, &entry, &mut locked(&listing.detections));
            Ok(())
        };
        listing.store.each(listing.shelf, index).await?;
        Ok(listing)
    }

    fn mark(&self, id: Id, entry: &Entry, detections: &mut Detections) {
        let (origin, end) = (entry.origin, entry.end());
        self.scopes
            .fetch_or(1 << entry.scope as u8, Ordering::Relaxed);
        self.index.insert(id, Mark { origin, end });
        if origin == Origin::Detection {
            detections
                .by_sender
                .entry(entry.sender)
                .or_default()
                .push(id);
            detections.count += 1;
        }
    }

    /// The scopes that entries have had. Most lists need no attachment hashed, say.
    pub fn scopes(&self) -> Scopes {
        Scopes(self.scopes.load(Ordering::Relaxed))
    }

    /// Entries that have expired count until they are swept.
    pub fn size(&self) -> usize {
        self.index.len()
    }

    /// Who listed this, if it is listed.
    pub fn origin(&self, id: Id, now: Minute) -> Option<Origin> {
        let mark = *self.index.get(&id)?;
        (now < mark.end).then_some(mark.origin)
    }

    /// Lists a detection at once, unless it is listed already or a cap is reached. The next
    /// [`save`](Self::save) stores it.
    pub fn detect(&self, entry: Entry) -> bool {
        let (id, mut detections) = (entry.id(), locked(&self.detections));
        let from_sender = detections.by_sender.get(&entry.sender).map_or(0, Vec::len);
        let has_room = from_sender < MAX_DETECTIONS_PER_SENDER && detections.count < MAX_DETECTIONS;
        let is_added = has_room && self.origin(id, Minute::now()).is_none();
        if is_added {
            self.mark(id, &entry, &mut detections);
            detections.unsaved.push(entry);
        }
        is_added
    }

    pub async fn save(&self) -> anyhow::Result<()> {
        let _writing = self.writing.lock().await;
        self.save_detections().await
    }

    async fn save_detections(&self) -> anyhow::Result<()> {
        let unsaved = locked(&self.detections).unsaved.clone();
        let is_current =
            |entry: &&Entry| self.origin(entry.id(), Minute::now()) == Some(Origin::Detection);
        self.put(unsaved.iter().filter(is_current).collect())
            .await?;
        locked(&self.detections).unsaved.drain(..unsaved.len());
        Ok(())
    }

    async fn put(&self, entries: Vec<&Entry>) -> anyhow::Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let change = |entry: &Entry| Ok((entry.id(), Some(serde_json::to_vec(entry)?)));
        let changes = entries
            .into_iter()
            .map(change)
            .collect::<anyhow::Result<_>>()?;
        self.store.write(self.shelf, changes).await
    }

    /// Stores entries, none in place of a more trusted one. Returns how many were not listed before.
    pub async fn add(&self, mut entries: Vec<Entry>) -> anyhow::Result<usize> {
        let _writing = self.writing.lock().await;
        let now = Minute::now();
        entries.retain(|entry| {
            now < entry.end() && self.origin(entry.id(), now) <= Some(entry.origin)
        });
        self.put(entries.iter().collect()).await?;
        let (mut detections, mut new) = (locked(&self.detections), 0);
        for entry in &entries {
            let id = entry.id();
            new += usize::from(self.origin(id, now).is_none());
            self.mark(id, entry, &mut detections);
        }
        Ok(new)
    }

    /// Returns those that were listed.
    pub async fn remove(&self, ids: &[Id]) -> anyhow::Result<Vec<Entry>> {
        let _writing = self.writing.lock().await;
        self.save_detections().await?;
        let mut removed = Vec::new();
        for &id in ids {
            if let Some(record) = self.store.get(self.shelf, id).await? {
                removed.push(serde_json::from_slice(&record)?);
            }
        }
        self.store.delete(self.shelf, ids).await?;
        ids.iter().for_each(|id| _ = self.index.remove(id));
        self.recount();
        Ok(removed)
    }

    /// Takes back what one message added, since it was no phishing after all.
    pub async fn remove_added_by(&self, message: &str) -> anyhow::Result<Vec<Entry>> {
        self.save().await?;
        let detected: Vec<Id> = locked(&self.detections)
            .by_sender
            .values()
            .flatten()
            .copied()
            .collect();
        let mut ids = Vec::new();
        for id in detected {
            if let Some(record) = self.store.get(self.shelf, id).await?
                && serde_json::from_slice::<Entry>(&record)?.message.as_deref() == Some(message)
            {
                ids.push(id);
            }
        }
        self.remove(&ids).await
    }

    /// Deletes what has expired.
    pub async fn sweep(&self, now: Minute) -> anyhow::Result<()> {
        let _writing = self.writing.lock().await;
        let mut expired = Vec::new();
        self.index.retain(|&id, mark| {
            expired.extend((mark.end <= now).then_some(id));
            now < mark.end
        });
        self.recount();
        self.store.delete(self.shelf, &expired).await
    }

    /// Gives senders back the room that their removed entries took.
    fn recount(&self) {
        let (now, mut detections) = (Minute::now(), locked(&self.detections));
        detections.by_sender.retain(|_, ids| {
            ids.sort_unstable();
            ids.dedup();
            ids.retain(|&id| self.origin(id, now) == Some(Origin::Detection));
            !ids.is_empty()
        });
        detections.count = detections.by_sender.values().map(Vec::len).sum();
    }

    pub async fn page(&self, after: Option<Id>) -> anyhow::Result<Page> {
        self.save().await?;
        let records = self.store.page(self.shelf, after, PAGE).await?;
        let entries = records
            .iter()
            .map(|(_, record)| serde_json::from_slice(record));
        let mut entries: Vec<Entry> = entries.collect::<Result<_, _>>()?;
        let now = Minute::now();
        entries.retain(|entry| now < entry.end());
        Ok(Page {
            entries,
            next: records.last().map(|(id, _)| *id),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Scope, scratch};

    fn entry(page: usize, origin: Origin) -> Entry {
        Entry::new(Scope::Url, format!("http://bad.example/{page}"), origin, "")
    }

    fn detection(page: usize, sender: &str) -> Entry {
        Entry {
            sender: Some(Id::of(&[sender])),
            message: Some(format!("message {page}")),
            ..entry(page, Origin::Detection).lasting(7)
        }
    }

    async fn load(store: &Arc<dyn Store>) -> Listing {
        Listing::load(store.clone(), List::Black).await.unwrap()
    }

    #[tokio::test]
    async fn a_sender_has_a_share_that_outlasts_a_restart() {
        let store = scratch();
        let listing = load(&store).await;
        let added = (0..99).filter(|&page| listing.detect(detection(page, "mallory")));
        assert_eq!(added.count(), MAX_DETECTIONS_PER_SENDER);
        listing.save().await.unwrap();

        let listing = load(&store).await;
        assert!(!listing.detect(detection(100, "mallory")));
        assert!(listing.detect(detection(100, "trudy")));
        let removed = listing.remove_added_by("message 3").await.unwrap();
        assert_eq!(removed.len(), 1);
        assert_eq!(removed[0].value, "http://bad.example/3");
        assert!(listing.detect(detection(101, "mallory")));
    }

    #[tokio::test]
    async fn all_senders_together_have_a_cap() {
        let listing = load(&scratch()).await;
        let added =
            (0..MAX_DETECTIONS + 5).filter(|&n| listing.detect(detection(n, &n.to_string())));
        assert_eq!(added.count(), MAX_DETECTIONS);
    }

    #[tokio::test]
    async fn a_detection_is_not_renewed_and_expires() {
        let store = scratch();
        let listing = load(&store).await;
        assert!(listing.detect(detection(1, "mallory")));
        assert!(!listing.detect(detection(1, "trudy").lasting(30)));
        listing.save().await.unwrap();
        let (id, day) = (detection(1, "").id(), |days| Minute::now().plus_days(days));
        assert_eq!(listing.origin(id, day(6)), Some(Origin::Detection));
        assert_eq!(listing.origin(id, day(7)), None);
        listing.sweep(day(7)).await.unwrap();
        assert!(load(&store).await.index.is_empty());
    }

    #[tokio::test]
    async fn an_entry_gives_way_only_to_one_as_trusted() {
        let store = scratch();
        let listing = load(&store).await;
        listing.detect(detection(1, "mallory"));
        for origin in [Origin::Person, Origin::Feed] {
            assert_eq!(listing.add(vec![entry(1, origin)]).await.unwrap(), 0);
        }
        assert_eq!(listing.remove_added_by("message 1").await.unwrap(), []);
        let entries = load(&store).await.page(None).await.unwrap().entries;
        assert_eq!((entries.len(), entries[0].origin), (1, Origin::Person));
    }
}
