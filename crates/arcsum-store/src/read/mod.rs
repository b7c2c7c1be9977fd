//! Answers about a build, made from its views.

mod bundle;
mod carrying;
mod compare;
mod donors;
mod download;
mod lists;
mod status;

pub(crate) use self::bundle::bundle;
pub(crate) use self::carrying::Carrying;
pub use self::carrying::Target;
pub(crate) use self::compare::diff;
pub use self::donors::Donors;
pub(crate) use self::download::ProfileRequest;
pub(crate) use self::lists::{functions, objects, upload_info, uploads};
pub(crate) use self::status::{list_builds, project_builds, status};
