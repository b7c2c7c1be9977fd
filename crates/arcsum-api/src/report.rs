//! What the server says about builds, uploads and downloads.

use std::fmt;

use arcsum_model::{
    BuildName, Code, FileProblem, Labels, PooledBuild, SenderName, Timestamp, UploadId, Warning,
    WarningCode,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::verdict::Readiness;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Registration {
    pub build: BuildName,
    pub position: u64,
    /// Objects in the build now.
    pub objects: u64,
    /// Objects that this request added.
    pub added: u64,
    /// Source files that this request stored, or found stored already.
    #[serde(default)]
    pub sources: u64,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub id: UploadId,
    pub position: u64,
    /// The highest run count among the upload's objects.
    pub runs: u64,
    /// Files accepted.
    pub files: u64,
    pub warnings: Vec<Warning>,
    /// The files that `partial` left out.
    pub left_out: Vec<FileProblem>,
}

/// A build in a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuildSummary {
    pub build: BuildName,
    pub position: u64,
    /// Uploads that count: neither dropped nor replaced.
    pub uploads: u64,
    pub runs: u64,
    pub objects: u64,
    pub objects_with_data: u64,
    /// Objects that can never have data.
    pub objects_without_functions: u64,
    pub labels: Labels,
    /// When its first notes came.
    #[serde(default)]
    pub registered: Option<Timestamp>,
    pub last_upload: Option<Timestamp>,
    pub warnings: Vec<Warning>,
}

impl BuildSummary {
    pub fn objects_with_code(&self) -> u64 {
        self.objects.saturating_sub(self.objects_without_functions)
    }

    pub fn objects_lacking_data(&self) -> u64 {
        self.objects_with_code().saturating_sub(self.objects_with_data)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuildList {
    pub builds: Vec<BuildSummary>,
    /// The rows of all pages, if that is known.
    #[serde(default)]
    pub total: Option<u64>,
    /// The builds in this page's range that cannot be read.
    pub out_of_service: Vec<OutOfService>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutOfService {
    pub build: BuildName,
    pub code: Code,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuildStatus {
    #[serde(flatten)]
    pub summary: BuildSummary,
    pub compilers: Vec<String>,
    pub ignore_stamps: bool,
    pub dropped_uploads: u64,
    /// Counted uploads whose flow is inconsistent.
    pub inconsistent_uploads: u64,
    /// The sum of all arc counters. Every `share` is a fraction of it, from 0 to 1.
    pub counts: u64,
    pub by_label: Vec<LabelGroup>,
    pub timeline: Timeline,
    pub convergence: Vec<ConvergencePoint>,
    /// The latest inconsistent uploads, and one that dominates. Newest first.
    pub flagged: Vec<FlaggedUpload>,
    /// Newest first.
    pub refusals: Vec<Refusal>,
    /// All that the build has refused, of which `refusals` are the latest.
    #[serde(default)]
    pub refused_uploads: u64,
    /// Absent only from the first release's answers.
    #[serde(default)]
    pub verdict: Option<Readiness>,
}

impl BuildStatus {
    /// All of which `flagged` has the latest.
    pub fn flagged_uploads(&self) -> u64 {
        let dominant =
            self.flagged.iter().filter(|upload| upload.warning.code == WarningCode::DominantUpload);
        self.inconsistent_uploads + dominant.count() as u64
    }
}

/// The values of one label key, largest share first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LabelGroup {
    pub key: String,
    pub values: Vec<LabelShare>,
}

impl LabelGroup {
    /// The first `most` values, and then all the others as one.
    pub fn abridged(&self, most: usize) -> Vec<LabelShare> {
        let named = self.values.iter().take(most).filter(|row| row.value.is_some()).count();
        let (listed, rest) = self.values.split_at(named);
        let others = rest.iter().cloned().reduce(|sum, row| LabelShare {
            value: None,
            uploads: sum.uploads.saturating_add(row.uploads),
            runs: sum.runs.saturating_add(row.runs),
            share: sum.share + row.share,
        });
        listed
            .iter()
            .cloned()
            .chain(others.map(|others| LabelShare { value: None, ..others }))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LabelShare {
    /// Null stands for all the values that are not listed.
    pub value: Option<String>,
    pub uploads: u64,
    pub runs: u64,
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    pub bucket_seconds: u64,
    /// Only the buckets that have uploads, oldest first.
    pub buckets: Vec<TimeBucket>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimeBucket {
    pub start: Timestamp,
    pub runs: u64,
}

/// The overlap, from 0 to 1, between the profile after so many uploads and the profile now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ConvergencePoint {
    pub uploads: u64,
    pub overlap: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FlaggedUpload {
    pub id: UploadId,
    pub position: u64,
    pub host: Option<String>,
    pub warning: Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub time: Timestamp,
    /// The `host` label, or else the sender's address.
    pub host: String,
    /// The id that it was sent under, if it had one.
    #[serde(default)]
    pub id: Option<UploadId>,
    #[serde(default)]
    pub labels: Labels,
    pub code: Code,
    pub detail: String,
    /// The first few bad files.
    pub files: Vec<FileProblem>,
    /// Whether an upload has come under its id, or with the label `completes=ID`.
    #[serde(default)]
    pub made_good: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ObjectInfo {
    /// The notes file, relative to what was registered.
    pub path: String,
    /// The data file in a download.
    pub data_path: String,
    pub stamp: u32,
    pub functions: u64,
    pub has_data: bool,
    pub runs: u64,
    /// The true sum, even past 32 bits.
    pub sum_max: u64,
    pub run_max: u64,
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ObjectList {
    pub objects: Vec<ObjectInfo>,
    /// The rows of all pages, if that is known.
    #[serde(default)]
    pub total: Option<u64>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UploadStatus {
    Counted,
    Dropped,
    /// A cumulative snapshot that a later one stands in for, or a part of an attempt that does not count.
    Replaced,
    #[serde(other)]
    Unknown,
}

impl fmt::Display for UploadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UploadInfo {
    #[serde(flatten)]
    pub receipt: Receipt,
    pub time: Timestamp,
    pub labels: Labels,
    pub status: UploadStatus,
    pub consistent: bool,
    /// The sender, if this is a cumulative snapshot.
    pub cumulative: Option<SenderName>,
    pub counts: u64,
    /// 0 unless the upload is counted.
    pub share: f64,
    /// If so, it can no longer be dropped or restored.
    #[serde(default)]
    pub compacted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UploadList {
    pub uploads: Vec<UploadInfo>,
    /// The rows of all pages, if that is known.
    #[serde(default)]
    pub total: Option<u64>,
    /// A filtered page may be short, or empty, and still have a next.
    pub next_cursor: Option<String>,
}

/// Programs whose builds are asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Programs {
    /// For each program, the stamps of its objects.
    pub stamps: Vec<Vec<u32>>,
}

/// The build that has most of a program's objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Owner {
    pub build: BuildName,
    pub has_all: bool,
}

impl Owner {
    pub fn new(build: BuildName, has_all: bool) -> Self {
        Self { build, has_all }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Owners {
    /// One for each program, in order.
    pub owners: Vec<Owner>,
}

/// The outcome of a drop, a restore or a keep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UploadChange {
    pub id: UploadId,
    /// The build's position afterwards.
    pub position: u64,
    pub dropped: bool,
    /// False if the upload already was as asked.
    pub changed: bool,
}

/// The uploads that a drop or a restore changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct UploadChanges {
    pub uploads: Vec<UploadChange>,
}

impl UploadChanges {
    pub fn new(uploads: Vec<UploadChange>) -> Self {
        Self { uploads }
    }
}

/// What a download holds, and how to compile with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProfileInfo {
    /// Of a pool, its newest build's.
    pub position: u64,
    pub uploads: u64,
    /// Executions, each counted once whatever its weight.
    pub runs: u64,
    /// Data files.
    pub files: u64,
    pub warnings: Vec<Warning>,
    pub flags: Vec<String>,
    /// The multipliers that `balance` chose.
    pub balance: Vec<BalanceWeight>,
    /// The directory that the notes were registered from, on the machine that compiled them.
    #[serde(default)]
    pub registered_in: Option<String>,
    /// Where the counts are from, oldest first.
    #[serde(default)]
    pub builds: Vec<PooledBuild>,
    /// As `check` gives it, if the profile was carried to another build. So is the next.
    #[serde(default)]
    pub matched_share: Option<f64>,
    #[serde(default)]
    pub inferred_share: Option<f64>,
    /// For a carried profile, the query that gives the same counts and flags whatever is uploaded later.
    #[serde(default)]
    pub pinned: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BalanceWeight {
    /// Null stands for the uploads without the label.
    pub value: Option<String>,
    pub times: u64,
}

/// The outcome of a delete or an import.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuildChange {
    pub build: BuildName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Compaction {
    pub build: BuildName,
    pub position: u64,
    /// Uploads that this compaction folded.
    pub uploads: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    pub build: BuildName,
    pub ok: bool,
    /// How far the journal was checked.
    pub position: u64,
    pub detail: String,
}
