//! Counts the uploads in a fold that `status` warns about: those that are doubled, incomplete or
//! inexact. All of this follows from the metas, so a compacted total need not store it. No list here
//! grows without bound.

use std::collections::{BTreeMap, VecDeque};

use arcsum_api::{Label, Warning, WarningCode, counted};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::index::{Index, directory_of};
use crate::journal::RecordedUpload;
use crate::schema::{Remarks, UploadMeta, short_hash};

/// It takes this many different uploads to judge whether more would change the profile.
pub(crate) const ENOUGH_CONTENTS: usize = 4;

const MOST_CASES: usize = 1000;
const MOST_ORIGINS: usize = 1024;

type IdHash = [u8; 16];

fn id_hash(id: &str) -> IdHash {
    short_hash(blake3::hash(id.as_bytes()))
}

/// What may have happened to the counts of inexact uploads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Inexact {
    lost: bool,
    doubled: bool,
}

impl Inexact {
    fn of(upload: &UploadMeta) -> Option<Self> {
        upload.labels.get(Label::INEXACT).filter(|value| *value == "true")?;
        let Remarks { lost, doubled, .. } = upload.remarks().unwrap_or_default();
        // An upload with the label and neither field does not say which happened, so both may have.
        Some(Self { lost: lost || !doubled, doubled: doubled || !lost })
    }

    fn describe(self) -> &'static str {
        match self {
            Self { doubled: false, .. } => "some counts were lost in",
            Self { lost: false, .. } => "some counts were doubled in",
            _ => "some counts were lost or doubled in",
        }
    }
}

/// The facts about one upload that [`Concerns`] counts.
#[derive(Clone, Copy)]
pub(super) struct UploadFacts {
    pub(super) position: u64,
    counts: u64,
    directory: Option<u64>,
    is_snapshot: bool,
    /// Is there if the upload seems to contain its directory's pushes from this position on.
    contains_from: Option<u64>,
    /// The hash of the upload's id, if some of its files were left out.
    incomplete: Option<IdHash>,
    completes: Option<IdHash>,
    inexact: Option<Inexact>,
    pub(super) is_consistent: bool,
}

impl UploadFacts {
    pub(super) fn of(
        RecordedUpload { position, upload, .. }: RecordedUpload<'_>,
        index: &RwLock<Index>,
    ) -> Self {
        let has = |code| upload.has_warning(code);
        let directory = upload.origin.map(directory_of);
        let grown = directory.filter(|_| has(WarningCode::LooksCumulative));
        Self {
            position,
            counts: upload.counts,
            is_snapshot: upload.snapshot.is_some(),
            directory,
            contains_from: grown
                .and_then(|grown| index.read().history.growth_start(grown, position)),
            incomplete: has(WarningCode::FilesLeftOut).then(|| id_hash(upload.id.as_str())),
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Concerns {
    /// The sums of counts of the first few uploads that differ in them. A hash of their bytes would
    /// not do, since value profiles hold addresses, which differ between runs of one input.
    pub(crate) contents: Vec<u64>,
    /// The positions of uploads that a later one contains.
    pub(crate) doubled: Cases<u64>,
    incomplete: Cases<IdHash>,
    inexact: u64,
    how_inexact: Inexact,
    pub(crate) first_inconsistent: Option<u64>,
    /// The position of the last push from each directory, which its next push may contain.
    last_pushes: BTreeMap<u64, u64>,
}

impl Concerns {
    pub(super) fn count(&mut self, upload: UploadFacts) {
        if self.contents.len() < ENOUGH_CONTENTS && !self.contents.contains(&upload.counts) {
            self.contents.push(upload.counts);
        }
        if let Some(directory) = upload.directory {
            let earlier = if upload.is_snapshot {
                self.last_pushes.remove(&directory)
            } else {
                self.last_pushes.insert(directory, upload.position)
            };
            if let Some((earlier, first)) = earlier.zip(upload.contains_from)
                && earlier >= first
            {
                self.doubled.add(earlier);
            }
            if self.last_pushes.len() > 2 * MOST_ORIGINS {
                let mut positions: Vec<_> = self.last_pushes.values().copied().collect();
                let first_to_stay = *positions.select_nth_unstable(MOST_ORIGINS).1;
                self.last_pushes.retain(|_, position| *position >= first_to_stay);
            }
        }
        if let Some(place) = upload
            .completes
            .and_then(|id| self.incomplete.latest.iter().position(|other| *other == id))
        {
            self.incomplete.latest.remove(place);
            self.incomplete.number -= 1;
        }
        upload.incomplete.into_iter().for_each(|id| self.incomplete.add(id));
        if let Some(Inexact { lost, doubled }) = upload.inexact {
            self.inexact += 1;
            self.how_inexact.lost |= lost;
            self.how_inexact.doubled |= doubled;
        }
        self.first_inconsistent =
            self.first_inconsistent.or((!upload.is_consistent).then_some(upload.position));
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let all = [
            (
                WarningCode::LooksCumulative,
                self.doubled.number,
                "the runs of",
                "count twice or more, since their directory was pushed again without being cleared",
            ),
            (
                WarningCode::FilesLeftOut,
                self.incomplete.number,
                "files were left out of",
                "and have not been sent since with the label completes=ID",
            ),
            (
                WarningCode::InexactUploads,
                self.inexact,
                self.how_inexact.describe(),
                "read from running processes",
            ),
        ];
        let found = all.into_iter().filter(|(_, number, ..)| *number > 0);
        found.map(|(code, number, start, end)| {
            Warning::new(code, format!("{start} {} {end}", counted(number, "upload")))
        })
    }
}
