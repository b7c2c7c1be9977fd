//! What can go wrong in the store. It becomes a [`Problem`] only as it leaves; paths and database
//! messages stay in the log.

use std::fmt::{self, Display};
use std::io;

use arcsum_api::{BuildName, Code, Problem};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Error {
    /// The journal was deleted or replaced while it was open. The caller opens the build afresh.
    Gone,
    NoBuild(BuildName),
    Damaged(String),
    TooNew(String),
    /// The memory budget has no room now. Nothing was changed, so the call can be repeated.
    OutOfBudget,
    Full,
    ReadOnly,
    Unavailable,
    /// The request is at fault, or has an answer of its own.
    Refused(Problem),
}

impl Error {
    /// Whether the stored data itself cannot be used, so that trying again is no help.
    pub(crate) fn is_unreadable(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::TooNew(_))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(problem) => problem,
            Error::Gone => Self::new(
                Code::NotFound,
                "the build was deleted or compacted meanwhile",
                "try again",
            ),
            Error::NoBuild(build) => Self::new(
                Code::BuildNotFound,
                format!("there is no build {build}"),
                format!(
                    "check the name against `arcsum status`; a new build starts with `arcsum register {build} DIR`"
                ),
            ),
            Error::Damaged(cause) => Self::new(
                Code::JournalDamaged,
                format!("the build's journal is damaged: {cause}"),
                "the build is out of service and its journal has been left as it is: put back a \
                 copy of the journal, or delete the build and import a backup",
            ),
            Error::TooNew(detail) => Self::new(
                Code::FormatTooNew,
                detail,
                "nothing was changed; use the newer arcsum that wrote it",
            ),
            Error::OutOfBudget => Self::new(
                Code::Busy,
                "the server has no memory to spare for this request",
                "try again shortly; if it stays so, raise the server's --max-memory",
            ),
            Error::Full => Self::new(
                Code::StorageFull,
                "the server's storage is full, so nothing was stored",
                "free some space, with `arcsum delete` for instance, and send the request again",
            ),
            Error::ReadOnly => Self::new(
                Code::StorageUnavailable,
                "the server's storage is read-only, so nothing can be stored",
                "try again once its data directory or its database can be written",
            ),
            Error::Unavailable => Self::new(
                Code::StorageUnavailable,
                "the server's storage failed",
                "try again, with the same id if it was an upload; the server's log has the cause",
            ),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Problem::from(self.clone()).fmt(f)
    }
}

pub(crate) fn io_failure(error: io::Error) -> Error {
    use io::ErrorKind::{
        FileTooLarge, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
    };
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => full(error),
        PermissionDenied | ReadOnlyFilesystem => {
            tracing::error!(cause = %error, "storage is read-only");
            Error::ReadOnly
        }
        _ => unavailable(error),
    }
}

pub(crate) fn full(cause: impl Display) -> Error {
    tracing::error!(%cause, "storage is full");
    Error::Full
}

pub(crate) fn unavailable(cause: impl Display) -> Error {
    tracing::error!(%cause, "storage failed");
    Error::Unavailable
}

pub(crate) fn damaged(cause: impl Display) -> Error {
    Error::Damaged(cause.to_string())
}

pub(crate) fn too_new(what: impl Display, found: impl Display, known: impl Display) -> Error {
    Error::TooNew(format!(
        "{what} has format version {found}, and this arcsum knows only up to {known}"
    ))
}

pub(crate) fn refused(code: Code, detail: impl Into<String>, hint: impl Into<String>) -> Error {
    Problem::new(code, detail, hint).into()
}

pub(crate) fn bad_request(detail: impl Into<String>) -> Error {
    Problem::bad_request(detail).into()
}

/// An error at start-up goes to the operator's own terminal, so it can give its cause in full.
pub(crate) fn cannot_start(detail: String, hint: &str) -> Error {
    refused(Code::Failed, detail, hint)
}
