//! The views that the daemon's pages and a static site share. They escape all text, and use no script.

mod directory;
mod parts;
mod site;
mod source;
mod turned;

use arcsum_model::CoverageReport;

pub use self::directory::{Entry, common_directory, entries};
pub use self::parts::{figure, figures, head, sentence, share, warnings};
pub use self::site::{is_site_file, write_site};
pub use self::source::SourceView;
use crate::baseline::Comparison;

pub const STYLE: &str = include_str!("style.css");

/// Where the pages of a report are.
pub trait Links: Sync {
    /// `name` ends in a slash, or is empty for the top.
    fn directory(&self, name: &str) -> String;

    fn file(&self, name: &str, line: Option<u32>) -> String;
}

#[derive(Clone, Copy)]
pub struct Views<'a> {
    pub report: &'a CoverageReport,
    pub comparison: Option<&'a Comparison>,
    pub links: &'a dyn Links,
}
