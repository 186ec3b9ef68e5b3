//! Rows that are only ever added, in two files a day. `DAY.rows` holds them as lines of JSON.
//! `DAY.keys` holds a short line for each: where the row lies, then the text by which it is found.
//! Searching is reading the keys, so writing maintains no index, and expiry deletes whole files.

mod reading;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{self, Durability, format_line};
use super::locked;

pub use reading::Line;

const SECONDS_PER_DAY: i64 = 86_400;
/// Keys are read this much at a time, which stays in the processor's cache.
const CHUNK_BYTES: usize = 256 << 10;
/// So that every chunk holds a whole line.
const MAX_KEY_BYTES: usize = CHUNK_BYTES / 4;
const OFFSET_DIGITS: usize = 10;
const LENGTH_DIGITS: usize = 7;

/// Days since 1970, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub u16);

impl Day {
    pub fn of(time: Timestamp) -> Self {
        Self((time.as_second() / SECONDS_PER_DAY).clamp(0, u16::MAX.into()) as u16)
    }

    /// The place before the day's first row.
    pub fn start(self) -> Position {
        self.at(0)
    }

    /// The place after any row that the day can have.
    pub fn end(self) -> Position {
        self.at(Position::MAX_OFFSET)
    }

    fn at(self, offset: u64) -> Position {
        Position(u64::from(self.0) << Position::OFFSET_BITS | offset)
    }

    fn parse(date: &str) -> Option<Self> {
        Some(Self::of(format!("{date}T00:00Z").parse().ok()?))
    }

    fn date(self) -> String {
        let start = Timestamp::from_second(i64::from(self.0) * SECONDS_PER_DAY);
        start.unwrap_or_default().strftime("%F").to_string()
    }
}

/// A place between two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub u64);

impl Position {
    const OFFSET_BITS: u32 = 4 * OFFSET_DIGITS as u32;
    const MAX_OFFSET: u64 = (1 << Self::OFFSET_BITS) - 1;

    fn day(self) -> Day {
        Day((self.0 >> Self::OFFSET_BITS) as u16)
    }

    fn offset(self) -> u64 {
        self.0 & Self::MAX_OFFSET
    }
}

pub struct Journal {
    folder: PathBuf,
    writing: Mutex<()>,
}

impl Journal {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            writing: Mutex::default(),
        }
    }

    /// A file that expires with the day's rows.
    pub fn path(&self, day: Day, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", day.date()))
    }

    /// Oldest first.
    pub fn days(&self) -> anyhow::Result<Vec<Day>> {
        let names = files::names_in(&self.folder);
        let names = names.with_context(|| format!("cannot read {}", self.folder.display()))?;
        let dates = names.iter().filter_map(|name| name.strip_suffix(".keys"));
        let mut days: Vec<_> = dates.filter_map(Day::parse).collect();
        days.sort_unstable();
        Ok(days)
    }

    /// `write_key` adds a row's key, which must not hold a line break, to the text it is given.
    pub fn append<T: Serialize>(
        &self,
        day: Day,
        rows: &[T],
        write_key: impl Fn(&T, &mut String),
        durability: Durability,
    ) -> anyhow::Result<()> {
        let append = || {
            let _writing = locked(&self.writing);
            files::create_folder(&self.folder)?;
            let (mut rows_file, start) = open_at_end(&self.path(day, "rows"))?;
            let (mut keys_file, _) = open_at_end(&self.path(day, "keys"))?;
            let (mut json, mut keys, mut key) = (Vec::new(), Vec::new(), String::new());
            for row in rows {
                let before = json.len();
                serde_json::to_writer(&mut json, row)?;
                json.push(b'\n');
                let (offset, length) = (start + before as u64, json.len() - before);
                key.clear();
                write_key(row, &mut key);
                key.truncate(key.floor_char_boundary(MAX_KEY_BYTES));
                writeln!(
                    keys,
                    "{offset:0OFFSET_DIGITS$X}{length:0LENGTH_DIGITS$X}{key}"
                )?;
            }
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

    /// Deletes the days before `first_kept`.
    pub fn expire(&self, first_kept: Day) -> anyhow::Result<()> {
        for name in files::names_in(&self.folder)? {
            let day = name.split_once('.').and_then(|(date, _)| Day::parse(date));
            if day.is_some_and(|day| day < first_kept) {
                fs::remove_file(self.folder.join(name))?;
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
    reading::start_of_lines(&file)?;
    Ok((file, whole))
}

fn end_of_last_line(file: &File, mut end: u64) -> io::Result<u64> {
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
