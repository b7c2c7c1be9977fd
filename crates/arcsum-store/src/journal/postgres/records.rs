//! Reading a journal's rows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::client::{Client, PATIENCE};
use super::database::{Database, Transaction};
use crate::error::{Error, Result, damaged};
use crate::journal::{JournalId, Parts, Reader, Visit};
use crate::schema::RawRecord;

pub(super) fn head(client: &mut Client, id: JournalId, locking: &str) -> Result<u64> {
    let sql = format!("SELECT head FROM arcsum_journals WHERE id = $1 {locking}");
    let rows = client.query(&sql, &[(&&id.0[..], Type::BYTEA)])?;
    Ok(rows.first().ok_or(Error::Gone)?.try_get::<_, i64>(0)?.cast_unsigned())
}

/// Fetches the first records of `positions`: up to 256, and no more once 8 MiB are reached.
pub(super) fn fetch(
    client: &mut Client,
    id: JournalId,
    positions: RangeInclusive<u64>,
    parts: Parts,
) -> Result<Vec<RawRecord>> {
    let (payload, patience) = match parts {
        Parts::All => ("payload", 4 * PATIENCE),
        Parts::Meta => ("''::bytea", PATIENCE),
    };
    let sql = format!(
        "SELECT position, meta_crc, payload_crc, meta, payload FROM (
             SELECT position, meta_crc, payload_crc, meta, {payload} AS payload,
                    sum(octet_length(meta) + octet_length({payload})) OVER (ORDER BY position ROWS
                        BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
             FROM arcsum_records WHERE journal = $1 AND position BETWEEN $2 AND $3
         ) AS page WHERE coalesce(before, 0) < 8388608 ORDER BY position"
    );
    let (first, last) = positions.into_inner();
    let (from, to) = (first.cast_signed(), last.min(first.saturating_add(255)).cast_signed());
    let parameters =
        [(&&id.0[..] as _, Type::BYTEA), (&from as _, Type::INT8), (&to as _, Type::INT8)];
    let rows = client.query_within(patience, &sql, &parameters)?;
    if rows.is_empty() {
        head(client, id, "")?;
        return Err(damaged(format!("record {first} is missing")));
    }
    rows.into_iter().zip(first..).map(|(row, position)| checked(&row, position, parts)).collect()
}

fn checked(row: &Row, position: u64, parts: Parts) -> Result<RawRecord> {
    let (meta, payload): (Vec<u8>, Vec<u8>) = (row.try_get(3)?, row.try_get(4)?);
    let is_intact = row.try_get::<_, i64>(0)? == position.cast_signed()
        && row.try_get::<_, i64>(1)? == checksum(&meta)
        && (parts == Parts::Meta || row.try_get::<_, i64>(2)? == checksum(&payload));
    if !is_intact {
        return Err(damaged(format!("record {position} is missing or fails its checksum")));
    }
    Ok(RawRecord { meta: meta.into(), payload: payload.into() })
}

pub(super) fn checksum(bytes: &[u8]) -> i64 {
    crc32fast::hash(bytes).into()
}

/// Visits `positions`, of which `fetch` gives the first few each time.
pub(super) fn read(
    positions: RangeInclusive<u64>,
    visit: Visit<'_>,
    fetch: impl Fn(RangeInclusive<u64>) -> Result<Vec<RawRecord>>,
) -> Result<()> {
    let (mut next, last) = positions.into_inner();
    while next <= last {
        for record in fetch(next..=last)? {
            visit(next, record)?;
            next += 1;
        }
    }
    Ok(())
}

pub(super) struct PgReader {
    /// `None` once all is read.
    transaction: Option<Transaction>,
    id: Arc<JournalId>,
    head: u64,
}

impl PgReader {
    pub(super) fn new(database: &Database, id: JournalId) -> Result<Self> {
        let (id, mut transaction) = (database.admit_reader(id)?, database.begin_reading()?);
        let head = head(&mut transaction.client, *id, "")?;
        Ok(Self { transaction: Some(transaction), id, head })
    }
}

impl Reader for PgReader {
    fn head(&self) -> u64 {
        self.head
    }

    fn records_from(&mut self, first: u64) -> Result<Vec<RawRecord>> {
        self.transaction.take_if(|_| first > self.head);
        let Some(transaction) = &mut self.transaction else { return Ok(Vec::new()) };
        fetch(&mut transaction.client, *self.id, first..=self.head, Parts::All)
    }
}

impl Drop for PgReader {
    /// A rollback would block, and this may run on an async thread. So the connection is closed
    /// instead.
    fn drop(&mut self) {
        if let Some(transaction) = &mut self.transaction {
            transaction.client.is_spent = true;
        }
    }
}
