//! Rows that are only ever added. Each is a line of JSON, and has a short line among the keys: where
//! the row lies, then the text by which it is found. Searching is reading the keys, so writing
//! maintains no index. A position counts the bytes of a day's keys, alike in every kind of store.

use std::io::Write;
use std::ops::{ControlFlow, Range};

use jiff::Timestamp;
use memchr::{memchr, memmem, memrchr};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Durability;

const SECONDS_PER_DAY: i64 = 86_400;
/// Keys are read this much at a time, which stays in the processor's cache.
pub(super) const CHUNK_BYTES: usize = 256 << 10;
/// So that every chunk holds a whole line.
const MAX_KEY_BYTES: usize = CHUNK_BYTES / 4;
const OFFSET_DIGITS: usize = 10;
const LENGTH_DIGITS: usize = 7;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Book {
    Log,
    Audit,
}

/// Days since 1970, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    pub(super) fn at(self, offset: u64) -> Position {
        Position(u64::from(self.0) << Position::OFFSET_BITS | offset)
    }

    pub(super) fn parse(date: &str) -> Option<Self> {
        Some(Self::of(format!("{date}T00:00Z").parse().ok()?))
    }

    pub(super) fn date(self) -> String {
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

    pub(super) fn day(self) -> Day {
        Day((self.0 >> Self::OFFSET_BITS) as u16)
    }

    pub(super) fn offset(self) -> u64 {
        self.0 & Self::MAX_OFFSET
    }
}

/// A row's key, and its line of JSON.
pub type Keyed = [Vec<u8>; 2];

pub type Visit<'a> = &'a mut dyn FnMut(Line<'_>) -> ControlFlow<()>;

/// Its methods block.
pub trait Journal: Send + Sync {
    /// Oldest first.
    fn days(&self) -> anyhow::Result<Vec<Day>>;

    fn add(&self, day: Day, rows: Vec<Keyed>, durability: Durability) -> anyhow::Result<()>;

    /// Visits the rows whose line holds `needle`, newest first.
    fn backwards(&self, within: Range<Position>, needle: &str, visit: Visit) -> anyhow::Result<()>;

    /// Visits every row, oldest first.
    fn forwards(&self, within: Range<Position>, visit: Visit) -> anyhow::Result<()>;

    /// What was counted of a day's rows. It expires with them.
    fn totals(&self, day: Day) -> anyhow::Result<Option<Vec<u8>>>;

    fn set_totals(&self, day: Day, json: Vec<u8>) -> anyhow::Result<()>;

    /// Deletes the days before `first_kept`.
    fn expire(&self, first_kept: Day) -> anyhow::Result<()>;
}

impl dyn Journal {
    /// `write_key` adds a row's key, which must not hold a line break, to the text it is given.
    pub fn append<T: Serialize>(
        &self,
        day: Day,
        rows: &[T],
        write_key: impl Fn(&T, &mut String),
        durability: Durability,
    ) -> anyhow::Result<()> {
        let (mut keyed, mut key, mut json) = (Vec::new(), String::new(), Vec::new());
        for row in rows {
            key.clear();
            write_key(row, &mut key);
            key.truncate(key.floor_char_boundary(MAX_KEY_BYTES));
            json.clear();
            serde_json::to_writer(&mut json, row)?;
            json.push(b'\n');
            keyed.push([key.as_bytes().to_vec(), json.clone()]);
        }
        self.add(day, keyed, durability)
    }
}

/// The lines of keys, and the rows, for rows that will lie from `start` on.
pub(super) fn lay_out(rows: &[Keyed], start: u64) -> (Vec<u8>, Vec<u8>) {
    let (mut keys, mut json) = (Vec::new(), Vec::new());
    for [key, row] in rows {
        let (offset, length) = (start + json.len() as u64, row.len());
        _ = write!(keys, "{offset:0OFFSET_DIGITS$X}{length:0LENGTH_DIGITS$X}");
        keys.extend_from_slice(key);
        keys.push(b'\n');
        json.extend_from_slice(row);
    }
    (keys, json)
}

/// Gives so many bytes of the rows, from an offset.
type Rows<'a> = &'a dyn Fn(u64, usize) -> Option<Vec<u8>>;

pub struct Line<'a> {
    pub key: &'a [u8],
    /// From before this row to after it.
    pub span: Range<Position>,
    address: &'a [u8],
    rows: Rows<'a>,
}

impl Line<'_> {
    /// `None` if a power cut has damaged it.
    pub fn row<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.json()?).ok()
    }

    pub(super) fn json(&self) -> Option<Vec<u8>> {
        let number = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let (offset, length) = self.address.split_at(OFFSET_DIGITS);
        (self.rows)(number(offset)?, number(length)? as usize)
    }
}

/// Lines of keys, the first of which starts `at`. A last one with no end is left out.
pub(super) struct Chunk<'a> {
    pub keys: &'a [u8],
    pub at: Position,
    pub rows: Rows<'a>,
}

impl Chunk<'_> {
    fn visit(&self, line: Range<usize>, visit: Visit) -> ControlFlow<()> {
        let place = |at: usize| Position(self.at.0 + at as u64);
        let span = place(line.start)..place(line.end + 1);
        match self.keys[line].split_at_checked(OFFSET_DIGITS + LENGTH_DIGITS) {
            None => ControlFlow::Continue(()),
            Some((address, key)) => visit(Line {
                key,
                span,
                address,
                rows: self.rows,
            }),
        }
    }

    pub fn backwards(&self, needle: &memmem::Finder, visit: Visit) -> ControlFlow<()> {
        let (keys, mut from, mut found) = (self.keys, 0, Vec::new());
        while let Some(hit) = needle.find(&keys[from..]).map(|at| from + at)
            && let Some(rest) = memchr(b'\n', &keys[hit..])
        {
            let begins = memrchr(b'\n', &keys[from..hit]).map_or(from, |at| from + at + 1);
            found.push(begins..hit + rest);
            from = hit + rest + 1;
        }
        (found.into_iter().rev()).try_for_each(|line| self.visit(line, visit))
    }

    pub fn forwards(&self, visit: Visit) -> ControlFlow<()> {
        let mut from = 0;
        memchr::memchr_iter(b'\n', self.keys)
            .try_for_each(|at| self.visit(std::mem::replace(&mut from, at + 1)..at, visit))
    }
}
