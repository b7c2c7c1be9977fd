//! Errors and warnings, with codes that scripts can rely on.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Why a request or a file was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    BuildNotFound,
    UploadNotFound,
    MethodNotAllowed,
    Timeout,
    IdConflict,
    NotesConflict,
    RestoreConflict,
    BuildExists,
    Compacted,
    LimitExceeded,
    UnsupportedEncoding,
    UploadRefused,
    NotesRefused,
    BadArchive,
    NoData,
    NoNotes,
    Internal,
    JournalDamaged,
    FormatTooNew,
    Busy,
    StorageUnavailable,
    StorageFull,
    /// The client could not reach the server.
    Unreachable,
    /// The client could not do its own part, such as reading a file.
    Failed,

    Malformed,
    Empty,
    UnknownCounterKind,
    VersionMismatch,
    StampMismatch,
    IdentMismatch,
    LinenoChecksumMismatch,
    CfgChecksumMismatch,
    CounterMismatch,
    UnknownObject,
    AmbiguousObject,
    UnsafePath,
    PulledProfile,

    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

impl Code {
    /// The HTTP status that goes with the code, and that status's name.
    fn status(self) -> (u16, &'static str) {
        use Code::*;
        match self {
            BadRequest => (400, "Bad Request"),
            Unauthorized => (401, "Unauthorized"),
            Forbidden => (403, "Forbidden"),
            NotFound | BuildNotFound | UploadNotFound => (404, "Not Found"),
            MethodNotAllowed => (405, "Method Not Allowed"),
            Timeout => (408, "Request Timeout"),
            IdConflict | NotesConflict | RestoreConflict | BuildExists => (409, "Conflict"),
            Compacted => (410, "Gone"),
            LimitExceeded => (413, "Content Too Large"),
            UnsupportedEncoding => (415, "Unsupported Media Type"),
            Internal | JournalDamaged | FormatTooNew | Failed | Unknown => {
                (500, "Internal Server Error")
            }
            Busy | StorageUnavailable | Unreachable => (503, "Service Unavailable"),
            StorageFull => (507, "Insufficient Storage"),
            _ => (422, "Unprocessable Content"),
        }
    }
}

/// Something worth knowing about a request that succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningCode {
    EmptyNotes,
    NewerCompiler,
    LinkSkipped,
    FilesLeftOut,
    InconsistentFlow,
    DominantUpload,
    LooksCumulative,
    CountersReset,
    StaleSnapshot,
    UploadDropped,
    NoUploads,
    NoRuns,
    ObjectsWithoutData,
    SumMaxScaled,
    CounterSaturated,
    NotForProfileUse,
    StaleFunctions,
    ValueProfilesOff,
    UnusedWeight,
    PrefixPathUnknown,
    OtherDataFiles,
    OtherNotes,
    // A number that was released stays, and serde wants `Unknown` last.
    FileSkipped = 23,
    SumMaxRaised,
    MisplacedFunctions,
    NoObjectBeside,
    ObjectsWithoutDump,
    UnclearDump,
    InferredFunctions,
    CountsScaled,
    BuildsPassedOver,
    ThinTraining,
    UnusedLabel,
    NegativeCounts,
    UnfinishedFunctions,
    UncountedFunctions,
    UnclosedMarker,
    LinesWithoutCode,
    UnlabelledUploads,
    SourcesMissing,
    SourcesDiffer,
    UnusedGlob,
    InexactUploads,
    RefusedUploads,
    UnsettledProfile,
    UnusedMarker,
    LinesPastEnd,
    UnpairedLines,
    BaseDiffers,
    BuildsDiffer,
    UnsureLines,
    /// A code from a later release.
    #[serde(other)]
    Unknown = 22,
}

macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
display_as_serialized!(Code, WarningCode);

impl std::str::FromStr for WarningCode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let code = Self::deserialize(
            serde::de::value::StrDeserializer::<serde::de::value::Error>::new(text),
        );
        code.ok()
            .filter(|code| *code != Self::Unknown)
            .ok_or_else(|| format!("{text:?} is not the code of a warning, such as files_left_out"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Warning {
    pub code: WarningCode,
    pub detail: String,
}

impl Warning {
    pub fn new(code: WarningCode, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    /// For something that is named as a wanted file is, and has no content to read.
    pub fn not_a_file(path: impl fmt::Display) -> Self {
        let detail = format!(
            "passed over {path}, which is a pipe, a device, a socket or a link to nothing; to read from a pipe, name it as a PATH of its own"
        );
        Self::new(WarningCode::FileSkipped, detail)
    }
}

/// The verdict on one bad file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FileProblem {
    pub path: String,
    pub code: Code,
    /// What was expected, what was found, and what to do next.
    pub detail: String,
}

impl FileProblem {
    pub fn new(path: impl fmt::Display, code: Code, detail: impl Into<String>) -> Self {
        Self { path: path.to_string(), code, detail: detail.into() }
    }
}

/// An error, in the form of RFC 9457.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub code: Code,
    pub detail: String,
    /// The next step.
    pub hint: String,
    pub files: Vec<FileProblem>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        let (status, title) = code.status();
        let (detail, hint) = (detail.into(), hint.into());
        Self { title: title.into(), status, code, detail, hint, files: Vec::new() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(Code::BadRequest, detail, "correct the request and send it again")
    }

    /// `setting` is the name of the limit, as `arcsum serve` spells it.
    pub fn over_limit(what: impl fmt::Display, limit: u64, setting: &str) -> Self {
        let detail = format!("{what} is over the limit of {}", crate::grouped(limit));
        Self::new(
            Code::LimitExceeded,
            detail,
            format!("send less at once, or raise the server's --{setting}"),
        )
    }

    #[must_use]
    pub fn with_files(self, files: Vec<FileProblem>) -> Self {
        Self { files, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}

/// For an error on the caller's own machine: "cannot `action`: cause".
pub fn failed<E: fmt::Display>(action: impl fmt::Display) -> impl FnOnce(E) -> Problem {
    move |error| {
        Problem::new(
            Code::Failed,
            format!("cannot {action}: {error}"),
            "put that right and try again",
        )
    }
}

/// "cannot `verb` `path`: cause".
pub fn failed_at<'a, E: fmt::Display>(
    verb: &'a str,
    path: &'a Path,
) -> impl FnOnce(E) -> Problem + 'a {
    move |error| failed(format_args!("{verb} {}", path.display()))(error)
}
