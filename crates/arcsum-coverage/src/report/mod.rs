//! A report in the formats of other tools, and of people.

mod cobertura;
mod lcov;

use arcsum_model::CoverageReport;

use self::cobertura::cobertura;
use self::lcov::tracefile;

/// A report for other tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    Lcov,
    Cobertura,
}

impl Format {
    pub fn write(self, report: &CoverageReport) -> String {
        match self {
            Self::Lcov => tracefile(report),
            Self::Cobertura => cobertura(report),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Lcov => "text/plain; charset=utf-8",
            Self::Cobertura => "application/xml",
        }
    }
}
