//! The uploads that a build refused, and which of them have been made good.

use arcsum_api::{Code, Label, Refusal, UploadId};

use crate::build::{Build, LoadedBuilds, View};
use crate::error::Result;
use crate::fault::OpenRefusals;
use crate::index::attempts::is_retry;
use crate::schema::decode_refusal;

pub(super) struct SelectedRefusals {
    /// Newest first.
    pub(super) known: Vec<Refusal>,
    /// The number of earlier refusals, whose details are no longer stored.
    pub(super) forgotten: u64,
}

impl SelectedRefusals {
    pub(super) fn open(&self) -> OpenRefusals {
        let mut open = OpenRefusals { forgotten: self.forgotten, ..OpenRefusals::default() };
        for refusal in self.known.iter().filter(|refusal| !refusal.made_good) {
            *if refusal.id.is_some() { &mut open.with_id } else { &mut open.without_id } += 1;
        }
        open
    }
}

/// The refused uploads that the view's selection would have taken. They have no positions, so `at`
/// does not narrow them.
pub(super) fn refusals(
    builds: &LoadedBuilds,
    build: &Build,
    view: &View,
) -> Result<SelectedRefusals> {
    let (stored, selection) = (builds.journals.refusals(&build.name)?, &view.selection);
    // A damaged refusal is no reason to take the build out of service.
    let warn =
        |cause: &_| tracing::warn!(build = %build.name, %cause, "a stored refusal is damaged");
    let mut known: Vec<_> = stored
        .latest
        .iter()
        .filter_map(|line| decode_refusal(line).inspect_err(warn).ok())
        .collect();
    let are_earlier_selected =
        known.last().zip(selection.since).is_none_or(|(oldest, since)| oldest.time >= since.time());
    let forgotten =
        if are_earlier_selected { stored.total.saturating_sub(known.len() as u64) } else { 0 };
    // An earlier release stored a retry's refusal, although no counts are missing.
    known.retain(|refusal| !is_retry(refusal.code, &refusal.labels));
    known
        .retain(|refusal| selection.admits(&refusal.labels) && selection.admits_time(refusal.time));
    for refusal in &mut known {
        refusal.made_good = is_made_good(refusal, build, view)?;
    }
    Ok(SelectedRefusals { known, forgotten })
}

fn is_made_good(refusal: &Refusal, build: &Build, view: &View) -> Result<bool> {
    let is_completed =
        |id: &UploadId| view.statistics().has_label(&Label::completing(id)) == Some(true);
    let completes = refusal.labels.get(Label::COMPLETES).and_then(|id| id.parse().ok());
    // The refused upload was to complete another, and a later upload has done that.
    if completes.is_some_and(|id| is_completed(&id)) {
        return Ok(true);
    }
    let Some(id) = &refusal.id else { return Ok(false) };
    build.read_ids()?;
    // After an id conflict, the upload under that id holds other runs than the refused one.
    let position = build.index.read().ids.get(id).filter(|&position| position <= view.position());
    let has_come = refusal.code != Code::IdConflict && position.is_some();
    Ok(has_come || is_completed(id))
}
