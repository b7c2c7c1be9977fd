//! One connection, whose calls block, and give up on a server that has frozen.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio_postgres::Row;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};

use super::failure::Failure;
use super::settings::{Role, Server, Settings};

type Result<T> = std::result::Result<T, Failure>;
pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

/// How long to wait for a statement that does little.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// How long to wait for a statement that goes over a whole journal.
pub(super) const BULK_PATIENCE: Duration = Duration::from_secs(900);

const CHECK_PATIENCE: Duration = Duration::from_secs(5);

/// Drives the connection, on the thread that calls.
struct Driver(Option<Runtime>);

impl Driver {
    fn new() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self(Some(runtime.map_err(|error| Failure::Local(error.to_string()))?)))
    }

    fn wait<T, E: Into<Failure>>(
        &self,
        patience: Duration,
        call: impl Future<Output = std::result::Result<T, E>>,
    ) -> Result<T> {
        let limited = async { tokio::time::timeout(patience, call).await };
        let answer = self.0.as_ref().and_then(|runtime| runtime.block_on(limited).ok());
        answer.ok_or(Failure::Silent(patience))?.map_err(E::into)
    }
}

impl Drop for Driver {
    /// A runtime's own drop waits for name look-ups, and panics on an async worker.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub(super) struct Client {
    session: tokio_postgres::Client,
    driver: Driver,
    /// The connection has failed or is in an unknown state, and must not be used again.
    pub(super) is_spent: bool,
    /// Whether the session was read-only at its last check.
    pub(super) is_read_only: bool,
}

impl Client {
    pub(super) fn connect(settings: &Settings) -> Result<Self> {
        let mut servers: Vec<_> = settings.servers.iter().collect();
        if settings.is_order_random {
            fastrand::shuffle(&mut servers);
        }
        let mut last_failure = Failure::OtherRole;
        for &role in settings.roles {
            for named in &servers {
                let addresses =
                    Self::resolve(settings, named).map_err(|failure| last_failure = failure);
                for server in addresses.unwrap_or_default() {
                    match Self::connect_to(settings, &server)
                        .and_then(|client| client.in_role(role))
                    {
                        Err(failure) if failure.may_pass() => last_failure = failure,
                        decided => return decided,
                    }
                }
            }
        }
        Err(last_failure)
    }

    /// Lists the server once for each address, since each gets a whole `connect_timeout`, as in libpq.
    fn resolve(settings: &Settings, server: &Server) -> Result<Vec<Server>> {
        if server.is_local_socket() || server.address.is_some() {
            return Ok(vec![server.clone()]);
        }
        let look_up = async {
            let found = tokio::net::lookup_host((server.host.as_str(), server.port)).await;
            found.map_err(|cause| Failure::Unresolved { host: server.host.clone(), cause })
        };
        let found = Driver::new()?.wait(PATIENCE, look_up)?;
        let mut servers: Vec<_> =
            found.map(|found| Server { address: Some(found.ip()), ..server.clone() }).collect();
        if settings.is_order_random {
            fastrand::shuffle(&mut servers);
        }
        Ok(servers)
    }

    fn connect_to(settings: &Settings, server: &Server) -> Result<Self> {
        let modes =
            if server.is_local_socket() { &[SslMode::Disable] } else { settings.tls.attempts() };
        let mut first_refusal = None;
        for &mode in modes {
            match Self::open(settings, server, mode) {
                Err(failure) if !failure.is_unreachable() => first_refusal.get_or_insert(failure),
                decided => return decided,
            };
        }
        Err(first_refusal.unwrap_or(Failure::OtherRole))
    }

    fn open(settings: &Settings, server: &Server, mode: SslMode) -> Result<Self> {
        let (mut config, driver) = (settings.config_for(server), Driver::new()?);
        config.ssl_mode(mode);
        let session = if mode == SslMode::Disable {
            driver.wait(settings.connect_timeout, async {
                let (session, connection) = config.connect(tokio_postgres::NoTls).await?;
                tokio::spawn(connection);
                Ok::<_, Failure>(session)
            })?
        } else {
            let tls = settings.tls.connector().map_err(Failure::Local)?;
            driver.wait(settings.connect_timeout, async {
                let (session, connection) = config.connect(tls).await?;
                tokio::spawn(connection);
                Ok::<_, Failure>(session)
            })?
        };
        Ok(Self { session, driver, is_spent: false, is_read_only: false })
    }

    fn in_role(mut self, role: Role) -> Result<Self> {
        let is_standby = self.check()?;
        let fits = match role {
            Role::Any => true,
            Role::ReadWrite => !self.is_read_only,
            Role::ReadOnly => self.is_read_only,
            Role::Primary => !is_standby,
            Role::Standby => is_standby,
        };
        if fits { Ok(self) } else { Err(Failure::OtherRole) }
    }

    /// Fails unless the server answers. Returns whether it is a standby.
    pub(super) fn check(&mut self) -> Result<bool> {
        let sql = "SELECT current_setting('transaction_read_only') = 'on', pg_is_in_recovery()";
        let rows = self.query_within(CHECK_PATIENCE, sql, &[])?;
        let row = rows.first().ok_or(Failure::OtherRole)?;
        self.is_read_only = row.try_get(0)?;
        Ok(row.try_get(1)?)
    }

    pub(super) fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>> {
        self.query_within(PATIENCE, sql, parameters)
    }

    /// The statement has no name, so a pooler may give each transaction another session.
    pub(super) fn query_within(
        &mut self,
        patience: Duration,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>> {
        let rows = self.driver.wait(patience, self.session.query_typed(sql, parameters));
        self.watch(rows)
    }

    /// Runs statements that have no parameters.
    pub(super) fn run(&mut self, sql: &str) -> Result<()> {
        let done = self.driver.wait(PATIENCE, self.session.batch_execute(sql));
        self.watch(done)
    }

    fn watch<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|failure| self.is_spent |= failure.is_unreachable())
    }
}
