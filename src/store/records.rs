//! What every kind of storage provides: records on shelves, journals, vaults and leases.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Book, Duty, Id, Journal, Lease, Room, Vault, blocking};

/// Records read at once: enough to be quick, few enough to hold in memory.
pub(super) const PAGE: usize = 2000;
/// How long a message that is yet to be judged waits for a shared store.
pub const PROMPTLY: Duration = Duration::from_secs(2);

/// One kind of record. A new kind needs only a name here.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Shelf {
    Blacklist,
    Allowlist,
    History,
    Counters,
    Rulings,
    Accounts,
    Mailboxes,
    Passes,
}

/// A value that stands alone.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Memo {
    LinkKey,
    Notices,
    Webhook,
}

/// A record's new content, or `None` to delete it.
pub type Change = (Id, Option<Vec<u8>>);

/// A moment in the life of a shelf or a vault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Tells one store from another, and from itself before it was emptied.
    pub(super) epoch: i64,
    pub(super) version: i64,
}

/// How the store is doing. Asking costs no I/O.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    /// Why the store cannot be reached or written; `None` if it can.
    pub fault: Option<String>,
    /// Writes that wait for it.
    pub queued: usize,
}

/// Where this host keeps the [`Index`](super::Index) of each shelf.
pub struct Cache<'a> {
    pub folder: &'a Path,
    pub is_writable: bool,
}

/// The methods that give a `Result` block.
pub trait Store: Send + Sync {
    /// Whether other hosts may be changing it too.
    fn is_shared(&self) -> bool;

    fn health(&self) -> Health;

    fn read(&self, shelf: Shelf, id: Id) -> anyhow::Result<Option<Vec<u8>>>;

    /// A shared store that does not answer [`PROMPTLY`] counts as [`Away`](super::Away).
    fn read_promptly(&self, shelf: Shelf, id: Id) -> anyhow::Result<Option<Vec<u8>>> {
        self.read(shelf, id)
    }

    /// The next records after `after`, or from the start; none at the end.
    fn read_page(&self, shelf: Shelf, after: Option<Id>) -> anyhow::Result<Vec<(Id, Vec<u8>)>>;

    /// Makes all of the changes or none. After `Ok`, they survive a power cut.
    fn commit(&self, shelf: Shelf, changes: Vec<Change>) -> anyhow::Result<()>;

    /// The moment from which [`changes`](Self::changes) can go on.
    fn stamp(&self, shelf: Shelf) -> anyhow::Result<Stamp>;

    /// The next changes after `since`, oldest first, and the moment that they lead to.
    /// `None` if the store no longer knows them all.
    fn changes(&self, shelf: Shelf, since: Stamp) -> anyhow::Result<Option<(Vec<Change>, Stamp)>>;

    fn cache(&self) -> Cache<'_>;

    /// Says that this host's cache holds the changes up to `stamp`.
    fn note_cached(&self, _shelf: Shelf, _stamp: Stamp) -> anyhow::Result<()> {
        Ok(())
    }

    fn journal(&self, book: Book) -> Arc<dyn Journal>;

    fn vault(&self, room: Room) -> Arc<dyn Vault>;

    fn read_memo(&self, memo: Memo) -> anyhow::Result<Option<Vec<u8>>>;

    fn write_memo(&self, memo: Memo, json: Vec<u8>) -> anyhow::Result<()>;

    /// `None` while another host has the duty.
    fn try_lease(&self, duty: Duty) -> anyhow::Result<Option<Lease>>;

    /// Makes the writes that have waited on this host while the store was away.
    fn write_queued(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Deletes what a crash left behind, and old traces of what was deleted.
    fn tidy(&self) -> anyhow::Result<()>;

    /// Deletes everything.
    fn clear(&self) -> anyhow::Result<()>;
}

impl dyn Store {
    /// Runs `work` off the async threads.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&dyn Store) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let store = self.clone();
        blocking(move || work(&*store)).await
    }

    pub async fn get(self: &Arc<Self>, shelf: Shelf, id: Id) -> anyhow::Result<Option<Vec<u8>>> {
        self.run(move |store| store.read(shelf, id)).await
    }

    pub async fn write(self: &Arc<Self>, shelf: Shelf, changes: Vec<Change>) -> anyhow::Result<()> {
        self.run(move |store| store.commit(shelf, changes)).await
    }

    pub async fn each(
        self: &Arc<Self>,
        shelf: Shelf,
        mut visit: impl FnMut(Id, &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let page = self.run(move |it| it.read_page(shelf, after)).await?;
            let Some(&(last, _)) = page.last() else {
                return Ok(());
            };
            page.iter()
                .try_for_each(|(id, record)| visit(*id, record))?;
            after = Some(last);
        }
    }

    pub async fn delete(self: &Arc<Self>, shelf: Shelf, ids: &[Id]) -> anyhow::Result<()> {
        for batch in ids.chunks(PAGE) {
            self.write(shelf, batch.iter().map(|&id| (id, None)).collect())
                .await?;
        }
        Ok(())
    }

    pub async fn load<T: DeserializeOwned>(
        self: &Arc<Self>,
        memo: Memo,
    ) -> anyhow::Result<Option<T>> {
        let json = self.run(move |store| store.read_memo(memo)).await?;
        let value = json.map(|json| serde_json::from_slice(&json)).transpose();
        value.with_context(|| format!("the store's {memo} is damaged"))
    }

    pub async fn save(self: &Arc<Self>, memo: Memo, value: &impl Serialize) -> anyhow::Result<()> {
        let json = serde_json::to_vec(value)?;
        self.run(move |store| store.write_memo(memo, json)).await
    }
}

/// A moment in four bytes, since millions are held in memory: minutes since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Minute(pub(super) u32);

impl Minute {
    pub const NEVER: Self = Self(u32::MAX);

    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn plus_days(self, days: u16) -> Self {
        Self(self.0.saturating_add(u32::from(days) * 24 * 60))
    }
}

impl From<Timestamp> for Minute {
    fn from(time: Timestamp) -> Self {
        Self((time.as_second() / 60).clamp(0, u32::MAX.into()) as u32)
    }
}
