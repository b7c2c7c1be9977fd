//! Derived state that daemons share. Like refusals, it is in rows of the journal at positions that no
//! release reads, so the tables need no change. `migrations/README.md` has the layout.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use tokio_postgres::types::Type;

use super::client::PATIENCE;
use super::database::Database;
use super::journal::PgJournal;
use crate::error::Result;
use crate::journal::{Blob, Blobs, JournalId, Reached, Sharing};
use crate::schema::short_hash;

const FIRST_BLOB: i64 = 1 << 62;

/// Microseconds since 1970, by the one clock that all daemons see.
const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

/// The journal's row, unless another session has it locked for more than an append.
const JOURNAL: &str =
    "(SELECT id FROM arcsum_journals WHERE id = $1 FOR KEY SHARE SKIP LOCKED) AS journals";

const INSERT: &str =
    "INSERT INTO arcsum_records AS old (journal, position, meta_crc, payload_crc, meta, payload)";

impl Sharing for PgJournal {
    fn blobs(&self, reached: Reached) -> Box<dyn Blobs> {
        Box::new(PgBlobs { database: self.database.clone(), journal: self.id, reached })
    }

    fn claim_folding(&self, time: Duration) -> Result<bool> {
        let sql = format!(
            "{INSERT} SELECT id, 0, {NOW} + $2, 0, $3, '' FROM {JOURNAL}
             ON CONFLICT (journal, position) DO UPDATE SET meta_crc = excluded.meta_crc, meta = excluded.meta
             WHERE old.meta = $3 OR old.meta_crc NOT BETWEEN {NOW} AND {NOW} + $2 RETURNING position"
        );
        let (id, micros, claimant) = (&self.id.0[..], time.as_micros() as i64, &self.claimant[..]);
        let rows = self
            .database
            .writing()?
            .query(&sql, &[(&id, Type::BYTEA), (&micros, Type::INT8), (&claimant, Type::BYTEA)])?;
        Ok(!rows.is_empty())
    }
}

struct PgBlobs {
    database: Arc<Database>,
    journal: JournalId,
    reached: Reached,
}

fn position_of(name: &str) -> i64 {
    let hash = u128::from_le_bytes(short_hash(blake3::hash(name.as_bytes())));
    FIRST_BLOB + (hash % FIRST_BLOB as u128) as i64
}

impl PgBlobs {
    /// `sql` takes the journal's id and a position.
    fn query(&self, sql: &str, position: i64) -> Vec<tokio_postgres::Row> {
        let Ok(mut client) = self.database.reading() else { return Vec::new() };
        let parameters = [(&&self.journal.0[..] as _, Type::BYTEA), (&position as _, Type::INT8)];
        client.query_within(4 * PATIENCE, sql, &parameters).unwrap_or_default()
    }
}

impl Blobs for PgBlobs {
    fn list(&self) -> Vec<Blob> {
        let blob = |row: &tokio_postgres::Row| {
            let written = Duration::from_micros(row.try_get::<_, i64>(1).ok()?.try_into().ok()?);
            Some(Blob {
                name: String::from_utf8(row.try_get(0).ok()?).ok()?,
                written: UNIX_EPOCH + written,
            })
        };
        let sql = "SELECT meta, meta_crc FROM arcsum_records WHERE journal = $1 AND position >= $2";
        self.query(sql, FIRST_BLOB).iter().filter_map(blob).collect()
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        let sql = "SELECT payload FROM arcsum_records WHERE journal = $1 AND position = $2";
        self.query(sql, position_of(name)).first()?.try_get(0).ok()
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let sql = format!(
            "{INSERT} SELECT id, $2, {NOW}, 0, $3, $4 FROM {JOURNAL}
             WHERE EXISTS (SELECT FROM arcsum_records WHERE journal = $1 AND position = $5 AND meta_crc = $6)
             ON CONFLICT (journal, position) DO UPDATE SET meta_crc = excluded.meta_crc, payload = excluded.payload"
        );
        self.database.writing()?.query_within(
            4 * PATIENCE,
            &sql,
            &[
                (&&self.journal.0[..], Type::BYTEA),
                (&position_of(name), Type::INT8),
                (&name.as_bytes(), Type::BYTEA),
                (&bytes, Type::BYTEA),
                (&self.reached.position.cast_signed(), Type::INT8),
                (&i64::from(self.reached.fingerprint), Type::INT8),
            ],
        )?;
        Ok(())
    }

    fn remove(&self, name: &str) {
        self.query(
            "DELETE FROM arcsum_records WHERE journal = $1 AND position = $2",
            position_of(name),
        );
    }
}
