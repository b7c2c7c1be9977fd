use arcsum_model::CoverageReport;

use crate::cobertura::cobertura;
use crate::lcov::tracefile;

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
