//! The clocks, by which each host finds what the others have changed.

use tokio_postgres::Row;

use super::database::{Database, values};
use crate::store::Stamp;
use crate::store::records::PAGE;

/// Starts a statement that advances the clock `$1` by `$2`, and names the result `clock`. Clocks
/// keep up with the microsecond, so a server restored from a backup gives no version twice.
macro_rules! with_clock {
    ($statement:literal) => {
        concat!(
            "WITH clock AS (
                INSERT INTO phishweir_clocks AS old (name, version)
                VALUES ($1::text, (extract(epoch FROM now()) * 1e6)::bigint + $2::bigint)
                ON CONFLICT (name) DO UPDATE
                SET version = greatest(old.version + $2, excluded.version)
                RETURNING version) ",
            $statement
        )
    };
}
pub(super) use with_clock;

/// A dump keeps the column `epoch`, but not the transaction that wrote its row. So a server restored
/// from one has a new epoch, and hosts drop what they knew of the changes that it has lost.
macro_rules! epoch {
    () => {
        "epoch # phishweir_store.xmin::text::bigint AS epoch"
    };
}
pub(super) use epoch;

/// The state of clock `$1`, beside each of the first `$3` rows after version `$2`, or beside none.
macro_rules! changes_in {
    ($table:literal, $owner:literal, $columns:literal) => {
        concat!(
            "SELECT ",
            $crate::store::postgres::feed::epoch!(),
            ", coalesce(clock.version, 0) AS now, coalesce(forgotten, 0) AS forgotten,
                changed.*
            FROM phishweir_store
            LEFT JOIN phishweir_clocks clock ON clock.name = $1::text
            LEFT JOIN (SELECT version, ",
            $columns,
            " FROM ",
            $table,
            " WHERE ",
            $owner,
            " = $1 AND version > $2::bigint ORDER BY version LIMIT $3) changed ON true"
        )
    };
}
pub(super) use changes_in;

pub struct Changed {
    /// Oldest first.
    pub rows: Vec<Row>,
    /// The moment that they lead to.
    pub stamp: Stamp,
    pub is_last: bool,
    /// Whether every change since the moment that was asked about is still known.
    pub is_complete: bool,
}

impl Database {
    /// `sql` is from [`changes_in`].
    pub fn changed(&self, sql: &'static str, name: &str, since: Stamp) -> anyhow::Result<Changed> {
        let mut rows = self.query(sql, values![name.to_owned(), since.version, PAGE as i64])?;
        let Some(clock) = rows.first() else {
            anyhow::bail!("the table phishweir_store is empty");
        };
        let (epoch, now) = (clock.try_get("epoch")?, clock.try_get("now")?);
        let known = clock.try_get("forgotten")?..=now;
        let version = |row: &Row| row.get::<_, Option<i64>>("version");
        rows.retain(|row| version(row).is_some());
        rows.sort_by_cached_key(version);
        let cut = rows.last().filter(|_| rows.len() == PAGE).and_then(version);
        Ok(Changed {
            rows,
            stamp: Stamp {
                epoch,
                version: cut.unwrap_or(now),
            },
            is_last: cut.is_none(),
            is_complete: since.epoch == epoch && known.contains(&since.version),
        })
    }

    pub fn stamp(&self, name: &str) -> anyhow::Result<Stamp> {
        let sql = concat!(
            "SELECT ",
            epoch!(),
            ", coalesce(version, 0) FROM phishweir_store LEFT JOIN phishweir_clocks ON name = $1"
        );
        let rows = self.query(sql, values![name.to_owned()])?;
        let Some(row) = rows.first() else {
            anyhow::bail!("the table phishweir_store is empty");
        };
        let (epoch, version) = (row.try_get(0)?, row.try_get(1)?);
        Ok(Stamp { epoch, version })
    }

    /// Drops the traces of what was deleted over a week ago. A host that has been gone for longer
    /// reads everything again.
    pub fn forget_deletions(&self) -> anyhow::Result<()> {
        let sql = "WITH old AS (
                SELECT (extract(epoch FROM now() - interval '7 days') * 1e6)::bigint AS version
            ), records AS (
                DELETE FROM phishweir_records
                WHERE record IS NULL AND version < (SELECT version FROM old)
                RETURNING shelf AS name, version
            ), files AS (
                DELETE FROM phishweir_files
                WHERE about IS NULL AND version < (SELECT version FROM old)
                RETURNING room AS name, version
            ), gone AS (
                SELECT name, max(version) AS version
                FROM (TABLE records UNION ALL TABLE files) deleted GROUP BY name
            )
            UPDATE phishweir_clocks clock SET forgotten = greatest(forgotten, gone.version)
            FROM gone WHERE clock.name = gone.name";
        self.write(sql, Vec::new())
    }
}
