//! Uploads with the label `completes=ID`, where ID was taken without some of its files.

use arcsum_api::{Code, Label, UploadId, UploadParams, Warning, WarningCode, counted};

use crate::build::PreparedUpload;
use crate::error::{Result, refused};
use crate::index::Index;
use crate::journal::{Parts, Records, StoredUpload};
use crate::schema::UploadMeta;

pub(super) fn is_completion(params: &UploadParams) -> bool {
    params.labels.contains_key(Label::COMPLETES)
}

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
    let Some(partial) = partial_upload(index, records, &upload.params)? else { return Ok(0) };
    let id = &partial.id;
    if let Some(snapshot) = &partial.snapshot {
        if upload.params.cumulative.as_ref() == Some(&snapshot.source) {
            return Ok(0);
        }
        return Err(refused(
            Code::BadRequest,
            format!(
                "upload {id} is a snapshot, so its source's next one would bring these counts again"
            ),
            format!("send the files with --cumulative {}", snapshot.source),
        ));
    }
    if let Some(earlier) = earlier_completion(index, records, id)? {
        return Err(refused(
            Code::BadRequest,
            format!(
                "upload {earlier} has completed upload {id} already, so these counts would be doubled"
            ),
            format!("nothing is missing; to replace it, drop {earlier} first"),
        ));
    }
    let left_out = file_names(partial.remarks()?.left_out.into_iter().map(|file| file.path));
    if left_out != file_names(upload.verdict.accepted.iter().map(|file| file.path.to_string())) {
        return Err(refused(
            Code::BadRequest,
            format!(
                "these are not the files that upload {id} left out, so some counts would be doubled or missing"
            ),
            format!(
                "send exactly those files, which begin with {}; or drop {id} and send its run whole",
                left_out.first().map_or("", String::as_str)
            ),
        ));
    }
    Ok(partial.runs)
}

/// The upload that `params` complete, if it counts and left files out.
fn partial_upload(
    index: &Index,
    records: &dyn Records,
    params: &UploadParams,
) -> Result<Option<UploadMeta>> {
    let id = params.labels.get(Label::COMPLETES).and_then(|id| id.parse().ok());
    let position = id.and_then(|id| index.ids.get(&id));
    let Some(position) = position.filter(|at| !index.history.dropped.contains(at)) else {
        return Ok(None);
    };
    let upload = StoredUpload::read(records, position, Parts::Meta)?.meta;
    Ok(upload.has_warning(WarningCode::FilesLeftOut).then_some(upload))
}

fn earlier_completion(
    index: &Index,
    records: &dyn Records,
    partial: &UploadId,
) -> Result<Option<UploadId>> {
    let label = Label::completing(partial);
    for position in index.ids.maybe_labelled(std::slice::from_ref(&label)) {
        let upload = StoredUpload::read(records, position, Parts::Meta)?.meta;
        if label.is_in(&upload.labels) && !index.history.dropped.contains(&position) {
            return Ok(Some(upload.id));
        }
    }
    Ok(None)
}

/// Without their directories, which depend on how the files were packed.
fn file_names(paths: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> =
        paths.map(|path| path.rsplit('/').next().unwrap_or_default().to_owned()).collect();
    names.sort();
    names
}
