//! Of several attempts at a test, all parts of one count and no part of another.
//!
//! The first to arrive counts, until one that passed replaces one that did not, or that was dropped.
//! A later attempt's parts are stored as dropped while it runs, since it may yet pass.

use arcsum_api::{Attempt, Code, Label, Labels, Outcome, UploadId, UploadParams};

use super::Index;
use crate::error::{Error, Result, refused};
use crate::journal::{Records, StoredUpload};
use crate::schema::{PartMeta, UploadMeta};

/// Earlier clients name parts by number, and refused parts leave gaps. The search for parts ends after
/// this many numbers in a row are missing.
const LONGEST_GAP: u32 = 16;

/// A stored part of any attempt.
struct Part {
    upload: StoredUpload,
    attempt: String,
    outcome: Outcome,
}

/// What becomes of a new part.
pub(crate) enum Ruling {
    Counts,
    /// The part is stored and dropped at once, to be restored if its attempt passes.
    StandsBy,
    /// The part counts. Its attempt's `earlier` parts are restored, and the `others` are dropped.
    Replaces {
        earlier: Vec<StoredUpload>,
        others: Vec<StoredUpload>,
    },
    /// Its attempt is over and will never count, so it is not stored.
    Loses,
}

/// The attempts at one test.
pub(crate) struct Attempts<'a> {
    index: &'a Index,
    records: &'a dyn Records,
    test: UploadId,
    /// The position of the last part that came with typed fields.
    latest: Option<u64>,
    /// The name of the attempt that counts.
    counting: Option<String>,
}

/// The name of the attempt that a stored upload is a part of. Earlier clients gave none.
pub(crate) fn attempt_name(upload: &UploadMeta) -> Result<String> {
    let part = upload.remarks()?.part;
    Ok(part.map_or_else(|| name_in(&upload.labels), |part| part.attempt))
}

fn name_in(labels: &Labels) -> String {
    labels.get(Attempt::LABEL).cloned().unwrap_or_default()
}

/// The test that an upload without typed fields may be a part of: `run` names them `ID`, `ID+2`…
fn test_by_id(id: &UploadId, labels: &Labels) -> Option<UploadId> {
    let numbered = id.as_str().rsplit_once('+').filter(|(_, part)| part.parse::<u32>().is_ok());
    let test = numbered.and_then(|(test, _)| test.parse().ok()).unwrap_or_else(|| id.clone());
    labels.contains_key(Label::EXIT).then_some(test)
}

pub(crate) fn test_of(id: &UploadId, params: &UploadParams) -> Option<UploadId> {
    let typed = params.attempt.as_ref().map(|attempt| attempt.test.clone());
    typed.or_else(|| test_by_id(id, &params.labels))
}

/// The id under which a part is stored when another attempt may have used its own.
pub(crate) fn retry_id(id: &UploadId, attempt: &str) -> UploadId {
    id.with_suffix(format_args!("try-{attempt}"))
}

impl<'a> Attempts<'a> {
    pub(crate) fn at(test: UploadId, index: &'a Index, records: &'a dyn Records) -> Result<Self> {
        let latest = index.ids.latest_part_of(&test);
        let mut attempts = Self { index, records, test, latest, counting: None };
        attempts.counting = match latest {
            Some(position) => StoredUpload::read(records, position)?
                .meta
                .remarks()?
                .part
                .map(|part| part.counting),
            None => attempts.untyped_parts()?.into_iter().next().map(|part| part.attempt),
        };
        Ok(attempts)
    }

    /// If a stored upload is a part of an attempt that does not count, the name of the one that does.
    pub(crate) fn rival_of(
        upload: &UploadMeta,
        index: &'a Index,
        records: &'a dyn Records,
    ) -> Result<Option<String>> {
        let has_parts = |test: &UploadId| index.ids.latest_part_of(test).is_some();
        let test = match upload.remarks()?.part {
            Some(part) => Some(part.test),
            None if has_parts(&upload.id) => Some(upload.id.clone()),
            None => test_by_id(&upload.id, &upload.labels),
        };
        let Some(test) = test.filter(has_parts) else { return Ok(None) };
        let own = attempt_name(upload)?;
        Ok(Self::at(test, index, records)?.counting.filter(|counting| *counting != own))
    }

    /// Finds the parts that have no typed fields, since an earlier client or daemon handled them.
    fn untyped_parts(&self) -> Result<Vec<Part>> {
        let (mut parts, mut number, mut last_found) = (Vec::new(), 0, 0);
        while number - last_found < LONGEST_GAP {
            number += 1;
            let id = self.test.of_part(number);
            let Some(position) = self.index.ids.get(&id) else { continue };
            last_found = number;
            let upload = StoredUpload::read(self.records, position)?;
            let exit = upload.meta.labels.get(Label::EXIT);
            // A `push` under the test's own id is never replaced while it counts.
            if upload.meta.remarks()?.part.is_none() && (exit.is_some() || number == 1) {
                let outcome = exit.map_or(Outcome::Passed, |exit| Outcome::of_exit(exit));
                parts.push(Part { attempt: name_in(&upload.meta.labels), outcome, upload });
            }
        }
        Ok(parts)
    }

    fn all_parts(&self) -> Result<Vec<Part>> {
        let (mut parts, mut next) = (self.untyped_parts()?, self.latest);
        while let Some(position) = next {
            let upload = StoredUpload::read(self.records, position)?;
            let Some(part) = upload.meta.remarks()?.part else { break };
            next = part.previous.filter(|&previous| previous < position);
            parts.push(Part { upload, attempt: part.attempt, outcome: part.outcome });
        }
        parts.sort_by_key(|part| part.upload.position);
        Ok(parts)
    }

    pub(crate) fn rule_on(&self, params: &UploadParams) -> Result<Ruling> {
        let Some(Attempt { name, outcome, .. }) = &params.attempt else {
            let has_rival = self.latest.is_some() && self.counting != Some(name_in(&params.labels));
            return Ok(if has_rival { Ruling::Loses } else { Ruling::Counts });
        };
        let Some(counting) = self.counting.as_ref().filter(|&other| other != name.as_str()) else {
            return Ok(Ruling::Counts);
        };
        match outcome {
            Outcome::Running => return Ok(Ruling::StandsBy),
            Outcome::Passed => {}
            _ => return Ok(Ruling::Loses),
        }
        let history = &self.index.history;
        let is_dropped = |part: &Part| history.dropped.contains(&part.upload.position);
        let (earlier, mut others): (Vec<_>, Vec<_>) =
            self.all_parts()?.into_iter().partition(|part| part.attempt == name.as_str());
        let rival = || others.iter().filter(|part| part.attempt == *counting);
        if rival().any(|part| part.outcome == Outcome::Passed) && !rival().any(is_dropped) {
            return Ok(Ruling::Loses);
        }
        others.retain(|part| !is_dropped(part));
        let is_compacted = |part: &Part| part.upload.position <= history.compacted_through();
        if earlier.iter().chain(&others).any(is_compacted) {
            return Ok(Ruling::Loses);
        }
        let uploads = |parts: Vec<Part>| parts.into_iter().map(|part| part.upload).collect();
        Ok(Ruling::Replaces { earlier: uploads(earlier), others: uploads(others) })
    }

    pub(crate) fn part_meta(&self, attempt: &Attempt, ruling: &Ruling) -> PartMeta {
        let name = attempt.name.to_string();
        let rival = self.counting.clone().filter(|_| matches!(ruling, Ruling::StandsBy));
        PartMeta {
            test: self.test.clone(),
            counting: rival.unwrap_or_else(|| name.clone()),
            attempt: name,
            number: attempt.part,
            outcome: attempt.outcome,
            previous: self.latest,
        }
    }
}

/// Clients of every release take this code to mean that their attempt is over.
pub(crate) fn another_counts(test: &UploadId) -> Error {
    refused(
        Code::IdConflict,
        format!("another attempt came first under the id {test}"),
        "nothing is missing. To count a retry instead of an attempt that passed, drop that one first",
    )
}

/// Whether a refusal only says that another attempt of `arcsum run` counts, so that nothing is missing.
pub(crate) fn is_retry(code: Code, labels: &Labels) -> bool {
    code == Code::IdConflict && labels.contains_key(Label::EXIT)
}
