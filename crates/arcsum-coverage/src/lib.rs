//! Turns counters into the counts of lines, branches, functions and conditions, as the compiler's own
//! gcov would, and reports them. It does no I/O.
//!
//! ```
//! use arcsum_coverage::{Format, count};
//! use arcsum_model::{File, FilePath};
//! use arcsum_profile::{Catalog, LocalMerge, LocalUpload};
//!
//! # std::env::set_current_dir("../../tests/fixtures/sets/gcc-12")?;
//! let read = |path: &str| {
//!     std::fs::read(path).map(|bytes| [File { path: FilePath::new(path), bytes: bytes.into() }])
//! };
//! let notes = read("notes/common.gcno")?;
//! let (catalog, _warnings) = Catalog::from_files(&notes)?;
//! let mut merge = LocalMerge::new(Some(&catalog));
//! merge.add(LocalUpload::read(&read("runs/1/common.gcda")?, Some(&catalog))?)?;
//! let report = count(&merge.entries(), &notes);
//! assert_eq!(report.totals.functions.total, 5);
//! assert!(Format::Lcov.write(&report).contains("FNDA:0,never_called\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod cases;
mod combine;
mod count;
mod covering;
mod gates;
mod narrow;
mod patch;
mod report;
mod sources;

pub use baseline::names::Roots;
pub use baseline::{Base, Comparison};
pub use combine::{NamedReport, combine};
pub use count::file_names::named_sources;
pub use count::memory::{memory_of_report, memory_to_count};
pub use count::{count, count_with};
pub use covering::changed::ChangedLines;
pub use covering::line_index::LineIndex;
pub use covering::minimal::minimal_cover;
pub use gates::{failed_gates, share_that_ran};
pub use narrow::{Globs, narrow};
pub use patch::Patch;
pub use report::json::{is_report, read_report};
pub use report::{Format, html, wording};
pub use sources::SourceFile;
pub use sources::settings::read_settings;
pub use sources::stored::{SourceManifest, Sources};
pub use sources::text::hash_text;
