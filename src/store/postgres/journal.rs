//! A journal in PostgreSQL. A row of the table is a batch: a busy host writes one a second.

use std::cell::OnceCell;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use memchr::memmem::Finder;
use tokio_postgres::Row;

use super::database::{Database, values};
use super::{Backend, MEMOS};
use crate::store::files::format_line;
use crate::store::item::{Item, Kind};
use crate::store::journal::{CHUNK_BYTES, Chunk, Keyed, Visit, lay_out};
use crate::store::{Book, Day, Durability, Id, Journal, Position};

const ROWS_PER_BATCH: usize = 500;
/// No batch's keys are longer.
const BATCH_BYTES: i64 = 2 * CHUNK_BYTES as i64;

/// The next few batches of book `$1` that have keys between `$2` and `$3`.
macro_rules! batches {
    ($rest:literal) => {
        concat!(
            "SELECT start, finish, keys FROM phishweir_journal WHERE book = $1::text
            AND finish > $2::bigint AND start < $3::bigint AND finish < $3 + $4::bigint ",
            $rest,
            " LIMIT 16"
        )
    };
}

pub struct JournalTable {
    pub backend: Arc<Backend>,
    pub book: Book,
}

impl Database {
    /// Stores a batch once, however often it is tried. It goes after all others, so one that comes
    /// late is filed under a later day, where whoever follows the journal still finds it.
    pub fn add_batch(&self, book: Book, day: Day, batch: Id, rows: &[Keyed]) -> anyhow::Result<()> {
        let sql = "WITH clock AS (
                INSERT INTO phishweir_clocks AS old (name, version)
                SELECT $1::text, $2::bigint + length($4::bytea)
                WHERE NOT EXISTS (SELECT FROM phishweir_journal WHERE batch = $3::bytea)
                ON CONFLICT (name) DO UPDATE SET version = greatest(old.version, $2) + length($4)
                RETURNING version)
            INSERT INTO phishweir_journal
            SELECT $1, version - length($4), version, $3, $4, $5::bytea FROM clock";
        let (first, (keys, json)) = (day.at(format_line().len() as u64), lay_out(rows, 0));
        let (book, batch) = (book.to_string(), batch.0.to_vec());
        self.write(sql, values![book, number(first), batch, keys, json])
    }
}

fn number(position: Position) -> i64 {
    position.0.try_into().unwrap_or(i64::MAX - BATCH_BYTES)
}

impl JournalTable {
    /// Shows `read` the part of a batch that lies `within`. Its rows are fetched if they are needed.
    fn read(
        &self,
        batch: &Row,
        within: &Range<Position>,
        read: impl FnOnce(Chunk) -> ControlFlow<()>,
    ) -> anyhow::Result<ControlFlow<()>> {
        let (start, finish): (i64, i64) = (batch.try_get(0)?, batch.try_get(1)?);
        let (keys, json) = (batch.try_get::<_, &[u8]>(2)?, OnceCell::new());
        let fetch = || {
            let sql = "SELECT rows FROM phishweir_journal WHERE book = $1 AND finish = $2";
            (self.backend.database).bytes(sql, values![self.book.to_string(), finish])
        };
        let [from, to] = [within.start, within.end]
            .map(|place| (number(place) - start).clamp(0, keys.len() as i64) as usize);
        let flow = read(Chunk {
            keys: &keys[from..to],
            at: Position(start as u64 + from as u64),
            rows: &|offset, length| {
                let json = json.get_or_init(fetch).as_ref().ok()?.as_ref()?;
                Some(json.get(offset as usize..)?.get(..length)?.to_vec())
            },
        });
        // A row that could not be fetched must not pass for a damaged one.
        json.into_inner().transpose()?;
        Ok(flow)
    }

    fn totals_id(&self, day: Day) -> Vec<u8> {
        format!("{} {}", self.book, day.date()).into()
    }
}

impl Journal for JournalTable {
    fn days(&self) -> anyhow::Result<Vec<Day>> {
        let sql = "SELECT min(finish), max(finish) FROM phishweir_journal WHERE book = $1";
        let rows = (self.backend.database).query(sql, values![self.book.to_string()])?;
        let day =
            |column| Some(Position(rows.first()?.get::<_, Option<i64>>(column)? as u64).day());
        let ends = day(0).zip(day(1)).into_iter();
        Ok(ends
            .flat_map(|(first, last)| first.0..=last.0)
            .map(Day)
            .collect())
    }

    fn add(&self, day: Day, rows: Vec<Keyed>, _: Durability) -> anyhow::Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let (mut parts, mut key_bytes) = (Vec::new(), 0);
            while parts.len() < 2 * ROWS_PER_BATCH
                && key_bytes < CHUNK_BYTES
                && let Some(row) = rows.next()
            {
                key_bytes += row[0].len();
                parts.extend(row);
            }
            let (book, batch) = (self.book, Id::random());
            (self.backend).write_or_queue(&Item::new(Kind::Rows { book, day, batch }, parts))?;
        }
        Ok(())
    }

    fn backwards(
        &self,
        mut within: Range<Position>,
        needle: &str,
        visit: Visit,
    ) -> anyhow::Result<()> {
        let sql = batches!("AND position($5::bytea IN keys) > 0 ORDER BY finish DESC");
        let finder = Finder::new(needle);
        while !within.is_empty() {
            let (book, needle) = (self.book.to_string(), needle.as_bytes().to_vec());
            let (start, end) = (number(within.start), number(within.end));
            let asked = values![book, start, end, BATCH_BYTES, needle];
            let batches = self.backend.database.query(sql, asked)?;
            for batch in &batches {
                if (self.read(batch, &within, |it| it.backwards(&finder, visit))?).is_break() {
                    return Ok(());
                }
            }
            within.end = Position(batches.last().map_or(0, |it| it.get::<_, i64>(0)) as u64);
        }
        Ok(())
    }

    fn forwards(&self, mut within: Range<Position>, visit: Visit) -> anyhow::Result<()> {
        while !within.is_empty() {
            let (start, end) = (number(within.start), number(within.end));
            let asked = values![self.book.to_string(), start, end, BATCH_BYTES];
            let batches = (self.backend.database).query(batches!("ORDER BY finish"), asked)?;
            for batch in &batches {
                if (self.read(batch, &within, |it| it.forwards(visit))?).is_break() {
                    return Ok(());
                }
            }
            within.start = Position(batches.last().map_or(end, |it| it.get(1)) as u64);
        }
        Ok(())
    }

    fn totals(&self, day: Day) -> anyhow::Result<Option<Vec<u8>>> {
        self.backend.read(MEMOS, self.totals_id(day))
    }

    fn set_totals(&self, day: Day, json: Vec<u8>) -> anyhow::Result<()> {
        (self.backend).commit(MEMOS, [(self.totals_id(day), Some(json))])
    }

    fn expire(&self, first_kept: Day) -> anyhow::Result<()> {
        let sql = "DELETE FROM phishweir_journal WHERE book = $1 AND finish <= $2";
        for day in self.days()?.into_iter().filter(|&day| day < first_kept) {
            self.backend.commit(MEMOS, [(self.totals_id(day), None)])?;
            (self.backend.database)
                .write(sql, values![self.book.to_string(), number(day.end())])?;
        }
        Ok(())
    }
}
