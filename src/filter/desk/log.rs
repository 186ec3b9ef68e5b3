//! The log of verdicts. Adding to it only queues; a background task writes once a second.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;

use super::query::id_in;
use super::{Cursor, Found, Query, Record};
use crate::filter::CheckId;
use crate::metrics::Failure;
use crate::store::{Day, Durability, Journal, Position, locked};

/// Bounds memory while the disk hangs.
const MAX_UNWRITTEN: usize = 50_000;

pub(super) struct Log {
    pub journal: Arc<dyn Journal>,
    unwritten: Mutex<Vec<Record>>,
    /// Held during a write, so that a search waits for the rows that it should find.
    writing: Mutex<()>,
}

impl Log {
    pub fn new(journal: Arc<dyn Journal>) -> Self {
        Self {
            journal,
            unwritten: Mutex::default(),
            writing: Mutex::default(),
        }
    }

    pub fn add(&self, record: Record) {
        let mut unwritten = locked(&self.unwritten);
        if unwritten.len() < MAX_UNWRITTEN {
            unwritten.push(record);
        } else {
            Failure::Log.count();
            tracing::warn!(id = %record.id, "left out of the log, which is behind");
        }
    }

    pub fn queued(&self) -> usize {
        locked(&self.unwritten).len()
    }

    pub fn write(&self) {
        let _writing = locked(&self.writing);
        let records = std::mem::take(&mut *locked(&self.unwritten));
        let (today, rows) = (Day::of(Timestamp::now()), records.len());
        if rows > 0
            && let Err(error) =
                (self.journal).append(today, &records, Record::write_key, Durability::Cached)
        {
            Failure::Log.count();
            tracing::warn!(error = format!("{error:#}"), rows, "left out of the log");
        }
    }

    pub fn search(&self, query: &Query) -> anyhow::Result<Found<Record>> {
        self.write();
        newest_first(&*self.journal, query)
    }

    pub fn get(&self, id: CheckId) -> anyhow::Result<Option<Record>> {
        self.write();
        let (within, mut record) = (places(Some(id.time()), Some(id.time())), None);
        self.journal
            .backwards(within, &id.to_string(), &mut |line| {
                if id_in(line.key) != Some(id) {
                    return ControlFlow::Continue(());
                }
                record = line.row();
                ControlFlow::Break(())
            })?;
        Ok(record)
    }
}

/// Where rows from this period lie. A row is filed under the day on which it was written.
pub(super) fn places(since: Option<Timestamp>, until: Option<Timestamp>) -> Range<Position> {
    let written = until.and_then(|it| it.checked_add(SignedDuration::from_hours(1)).ok());
    Day::of(since.unwrap_or(Timestamp::MIN)).start()
        ..Day::of(written.unwrap_or(Timestamp::MAX)).end()
}

pub(super) fn newest_first<T: DeserializeOwned>(
    journal: &dyn Journal,
    query: &Query,
) -> anyhow::Result<Found<T>> {
    let (sieve, mut found) = (query.sieve(), Found::default());
    let mut within = places(query.since, query.until);
    if let Some(Cursor(after)) = query.after {
        within.end = within.end.min(Position(after));
    }
    journal.backwards(within, &sieve.rarest, &mut |line| {
        if sieve.passes(line.key) {
            if found.rows.len() == query.rows() {
                found.next = Some(Cursor(line.span.end.0));
                return ControlFlow::Break(());
            }
            found.rows.extend(line.row::<T>());
        }
        ControlFlow::Continue(())
    })?;
    Ok(found)
}

/// The next `most` rows after `from` whose keys are wanted, and the place to go on from.
pub(super) fn oldest_first<T: DeserializeOwned>(
    journal: &dyn Journal,
    mut from: Position,
    most: usize,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> anyhow::Result<(Vec<T>, Position)> {
    let mut rows = Vec::new();
    journal.forwards(from..places(None, None).end, &mut |line| {
        if rows.len() == most {
            return ControlFlow::Break(());
        }
        rows.extend(is_wanted(line.key).then(|| line.row::<T>()).flatten());
        from = line.span.end;
        ControlFlow::Continue(())
    })?;
    Ok((rows, from))
}
