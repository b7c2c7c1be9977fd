//! One journal in PostgreSQL. Its row in `arcsum_journals` is the lock that daemons share.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use postgres::types::Type;
use postgres::{Client, Row};

use super::connect::{Connection, Pool, failure};
use crate::error::{Error, Result, damaged, unavailable};
use crate::journal::{Bookmark, Journal, JournalId, Parts, Records, Revision, Visit, Writer};
use crate::schema::RawRecord;

/// Whatever the database's defaults, a commit is durable before it returns, a lock waits for its
/// turn, and a daemon that froze while holding one loses it.
pub(super) const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct PgJournal {
    pub(super) pool: Pool,
    pub(super) id: JournalId,
}

/// Rolls back unless it is committed.
pub(super) struct Transaction {
    pub(super) client: Connection,
    open: bool,
}

impl Transaction {
    pub(super) fn begin(pool: &Pool) -> Result<Self> {
        let mut transaction = Self { client: pool.get().map_err(unavailable)?, open: true };
        transaction.client.batch_execute(BEGIN).map_err(failure)?;
        Ok(transaction)
    }

    pub(super) fn commit(mut self) -> Result<()> {
        self.open = false;
        self.client.batch_execute("COMMIT").map_err(failure)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.open {
            // This fails only on a broken connection, which has rolled back already.
            let _ = self.client.batch_execute("ROLLBACK");
        }
    }
}

fn head(client: &mut Client, id: JournalId, locking: &str) -> Result<u64> {
    let sql = format!("SELECT head FROM arcsum_journals WHERE id = $1 {locking}");
    let rows = client.query_typed(&sql, &[(&&id.0[..], Type::BYTEA)]).map_err(failure)?;
    Ok(rows.first().ok_or(Error::Gone)?.try_get::<_, i64>(0).map_err(failure)?.cast_unsigned())
}

/// The next records from `first`: up to 256, and no more once 8 MiB are reached.
fn fetch(
    client: &mut Client,
    id: JournalId,
    first: u64,
    last: u64,
    parts: Parts,
) -> Result<Vec<Row>> {
    let payload = if parts == Parts::All { "payload" } else { "''::bytea" };
    let sql = format!(
        "SELECT position, meta_crc, payload_crc, meta, payload FROM (
             SELECT position, meta_crc, payload_crc, meta, {payload} AS payload,
                    sum(octet_length({payload})) OVER (ORDER BY position) - octet_length({payload}) AS before
             FROM arcsum_records WHERE journal = $1 AND position BETWEEN $2 AND $3
         ) AS page WHERE before < 8388608 ORDER BY position"
    );
    let (first, last) = (first.cast_signed(), last.min(first.saturating_add(255)).cast_signed());
    let rows = client
        .query_typed(&sql, &[(&&id.0[..], Type::BYTEA), (&first, Type::INT8), (&last, Type::INT8)])
        .map_err(failure)?;
    if rows.is_empty() {
        head(client, id, "")?;
        return Err(damaged(format!("record {first} is missing")));
    }
    Ok(rows)
}

fn read(
    positions: RangeInclusive<u64>,
    parts: Parts,
    visit: Visit<'_>,
    fetch: impl Fn(u64, u64) -> Result<Vec<Row>>,
) -> Result<()> {
    let (mut next, last) = positions.into_inner();
    while next <= last {
        for row in fetch(next, last)? {
            let number = |column: usize| row.try_get::<_, i64>(column).map_err(failure);
            let bytes = |column: usize| row.try_get::<_, Vec<u8>>(column).map_err(failure);
            let record = RawRecord { meta: bytes(3)?.into(), payload: bytes(4)?.into() };
            let intact = number(0)? == next.cast_signed()
                && number(1)? == i64::from(crc32fast::hash(&record.meta))
                && (parts == Parts::Meta
                    || number(2)? == i64::from(crc32fast::hash(&record.payload)));
            if !intact {
                return Err(damaged(format!("record {next} is missing or fails its checksum")));
            }
            visit(next, record)?;
            next += 1;
        }
    }
    Ok(())
}

impl Records for PgJournal {
    /// No connection is held during a visit, which may read again.
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        read(positions, parts, visit, |first, last| {
            fetch(&mut *self.pool.get().map_err(unavailable)?, self.id, first, last, parts)
        })
    }
}

impl Journal for PgJournal {
    fn id(&self) -> JournalId {
        self.id
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn head(&self) -> Result<u64> {
        head(&mut *self.pool.get().map_err(unavailable)?, self.id, "")
    }

    fn bookmark(&self) -> Result<Bookmark> {
        let head = self.head()?;
        Ok(Bookmark { head, revision: Revision { id: self.id, extent: head }, offsets: Vec::new() })
    }

    fn bytes(&self, positions: RangeInclusive<u64>) -> Result<u64> {
        let sql =
            "SELECT coalesce(sum(octet_length(meta) + octet_length(payload)::bigint), 0)::bigint
            FROM arcsum_records WHERE journal = $1 AND position BETWEEN $2 AND $3";
        let (first, last) = (positions.start().cast_signed(), positions.end().cast_signed());
        let mut client = self.pool.get().map_err(unavailable)?;
        let rows = client
            .query_typed(
                sql,
                &[(&&self.id.0[..], Type::BYTEA), (&first, Type::INT8), (&last, Type::INT8)],
            )
            .map_err(failure)?;
        Ok(rows.first().ok_or(Error::Gone)?.try_get::<_, i64>(0).map_err(failure)?.cast_unsigned())
    }

    fn lock(&self) -> Result<Box<dyn Writer + '_>> {
        let mut transaction = Transaction::begin(&self.pool)?;
        let head = head(&mut transaction.client, self.id, "FOR NO KEY UPDATE")?;
        Ok(Box::new(PgWriter { transaction: RefCell::new(transaction), id: self.id, head }))
    }

    /// The database keeps writers in order, however many handles there are.
    fn close(&self) {}
}

struct PgWriter {
    transaction: RefCell<Transaction>,
    id: JournalId,
    head: u64,
}

impl Records for PgWriter {
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        read(positions, parts, visit, |first, last| {
            fetch(&mut self.transaction.borrow_mut().client, self.id, first, last, parts)
        })
    }
}

impl Writer for PgWriter {
    fn head(&self) -> u64 {
        self.head
    }

    fn append(self: Box<Self>, records: &[RawRecord]) -> Result<()> {
        let mut transaction = self.transaction.into_inner();
        let (metas, payloads): (Vec<_>, Vec<_>) =
            records.iter().map(|record| (&record.meta[..], &record.payload[..])).unzip();
        let checksums = |parts: &[&[u8]]| {
            parts.iter().map(|part| i64::from(crc32fast::hash(part))).collect::<Vec<_>>()
        };
        let sql = "WITH moved AS (UPDATE arcsum_journals SET head = $2 + cardinality($3), modified = now() WHERE id = $1)
            INSERT INTO arcsum_records (journal, position, meta_crc, payload_crc, meta, payload)
            SELECT $1, $2 + n, a, b, c, d FROM unnest($3, $4, $5, $6) WITH ORDINALITY AS new (a, b, c, d, n)";
        let inserted = transaction.client.query_typed(
            sql,
            &[
                (&&self.id.0[..], Type::BYTEA),
                (&self.head.cast_signed(), Type::INT8),
                (&checksums(&metas), Type::INT8_ARRAY),
                (&checksums(&payloads), Type::INT8_ARRAY),
                (&metas, Type::BYTEA_ARRAY),
                (&payloads, Type::BYTEA_ARRAY),
            ],
        );
        inserted.map_err(failure)?;
        transaction.commit()
    }

    fn replace_with(self: Box<Self>, draft: JournalId) -> Result<()> {
        let mut transaction = self.transaction.into_inner();
        let client = &mut transaction.client;
        let old = client
            .query_one(
                "DELETE FROM arcsum_journals WHERE id = $1 RETURNING build",
                &[&&self.id.0[..]],
            )
            .map_err(failure)?;
        let build: String = old.try_get(0).map_err(failure)?;
        // Expecting a row makes sure that the draft is still there to take over.
        client
            .query_one(
                "UPDATE arcsum_journals SET build = $1 WHERE id = $2 RETURNING head",
                &[&build, &&draft.0[..]],
            )
            .map_err(failure)?;
        transaction.commit()
    }
}
