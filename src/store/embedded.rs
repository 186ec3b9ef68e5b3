//! The store that needs no server: sled, in a folder.

use std::ops::Bound;
use std::path::Path;

use anyhow::{Context, ensure};
use async_trait::async_trait;

use super::{Change, Health, Id, Shelf, Store, locked};

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "format";
/// Whatever a message needs is held in memory apart from sled.
const CACHE_BYTES: u64 = 4 << 20;

pub(super) struct Embedded {
    db: sled::Db,
    fault: std::sync::Mutex<Option<String>>,
    /// What must outlast `db`: the lock on its folder, or the folder itself.
    _keep: Box<dyn Send + Sync>,
}

impl Embedded {
    pub fn open(path: &Path, keep: impl Send + Sync + 'static) -> anyhow::Result<Self> {
        let config = sled::Config::new().path(path).cache_capacity(CACHE_BYTES);
        let db = config.flush_every_ms(None).open()?;
        match db.get(FORMAT_KEY)? {
            Some(written) => {
                let format: u32 = serde_json::from_slice(&written).context("it is damaged")?;
                ensure!(
                    format <= FORMAT,
                    "it has format {format}, from a newer phishweir; this one reads format {FORMAT}"
                );
            }
            None => {
                db.insert(FORMAT_KEY, FORMAT.to_string().as_bytes())?;
                db.flush()?;
            }
        }
        Ok(Self {
            db,
            fault: None.into(),
            _keep: Box::new(keep),
        })
    }

    async fn on<T: Send + 'static>(
        &self,
        shelf: Shelf,
        work: impl FnOnce(sled::Tree) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (db, name) = (self.db.clone(), <&str>::from(shelf));
        tokio::task::spawn_blocking(move || work(db.open_tree(name)?)).await?
    }
}

#[async_trait]
impl Store for Embedded {
    fn health(&self) -> Health {
        let fault = locked(&self.fault).clone();
        Health { fault, queued: 0 }
    }

    async fn get(&self, shelf: Shelf, id: Id) -> anyhow::Result<Option<Vec<u8>>> {
        self.on(shelf, move |tree| {
            Ok(tree.get(id.0)?.map(|record| record.to_vec()))
        })
        .await
    }

    async fn page(
        &self,
        shelf: Shelf,
        after: Option<Id>,
        most: usize,
    ) -> anyhow::Result<Vec<(Id, Vec<u8>)>> {
        let start = after.map_or(Bound::Unbounded, |id| Bound::Excluded(id.0));
        self.on(shelf, move |tree| {
            let records = tree
                .range((start, Bound::Unbounded))
                .take(most)
                .map(|record| {
                    let (key, record) = record?;
                    Ok((Id(key.as_ref().try_into()?), record.to_vec()))
                });
            records.collect()
        })
        .await
    }

    async fn write(&self, shelf: Shelf, changes: Vec<Change>) -> anyhow::Result<()> {
        let written = self.on(shelf, move |tree| {
            let mut batch = sled::Batch::default();
            for (id, record) in changes {
                match record {
                    Some(record) => batch.insert(&id.0, record),
                    None => batch.remove(&id.0),
                }
            }
            tree.apply_batch(batch)?;
            tree.flush()?;
            Ok(())
        });
        let written = written.await;
        *locked(&self.fault) = written.as_ref().err().map(|error| format!("{error:#}"));
        written
    }
}

/// An empty store that is deleted when it is dropped.
#[cfg(test)]
pub fn scratch() -> std::sync::Arc<dyn Store> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().to_owned();
    std::sync::Arc::new(Embedded::open(&path, dir).unwrap())
}
