//! Creating the tables.

use super::client::Client;
use super::failure::Failure;

pub(super) const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/0001_journals.sql")];

/// How many migrations the database has had.
fn version(client: &mut Client) -> Result<usize, Failure> {
    if client.query("SELECT WHERE to_regclass('arcsum_migrations') IS NOT NULL", &[])?.is_empty() {
        return Ok(0);
    }
    let rows = client.query("SELECT coalesce(max(version), 0) FROM arcsum_migrations", &[])?;
    let version: i32 = rows.first().map_or(Ok(0), |row| row.try_get(0))?;
    Ok(version.max(0) as usize)
}

/// Returns the version that the database had. One that needs no change is only read, so neither a
/// read-only server nor a role that cannot create is in the way.
pub(super) fn migrate(client: &mut Client) -> Result<usize, Failure> {
    let found = version(client)?;
    if found >= MIGRATIONS.len() {
        return Ok(found);
    }
    // Daemons that start together take turns.
    client.run(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock(hashtext('arcsum_migrations'));
         CREATE TABLE IF NOT EXISTS arcsum_migrations (version integer PRIMARY KEY)",
    )?;
    let found = version(client)?;
    for (sql, version) in MIGRATIONS.iter().zip(1..).skip(found) {
        client.run(&format!("{sql}; INSERT INTO arcsum_migrations VALUES ({version})"))?;
    }
    client.run("COMMIT").map(|()| found)
}
