//! The connection pool, the schema, and PostgreSQL's errors.

use std::sync::Arc;
use std::time::Duration;

use postgres::error::SqlState;
use postgres::{Client, Config};
use r2d2_postgres::PostgresConnectionManager;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Result, cannot_start, full, too_new, unavailable};

type Manager = PostgresConnectionManager<MakeRustlsConnect>;
pub(super) type Pool = r2d2::Pool<Manager>;
pub(super) type Connection = r2d2::PooledConnection<Manager>;

const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/0001_journals.sql")];
const PATIENCE: Duration = Duration::from_secs(5);

/// An error with its causes, which hold what the server said.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

pub(super) fn failure(error: postgres::Error) -> Error {
    if error.code() == Some(&SqlState::DISK_FULL) {
        full(describe(&error))
    } else {
        unavailable(describe(&error))
    }
}

/// No message here repeats the URL, which may hold a password.
pub(super) fn connect(url: &str) -> Result<Pool> {
    let hint = "check the journal URL, as in postgres://USER:PASSWORD@HOST/DATABASE, and that the server is up";
    let mut config: Config =
        url.parse().map_err(|_| cannot_start("the journal URL cannot be parsed".into(), hint))?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(PATIENCE);
    }
    config
        .application_name("arcsum")
        .keepalives_idle(Duration::from_secs(30))
        .tcp_user_timeout(Duration::from_secs(30));
    let tls = tls()?;
    let refused = |error: postgres::Error| {
        cannot_start(format!("PostgreSQL cannot be used: {}", describe(&error)), hint)
    };
    let found = migrate(&mut config.connect(tls.clone()).map_err(refused)?).map_err(refused)?;
    if found > MIGRATIONS.len() {
        return Err(too_new("the database", found, MIGRATIONS.len()));
    }
    let pool = r2d2::Pool::builder().max_size(16).min_idle(Some(1)).connection_timeout(PATIENCE);
    Ok(pool.error_handler(Box::new(LogErrors)).build_unchecked(Manager::new(config, tls)))
}

#[derive(Debug)]
struct LogErrors;

impl r2d2::HandleError<postgres::Error> for LogErrors {
    fn handle_error(&self, error: postgres::Error) {
        tracing::warn!(cause = describe(&error), "a connection to PostgreSQL failed");
    }
}

/// Trusts the system's authorities, or those that `SSL_CERT_FILE` names.
fn tls() -> Result<MakeRustlsConnect> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = rustls::ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let builder = builder.with_safe_default_protocol_versions().map_err(unavailable)?;
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

/// Returns the version that the database had. One that is too new is left alone.
fn migrate(client: &mut Client) -> std::result::Result<usize, postgres::Error> {
    let mut transaction = client.transaction()?;
    // Daemons that start together take turns.
    transaction.batch_execute(
        "SELECT pg_advisory_xact_lock(hashtext('arcsum_migrations'));
         CREATE TABLE IF NOT EXISTS arcsum_migrations (version integer PRIMARY KEY)",
    )?;
    let found: i32 = transaction
        .query_one("SELECT coalesce(max(version), 0) FROM arcsum_migrations", &[])?
        .try_get(0)?;
    for (sql, version) in MIGRATIONS.iter().zip(1_i32..).filter(|(_, version)| *version > found) {
        transaction.batch_execute(sql)?;
        transaction.execute("INSERT INTO arcsum_migrations VALUES ($1)", &[&version])?;
    }
    transaction.commit()?;
    Ok(found.max(0) as usize)
}
