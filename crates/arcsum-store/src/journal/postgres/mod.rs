//! Journals in PostgreSQL, through which several daemons serve the same builds.

mod client;
mod database;
mod failure;
mod journal;
mod migrate;
mod passfile;
mod records;
mod refusals;
mod settings;
mod sharing;
mod tls;
mod url;

use std::sync::Arc;
use std::time::SystemTime;

use arcsum_api::BuildName;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use self::client::BULK_PATIENCE;
use self::database::Database;
use self::journal::{PgJournal, name_draft};
use super::{Bookmark, Journal, JournalId, Journals, Listed, Refusals, Revision, random_bytes};
use crate::error::{Result, damaged, unavailable};

pub(crate) struct PgJournals(Arc<Database>);

fn journal_id(row: &Row) -> Result<JournalId> {
    let bytes: &[u8] = row.try_get("id")?;
    bytes.try_into().map(JournalId).map_err(|_| damaged("its id is not 16 bytes long"))
}

fn listed(row: &Row) -> Result<Listed> {
    let extent = row.try_get::<_, i64>("head")?.cast_unsigned();
    Ok(Listed {
        build: row.try_get::<_, &str>("build")?.parse().map_err(unavailable)?,
        revision: Some(Revision { id: journal_id(row)?, extent }),
        modified: row.try_get::<_, SystemTime>("modified")?.into(),
        fingerprint: row.try_get::<_, Option<i64>>("meta_crc")?.map(|crc| crc as u32),
    })
}

impl PgJournals {
    pub(crate) fn open(url: &str) -> Result<Self> {
        Ok(Self(Arc::new(Database::open(url)?)))
    }

    fn journal(&self, id: JournalId) -> Arc<dyn Journal> {
        Arc::new(PgJournal::new(self.0.clone(), id))
    }
}

impl Journals for PgJournals {
    fn list(&self) -> Result<Vec<Listed>> {
        let sql = "SELECT id, build, head, modified, meta_crc FROM arcsum_journals
            LEFT JOIN arcsum_records ON journal = id AND position = head WHERE build IS NOT NULL ORDER BY build";
        self.0.reading()?.query(sql, &[])?.iter().map(listed).collect()
    }

    fn open(
        &self,
        build: &BuildName,
        _: &dyn Fn(JournalId) -> Option<Bookmark>,
    ) -> Result<Option<Arc<dyn Journal>>> {
        let sql = "SELECT id FROM arcsum_journals WHERE build = $1";
        let rows = self.0.reading()?.query(sql, &[(&build.as_str(), Type::TEXT)])?;
        rows.first().map(|row| Ok(self.journal(journal_id(row)?))).transpose()
    }

    fn draft(&self) -> Result<Arc<dyn Journal>> {
        let (id, sql) =
            (JournalId(random_bytes()?), "INSERT INTO arcsum_journals (id) VALUES ($1)");
        self.0.writing()?.query(sql, &[(&&id.0[..], Type::BYTEA)])?;
        Ok(self.journal(id))
    }

    fn publish(&self, build: &BuildName, draft: JournalId) -> Result<bool> {
        let mut transaction = self.0.begin()?;
        if !name_draft(&mut transaction.client, build.as_str(), draft)? {
            return Ok(false);
        }
        transaction.commit().map(|()| true)
    }

    fn discard(&self, draft: JournalId) {
        if let Ok(mut client) = self.0.writing() {
            let sql = "DELETE FROM arcsum_journals WHERE id = $1 AND build IS NULL";
            let _ = client.query_within(BULK_PATIENCE, sql, &[(&&draft.0[..], Type::BYTEA)]);
        }
    }

    fn discard_abandoned(&self) -> Result<()> {
        // A younger draft may be one that another daemon is still writing.
        let sql = "DELETE FROM arcsum_journals WHERE build IS NULL AND modified < now() - interval '1 day'";
        self.0.writing()?.query_within(BULK_PATIENCE, sql, &[])?;
        Ok(())
    }

    fn delete(&self, build: &BuildName, only_at: Option<Revision>) -> Result<bool> {
        let mut transaction = self.0.begin()?;
        let (id, head) = only_at.map(|at| (at.id.0.to_vec(), at.extent.cast_signed())).unzip();
        let sql = "DELETE FROM arcsum_journals WHERE build = $1 AND ($2 IS NULL OR (id = $2 AND head = $3)) RETURNING head";
        let deleted = transaction.client.query_within(
            BULK_PATIENCE,
            sql,
            &[(&build.as_str(), Type::TEXT), (&id, Type::BYTEA), (&head, Type::INT8)],
        )?;
        transaction.commit().map(|()| !deleted.is_empty())
    }

    fn add_refusal(&self, build: &BuildName, refusal: &str) -> Result<()> {
        refusals::add(&self.0, build, refusal)
    }

    fn refusals(&self, build: &BuildName) -> Result<Refusals> {
        refusals::read(&self.0, build)
    }

    fn probe(&self) -> Result<()> {
        self.0.probe()
    }
}
