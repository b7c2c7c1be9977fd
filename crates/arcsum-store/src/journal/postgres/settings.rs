//! Which servers to try, and how.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use super::passfile;
use super::tls::Tls;
use super::url::{Options, Result};

const SOCKET_DIRECTORY: &str = "/var/run/postgresql";
const CONNECT_SECONDS: u64 = 5;

/// A peer that has vanished is given up after about this long.
const SILENCE: Duration = Duration::from_secs(30);

/// What `target_session_attrs` asks of a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address, or the directory of a socket.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) address: Option<IpAddr>,
}

pub(super) struct Settings {
    pub(super) servers: Vec<Server>,
    pub(super) is_order_random: bool,
    /// All servers are tried for the first role, and then for the next.
    pub(super) roles: &'static [Role],
    pub(super) connect_timeout: Duration,
    pub(super) tls: Tls,
    passfile: PathBuf,
    common: Config,
}

impl Server {
    pub(super) fn is_local_socket(&self) -> bool {
        self.host.starts_with('/') && self.address.is_none()
    }
}

impl Settings {
    pub(super) fn from_url(url: &str) -> Result<Self> {
        let mut options = Options::parse(url)?;
        let roles: [(_, &[_]); 6] = [
            ("any", &[Role::Any]),
            ("read-write", &[Role::ReadWrite]),
            ("read-only", &[Role::ReadOnly]),
            ("primary", &[Role::Primary]),
            ("standby", &[Role::Standby]),
            ("prefer-standby", &[Role::Standby, Role::Any]),
        ];
        let orders = [("disable", false), ("random", true)];
        let seconds = options.number("connect_timeout")?.unwrap_or(CONNECT_SECONDS);
        let usual_passfile = || std::env::home_dir().unwrap_or_default().join(".pgpass");
        let settings = Self {
            servers: servers(&mut options)?,
            is_order_random: options.choice("load_balance_hosts", &orders)?.unwrap_or(false),
            roles: options.choice("target_session_attrs", &roles)?.unwrap_or(&[Role::Any]),
            connect_timeout: if seconds == 0 {
                Duration::MAX
            } else {
                Duration::from_secs(seconds)
            },
            tls: Tls::take(&mut options)?,
            passfile: options.text("passfile").map_or_else(usual_passfile, PathBuf::from),
            common: common(&mut options)?,
        };
        // These options are accepted only with the values that ask for what arcsum does anyway.
        options.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        options.choice("client_encoding", &[("UTF8", ()), ("UTF-8", ()), ("auto", ())])?;
        options.choice("sslcompression", &[("0", ())])?;
        options.choice("sslcertmode", &[("allow", ())])?;
        options.finish().map(|()| settings)
    }

    pub(super) fn config_for(&self, server: &Server) -> Config {
        let mut config = self.common.clone();
        config.host(&server.host).port(server.port);
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        if self.common.get_password().is_none() {
            let user = self.common.get_user().unwrap_or_default();
            let host = if server.host == SOCKET_DIRECTORY { "localhost" } else { &server.host };
            let (port, database) = (server.port.to_string(), self.common.get_dbname());
            let wanted = [host, &port, database.unwrap_or(user), user];
            if let Some(password) = passfile::look_up(&self.passfile, wanted) {
                config.password(password);
            }
        }
        config
    }
}

fn servers(options: &mut Options) -> Result<Vec<Server>> {
    let hosts: Vec<Option<String>> = options.list("host")?;
    let addresses: Vec<Option<IpAddr>> = options.list("hostaddr")?;
    let mut ports: Vec<Option<u16>> = options.list("port")?;
    let count = hosts.len().max(addresses.len()).max(1);
    if ports.len() <= 1 {
        ports = vec![ports.pop().flatten(); count];
    }
    if [hosts.len(), addresses.len(), ports.len()].iter().any(|&n| n != 0 && n != count) {
        return Err("the PostgreSQL options host, hostaddr and port differ in length".into());
    }
    let server = |(number, port): (usize, Option<u16>)| {
        let address = addresses.get(number).copied().flatten();
        let host = hosts.get(number).cloned().flatten().or(address.map(|ip| ip.to_string()));
        Server {
            host: host.unwrap_or(SOCKET_DIRECTORY.into()),
            port: port.unwrap_or(5432),
            address,
        }
    };
    Ok(ports.into_iter().enumerate().map(server).collect())
}

/// What all servers have in common.
fn common(options: &mut Options) -> Result<Config> {
    let mut config = Config::new();
    let user = options.text("user").map_or_else(whoami::username, Ok);
    config.user(user.map_err(|_| "the journal URL names no user")?);
    let fallback_name = options.text("fallback_application_name");
    config.application_name(
        options.text("application_name").or(fallback_name).unwrap_or("arcsum".into()),
    );
    if let Some(password) = options.text("password") {
        config.password(password);
    }
    if let Some(database) = options.text("dbname") {
        config.dbname(database);
    }
    if let Some(settings) = options.text("options") {
        config.options(settings);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = options.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let starts = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    if let Some(start) = options.choice("sslnegotiation", &starts)? {
        config.ssl_negotiation(start);
    }
    keep_alive(options, &mut config).map(|()| config)
}

fn keep_alive(options: &mut Options, config: &mut Config) -> Result<()> {
    config.keepalives(options.switch("keepalives")?.unwrap_or(true));
    // For each of these, 0 stands for the default.
    let mut number = |name| Ok::<_, String>(options.number::<u32>(name)?.filter(|&n| n > 0));
    let seconds = |n: u32| Duration::from_secs(n.into());
    config.keepalives_idle(number("keepalives_idle")?.map_or(SILENCE, seconds));
    config.tcp_user_timeout(number("tcp_user_timeout")?.map_or(SILENCE, |ms| seconds(ms) / 1000));
    if let Some(interval) = number("keepalives_interval")? {
        config.keepalives_interval(seconds(interval));
    }
    // The first release knew it by the second name.
    if let Some(count) = number("keepalives_count")?.or(number("keepalives_retries")?) {
        config.keepalives_retries(count);
    }
    Ok(())
}
