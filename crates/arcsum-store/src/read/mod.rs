//! Answers about a build, made from its views.

mod analysis;
mod download;
mod lists;
mod status;

pub use self::analysis::Target;
pub(crate) use self::analysis::{check, diff};
pub(crate) use self::download::ProfileRequest;
pub(crate) use self::lists::{functions, objects, upload_info, uploads};
pub(crate) use self::status::{list_builds, status};
