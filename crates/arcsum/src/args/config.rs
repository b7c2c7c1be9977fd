//! The daemon's settings. Each is a flag, an environment variable and a key of the TOML file, and
//! they win in that order.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arcsum_api::{Code, Problem, failed_at, parse_duration};
use arcsum_server::ServerOptions;
use arcsum_store::StoreOptions;
use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use serde::Deserialize;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    Text,
    Json,
}

macro_rules! settings {
    ($($(#[$attribute:meta])* $name:ident: $type:ty,)*) => {
        #[derive(Args, Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub(crate) struct Settings {
            $($(#[$attribute])* pub(crate) $name: Option<$type>,)*
        }

        impl Settings {
            fn or(self, other: Self) -> Self {
                Self { $($name: self.$name.or(other.$name),)* }
            }
        }
    };
}

settings! {
    /// Where to keep journals and state [default: arcsum-data]
    #[arg(long, env = "ARCSUM_DATA", value_name = "DIR")]
    data: PathBuf,
    /// The address to listen on [default: 127.0.0.1:7420]
    #[arg(long, env = "ARCSUM_LISTEN", value_name = "ADDR")]
    listen: String,
    /// Keep the journals in PostgreSQL, shared with other daemons
    #[arg(long, env = "ARCSUM_JOURNAL", value_name = "postgres://…", hide_env_values = true)]
    journal: String,
    /// The form of the log; RUST_LOG sets its level [default: text]
    #[arg(long, env = "ARCSUM_LOG_FORMAT", value_name = "FORMAT")]
    log_format: LogFormat,

    /// The file that `arcsum token` writes [default: tokens.toml in the data directory]
    #[arg(long, env = "ARCSUM_TOKENS", value_name = "FILE", help_heading = "Access")]
    tokens: PathBuf,
    /// Serve beyond loopback without tokens: anyone who can connect may write and delete
    #[arg(long, env = "ARCSUM_NO_AUTH", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, help_heading = "Access")]
    no_auth: bool,
    /// Without tokens, answer to these Host names as well as the loopback ones
    #[arg(long, env = "ARCSUM_ALLOW_HOST", value_name = "NAME", value_delimiter = ',', action = clap::ArgAction::Append, value_parser = clap::value_parser!(String), help_heading = "Access")]
    allow_host: Vec<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "ARCSUM_TLS_CERT", value_name = "FILE", help_heading = "Access")]
    tls_cert: PathBuf,
    /// The certificate's PEM private key
    #[arg(long, env = "ARCSUM_TLS_KEY", value_name = "FILE", help_heading = "Access")]
    tls_key: PathBuf,

    /// Delete a build that nothing has been written to for this long, such as 90d
    #[arg(long, env = "ARCSUM_DELETE_AFTER", value_name = "AGE", value_parser = parse_duration, help_heading = "Retention")]
    #[serde(deserialize_with = "duration")]
    delete_after: Duration,
    /// Compact uploads that are older than this
    #[arg(long, env = "ARCSUM_COMPACT_AFTER", value_name = "AGE", value_parser = parse_duration, help_heading = "Retention")]
    #[serde(deserialize_with = "duration")]
    compact_after: Duration,
    /// Take a build out of memory when unused for this long [default: 5m]
    #[arg(long, env = "ARCSUM_UNLOAD_AFTER", value_name = "AGE", value_parser = parse_duration, help_heading = "Retention")]
    #[serde(deserialize_with = "duration")]
    unload_after: Duration,
    /// Builds to keep in memory [default: 16]
    #[arg(long, env = "ARCSUM_MAX_LOADED_BUILDS", value_name = "N", help_heading = "Retention")]
    max_loaded_builds: usize,

    /// A request's body [default: 512MiB]
    #[arg(long, env = "ARCSUM_MAX_BODY", value_name = "SIZE", help_heading = "Limits")]
    max_body: ByteSize,
    /// A body once unpacked [default: 512MiB]
    #[arg(long, env = "ARCSUM_MAX_UNPACKED", value_name = "SIZE", help_heading = "Limits")]
    max_unpacked: ByteSize,
    /// Loaded builds and all work in progress [default: half of what the process may have]
    #[arg(long, env = "ARCSUM_MAX_MEMORY", value_name = "SIZE", help_heading = "Limits")]
    max_memory: ByteSize,
    /// All bodies held at one time, packed and unpacked [default: no limit of its own]
    #[arg(long, env = "ARCSUM_MAX_IN_FLIGHT", value_name = "SIZE", help_heading = "Limits")]
    max_in_flight: ByteSize,
    /// Entries in an archive [default: 200000]
    #[arg(long, env = "ARCSUM_MAX_FILES", value_name = "N", help_heading = "Limits")]
    max_files: u64,
    /// Counters that an upload claims [default: 134217728]
    #[arg(long, env = "ARCSUM_MAX_COUNTERS", value_name = "N", help_heading = "Limits")]
    max_counters: u64,
    /// Labels on a request [default: 32]
    #[arg(long, env = "ARCSUM_MAX_LABELS", value_name = "N", help_heading = "Limits")]
    max_labels: u64,
    /// Bytes in a label's key and value [default: 512]
    #[arg(long, env = "ARCSUM_MAX_LABEL_LENGTH", value_name = "N", help_heading = "Limits")]
    max_label_length: u64,
    /// Bytes in a file's path [default: 4096]
    #[arg(long, env = "ARCSUM_MAX_PATH_LENGTH", value_name = "N", help_heading = "Limits")]
    max_path_length: u64,
    /// How long headers may take, or a body or a download may stall [default: 30s]
    #[arg(long, env = "ARCSUM_BODY_TIMEOUT", value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    #[serde(deserialize_with = "duration")]
    body_timeout: Duration,
}

fn invalid(detail: String) -> Problem {
    Problem::new(
        Code::Failed,
        detail,
        "`arcsum serve --help` lists the settings; a file spells them as the flags do",
    )
}

fn duration<'a, D: serde::Deserializer<'a>>(
    input: D,
) -> std::result::Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(input)?).map(Some).map_err(serde::de::Error::custom)
}

impl Settings {
    pub(crate) fn over_file(self, file: Option<&Path>) -> Result<Self> {
        let Some(path) = file else { return Ok(self) };
        let text = fs::read_to_string(path).map_err(failed_at("read", path))?;
        // The parser's full message quotes the line, which may hold a password.
        let from_file = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let line = arcsum_api::line_number(&text, error.span().map_or(0, |span| span.start));
            invalid(format!("{}, line {line}: {}", path.display(), error.message()))
        })?;
        Ok(self.or(from_file))
    }

    fn data_directory(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| "arcsum-data".into())
    }

    pub(crate) fn tokens_file(&self) -> PathBuf {
        self.tokens.clone().unwrap_or_else(|| self.data_directory().join("tokens.toml"))
    }

    pub(crate) fn store_options(&self) -> Result<StoreOptions> {
        if self
            .journal
            .as_ref()
            .is_some_and(|url| !url.starts_with("postgres://") && !url.starts_with("postgresql://"))
        {
            return Err(invalid(
                "the journal setting must be a postgres:// URL; for files, use --data".into(),
            ));
        }
        let mut options = StoreOptions::new(self.data_directory());
        options.postgres_url = self.journal.clone();
        (options.delete_after, options.compact_after) = (self.delete_after, self.compact_after);
        set(&mut options.unload_after, self.unload_after);
        set(&mut options.max_loaded_builds, self.max_loaded_builds);
        set(&mut options.max_memory, self.max_memory.map(|size| size.0));
        let limits = &mut options.limits;
        set(&mut limits.body_bytes, self.max_body.map(|size| size.0));
        set(&mut limits.unpacked_bytes, self.max_unpacked.map(|size| size.0));
        set(&mut limits.files, self.max_files);
        set(&mut limits.counters, self.max_counters);
        set(&mut limits.labels, self.max_labels);
        set(&mut limits.label_bytes, self.max_label_length);
        set(&mut limits.path_bytes, self.max_path_length);
        Ok(options)
    }

    pub(crate) fn server_options(&self) -> Result<ServerOptions> {
        // A misspelt path must not leave the daemon open.
        if let Some(path) = self.tokens.as_ref().filter(|path| !path.exists()) {
            return Err(Problem::new(
                Code::Failed,
                format!("the tokens file {} does not exist", path.display()),
                "make it with `arcsum token --tokens FILE`",
            ));
        }
        let mut options = ServerOptions::new(self.tokens_file());
        set(&mut options.listen, self.listen.as_deref().map(resolve).transpose()?);
        set(&mut options.no_auth, self.no_auth);
        set(&mut options.allowed_hosts, self.allow_host.clone());
        set(&mut options.max_in_flight_bytes, self.max_in_flight.map(|size| size.0));
        set(&mut options.body_timeout, self.body_timeout);
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            return Err(invalid("tls-cert and tls-key go together".into()));
        }
        options.tls = self.tls_cert.clone().zip(self.tls_key.clone());
        Ok(options)
    }
}

fn set<T>(option: &mut T, setting: Option<T>) {
    if let Some(value) = setting {
        *option = value;
    }
}

fn resolve(address: &str) -> Result<SocketAddr> {
    let first =
        std::net::ToSocketAddrs::to_socket_addrs(address).ok().and_then(|mut all| all.next());
    first.ok_or_else(|| {
        invalid(format!("cannot listen on {address:?}: expected HOST:PORT, such as 127.0.0.1:7420"))
    })
}
