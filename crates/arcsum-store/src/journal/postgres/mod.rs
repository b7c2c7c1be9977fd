//! Journals in PostgreSQL, through which several daemons serve the same builds.

mod connect;
mod journal;

use std::sync::Arc;
use std::time::SystemTime;

use arcsum_api::BuildName;
use postgres::Row;
use postgres::error::SqlState;

use self::connect::{Connection, Pool, connect, failure};
use self::journal::{PgJournal, Transaction};
use super::{Bookmark, Journal, JournalId, Journals, Listed, Revision};
use crate::error::{Result, damaged, unavailable};

pub(crate) struct PgJournals(Pool);

fn journal_id(row: &Row) -> Result<JournalId> {
    let bytes: &[u8] = row.try_get("id").map_err(failure)?;
    bytes.try_into().map(JournalId).map_err(|_| damaged("its id is not 16 bytes long"))
}

impl PgJournals {
    pub(crate) fn open(url: &str) -> Result<Self> {
        let journals = Self(connect(url)?);
        let abandoned = "DELETE FROM arcsum_journals WHERE build IS NULL AND modified < now() - interval '1 day'";
        journals.client()?.execute(abandoned, &[]).map_err(failure)?;
        Ok(journals)
    }

    fn client(&self) -> Result<Connection> {
        self.0.get().map_err(unavailable)
    }

    fn journal(&self, id: JournalId) -> Arc<dyn Journal> {
        Arc::new(PgJournal { pool: self.0.clone(), id })
    }
}

impl Journals for PgJournals {
    fn list(&self) -> Result<Vec<Listed>> {
        let sql = "SELECT id, build, head, modified, meta_crc FROM arcsum_journals
            LEFT JOIN arcsum_records ON journal = id AND position = head WHERE build IS NOT NULL ORDER BY build";
        let listed = |row: &Row| {
            let extent = row.try_get::<_, i64>("head").map_err(failure)?.cast_unsigned();
            Ok(Listed {
                build: row
                    .try_get::<_, &str>("build")
                    .map_err(failure)?
                    .parse()
                    .map_err(unavailable)?,
                revision: Some(Revision { id: journal_id(row)?, extent }),
                modified: row.try_get::<_, SystemTime>("modified").map_err(failure)?.into(),
                fingerprint: row
                    .try_get::<_, Option<i64>>("meta_crc")
                    .map_err(failure)?
                    .map(|crc| crc as u32),
            })
        };
        self.client()?.query(sql, &[]).map_err(failure)?.iter().map(listed).collect()
    }

    fn open(
        &self,
        build: &BuildName,
        _: &dyn Fn(JournalId) -> Option<Bookmark>,
    ) -> Result<Option<Arc<dyn Journal>>> {
        let row = self
            .client()?
            .query_opt("SELECT id FROM arcsum_journals WHERE build = $1", &[&build.as_str()]);
        row.map_err(failure)?.map(|row| Ok(self.journal(journal_id(&row)?))).transpose()
    }

    fn draft(&self) -> Result<Arc<dyn Journal>> {
        let id = JournalId::random()?;
        self.client()?
            .execute("INSERT INTO arcsum_journals (id) VALUES ($1)", &[&&id.0[..]])
            .map_err(failure)?;
        Ok(self.journal(id))
    }

    fn publish(&self, build: &BuildName, draft: JournalId) -> Result<bool> {
        let mut transaction = Transaction::begin(&self.0)?;
        let sql = "UPDATE arcsum_journals SET build = $1 WHERE id = $2 RETURNING head";
        match transaction.client.query_one(sql, &[&build.as_str(), &&draft.0[..]]) {
            Ok(_) => transaction.commit().map(|()| true),
            Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => Ok(false),
            Err(error) => Err(failure(error)),
        }
    }

    fn discard(&self, draft: JournalId) {
        // One that stays is removed by a daemon that starts a day later.
        if let Ok(mut client) = self.client() {
            let _ = client.execute(
                "DELETE FROM arcsum_journals WHERE id = $1 AND build IS NULL",
                &[&&draft.0[..]],
            );
        }
    }

    fn delete(&self, build: &BuildName, only_at: Option<Revision>) -> Result<bool> {
        let mut transaction = Transaction::begin(&self.0)?;
        let (id, head) = only_at.map(|at| (at.id.0.to_vec(), at.extent.cast_signed())).unzip();
        let sql = "DELETE FROM arcsum_journals WHERE build = $1 AND ($2::bytea IS NULL OR (id = $2 AND head = $3))";
        let deleted =
            transaction.client.execute(sql, &[&build.as_str(), &id, &head]).map_err(failure)?;
        transaction.commit().map(|()| deleted > 0)
    }

    fn probe(&self) -> Result<()> {
        self.client()?.batch_execute("SELECT FROM arcsum_journals LIMIT 1").map_err(failure)
    }
}
