//! A build's nth refusal is the row of its journal at position −n. No release reads records there,
//! so the tables need no change, and the rows go when the journal does.

use arcsum_api::BuildName;
use tokio_postgres::types::Type;

use super::client::Client;
use super::database::Database;
use super::records::checksum;
use crate::error::Result;
use crate::journal::{JournalId, MOST_REFUSALS, Refusals};

pub(super) fn add(database: &Database, build: &BuildName, refusal: &str) -> Result<()> {
    let mut transaction = database.begin()?;
    let name = (&build.as_str() as _, Type::TEXT);
    // Uploads do not wait for this lock, as they would for the journal's row.
    let sql = "SELECT pg_advisory_xact_lock(hashtext('arcsum_refusals'), hashtext($1))";
    transaction.client.query(sql, std::slice::from_ref(&name))?;
    let sql = "WITH new AS (
            SELECT id, least(0, (SELECT min(position) FROM arcsum_records WHERE journal = id)) - 1 AS place
            FROM arcsum_journals WHERE build = $1 FOR KEY SHARE
        ), forgotten AS (
            DELETE FROM arcsum_records USING new WHERE journal = id AND position BETWEEN place + $2 AND -1
        )
        INSERT INTO arcsum_records (journal, position, meta_crc, payload_crc, meta, payload)
        SELECT id, place, $3, 0, $4, '' FROM new";
    transaction.client.query(
        sql,
        &[
            name,
            (&(MOST_REFUSALS as i64), Type::INT8),
            (&checksum(refusal.as_bytes()), Type::INT8),
            (&refusal.as_bytes(), Type::BYTEA),
        ],
    )?;
    transaction.commit()
}

pub(super) fn read(database: &Database, build: &BuildName) -> Result<Refusals> {
    let sql = "SELECT position, meta FROM arcsum_records
        WHERE journal = (SELECT id FROM arcsum_journals WHERE build = $1) AND position < 0 ORDER BY position";
    let mut refusals = Refusals::default();
    for row in database.reading()?.query(sql, &[(&build.as_str(), Type::TEXT)])? {
        refusals.total = refusals.total.max(row.try_get::<_, i64>(0)?.unsigned_abs());
        refusals.latest.push(String::from_utf8_lossy(row.try_get(1)?).into());
    }
    Ok(refusals)
}

/// Moves the refusals to a journal that takes another's place.
pub(super) fn hand_over(client: &mut Client, from: JournalId, to: JournalId) -> Result<()> {
    let from = (&&from.0[..] as _, Type::BYTEA);
    // This lock waits for any refusal that is being added.
    client.query(
        "SELECT FROM arcsum_journals WHERE id = $1 FOR UPDATE",
        std::slice::from_ref(&from),
    )?;
    let sql = "UPDATE arcsum_records SET journal = $2 WHERE journal = $1 AND position < 0";
    client.query(sql, &[from, (&&to.0[..], Type::BYTEA)])?;
    Ok(())
}
