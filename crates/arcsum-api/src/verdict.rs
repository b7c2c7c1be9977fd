//! Whether a build's data, or a pool's, is fit for its job.

use std::collections::BTreeMap;

use arcsum_model::{BuildName, CoverageTotals, UploadId, Warning};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::report::{BuildList, BuildSummary};

/// What the data was compiled for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// It is from `--coverage`, and has no value profiles.
    Coverage,
    #[default]
    #[serde(other)]
    Optimisation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Readiness {
    /// True if there are no findings.
    pub ready: bool,
    /// Wrong counts come first.
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub purpose: Purpose,
    /// For data that is for coverage. A project has its newest build's.
    #[serde(default)]
    pub coverage: Option<CoverageTotals>,
    /// What could not be checked. This does not make it any less ready.
    #[serde(default)]
    pub unchecked: Vec<String>,
}

impl Readiness {
    pub fn new(findings: Vec<Finding>) -> Self {
        let (ready, purpose) = (findings.is_empty(), Purpose::default());
        Self { ready, findings, purpose, coverage: None, unchecked: Vec::new() }
    }

    pub fn headline(&self) -> &'static str {
        match (self.purpose, self.ready) {
            (Purpose::Optimisation, true) => "Ready to ship",
            (Purpose::Optimisation, false) => "Worth a look before shipping",
            (Purpose::Coverage, true) => "The data is complete",
            (Purpose::Coverage, false) => "The data is incomplete or inexact",
        }
    }

    /// What a verdict without findings has established.
    pub fn assurance(&self) -> &'static str {
        match (self.purpose, self.unchecked.is_empty()) {
            (_, false) => "Every upload that came was taken whole.",
            (Purpose::Coverage, true) => {
                "Every upload that came was taken whole, and none was seen to repeat another's runs."
            }
            (Purpose::Optimisation, true) => {
                "Every upload that came was taken whole, none was seen to repeat another's runs, and more runs of the same kind would change little."
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Finding {
    #[serde(flatten)]
    pub warning: Warning,
    /// The arguments with which `arcsum` puts it right, or else shows more of it.
    pub command: Vec<String>,
    /// Null if it is about a whole project.
    #[serde(default)]
    pub build: Option<BuildName>,
    /// Up to 20 of the uploads that it is about. `flag=CODE` lists them all.
    #[serde(default)]
    pub uploads: Vec<UploadId>,
    /// It completes the sentence "This ends when".
    #[serde(default)]
    pub ends_when: String,
}

impl Finding {
    pub fn new(warning: Warning, command: Vec<String>) -> Self {
        Self { warning, command, build: None, uploads: Vec::new(), ends_when: String::new() }
    }

    /// What is wrong, and what ends it.
    pub fn in_full(&self) -> String {
        match self.ends_when.as_str() {
            "" => self.warning.detail.clone(),
            ends => format!("{}. This ends when {ends}", self.warning.detail),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ProjectStatus {
    #[serde(flatten)]
    pub list: BuildList,
    /// Of the builds that a pull would pool. Absent only from earlier releases' answers.
    #[serde(default)]
    pub verdict: Option<Readiness>,
}

impl ProjectStatus {
    /// Without a list, the project has no builds of its own.
    pub fn new(list: Option<BuildList>, verdict: Readiness) -> Self {
        let none = BuildList {
            builds: Vec::new(),
            total: None,
            out_of_service: Vec::new(),
            next_cursor: None,
        };
        Self { list: list.unwrap_or(none), verdict: Some(verdict) }
    }
}

/// A list of builds, with the findings of each one's verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct JudgedList {
    #[serde(flatten)]
    pub list: BuildList,
    /// By build; one with an empty list is ready. Absent only from earlier releases' answers.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Vec<Warning>>)]
    pub findings: BTreeMap<BuildName, Vec<Warning>>,
}

impl From<BuildList> for JudgedList {
    fn from(list: BuildList) -> Self {
        Self { list, findings: BTreeMap::new() }
    }
}

impl JudgedList {
    /// If the build was not judged, those about its uploads.
    pub fn findings_of<'a>(&'a self, summary: &'a BuildSummary) -> &'a [Warning] {
        self.findings.get(&summary.build).unwrap_or(&summary.warnings)
    }
}
