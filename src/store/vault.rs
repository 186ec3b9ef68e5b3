//! Whole messages, a file each. `NAME.mail` never changes: the format, a line of JSON about the
//! message, then its bytes. `NAME.note` holds what has happened to it since.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{self, Durability, NewerFormat, UNFINISHED, if_present};

/// No write takes this long, so an older unfinished file was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Vault(Arc<PathBuf>);

impl Vault {
    pub fn new(folder: PathBuf) -> Self {
        Self(Arc::new(folder))
    }

    fn path(&self, name: &str, ending: &str) -> PathBuf {
        self.0.join(format!("{name}.{ending}"))
    }

    pub fn put(
        &self,
        name: &str,
        about: &impl Serialize,
        raw: &[u8],
        durability: Durability,
    ) -> anyhow::Result<()> {
        let mut about = serde_json::to_vec(about)?;
        about.push(b'\n');
        files::replace(&self.path(name, "mail"), &[&about, raw], durability)
    }

    /// `None` if there is no such message.
    pub fn about<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        self.read(name, |about, _| Ok(serde_json::from_slice(about)?))
    }

    pub fn raw(&self, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.read(name, |_, mut rest| {
            let mut raw = Vec::new();
            rest.read_to_end(&mut raw)?;
            Ok(raw)
        })
    }

    fn read<T>(
        &self,
        name: &str,
        take: impl FnOnce(&[u8], BufReader<File>) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let path = self.path(name, "mail");
        let read = || {
            let Some(file) = if_present(File::open(&path))? else {
                return Ok(None);
            };
            let (mut file, mut line) = (BufReader::new(file), Vec::new());
            file.read_until(b'\n', &mut line)?;
            files::check_format(&line)?;
            line.clear();
            file.read_until(b'\n', &mut line)?;
            take(&line, file).map(Some)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn set_note(&self, name: &str, note: &impl Serialize) -> anyhow::Result<()> {
        files::save_value(&self.path(name, "note"), note, Durability::Synced)
    }

    pub fn note<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        files::load_value(&self.path(name, "note"))
    }

    /// Visits each message's name. One that is damaged is left where it is and hides no other.
    pub fn each(&self, mut visit: impl FnMut(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let names = files::names_in(&self.0);
        let names = names.with_context(|| format!("cannot read {}", self.0.display()))?;
        for name in names.iter().filter_map(|it| it.strip_suffix(".mail")) {
            match visit(name) {
                Err(error) if error.is::<NewerFormat>() => return Err(error),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "skipped a message"),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// The message goes first: without its note it would look as if it had never been released.
    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        for path in ["mail", "note"].map(|ending| self.path(name, ending)) {
            if_present(fs::remove_file(&path))
                .with_context(|| format!("cannot delete {}", path.display()))?;
        }
        Ok(())
    }

    pub fn remove_abandoned(&self) -> anyhow::Result<()> {
        let names = files::names_in(&self.0)?;
        for name in names.iter().filter(|it| it.starts_with(UNFINISHED)) {
            let path = self.0.join(name);
            let written = if_present(path.metadata().and_then(|it| it.modified()))?;
            if written.is_some_and(|it| it.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                if_present(fs::remove_file(path))?;
            }
        }
        Ok(())
    }
}
