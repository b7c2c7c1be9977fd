//! Storage errors as clients see them. Paths and database messages stay in the log.

use std::fmt::Display;
use std::io;

use arcsum_api::{BuildName, Code, Problem};

pub(crate) fn io_failure(error: io::Error) -> Problem {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => full(error),
        _ => unavailable(error),
    }
}

pub(crate) fn full(cause: impl Display) -> Problem {
    tracing::error!(%cause, "storage is full");
    let hint = "free some space, with `arcsum delete` for instance, and send the request again";
    Problem::new(Code::StorageFull, "the server's storage is full, so nothing was stored", hint)
}

pub(crate) fn unavailable(cause: impl Display) -> Problem {
    tracing::error!(%cause, "storage failed");
    let hint = "try again, with the same id if it was an upload; the server's log has the cause";
    Problem::new(Code::StorageUnavailable, "the server's storage failed", hint)
}

pub(crate) fn damaged(cause: impl Display) -> Problem {
    let hint = "the build is out of service and its journal has been left as it is: put back a \
                copy of the journal, or delete the build and import a backup";
    Problem::new(Code::JournalDamaged, format!("the build's journal is damaged: {cause}"), hint)
}

pub(crate) fn too_new(what: impl Display, found: impl Display, known: impl Display) -> Problem {
    let detail =
        format!("{what} has format version {found}, and this arcsum knows only up to {known}");
    Problem::new(
        Code::FormatTooNew,
        detail,
        "nothing was changed; use the newer arcsum that wrote it",
    )
}

pub(crate) fn no_build(build: &BuildName) -> Problem {
    let hint = format!(
        "check the name against `arcsum status`; a new build starts with `arcsum register {build} DIR`"
    );
    Problem::new(Code::BuildNotFound, format!("there is no build {build}"), hint)
}

/// The journal was deleted or replaced while it was open. The caller opens the build afresh.
pub(crate) fn gone() -> Problem {
    Problem::new(Code::NotFound, "the build was deleted or compacted meanwhile", "try again")
}

pub(crate) fn is_gone(problem: &Problem) -> bool {
    *problem == gone()
}

/// For the operator's own terminal, where the cause can be told in full.
pub(crate) fn cannot_start(detail: String, hint: &str) -> Problem {
    Problem::new(Code::Failed, detail, hint)
}
