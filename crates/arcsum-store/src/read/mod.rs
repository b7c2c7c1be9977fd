//! Answers about a build, made from its views.
//!
//! A pull takes these steps:
//!
//! 1. The route checks the token, and waits for a turn of that build's (`admission/work.rs`).
//!    Requests for one selection share the next two steps.
//! 2. The build is loaded from its checkpoint if need be, and takes in what other daemons wrote
//!    (`build/loaded.rs`).
//! 3. The running totals, or the nearest that were saved, are folded up to the position, while
//!    other cores decompress ahead (`fold/replay.rs`). The senders' latest snapshots go on top,
//!    which gives a view.
//! 4. With `--for`, the views of the chosen builds are carried to the new notes
//!    (`read/carrying.rs`).
//! 5. `render` writes the files and chooses the flags. They are packed, and cached with the view
//!    for the next equal request (`read/download.rs`), as coverage reports are.
//! 6. The command writes each file atomically, and warns where GCC may not find it
//!    (`output/placement.rs`).

mod builds;
mod bundle;
mod carrying;
mod compare;
mod coverage;
mod covered_lines;
mod covering;
mod donors;
mod download;
mod labels;
mod lists;
mod owners;
mod pool_status;
mod refusals;
mod status;

pub(crate) use self::builds::{judge_list, latest_builds, list_builds, project_builds};
pub(crate) use self::bundle::bundle;
pub(crate) use self::carrying::Carrying;
pub use self::carrying::Target;
pub(crate) use self::compare::diff;
pub use self::coverage::ComparedCoverage;
pub(crate) use self::coverage::{CoverageRequest, sources_archive};
pub use self::covered_lines::CoveredLines;
pub(crate) use self::covered_lines::covered_lines;
pub(crate) use self::covering::{covering, tests_of_lines};
pub use self::donors::{Donors, WITHOUT_UPLOADS};
pub(crate) use self::download::ProfileRequest;
pub(crate) use self::lists::{functions, objects, upload_info, uploads};
pub(crate) use self::owners::owners;
pub(crate) use self::pool_status::pool_status;
pub(crate) use self::status::{all_refusals, status};
