//! The checks that need the journal's lock: ids, shapes and snapshots.

use std::collections::{BTreeSet, VecDeque};

use arcsum_api::{Code, Receipt, Timestamp, Warning, WarningCode};
use arcsum_profile::{ObjectId, Shape, refuse_upload};

use super::arrival::admit_or_repeat;
use super::completion::{check_completion, left_out_warning};
use super::doubling::has_missed_a_push;
use super::undo::toggle_record;

use crate::build::{Digests, Locked, NewRecord, Outcome, PreparedUpload, Stored};
use crate::error::{Result, refused};
use crate::fold::dominance_warning;
use crate::index::attempts::test_of;
use crate::index::{History, Index, SenderState};
use crate::journal::{Records, StoredUpload};
use crate::schema::{
    Content, Event, PartMeta, Payload, Remarks, SnapshotMeta, ToggleMeta, UploadMeta,
};

const CLOCK_TOLERANCE: std::time::Duration = std::time::Duration::from_secs(3600);

/// Appends the next uploads that can share one sync, and returns a result for each.
///
/// Each upload is checked against the index as it stands, so a group ends where one upload could
/// change the result for the next: at a new shape or layout, a drop or a completion, and at an id, a
/// test, a sender or a directory that comes twice.
pub(super) fn append_group(
    locked: Locked<'_>,
    waiting: &mut VecDeque<PreparedUpload>,
) -> Result<Vec<Outcome>> {
    let index = locked.index();
    let (mut new_records, mut outcomes) = (Vec::new(), Vec::new());
    let (mut ids, mut tests, mut senders) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let mut origins = BTreeSet::new();
    while let Some(upload) = waiting.pop_front_if(|next| {
        ids.insert(next.id.clone())
            && test_of(&next.id, &next.params).is_none_or(|test| tests.insert(test))
            && (new_records.is_empty() || next.params.completed().is_none())
            && next.params.cumulative.clone().is_none_or(|sender| senders.insert(sender))
            && next.compared.place.is_none_or(|place| !origins.contains(&place))
    }) {
        origins.extend(upload.origin);
        let position = index.history.position + new_records.len() as u64 + 1;
        match admit_or_repeat(&index, &locked, upload, position) {
            Ok(Admission { records, answer, ends_group }) => {
                new_records.extend(records);
                outcomes.push(Ok(answer));
                if ends_group {
                    break;
                }
            }
            Err(error) => outcomes.push(Err(error)),
        }
    }
    drop(index);
    locked.append(new_records).map(|()| outcomes)
}

pub(super) struct Admission {
    pub(super) records: Vec<NewRecord>,
    pub(super) answer: Stored<Receipt>,
    pub(super) ends_group: bool,
}

impl From<Stored<Receipt>> for Admission {
    fn from(answer: Stored<Receipt>) -> Self {
        Self { records: Vec::new(), answer, ends_group: false }
    }
}

/// `restored` are the shapes that restores in the same sync will fix, which the index lacks as yet.
pub(super) fn admit(
    index: &Index,
    locked: &Locked<'_>,
    mut upload: PreparedUpload,
    part: Option<PartMeta>,
    restored: &[(ObjectId, Shape)],
    position: u64,
) -> Result<Admission> {
    let (history, records, budget) = (&index.history, &*locked.writer, locked.budget());
    let shapes = check_shapes(history, restored, &mut upload)?;
    let counted_runs = check_completion(index, records, &upload)?;
    upload.compared.growth.was_not_compared |= has_missed_a_push(&upload, &history.pushes);
    let flow_warning = upload.valid.flow_warning(&upload.catalog);
    let counts = upload.valid.into_counts();
    let (runs, arc_sum) = (counts.runs().saturating_sub(counted_runs), counts.counts());
    let mut remarks = Remarks {
        warnings: upload.warnings,
        left_out: upload.refused,
        completes: upload.params.completed(),
        lost: upload.params.lost,
        doubled: upload.params.doubled,
        part,
        growth: upload.compared.growth,
    };
    let stands_by = remarks.part.as_ref().is_some_and(|part| part.counting != part.attempt);
    if stands_by {
        let detail = "another attempt at this test came first, so this one counts only if it passes and that one has not";
        remarks.warnings.push(Warning::new(WarningCode::UploadDropped, detail));
    }
    let mut snapshot = None;
    if let Some(sender) = upload.params.cumulative.clone() {
        let read_at = upload.params.read_at.unwrap_or_else(Timestamp::now).nanos();
        let last = history.senders.get(&sender);
        if let Some(last) = last.filter(|last| supersedes(last, read_at, history)) {
            let detail = format!(
                "{sender} has a newer snapshot already, read at {}, so this one was ignored",
                Timestamp::from_nanos(last.read_at)
            );
            let warnings = vec![Warning::new(WarningCode::StaleSnapshot, detail)];
            let value = Receipt {
                id: upload.id,
                position: history.position,
                runs: 0,
                files: 0,
                warnings,
                left_out: Vec::new(),
            };
            return Ok(Stored { value, is_new: false }.into());
        }
        let latest = last.map(|last| last.latest.clone()).unwrap_or_default();
        let reset = latest.were_reset_before(&counts, records, &history.layouts, budget)?;
        if reset {
            let detail = format!(
                "the counters of {sender} were reset since its last snapshot, so that one is kept and this one adds to it. If only some of its files were cleared, the others now count twice: drop the last snapshot"
            );
            remarks.warnings.push(Warning::new(WarningCode::CountersReset, detail));
        }
        snapshot =
            Some(SnapshotMeta { sender, read_at, after: latest.positions().collect(), reset });
    }

    let consistent = flow_warning.is_none();
    remarks.warnings.extend(flow_warning);
    // How much one test weighs matters only to the compiler.
    if !stands_by && !counts.is_for_coverage() {
        let others = history.uploads.saturating_sub(history.dropped.len() as u64);
        let warning =
            dominance_warning(arc_sum, snapshot.is_some(), others, history.undropped_counts);
        remarks.warnings.extend(warning);
    }
    if !remarks.left_out.is_empty() {
        remarks.warnings.push(left_out_warning(&upload.id, &upload.params, remarks.left_out.len()));
    }
    let layouts = history.layouts.missing_for(&counts);
    let ends_group =
        !shapes.is_empty() || !layouts.is_empty() || stands_by || remarks.completes.is_some();
    let meta = UploadMeta {
        id: upload.id,
        digest: upload.digests.current,
        labels: upload.params.labels,
        runs,
        counts: arc_sum,
        consistent,
        content_length: upload.payload.content_length,
        content: Content::Counts(layouts),
        objects: counts.objects().collect(),
        shapes,
        snapshot,
        origin: upload.origin,
        remarks: remarks.encode()?,
    };
    let answer = Stored { value: meta.receipt(position)?, is_new: true };
    let drop = stands_by.then(|| toggle_record(ToggleMeta::of(position, &meta, true)));
    let record = NewRecord::new(Event::Upload(meta), upload.payload.bytes).with(counts);
    Ok(Admission { records: [record].into_iter().chain(drop).collect(), answer, ends_group })
}

/// Moves files of another shape to the refused, and returns the shapes that the rest would fix.
fn check_shapes(
    history: &History,
    restored: &[(ObjectId, Shape)],
    upload: &mut PreparedUpload,
) -> Result<Vec<(ObjectId, Shape)>> {
    let fixed = |object| match restored.binary_search_by_key(&object, |(object, _)| *object) {
        Ok(place) => Some(&restored[place].1),
        Err(_) => history.shape(object),
    };
    let claimed = upload.valid.claim_shapes(fixed, &upload.catalog);
    let (accepted, has_lost_files) = (upload.valid.paths().count(), !claimed.refused.is_empty());
    upload.refused.extend(claimed.refused);
    if !upload.refused.is_empty() && (accepted == 0 || !upload.params.partial) {
        return Err(refuse_upload(std::mem::take(&mut upload.refused), accepted).into());
    }
    if has_lost_files {
        upload.payload = Payload::of(upload.valid.counts())?;
    }
    Ok(claimed.shapes)
}

/// A snapshot that was dropped, or that came from a clock since put back, must not silence its sender.
fn supersedes(last: &SenderState, read_at: u64, history: &History) -> bool {
    let latest_plausible = Timestamp::now().nanos() + CLOCK_TOLERANCE.as_nanos() as u64;
    let clock_was_put_back = last.read_at > latest_plausible && read_at <= latest_plausible;
    let is_dropped =
        last.latest.newest().is_some_and(|position| history.dropped.contains(&position));
    last.read_at > read_at && !clock_was_put_back && !is_dropped
}

/// Answers an upload whose id is already at `position`: with the first receipt, or with a conflict.
pub(super) fn repeat(records: &dyn Records, position: u64, digests: Digests) -> Outcome {
    let first = StoredUpload::read(records, position)?.meta;
    let digest = match first.content {
        Content::Counts(_) => digests.current,
        // The old digest is missing if an older daemon stored this id while the upload was prepared.
        Content::Files(_) => digests.of_version_1.ok_or_else(|| {
            refused(Code::Busy, "the build changed while the upload was checked", "try again")
        })?,
    };
    if first.digest != digest {
        let detail =
            format!("the id {} was used at position {position} for other content", first.id);
        return Err(refused(
            Code::IdConflict,
            detail,
            "give each upload an id of its own, or leave the id out",
        ));
    }
    Ok(Stored { value: first.receipt(position)?, is_new: false })
}

/// Brings a repeated receipt's advice up to date.
pub(super) fn as_of_now(mut repeated: Stored<Receipt>, history: &History) -> Stored<Receipt> {
    let Receipt { position, warnings, .. } = &mut repeated.value;
    let counts = |position| !history.dropped.contains(&position);
    if !(counts(*position) && history.pushes.newest_in(*position).is_some_and(counts)) {
        warnings.retain(|warning| warning.code != WarningCode::LooksCumulative);
    }
    if !counts(*position) {
        let detail = "this upload was dropped, and sending it again does not bring it back: use `arcsum restore`";
        warnings.push(Warning::new(WarningCode::UploadDropped, detail));
    }
    repeated
}
