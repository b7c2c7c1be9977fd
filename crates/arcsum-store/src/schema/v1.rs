//! Record version 1, as released. Nothing here may change: bincode stores fields by their order.

use std::collections::{BTreeMap, BTreeSet};

use arcsum_profile::v1::{Milestone, Profile, Shape};
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Meta {
    pub(super) time: u64,
    pub(super) event: Event,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Notes(Notes),
    Upload(Upload),
    Toggle(Toggle),
    Base { through: u64 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Notes {
    pub(super) added: Vec<Added>,
    pub(super) renamed: Vec<Renamed>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) ignore_stamps: bool,
    pub(super) prefix_path: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Added {
    pub(super) path: Vec<u8>,
    pub(super) length: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Renamed {
    pub(super) object: u32,
    pub(super) path: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Upload {
    pub(super) id: String,
    pub(super) digest: [u8; 16],
    pub(super) labels: BTreeMap<String, String>,
    pub(super) runs: u64,
    pub(super) counts: u64,
    pub(super) consistent: bool,
    pub(super) content_length: u64,
    pub(super) files: Vec<FileSpan>,
    pub(super) shapes: Vec<FixedShape>,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) origin: Option<u64>,
    /// JSON, with `warnings` and `left_out` as a receipt has them. Empty if there are none.
    pub(super) remarks: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileSpan {
    pub(super) object: u32,
    pub(super) offset: u64,
    pub(super) length: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FixedShape {
    pub(super) object: u32,
    pub(super) shape: Shape,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub(super) sender: String,
    pub(super) read_at: u64,
    pub(super) after: Vec<u64>,
    pub(super) reset: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Toggle {
    pub(super) upload: u64,
    pub(super) dropped: bool,
    pub(super) objects: Vec<u32>,
    pub(super) counts: u64,
    pub(super) shapes: Vec<FixedShape>,
}

/// The payload of [`Event::Base`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) position: u64,
    pub(crate) profile: Profile,
    pub(crate) statistics: Statistics,
    pub(crate) senders: BTreeMap<String, Vec<SnapshotPart>>,
    pub(crate) folded_snapshots: BTreeSet<u64>,
    pub(crate) milestones: Vec<Milestone>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotPart {
    pub(crate) position: u64,
    pub(crate) objects: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub(crate) all: Sum,
    pub(crate) inconsistent: u64,
    pub(crate) flagged: Vec<u64>,
    pub(crate) heaviest_counts: u64,
    pub(crate) heaviest_position: u64,
    pub(crate) last_upload: Option<u64>,
    pub(crate) labels: BTreeMap<String, KeySums>,
    pub(crate) bucket_seconds: u64,
    pub(crate) buckets: BTreeMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeySums {
    pub(crate) values: BTreeMap<String, Sum>,
    pub(crate) beyond_limit: Sum,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sum {
    pub(crate) uploads: u64,
    pub(crate) runs: u64,
    pub(crate) counts: u64,
}
