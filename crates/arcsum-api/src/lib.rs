//! What arcsum's client and server share: checked names, request parameters, the JSON types,
//! error codes, and the archives that carry files.
//!
//! Later releases may add JSON fields and codes. Unknown fields are ignored when reading, and an
//! unknown code reads as `Unknown`.

mod analysis;
mod limits;
mod names;
mod pack;
mod params;
mod path;
mod problem;
mod report;
mod text;
mod unpack;

pub use analysis::*;
pub use limits::Limits;
pub use names::{BuildName, Label, Labels, SourceName, UploadId};
pub use pack::{ArchiveFormat, pack};
pub use params::{
    DiffParams, Layout, Page, ProfileParams, Query, RegisterParams, Selection, UploadParams, Weight,
};
pub use path::{File, FilePath, ObjectPath};
pub use problem::{Code, FileProblem, Problem, Warning, WarningCode};
pub use report::*;
pub use text::{Timestamp, counted, grouped, percent, printable, shell_word};
pub use unpack::{Compressed, Role, Unpacked, Unpacker, Wanted};

/// The file in which `pull` records what it wrote, so that it is not pushed back.
pub const PULL_MANIFEST: &str = ".arcsum-pull.json";

/// The archive entry that holds a download's [`ProfileInfo`], when it is asked for.
pub const PROFILE_INFO_ENTRY: &str = ".arcsum-profile.json";
