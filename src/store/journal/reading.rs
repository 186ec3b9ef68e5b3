//! Reading a journal's keys a chunk at a time, from either end, while rows are being added.

use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;

use anyhow::Context;
use memchr::{memchr, memmem, memrchr};
use serde::de::DeserializeOwned;

use super::{CHUNK_BYTES, Day, Journal, LENGTH_DIGITS, OFFSET_DIGITS, Position, end_of_last_line};
use crate::store::files::{check_format, if_present};

pub struct Line<'a> {
    pub key: &'a [u8],
    /// From before this row to after it.
    pub span: Range<Position>,
    address: &'a [u8],
    rows: &'a File,
}

impl Line<'_> {
    /// `None` if a power cut has damaged it.
    pub fn row<T: DeserializeOwned>(&self) -> Option<T> {
        let number = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let (offset, length) = self.address.split_at(OFFSET_DIGITS);
        let mut json = vec![0; number(length)? as usize];
        self.rows.read_exact_at(&mut json, number(offset)?).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// The part of one day that is asked for.
struct Segment {
    day: Day,
    keys: File,
    rows: File,
    bytes: Range<u64>,
}

impl Segment {
    fn line<'a>(&'a self, chunk: &'a [u8], chunk_at: u64, line: Range<usize>) -> Option<Line<'a>> {
        let place = |at: usize| self.day.at(chunk_at + at as u64);
        let span = place(line.start)..place(line.end + 1);
        let (address, key) = chunk[line].split_at_checked(OFFSET_DIGITS + LENGTH_DIGITS)?;
        Some(Line {
            key,
            span,
            address,
            rows: &self.rows,
        })
    }
}

impl Journal {
    fn segment(&self, day: Day, within: &Range<Position>) -> anyhow::Result<Option<Segment>> {
        if !(within.start.day()..=within.end.day()).contains(&day) {
            return Ok(None);
        }
        let open = || {
            let file = |ending| if_present(File::open(self.path(day, ending)));
            let (Some(keys), Some(rows)) = (file("keys")?, file("rows")?) else {
                return Ok(None);
            };
            let length = end_of_last_line(&keys, keys.metadata()?.len())?;
            if length == 0 {
                return Ok(None);
            }
            let start = within.start.max(day.at(start_of_lines(&keys)?)).offset();
            let end = within.end.min(day.at(length)).offset();
            anyhow::Ok(Some(Segment {
                day,
                keys,
                rows,
                bytes: start..end,
            }))
        };
        open().with_context(|| format!("cannot read {}", self.path(day, "keys").display()))
    }

    /// Visits the rows whose line holds `needle`, newest first.
    pub fn backwards(
        &self,
        within: Range<Position>,
        needle: &str,
        mut visit: impl FnMut(Line<'_>) -> ControlFlow<()>,
    ) -> anyhow::Result<()> {
        let finder = memmem::Finder::new(needle);
        let (mut buffer, mut found) = (vec![0; CHUNK_BYTES], Vec::new());
        for day in self.days()?.into_iter().rev() {
            let Some(segment) = self.segment(day, &within)? else {
                continue;
            };
            let Range { start, mut end } = segment.bytes;
            while start < end {
                let chunk_at = end.saturating_sub(CHUNK_BYTES as u64).max(start);
                let chunk = &mut buffer[..(end - chunk_at) as usize];
                segment.keys.read_exact_at(chunk, chunk_at)?;
                // A line that starts before the chunk is left for the next one.
                let cut = memchr(b'\n', &chunk[..chunk.len() - 1]).filter(|_| chunk_at > start);
                let first = cut.map_or(0, |at| at + 1);
                let mut from = first;
                while let Some(hit) = finder.find(&chunk[from..]).map(|at| from + at)
                    && let Some(rest) = memchr(b'\n', &chunk[hit..])
                {
                    let begins = memrchr(b'\n', &chunk[from..hit]).map_or(from, |at| from + at + 1);
                    found.push(begins..hit + rest);
                    from = hit + rest + 1;
                }
                for line in found.drain(..).rev() {
                    let line = segment.line(chunk, chunk_at, line);
                    if line.is_some_and(|line| visit(line).is_break()) {
                        return Ok(());
                    }
                }
                end = chunk_at + first as u64;
            }
        }
        Ok(())
    }

    /// Visits every row, oldest first.
    pub fn forwards(
        &self,
        within: Range<Position>,
        mut visit: impl FnMut(Line<'_>) -> ControlFlow<()>,
    ) -> anyhow::Result<()> {
        let mut buffer = vec![0; CHUNK_BYTES];
        for day in self.days()? {
            let Some(segment) = self.segment(day, &within)? else {
                continue;
            };
            let Range { mut start, end } = segment.bytes;
            while start < end {
                let chunk = &mut buffer[..(end - start).min(CHUNK_BYTES as u64) as usize];
                segment.keys.read_exact_at(chunk, start)?;
                let mut from = 0;
                for at in memchr::memchr_iter(b'\n', chunk) {
                    let line = segment.line(chunk, start, from..at);
                    if line.is_some_and(|line| visit(line).is_break()) {
                        return Ok(());
                    }
                    from = at + 1;
                }
                start += if from == 0 { chunk.len() } else { from } as u64;
            }
        }
        Ok(())
    }
}

/// Checks the format line, and gives its length.
pub(super) fn start_of_lines(file: &File) -> anyhow::Result<u64> {
    let mut start = [0; 32];
    let read = file.read_at(&mut start, 0)?;
    let length = memchr(b'\n', &start[..read]).unwrap_or(0);
    check_format(&start[..length])?;
    Ok(length as u64 + 1)
}
