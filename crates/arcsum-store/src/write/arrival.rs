//! Decides by an upload's id whether it is new, a repeat, or a part of another attempt.

use super::admit::{Admission, admit, as_of_now, repeat};
use super::completion::completions_of;
use super::undo::{toggle_record, toggles};
use crate::build::{Digests, Locked, PreparedUpload};
use crate::error::Result;
use crate::index::Index;
use crate::index::attempts::{Attempts, Ruling, another_counts, attempt_name, retry_id, test_of};
use crate::journal::{Parts, Records, StoredUpload};

/// `position` is that of the next record.
pub(super) fn admit_or_repeat(
    index: &Index,
    locked: &Locked<'_>,
    mut upload: PreparedUpload,
    position: u64,
) -> Result<Admission> {
    let records = &*locked.writer;
    if let Some(first) = earlier_arrival(index, records, &upload)? {
        return repeat_part(index, locked, first, digests_as_at(first, records, &upload)?);
    }
    let Some(test) = test_of(&upload.id, &upload.params) else {
        return admit(index, locked, upload, None, &[], position);
    };
    let attempts = Attempts::at(test.clone(), index, records)?;
    let ruling = attempts.rule_on(&upload.params)?;
    let part = upload.params.attempt.as_ref().map(|attempt| attempts.part_meta(attempt, &ruling));
    let namesake = index.ids.get(&upload.id);
    let mut toggled = Vec::new();
    match &ruling {
        Ruling::Counts | Ruling::StandsBy => {}
        // A deterministic test sends the same bytes in every attempt, which makes this a repeat.
        Ruling::Loses => {
            let counted = namesake.filter(|first| !index.history.dropped.contains(first));
            let repeated = counted.and_then(|first| repeat(records, first, upload.digests).ok());
            return repeated.map(Admission::from).ok_or_else(|| another_counts(&test));
        }
        // The drops come first, so that nothing counts twice if a crash keeps only some records.
        Ruling::Replaces { earlier, others } => {
            let mut losers = others.clone();
            for part in others {
                losers.extend(completions_of(&part.meta.id, index, records)?);
            }
            toggled = toggles(index, locked, &losers, true)?;
            toggled.extend(toggles(index, locked, earlier, false)?);
        }
    }
    if let Some(part) = &part
        && (namesake.is_some() || !matches!(ruling, Ruling::Counts))
    {
        upload.id = retry_id(&upload.id, &part.attempt);
    }
    let position = position + toggled.len() as u64;
    let first_restore = toggled.iter().find(|toggle| !toggle.dropped);
    let restored = first_restore.map_or(&[][..], |toggle| &toggle.shapes);
    let mut admission = admit(index, locked, upload, part, restored, position)?;
    // A stale snapshot is not stored, and so must not drop the attempt that counts.
    if admission.answer.is_new {
        admission.ends_group |= !toggled.is_empty();
        admission.records.splice(..0, toggled.into_iter().map(toggle_record));
    }
    Ok(admission)
}

/// The position of an earlier upload with this id, unless that is a part of another attempt.
fn earlier_arrival(
    index: &Index,
    records: &dyn Records,
    upload: &PreparedUpload,
) -> Result<Option<u64>> {
    let namesake = index.ids.get(&upload.id);
    let Some(attempt) = upload.params.attempt.as_ref().map(|attempt| attempt.name.as_str()) else {
        return Ok(namesake);
    };
    if let Some(position) = namesake
        && attempt_name(&StoredUpload::read(records, position)?.meta)? == attempt
    {
        return Ok(namesake);
    }
    Ok(index.ids.get(&retry_id(&upload.id, attempt)))
}

/// A digest covers the files' paths, so the same files of the same directory, named in another way,
/// would look like other content. They take the digest of their first arrival.
fn digests_as_at(first: u64, records: &dyn Records, upload: &PreparedUpload) -> Result<Digests> {
    let stored = StoredUpload::read(records, first)?.meta;
    let is_respelled = stored.digest != upload.digests.current
        && upload.refused.is_empty()
        && stored.origin.is_some_and(|origin| Some(origin) == upload.origin)
        && stored.objects.iter().copied().eq(upload.valid.counts().objects())
        && records.read_one(first, Parts::All)?.payload == upload.payload.bytes;
    let current = if is_respelled { stored.digest } else { upload.digests.current };
    Ok(Digests { current, ..upload.digests })
}

/// Answers a repeat, and drops the stored part if its attempt does not count. A crash may have come
/// between a part's record and its drop, and the client then had no answer and tries again.
fn repeat_part(
    index: &Index,
    locked: &Locked<'_>,
    first: u64,
    digests: Digests,
) -> Result<Admission> {
    let records = &*locked.writer;
    let stored = StoredUpload::read(records, first)?;
    if Attempts::rival_of(&stored.meta, index, records)?.is_none() {
        return Ok(as_of_now(repeat(records, first, digests)?, &index.history).into());
    }
    let answer = repeat(records, first, digests)?;
    let drops = toggles(index, locked, &[stored], true)?;
    let records = drops.into_iter().map(toggle_record).collect();
    Ok(Admission { records, answer, ends_group: true })
}
