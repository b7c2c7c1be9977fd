//! A report in the formats of other tools, and of people.

mod badge;
mod cobertura;
pub mod html;
pub(crate) mod json;
mod lcov;
mod markdown;
pub mod wording;

use arcsum_model::CoverageReport;

use self::lcov::{LcovVersion, tracefile};
use crate::baseline::Comparison;

/// A report as one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For every version of lcov.
    Lcov,
    Cobertura,
    /// For lcov 2 and later, with the ends of functions, and with exceptions marked.
    Lcov2,
    Markdown,
    Badge,
}

impl Format {
    /// A name that is not UTF-8 keeps its escapes.
    pub fn write(self, report: &CoverageReport) -> String {
        self.write_text(report, None)
    }

    /// As the file should be. A tracefile names each source by its very bytes.
    pub fn write_file(self, report: &CoverageReport, comparison: Option<&Comparison>) -> Vec<u8> {
        let text = self.write_text(report, comparison);
        match self {
            Self::Lcov | Self::Lcov2 => lcov::with_raw_names(text),
            _ => text.into(),
        }
    }

    fn write_text(self, report: &CoverageReport, comparison: Option<&Comparison>) -> String {
        match self {
            Self::Lcov => tracefile(report, LcovVersion::Any),
            Self::Lcov2 => tracefile(report, LcovVersion::Two),
            Self::Cobertura => cobertura::cobertura(report),
            Self::Markdown => markdown::markdown(report, comparison),
            Self::Badge => badge::badge(report.totals.lines),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Lcov | Self::Lcov2 => "text/plain; charset=utf-8",
            Self::Cobertura => "application/xml",
            Self::Markdown => "text/markdown; charset=utf-8",
            Self::Badge => "image/svg+xml",
        }
    }
}
