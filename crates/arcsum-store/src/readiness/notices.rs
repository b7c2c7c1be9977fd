//! What is true of one upload now. Its receipt says what was true when it came.

use arcsum_api::{Warning, WarningCode};

use crate::build::{Build, View};
use crate::error::Result;
use crate::fault::in_words;
use crate::fold::Inexact;
use crate::journal::{RecordedUpload, StoredUpload};

/// Takes the warnings of the upload's receipt. An upload has a finding's notice just while the
/// finding is about it.
pub(crate) fn notices(
    build: &Build,
    view: &View,
    RecordedUpload { position, upload, .. }: RecordedUpload<'_>,
    counts: bool,
    mut warnings: Vec<Warning>,
) -> Result<Vec<Warning>> {
    warnings.retain(|warning| match warning.code {
        WarningCode::LooksCumulative | WarningCode::DominantUpload => false,
        WarningCode::FilesLeftOut => counts && view.statistics().concerns.is_incomplete(position),
        WarningCode::InconsistentFlow => counts,
        // A part is stored as dropped, and restored when its attempt passes.
        WarningCode::UploadDropped => !counts,
        _ => true,
    });
    if let Some(&container) = view.doubled.within.get(&position) {
        let container = StoredUpload::read(&*build.journal, container)?.meta.id;
        let detail = format!(
            "upload {container} seems to have these runs too, and then they count twice. Drop this one, or use `arcsum keep` if they are other runs"
        );
        warnings.push(Warning::new(WarningCode::LooksCumulative, detail));
    }
    if let Some(how) = Inexact::of(upload).filter(|_| counts) {
        let detail = format!("some of its counts were {}", in_words(how));
        warnings.push(Warning::new(WarningCode::InexactUploads, detail));
    }
    let dominant = view.dominant().filter(|(dominant, _)| *dominant == position);
    warnings.extend(dominant.map(|(_, warning)| warning));
    Ok(warnings)
}
