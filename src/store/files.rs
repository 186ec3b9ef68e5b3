//! Private files that are whole or absent, and that say which format they have.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;

const FORMAT: u32 = 1;
/// Starts the name of a file that is still being written.
pub(super) const UNFINISHED: &str = ".unfinished-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Survives a power cut.
    Synced,
    /// Survives the end of the process.
    Cached,
}

#[derive(Debug, thiserror::Error)]
#[error("it has format {0}, from a newer phishweir; this one reads format {FORMAT}")]
pub struct NewerFormat(u32);

/// The first line of each file.
pub(super) fn format_line() -> String {
    format!("phishweir {FORMAT}\n")
}

pub(super) fn check_format(line: &[u8]) -> anyhow::Result<()> {
    let number = line.strip_prefix(b"phishweir ");
    let number = number.and_then(|it| str::from_utf8(it).ok()?.trim().parse().ok());
    match number.context("it is damaged")? {
        ..=FORMAT => Ok(()),
        newer => Err(NewerFormat(newer).into()),
    }
}

pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        File::open(folder.join(".."))?.sync_all()?;
    }
    Ok(())
}

/// The names in a folder, which need not exist yet.
pub(super) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let Some(entries) = if_present(fs::read_dir(folder))? else {
        return Ok(Vec::new());
    };
    entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces `path` with the format line and `pieces`.
pub(super) fn replace(path: &Path, pieces: &[&[u8]], durability: Durability) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        create_folder(folder)?;
        let mut draft = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .tempfile_in(folder)?;
        let file = draft.as_file_mut();
        file.write_all(format_line().as_bytes())?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        if durability == Durability::Synced {
            file.sync_all()?;
        }
        draft.persist(path)?;
        if durability == Durability::Synced {
            File::open(folder)?.sync_all()?;
        }
        io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn save_value(
    path: &Path,
    value: &impl Serialize,
    durability: Durability,
) -> anyhow::Result<()> {
    replace(path, &[&serde_json::to_vec(value)?], durability)
}

/// What [`save_value`] wrote, if anything.
pub fn load_value<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let read = || {
        let Some(bytes) = if_present(fs::read(path))? else {
            return Ok(None);
        };
        let (format, json) = bytes.split_at(memchr::memchr(b'\n', &bytes).unwrap_or(0));
        check_format(format)?;
        anyhow::Ok(Some(serde_json::from_slice(json)?))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Runs file work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
