//! What PostgreSQL's errors mean.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use arcsum_api::Code;
use tokio_postgres::error::SqlState;

use crate::error::{Error, full, refused, unavailable};

#[derive(Debug)]
pub(super) enum Failure {
    Postgres(tokio_postgres::Error),
    Silent(Duration),
    Unresolved {
        host: String,
        cause: std::io::Error,
    },
    /// No server is what `target_session_attrs` asks for.
    OtherRole,
    /// The trouble is on this side, such as a certificate that cannot be read.
    Local(String),
}

impl Failure {
    pub(super) fn state(&self) -> Option<&SqlState> {
        if let Self::Postgres(error) = self { error.code() } else { None }
    }

    /// Whether the server could not be reached, as against having said no.
    pub(super) fn is_unreachable(&self) -> bool {
        match self {
            Self::Postgres(error) => {
                error.is_closed()
                    || error.source().is_some_and(|cause| cause.is::<std::io::Error>())
            }
            Self::Silent(_) | Self::Unresolved { .. } | Self::OtherRole => true,
            Self::Local(_) => false,
        }
    }

    /// Whether it may pass without anyone changing a setting.
    pub(super) fn may_pass(&self) -> bool {
        // The classes for connections, for resources, and for a server that starts or stops.
        let is_passing = |state: &SqlState| {
            ["08", "53", "57"].iter().any(|class| state.code().starts_with(class))
        };
        // pgbouncer gives a refused login the same code as a server that is down, so the text decides.
        let is_refused_by_pooler =
            ["authentication failed", "no such database", "no such user"].iter().any(|words| {
                self.state() == Some(&SqlState::PROTOCOL_VIOLATION)
                    && self.to_string().contains(words)
            });
        self.is_unreachable() || (self.state().is_some_and(is_passing) && !is_refused_by_pooler)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(error) => match error.source() {
                Some(cause) => write!(f, "{error}: {cause}"),
                None => error.fmt(f),
            },
            Self::Silent(time) => write!(f, "the server did not answer within {time:?}"),
            Self::Unresolved { host, cause } => write!(f, "{host} cannot be resolved: {cause}"),
            Self::OtherRole => f.write_str("no server is what target_session_attrs asks for"),
            Self::Local(detail) => f.write_str(detail),
        }
    }
}

impl std::error::Error for Failure {}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Failure::from(error).into()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure.state() {
            Some(&SqlState::DISK_FULL) => full(failure),
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => Self::ReadOnly,
            Some(&SqlState::LOCK_NOT_AVAILABLE) => refused(
                Code::StorageUnavailable,
                "another session of the database keeps this build locked, so nothing was stored",
                "try again; pg_stat_activity shows who holds the lock",
            ),
            _ => unavailable(failure),
        }
    }
}
