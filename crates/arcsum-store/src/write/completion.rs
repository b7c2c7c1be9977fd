//! Uploads that complete one that was taken without some of its files.

use std::collections::{HashMap, HashSet};

use arcsum_api::{Code, Label, UploadId, UploadParams, Warning, WarningCode, counted};
use arcsum_profile::{Catalog, ObjectId};

use crate::build::PreparedUpload;
use crate::error::{Result, refused};
use crate::index::Index;
use crate::index::attempts::{Attempts, another_counts};
use crate::journal::{Records, StoredUpload};
use crate::schema::UploadMeta;

pub(super) fn left_out_warning(id: &UploadId, params: &UploadParams, files: usize) -> Warning {
    let next = match params.cumulative {
        Some(_) => "send another snapshot".into(),
        None => format!(
            "send those files alone under a new id and with the label {}: this id counts as used, and the \
             other files are merged already",
            Label::completing(id)
        ),
    };
    let detail = format!("left out {}. Once they are put right, {next}", counted(files, "file"));
    Warning::new(WarningCode::FilesLeftOut, detail)
}

/// Refuses a completion that would double or miss counts. Returns how many of its runs the partial
/// upload has counted already.
pub(super) fn check_completion(
    index: &Index,
    records: &dyn Records,
    upload: &PreparedUpload,
) -> Result<u64> {
    let Some(StoredUpload { position, meta: partial, .. }) =
        partial_upload(upload.params.completed(), index, records)?
    else {
        return Ok(0);
    };
    let id = &partial.id;
    if Attempts::rival_of(&partial, index, records)?.is_some() {
        return Err(another_counts(id));
    } else if index.history.dropped.contains(&position) {
        return Ok(0);
    }
    if let Some(snapshot) = &partial.snapshot {
        if upload.params.cumulative.as_ref() == Some(&snapshot.sender) {
            return Ok(0);
        }
        return Err(refused(
            Code::BadRequest,
            format!(
                "upload {id} is a snapshot, so its sender's next one would bring these counts again"
            ),
            format!("send the files with --cumulative {}", snapshot.sender),
        ));
    }
    if let Some(earlier) = completions_of(id, index, records)?.first() {
        let earlier = &earlier.meta.id;
        return Err(refused(
            Code::BadRequest,
            format!(
                "upload {earlier} has completed upload {id} already, so these counts would be doubled"
            ),
            format!("nothing is missing; to replace it, drop {earlier} first"),
        ));
    }
    let left_out: Vec<_> = partial.remarks()?.left_out.into_iter().map(|file| file.path).collect();
    if !brings_exactly(&left_out, &partial, upload) {
        return Err(refused(
            Code::BadRequest,
            format!(
                "these are not the files that upload {id} left out, so some counts would be doubled or missing"
            ),
            format!(
                "send exactly those files, which begin with {}; or drop {id} and send its run whole",
                left_out.iter().min().map_or("", String::as_str)
            ),
        ));
    }
    Ok(partial.runs)
}

/// Refuses to restore a completion, or a partial upload, that was replaced while it was dropped.
/// `with` are restored at the same time.
pub(super) fn check_restore(
    restored: &StoredUpload,
    with: &[StoredUpload],
    index: &Index,
    records: &dyn Records,
) -> Result<()> {
    let (upload, position) = (&restored.meta, restored.position);
    let Some(partial) =
        partial_upload(upload.completes().or(Some(upload.id.clone())), index, records)?
    else {
        return Ok(());
    };
    let history = &index.history;
    let will_count = |at: u64| {
        at == position || !history.dropped.contains(&at) || with.iter().any(|it| it.position == at)
    };
    let mut completions = all_completions_of(&partial.meta.id, index, records)?;
    completions.retain(|completion| will_count(completion.position));
    // What came while the partial upload was dropped was not checked, and may be the whole run.
    let is_unchecked = |completion: &StoredUpload| {
        history.dropped_at(completion.position).contains(&partial.position)
    };
    let rival = if partial.meta.snapshot.is_some() || completions.is_empty() {
        None
    } else if completions.len() > 1 {
        completions.iter().find(|other| other.position != position).map(|other| &other.meta.id)
    } else if will_count(partial.position) && is_unchecked(&completions[0]) {
        [&partial.meta.id, &completions[0].meta.id].into_iter().find(|id| **id != upload.id)
    } else {
        None
    };
    if let Some(rival) = rival {
        return Err(refused(
            Code::RestoreConflict,
            format!(
                "upload {rival} has counts that upload {} has too, so they would be doubled",
                upload.id
            ),
            format!("nothing was changed; to count this one instead, drop {rival} first"),
        ));
    }
    match Attempts::rival_of(&partial.meta, index, records)? {
        Some(_) => Err(another_counts(&partial.meta.id)),
        None => Ok(()),
    }
}

/// The upload with this id, if it left files out.
fn partial_upload(
    id: Option<UploadId>,
    index: &Index,
    records: &dyn Records,
) -> Result<Option<StoredUpload>> {
    let Some(position) = id.and_then(|id| index.ids.get(&id)) else { return Ok(None) };
    let upload = StoredUpload::read(records, position)?;
    Ok(upload.meta.has_warning(WarningCode::FilesLeftOut).then_some(upload))
}

fn all_completions_of(
    id: &UploadId,
    index: &Index,
    records: &dyn Records,
) -> Result<Vec<StoredUpload>> {
    let mut completions = Vec::new();
    for position in index.ids.maybe_labelled(&[Label::completing(id)]) {
        let upload = StoredUpload::read(records, position)?;
        if upload.meta.completes().as_ref() == Some(id) {
            completions.push(upload);
        }
    }
    Ok(completions)
}

/// The completions of upload `id` that are not dropped.
pub(super) fn completions_of(
    id: &UploadId,
    index: &Index,
    records: &dyn Records,
) -> Result<Vec<StoredUpload>> {
    let mut completions = all_completions_of(id, index, records)?;
    completions.retain(|completion| !index.history.dropped.contains(&completion.position));
    Ok(completions)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A registered object, under its data file's name.
struct NamedObject {
    object: ObjectId,
    path: String,
}

fn objects_by_file_name(catalog: &Catalog) -> HashMap<String, Vec<NamedObject>> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (object, path, _) in catalog.iter() {
        let path = path.data_file().to_string();
        by_name.entry(file_name(&path).to_owned()).or_default().push(NamedObject { object, path });
    }
    by_name
}

/// The objects that a refused file may have been meant for: those whose paths end most like its own.
/// Among equals, an object in `taken` is passed over, since an accepted file had it.
fn suspects(path: &str, namesakes: &[NamedObject], taken: &HashSet<ObjectId>) -> Vec<ObjectId> {
    let likeness = |other: &NamedObject| {
        let common = path.rsplit('/').zip(other.path.rsplit('/'));
        (common.take_while(|(a, b)| a == b).count(), !taken.contains(&other.object))
    };
    let most = namesakes.iter().map(likeness).max();
    namesakes.iter().filter(|other| Some(likeness(other)) == most).map(|it| it.object).collect()
}

/// Whether `upload` has one file for each that was left out, and no other. Their directories depend
/// on how they were packed, so a file must have the same name and be of the same object.
fn brings_exactly(left_out: &[String], partial: &UploadMeta, upload: &PreparedUpload) -> bool {
    let (objects, taken) = (objects_by_file_name(&upload.catalog), partial.objects().collect());
    let mut brought = HashMap::<_, Vec<_>>::new();
    for (path, object) in upload.valid.paths() {
        brought.entry(file_name(&path.to_string()).to_owned()).or_default().push(object);
    }
    for path in left_out {
        let name = file_name(path);
        let suspects = suspects(path, objects.get(name).map_or(&[], Vec::as_slice), &taken);
        let fits = |object: &ObjectId| suspects.is_empty() || suspects.contains(object);
        let Some(files) = brought.get_mut(name) else { return false };
        let Some(place) = files.iter().position(fits) else { return false };
        files.swap_remove(place);
    }
    brought.values().all(Vec::is_empty)
}
