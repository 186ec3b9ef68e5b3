//! A journal in two files a day, `DAY.keys` and `DAY.rows`. Expiry deletes whole files.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Context;

use super::journal_reading::start_of_lines;
use crate::disk;
use crate::store::files::{self, format_line};
use crate::store::journal::{Keyed, Visit, lay_out};
use crate::store::{Day, Durability, Journal, Position, locked};

pub struct JournalFiles {
    folder: PathBuf,
    writing: Mutex<()>,
}

impl JournalFiles {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            writing: Mutex::default(),
        }
    }

    pub(super) fn path(&self, day: Day, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", day.date()))
    }
}

impl Journal for JournalFiles {
    fn days(&self) -> anyhow::Result<Vec<Day>> {
        let names = files::names_in(&self.folder)?;
        let dates = names.iter().filter_map(|name| name.strip_suffix(".keys"));
        let mut days: Vec<_> = dates.filter_map(Day::parse).collect();
        days.sort_unstable();
        Ok(days)
    }

    fn add(&self, day: Day, rows: Vec<Keyed>, durability: Durability) -> anyhow::Result<()> {
        let append = || {
            let _writing = locked(&self.writing);
            disk::create_folder(&self.folder)?;
            let (mut rows_file, start) = open_at_end(&self.path(day, "rows"))?;
            let (mut keys_file, _) = open_at_end(&self.path(day, "keys"))?;
            let (keys, json) = lay_out(&rows, start);
            // In this order, so that no key leads nowhere.
            for (file, bytes) in [(&mut rows_file, json), (&mut keys_file, keys)] {
                file.write_all(&bytes)?;
                if durability == Durability::Synced {
                    file.sync_data()?;
                }
            }
            anyhow::Ok(())
        };
        append().with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    fn backwards(&self, within: Range<Position>, needle: &str, visit: Visit) -> anyhow::Result<()> {
        self.read_backwards(within, needle, visit)
    }

    fn forwards(&self, within: Range<Position>, visit: Visit) -> anyhow::Result<()> {
        self.read_forwards(within, visit)
    }

    fn totals(&self, day: Day) -> anyhow::Result<Option<Vec<u8>>> {
        files::load(&self.path(day, "totals"))
    }

    fn set_totals(&self, day: Day, json: Vec<u8>) -> anyhow::Result<()> {
        files::save(&self.path(day, "totals"), &json, Durability::Cached)
    }

    fn expire(&self, first_kept: Day) -> anyhow::Result<()> {
        for name in files::names_in(&self.folder)? {
            let day = name.split_once('.').and_then(|(date, _)| Day::parse(date));
            if day.is_some_and(|day| day < first_kept) {
                files::remove(&self.folder.join(name))?;
            }
        }
        Ok(())
    }
}

/// Opens a file for appending, less the half line that a crash or a full disk may have left.
fn open_at_end(path: &Path) -> anyhow::Result<(File, u64)> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).mode(0o600);
    let mut file = options.open(path)?;
    let length = file.metadata()?.len();
    let whole = end_of_last_line(&file, length)?;
    if whole < length {
        file.set_len(whole)?;
    }
    if whole == 0 {
        file.write_all(format_line().as_bytes())?;
        return Ok((file, format_line().len() as u64));
    }
    start_of_lines(&file)?;
    Ok((file, whole))
}

pub(super) fn end_of_last_line(file: &File, mut end: u64) -> io::Result<u64> {
    let mut buffer = [0; 512];
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let piece = &mut buffer[..(end - start) as usize];
        file.read_exact_at(piece, start)?;
        if let Some(at) = memchr::memrchr(b'\n', piece) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
