//! The pool of connections, and transactions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arcsum_api::Code;
use parking_lot::Mutex;

use super::client::Client;
use super::failure::Failure;
use super::migrate::{MIGRATIONS, migrate};
use super::settings::Settings;
use crate::error::{Error, Result, cannot_start, refused, too_new, unavailable};
use crate::journal::JournalId;

const POOL_SIZE: u32 = 15;
/// An export has a connection for as long as its client takes.
const MOST_READERS: usize = 6;
const MOST_READERS_OF_A_JOURNAL: usize = 2;
const POOL_PATIENCE: Duration = Duration::from_secs(5);

/// Whatever the database's defaults, a commit is durable before it returns, a lock is waited for
/// but not for long, and a daemon that froze while holding one loses it.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '10s';
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// An export's transaction may be idle for long, while it waits for a slow client.
const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = '15min'";

pub(super) type Connection = r2d2::PooledConnection<Connector>;

#[derive(Clone)]
pub(super) struct Connector(Arc<Connecting>);

struct Connecting {
    settings: Settings,
    /// False until the server has been reached, which may be after the daemon has started.
    has_tables: AtomicBool,
    /// When a connection last failed its check for lack of an answer.
    silent_at: Mutex<Option<Instant>>,
}

impl Connector {
    /// The inner error is for a database of a later release.
    fn connect_and_migrate(&self) -> Result<Result<Client>, Failure> {
        let Connecting { settings, has_tables, .. } = &*self.0;
        let mut client = Client::connect(settings)?;
        if !has_tables.load(Ordering::Relaxed) {
            let found = migrate(&mut client)?;
            if found > MIGRATIONS.len() {
                return Ok(Err(too_new("the database", found, MIGRATIONS.len())));
            }
            has_tables.store(true, Ordering::Relaxed);
        }
        Ok(Ok(client))
    }
}

impl r2d2::ManageConnection for Connector {
    type Connection = Client;
    type Error = Failure;

    fn connect(&self) -> Result<Client, Failure> {
        self.connect_and_migrate()?.map_err(|error| Failure::Local(error.to_string()))
    }

    fn is_valid(&self, client: &mut Client) -> Result<(), Failure> {
        // One connection has just timed out. The pool would wait as long for each of the others.
        let silent_at = &self.0.silent_at;
        if silent_at.lock().is_some_and(|time| time.elapsed() < Duration::from_secs(1)) {
            return Err(Failure::Silent(POOL_PATIENCE));
        }
        let checked = client.check().map(drop);
        if let Err(Failure::Silent(_)) = checked {
            *silent_at.lock() = Some(Instant::now());
        }
        checked
    }

    fn has_broken(&self, client: &mut Client) -> bool {
        client.is_spent
    }
}

#[derive(Debug)]
struct LogErrors;

impl r2d2::HandleError<Failure> for LogErrors {
    fn handle_error(&self, cause: Failure) {
        tracing::warn!(%cause, "a connection to PostgreSQL failed");
    }
}

pub(super) struct Database {
    connector: Connector,
    pool: r2d2::Pool<Connector>,
    /// Probes have their own connection, so that a busy daemon is not taken for one without a
    /// database.
    for_probes: Mutex<Option<Client>>,
    readers: Mutex<Vec<Weak<JournalId>>>,
}

impl Database {
    /// Fails on what only a person can put right. A server that is not there yet is waited for.
    pub(super) fn open(url: &str) -> Result<Self> {
        let hint = "check the journal URL, as in postgres://USER:PASSWORD@HOST/DATABASE; docs/postgresql.md lists its options";
        let settings = Settings::from_url(url).map_err(|detail| cannot_start(detail, hint))?;
        let connector = Connector(Arc::new(Connecting {
            settings,
            has_tables: false.into(),
            silent_at: Mutex::default(),
        }));
        let first = match connector.connect_and_migrate() {
            Ok(client) => Some(client?),
            Err(cause) if cause.may_pass() => {
                tracing::warn!(%cause, "PostgreSQL cannot be reached, so the daemon is not ready yet");
                None
            }
            Err(cause) => {
                return Err(cannot_start(format!("PostgreSQL cannot be used: {cause}"), hint));
            }
        };
        let pool = r2d2::Pool::builder()
            .max_size(POOL_SIZE)
            .min_idle(Some(1))
            .connection_timeout(POOL_PATIENCE)
            .error_handler(Box::new(LogErrors))
            .build_unchecked(connector.clone());
        Ok(Self { connector, pool, for_probes: Mutex::new(first), readers: Mutex::default() })
    }

    fn connect(&self) -> Result<Client> {
        Ok(r2d2::ManageConnection::connect(&self.connector)?)
    }

    pub(super) fn reading(&self) -> Result<Connection> {
        self.pool.get().map_err(unavailable)
    }

    /// A session stays read-only after its database has stopped being so, or a failover is over.
    pub(super) fn writing(&self) -> Result<Connection> {
        let mut client = self.reading()?;
        if client.is_read_only {
            *client = self.connect()?;
        }
        if client.is_read_only { Err(Error::ReadOnly) } else { Ok(client) }
    }

    pub(super) fn begin(&self) -> Result<Transaction> {
        Transaction::begin(self.writing()?, BEGIN)
    }

    /// Counts a reader of `journal` until the result is dropped.
    pub(super) fn admit_reader(&self, journal: JournalId) -> Result<Arc<JournalId>> {
        let mut readers = self.readers.lock();
        readers.retain(|reader| reader.strong_count() > 0);
        let of_journal =
            readers.iter().filter_map(Weak::upgrade).filter(|id| **id == journal).count();
        if readers.len() >= MOST_READERS || of_journal >= MOST_READERS_OF_A_JOURNAL {
            return Err(refused(
                Code::Busy,
                "too many exports are in progress",
                "try again shortly",
            ));
        }
        let reader = Arc::new(journal);
        readers.push(Arc::downgrade(&reader));
        Ok(reader)
    }

    /// The transaction sees the database as it is now, whatever is deleted later.
    pub(super) fn begin_reading(&self) -> Result<Transaction> {
        Transaction::begin(self.reading()?, BEGIN_READING)
    }

    /// Fails unless an upload could be stored.
    pub(super) fn probe(&self) -> Result<()> {
        let mut slot = self.for_probes.lock();
        let sound = slot.take().and_then(|mut client| {
            (client.check().is_ok() && !client.is_read_only).then_some(client)
        });
        let client = slot.insert(sound.map_or_else(|| self.connect(), Ok)?);
        let sql = "SELECT (SELECT 1 FROM arcsum_journals LIMIT 1)
            WHERE has_table_privilege('arcsum_journals', 'UPDATE') AND has_table_privilege('arcsum_records', 'INSERT')";
        let may_write = !client.query(sql, &[])?.is_empty() && !client.is_read_only;
        if may_write { Ok(()) } else { Err(Error::ReadOnly) }
    }
}

/// Rolls back unless it is committed.
pub(super) struct Transaction {
    pub(super) client: Connection,
    is_open: bool,
}

impl Transaction {
    fn begin(client: Connection, sql: &str) -> Result<Self> {
        let mut transaction = Self { client, is_open: true };
        transaction.client.run(sql)?;
        Ok(transaction)
    }

    pub(super) fn commit(mut self) -> Result<()> {
        self.is_open = false;
        Ok(self.client.run("COMMIT")?)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // Closing the connection rolls back too.
        if self.is_open && !self.client.is_spent {
            self.client.is_spent = self.client.run("ROLLBACK").is_err();
        }
    }
}
