//! Counts the uploads in a fold that the verdict speaks of. All of this follows from the metas, so
//! a compacted total need not store it. No list here grows without bound.

use std::collections::VecDeque;

use arcsum_api::{Label, WarningCode};
use serde::{Deserialize, Serialize};

use crate::index::pushes::is_fresh;
use crate::journal::RecordedUpload;
use crate::schema::{Remarks, UploadMeta, short_hash};

/// It takes this many different uploads to judge whether more would change the profile.
pub(crate) const ENOUGH_CONTENTS: usize = 4;

const MOST_CASES: usize = 1000;

type IdHash = [u8; 16];

fn id_hash(id: &str) -> IdHash {
    short_hash(blake3::hash(id.as_bytes()))
}

/// What may have happened to the counts of inexact uploads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inexact {
    pub(crate) lost: bool,
    pub(crate) doubled: bool,
}

impl Inexact {
    pub(crate) fn of(upload: &UploadMeta) -> Option<Self> {
        upload.labels.get(Label::INEXACT).filter(|value| *value == "true")?;
        let Remarks { lost, doubled, .. } = upload.remarks().unwrap_or_default();
        // An upload with the label and neither field does not say which happened, so both may have.
        Some(Self { lost: lost || !doubled, doubled: doubled || !lost })
    }
}

/// The facts about one upload that [`Concerns`] counts.
#[derive(Clone, Copy)]
pub(super) struct UploadFacts {
    pub(super) position: u64,
    counts: u64,
    /// Nothing shows whether it has the runs of an earlier upload too.
    is_unchecked: bool,
    /// The hash of the upload's id, if some of its files were left out.
    incomplete: Option<IdHash>,
    completes: Option<IdHash>,
    inexact: Option<Inexact>,
    pub(super) is_consistent: bool,
}

impl UploadFacts {
    pub(super) fn of(RecordedUpload { position, upload, .. }: RecordedUpload<'_>) -> Self {
        let Remarks { warnings, growth, .. } = upload.remarks().unwrap_or_default();
        let has_left_out = warnings.iter().any(|warning| warning.code == WarningCode::FilesLeftOut);
        let is_from_anywhere = upload.origin.is_none()
            && upload.snapshot.is_none()
            && !upload.objects.is_empty()
            && !is_fresh(None, &upload.labels);
        Self {
            position,
            counts: upload.counts,
            is_unchecked: is_from_anywhere
                || growth.was_not_compared
                || growth.may_contain.is_some(),
            incomplete: has_left_out.then(|| id_hash(upload.id.as_str())),
            completes: upload.completes().map(|id| id_hash(id.as_str())),
            inexact: Inexact::of(upload),
            is_consistent: upload.consistent,
        }
    }
}

/// The number of uploads with some fault, and the latest `MOST_CASES` of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cases<T> {
    pub(crate) number: u64,
    pub(crate) latest: VecDeque<T>,
}

impl<T> Cases<T> {
    fn add(&mut self, case: T) {
        self.number += 1;
        self.latest.push_back(case);
        self.latest.drain(..self.latest.len().saturating_sub(MOST_CASES));
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Incomplete {
    pub(crate) position: u64,
    id: IdHash,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Concerns {
    /// The sums of counts of the first few uploads that differ in them. A hash of their bytes would
    /// not do, since value profiles hold addresses, which differ between runs of one input.
    pub(crate) contents: Vec<u64>,
    pub(crate) incomplete: Cases<Incomplete>,
    /// Their positions.
    pub(crate) inexact: Cases<u64>,
    pub(crate) how_inexact: Inexact,
    pub(crate) unchecked: u64,
    pub(crate) first_inconsistent: Option<u64>,
}

impl Concerns {
    pub(super) fn count(&mut self, upload: UploadFacts) {
        let position = upload.position;
        if self.contents.len() < ENOUGH_CONTENTS && !self.contents.contains(&upload.counts) {
            self.contents.push(upload.counts);
        }
        self.unchecked += u64::from(upload.is_unchecked);
        if let Some(id) = upload.completes
            && let Some(place) = self.incomplete.latest.iter().position(|other| other.id == id)
        {
            self.incomplete.latest.remove(place);
            self.incomplete.number -= 1;
        }
        upload
            .incomplete
            .into_iter()
            .for_each(|id| self.incomplete.add(Incomplete { position, id }));
        if let Some(Inexact { lost, doubled }) = upload.inexact {
            self.inexact.add(position);
            self.how_inexact.lost |= lost;
            self.how_inexact.doubled |= doubled;
        }
        self.first_inconsistent =
            self.first_inconsistent.or((!upload.is_consistent).then_some(position));
    }

    /// Whether the counting upload at `position`, which left files out, still lacks them.
    pub(crate) fn is_incomplete(&self, position: u64) -> bool {
        let Cases { number, latest } = &self.incomplete;
        let is_forgotten = *number > latest.len() as u64
            && latest.front().is_none_or(|first| position < first.position);
        is_forgotten || latest.iter().any(|case| case.position == position)
    }
}
