//! Answers about a build, made from its views.

mod builds;
mod bundle;
mod carrying;
mod compare;
mod coverage;
mod covering;
mod donors;
mod download;
mod labels;
mod lists;
mod owners;
mod pool_status;
mod refusals;
mod status;

pub(crate) use self::builds::{latest_builds, list_builds, project_builds};
pub(crate) use self::bundle::bundle;
pub(crate) use self::carrying::Carrying;
pub use self::carrying::Target;
pub(crate) use self::compare::diff;
pub use self::coverage::ComparedCoverage;
pub(crate) use self::coverage::{CoverageRequest, sources_archive};
pub(crate) use self::covering::{covering, tests_of_lines};
pub use self::donors::{Donors, WITHOUT_UPLOADS};
pub(crate) use self::download::ProfileRequest;
pub(crate) use self::lists::{functions, objects, upload_info, uploads};
pub(crate) use self::owners::owners;
pub(crate) use self::pool_status::pool_status;
pub(crate) use self::status::{all_refusals, status};
