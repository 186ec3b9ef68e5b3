//! One piece of stored state on its way: in a backup, to another store, or waiting for a database.

use std::io::{self, Read, Write};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{Book, Day, Id, Memo, Room, Shelf};

/// What an item is, and so what its parts are. These are stored.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Ids and records, by turns.
    Records(Shelf),
    /// Keys and rows, by turns. `batch` tells a second attempt to store them from other rows.
    Rows {
        book: Book,
        day: Day,
        batch: Id,
    },
    /// The line about it, its bytes, and its note if it has one.
    Mail {
        room: Room,
        name: String,
    },
    Memo(Memo),
    /// By its path among the versions of the models.
    ModelFile(String),
    /// From the folder of mailboxes, which lay at `folder`: an account's file names those beside it.
    MailboxFile {
        name: String,
        folder: String,
    },
    /// Shows that a backup is whole.
    End,
}

pub struct Item {
    pub kind: Kind,
    pub parts: Vec<Vec<u8>>,
}

impl Item {
    pub fn new(kind: Kind, parts: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let parts = parts.into_iter().collect();
        Self { kind, parts }
    }

    /// The number of pieces, then each after its length. The first is the kind, as JSON.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let kind = serde_json::to_vec(&self.kind)?;
        out.write_all(&(self.parts.len() as u32 + 1).to_be_bytes())?;
        for piece in [&kind].into_iter().chain(&self.parts) {
            out.write_all(&(piece.len() as u32).to_be_bytes())?;
            out.write_all(piece)?;
        }
        Ok(())
    }

    pub fn read(from: &mut impl Read) -> anyhow::Result<Self> {
        let count = number(from)?;
        let kind = serde_json::from_slice(&piece(from)?).context("it holds something unknown")?;
        let parts = (1..count).map(|_| piece(from)).collect::<Result<_, _>>()?;
        Ok(Self { kind, parts })
    }

    pub fn pairs(parts: Vec<Vec<u8>>) -> impl Iterator<Item = [Vec<u8>; 2]> {
        let mut parts = parts.into_iter();
        std::iter::from_fn(move || Some([parts.next()?, parts.next()?]))
    }
}

fn number(from: &mut impl Read) -> io::Result<u32> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes)?;
    Ok(u32::from_be_bytes(bytes))
}

fn piece(from: &mut impl Read) -> anyhow::Result<Vec<u8>> {
    let (length, mut piece) = (number(from)?, Vec::new());
    from.take(length.into()).read_to_end(&mut piece)?;
    ensure!(piece.len() == length as usize, "it ends too early");
    Ok(piece)
}
