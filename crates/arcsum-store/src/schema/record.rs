//! What journal records say, in the form that the rest of the store works with.

use std::sync::Arc;

use arcsum_api::{
    FileProblem, Label, Labels, ObjectPath, Outcome, Receipt, SenderName, Timestamp, UploadId,
    Warning, WarningCode,
};
use arcsum_format::DataLayout;
use arcsum_profile::{ObjectId, Shape};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::codec::decompress;

use crate::budget::BuildBudget;
use crate::error::{Result, damaged, unavailable};

/// The version of journals and exports, as `migrations/README.md` describes it.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// A small part that says what happened, and the bulk that goes with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RawRecord {
    pub(crate) meta: Bytes,
    pub(crate) payload: Bytes,
}

impl RawRecord {
    /// A hash of the meta, which holds a time in nanoseconds. It tells a record from another that took
    /// its position after the journal was put back from a copy.
    pub(crate) fn fingerprint(&self) -> u32 {
        crc32fast::hash(&self.meta)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Meta {
    /// Nanoseconds since 1970.
    pub(crate) time: u64,
    pub(crate) event: Event,
}

impl Meta {
    pub(crate) fn now(event: Event) -> Self {
        Self { time: Timestamp::now().nanos(), event }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Notes(NotesMeta),
    Upload(UploadMeta),
    Toggle(ToggleMeta),
    /// The payload is the fold of every record up to `through`, whose own payloads are gone.
    Base {
        through: u64,
    },
    /// As `Notes`, but each file replaces the one under its path, which was cut from it.
    WholeNotes(NotesMeta),
    /// Someone knows that no upload so far has the runs of the one at this position too.
    Keep {
        upload: u64,
    },
}

impl Event {
    pub(crate) fn notes(&self) -> Option<&NotesMeta> {
        match self {
            Self::Notes(notes) | Self::WholeNotes(notes) => Some(notes),
            _ => None,
        }
    }
}

/// The payload is the notes files end to end, compressed.
#[derive(Clone, Debug, Default)]
pub(crate) struct NotesMeta {
    pub(crate) added: Vec<AddedNotes>,
    pub(crate) renamed: Vec<(ObjectId, ObjectPath)>,
    pub(crate) labels: Labels,
    pub(crate) ignore_stamps: bool,
    pub(crate) prefix_path: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct AddedNotes {
    pub(crate) path: ObjectPath,
    pub(crate) length: u32,
}

/// What was decided about an upload, so that a replay need not match or validate anything.
#[derive(Clone, Debug)]
pub(crate) struct UploadMeta {
    pub(crate) id: UploadId,
    /// A hash of the sorted paths and bytes of all files sent.
    pub(crate) digest: [u8; 16],
    pub(crate) labels: Labels,
    pub(crate) runs: u64,
    pub(crate) counts: u64,
    pub(crate) consistent: bool,
    /// The payload's length once decompressed.
    pub(crate) content_length: u64,
    pub(crate) content: Content,
    /// The object of each accepted file, in merge order.
    pub(crate) objects: Vec<ObjectId>,
    /// The shapes that this upload fixed.
    pub(crate) shapes: Vec<(ObjectId, Shape)>,
    pub(crate) snapshot: Option<SnapshotMeta>,
    /// A hash of the host and directory.
    pub(crate) origin: Option<u64>,
    /// [`Remarks`] as JSON, so that codes are stored by name. Empty if there are none.
    pub(crate) remarks: String,
}

/// What an upload's payload holds, once decompressed.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Up to record version 2: data files, each at its span.
    Files(Vec<FileSpan>),
    /// From record version 3: counts. The list has the layouts that no earlier record gives.
    Counts(Vec<NewLayout>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FileSpan {
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct NewLayout {
    pub(crate) object: ObjectId,
    pub(crate) layout: Arc<DataLayout>,
}

#[derive(Clone, Debug)]
pub(crate) struct SnapshotMeta {
    pub(crate) sender: SenderName,
    pub(crate) read_at: u64,
    /// The positions of the sender's snapshots that this one was compared with.
    pub(crate) after: Vec<u64>,
    /// Whether a count had fallen since the snapshots in `after`.
    pub(crate) reset: bool,
}

/// A drop or a restore.
#[derive(Clone, Debug)]
pub(crate) struct ToggleMeta {
    pub(crate) upload: u64,
    pub(crate) dropped: bool,
    pub(crate) objects: Vec<ObjectId>,
    pub(crate) counts: u64,
    /// The shapes that a restore fixed anew.
    pub(crate) shapes: Vec<(ObjectId, Shape)>,
}

impl ToggleMeta {
    pub(crate) fn of(position: u64, upload: &UploadMeta, dropped: bool) -> Self {
        let (objects, counts) = (upload.objects().collect(), upload.counts);
        Self { upload: position, dropped, objects, counts, shapes: Vec::new() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Remarks {
    pub(crate) warnings: Vec<Warning>,
    pub(crate) left_out: Vec<FileProblem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) part: Option<PartMeta>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) completes: Option<UploadId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lost: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) doubled: bool,
    #[serde(default, skip_serializing_if = "Growth::is_empty")]
    pub(crate) growth: Growth,
}

/// What a comparison with earlier uploads found. The sender's warning and the verdict both follow
/// from this.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Growth {
    /// The positions of the uploads whose runs this one has too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) contains: Vec<u64>,
    /// An upload from another path that it may contain. One such step can be chance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) may_contain: Option<u64>,
    /// It may repeat the runs of an upload that was compacted, or that it could not be set against.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_not_compared: bool,
    /// Its files were deleted, so no later upload can contain it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_cleared: bool,
}

impl Growth {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Which test and attempt an upload is a part of.
#[derive(Serialize, Deserialize)]
pub(crate) struct PartMeta {
    pub(crate) test: UploadId,
    pub(crate) attempt: String,
    pub(crate) number: u32,
    pub(crate) outcome: Outcome,
    /// The position of the part before it, of any attempt at the test.
    pub(crate) previous: Option<u64>,
    /// The attempt that counts from here on.
    pub(crate) counting: String,
}

impl Remarks {
    pub(crate) fn encode(&self) -> Result<String> {
        let has_facts = self.part.is_some()
            || self.completes.is_some()
            || self.lost
            || self.doubled
            || !self.growth.is_empty();
        if self.warnings.is_empty() && self.left_out.is_empty() && !has_facts {
            return Ok(String::new());
        }
        serde_json::to_string(self).map_err(unavailable)
    }
}

impl NotesMeta {
    /// Returns the bytes of each added file. They hold a part of `budget` until all are dropped.
    pub(crate) fn files(&self, payload: &[u8], budget: &BuildBudget) -> Result<Vec<Bytes>> {
        let length = self.added.iter().map(|file| u64::from(file.length)).sum();
        let mut content = budget.reserve(length)?.hold(decompress(payload, length)?.into());
        Ok(self.added.iter().map(|file| content.split_to(file.length as usize)).collect())
    }
}

impl UploadMeta {
    pub(crate) fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.objects.iter().copied()
    }

    pub(crate) fn remarks(&self) -> Result<Remarks> {
        if self.remarks.is_empty() {
            Ok(Remarks::default())
        } else {
            serde_json::from_str(&self.remarks).map_err(damaged)
        }
    }

    /// The partial upload that this one completes. Earlier releases stored only the label.
    pub(crate) fn completes(&self) -> Option<UploadId> {
        let label = self.labels.get(Label::COMPLETES)?;
        self.remarks().ok()?.completes.or_else(|| label.parse().ok())
    }

    pub(crate) fn has_warning(&self, code: WarningCode) -> bool {
        self.remarks()
            .is_ok_and(|remarks| remarks.warnings.iter().any(|warning| warning.code == code))
    }

    pub(crate) fn receipt(&self, position: u64) -> Result<Receipt> {
        let Remarks { warnings, left_out, .. } = self.remarks()?;
        Ok(Receipt {
            id: self.id.clone(),
            position,
            runs: self.runs,
            files: self.objects.len() as u64,
            warnings,
            left_out,
        })
    }
}
