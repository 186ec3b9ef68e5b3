//! What every kind of storage provides: records on shelves, in the order of their ids.

use async_trait::async_trait;
use jiff::Timestamp;

use super::Id;

/// Records read at once: enough to be quick, few enough to hold in memory.
pub(super) const PAGE: usize = 2000;

/// One kind of record. A new kind needs only a name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Shelf {
    Blacklist,
    Allowlist,
    History,
    Counters,
    Rulings,
    Accounts,
    Mailboxes,
}

/// A record's new content, or `None` to delete it.
pub type Change = (Id, Option<Vec<u8>>);

/// How the store is doing. Asking costs no I/O.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Health {
    /// Why the store cannot be reached or written; `None` if it can.
    pub fault: Option<String>,
    /// Writes that wait for it.
    pub queued: usize,
}

#[async_trait]
pub trait Store: Send + Sync {
    fn health(&self) -> Health;

    async fn get(&self, shelf: Shelf, id: Id) -> anyhow::Result<Option<Vec<u8>>>;

    /// The next `most` records after `after`, or from the start.
    async fn page(
        &self,
        shelf: Shelf,
        after: Option<Id>,
        most: usize,
    ) -> anyhow::Result<Vec<(Id, Vec<u8>)>>;

    /// Makes all of the changes or none. When it returns, they survive a power cut.
    async fn write(&self, shelf: Shelf, changes: Vec<Change>) -> anyhow::Result<()>;
}

impl dyn Store {
    pub async fn each(
        &self,
        shelf: Shelf,
        mut visit: impl FnMut(Id, &[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let page = self.page(shelf, after, PAGE).await?;
            let Some(&(last, _)) = page.last() else {
                return Ok(());
            };
            page.iter()
                .try_for_each(|(id, record)| visit(*id, record))?;
            after = Some(last);
        }
    }

    pub async fn delete(&self, shelf: Shelf, ids: &[Id]) -> anyhow::Result<()> {
        for batch in ids.chunks(PAGE) {
            self.write(shelf, batch.iter().map(|&id| (id, None)).collect())
                .await?;
        }
        Ok(())
    }
}

/// A moment in four bytes, since millions are held in memory: minutes since 1970.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Minute(u32);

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
