//! Telling whether sled has been opened by a program that keeps no index, such as an earlier release.
//!
//! Sled writes a snapshot under a new name when it is opened after any write, and at no other time.
//! So we note that name each time we open it, and then write something.

use std::path::{Path, PathBuf};

use crate::store::{Durability, Id, files};

const OPENED_KEY: &str = "opened";

pub struct Seal {
    sled: PathBuf,
    file: PathBuf,
}

impl Seal {
    pub fn of(sled: &Path, index: &Path) -> Self {
        let (sled, file) = (sled.to_owned(), index.join("seal"));
        Self { sled, file }
    }

    /// It does not open sled. A seal that cannot be read is broken.
    pub fn is_whole(&self) -> anyhow::Result<bool> {
        Ok(files::load(&self.file).ok().flatten() == Some(self.snapshots()?))
    }

    /// `db` has just been opened, and is yet to be flushed.
    pub fn renew(&self, db: &sled::Db) -> anyhow::Result<()> {
        db.insert(OPENED_KEY, &Id::random().0[..])?;
        files::save(&self.file, &self.snapshots()?, Durability::Synced)
    }

    fn snapshots(&self) -> anyhow::Result<Vec<u8>> {
        let mut names = files::names_in(&self.sled)?;
        names.retain(|name| name.starts_with("snap."));
        names.sort_unstable();
        Ok(names.join("\n").into())
    }
}
