//! One journal in PostgreSQL. Its row in `arcsum_journals` is the lock that daemons share.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::client::{BULK_PATIENCE, Client, PATIENCE};
use super::database::{Database, Transaction};
use super::records::{PgReader, checksum, fetch, head, read};
use super::refusals;

use crate::error::{Error, Result, unavailable};
use crate::journal::{
    Bookmark, Journal, JournalId, Parts, Reader, Records, Revision, Sharing, Visit, Writer,
};
use crate::schema::RawRecord;

pub(super) struct PgJournal {
    pub(super) database: Arc<Database>,
    pub(super) id: JournalId,
    /// A random id that stands for this daemon in the claim to fold.
    pub(super) claimant: [u8; 16],
    /// This daemon's writers wait here, so that a locked build takes up one connection.
    turn: Mutex<()>,
}

impl PgJournal {
    pub(super) fn new(database: Arc<Database>, id: JournalId) -> Self {
        Self { database, id, claimant: fastrand::u128(..).to_le_bytes(), turn: Mutex::default() }
    }
}

impl Records for PgJournal {
    /// No connection is held during a visit, which may read again.
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        read(positions, visit, |left| fetch(&mut *self.database.reading()?, self.id, left, parts))
    }
}

impl Journal for PgJournal {
    fn id(&self) -> JournalId {
        self.id
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn head(&self) -> Result<u64> {
        head(&mut *self.database.reading()?, self.id, "")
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
        let rows = self.database.reading()?.query_within(
            BULK_PATIENCE,
            sql,
            &[(&&self.id.0[..], Type::BYTEA), (&first, Type::INT8), (&last, Type::INT8)],
        )?;
        Ok(rows.first().ok_or(Error::Gone)?.try_get::<_, i64>(0)?.cast_unsigned())
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(PgReader::new(&self.database, self.id)?))
    }

    fn lock(&self) -> Result<Box<dyn Writer + '_>> {
        let turn = self.turn.lock();
        let mut transaction = self.database.begin()?;
        let head = head(&mut transaction.client, self.id, "FOR NO KEY UPDATE")?;
        let transaction = RefCell::new(transaction);
        Ok(Box::new(PgWriter { transaction, id: self.id, head, _turn: turn }))
    }

    /// The database keeps writers in order, however many handles there are.
    fn close(&self) {}
}

struct PgWriter<'a> {
    transaction: RefCell<Transaction>,
    id: JournalId,
    head: u64,
    _turn: MutexGuard<'a, ()>,
}

impl Records for PgWriter<'_> {
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        read(positions, visit, |left| {
            fetch(&mut self.transaction.borrow_mut().client, self.id, left, parts)
        })
    }
}

impl Writer for PgWriter<'_> {
    fn head(&self) -> u64 {
        self.head
    }

    fn append(self: Box<Self>, records: &[RawRecord]) -> Result<()> {
        let mut transaction = self.transaction.into_inner();
        let (metas, payloads): (Vec<_>, Vec<_>) =
            records.iter().map(|record| (&record.meta[..], &record.payload[..])).unzip();
        let checksums = |parts: &[&[u8]]| parts.iter().copied().map(checksum).collect::<Vec<_>>();
        let sql = "WITH moved AS (UPDATE arcsum_journals SET head = $2 + cardinality($3), modified = now() WHERE id = $1)
            INSERT INTO arcsum_records (journal, position, meta_crc, payload_crc, meta, payload)
            SELECT $1, $2 + n, a, b, c, d FROM unnest($3, $4, $5, $6) WITH ORDINALITY AS new (a, b, c, d, n)";
        let megabytes = payloads.iter().map(|payload| payload.len() as u64).sum::<u64>() >> 20;
        transaction.client.query_within(
            PATIENCE + Duration::from_secs(megabytes),
            sql,
            &[
                (&&self.id.0[..], Type::BYTEA),
                (&self.head.cast_signed(), Type::INT8),
                (&checksums(&metas), Type::INT8_ARRAY),
                (&checksums(&payloads), Type::INT8_ARRAY),
                (&metas, Type::BYTEA_ARRAY),
                (&payloads, Type::BYTEA_ARRAY),
            ],
        )?;
        transaction.commit()
    }

    fn replace_with(self: Box<Self>, draft: JournalId) -> Result<()> {
        let mut transaction = self.transaction.into_inner();
        let client = &mut transaction.client;
        refusals::hand_over(client, self.id, draft)?;
        let sql = "DELETE FROM arcsum_journals WHERE id = $1 RETURNING build";
        let old = client.query_within(BULK_PATIENCE, sql, &[(&&self.id.0[..], Type::BYTEA)])?;
        let build: &str = old.first().ok_or(Error::Gone)?.try_get(0)?;
        if name_draft(client, build, draft)? { transaction.commit() } else { Err(Error::Gone) }
    }
}

/// False if the name is taken.
pub(super) fn name_draft(client: &mut Client, build: &str, draft: JournalId) -> Result<bool> {
    let sql = "UPDATE arcsum_journals SET build = $1 WHERE id = $2 RETURNING head";
    match client.query(sql, &[(&build, Type::TEXT), (&&draft.0[..], Type::BYTEA)]) {
        Ok(rows) if rows.is_empty() => Err(unavailable("a draft has vanished")),
        Ok(_) => Ok(true),
        Err(failure) if failure.state() == Some(&SqlState::UNIQUE_VIOLATION) => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}
