//! The part of an upload that needs no lock: many are parsed and checked at once.

use std::collections::HashSet;

use arcsum_api::{Code, File, Limits, Unpacked, UploadId, UploadParams};
use arcsum_profile::{
    Accepted, Increment, Provenance, PullManifest, ShapeClaims, Verdict, refuse_upload, validate,
    validate_partial, with_estimates,
};
use bytes::Bytes;

use super::doubling::{Origin, cumulative_warning};
use crate::build::siblings;
use crate::build::{Build, LoadedBuilds, Measured, PreparedUpload, Routine};
use crate::error::{Result, refused};
use crate::fold::{Addend, MOST_INCREMENT_BYTES};
use crate::schema::{FileSpan, compress_quickly, decompress};

/// An upload as it came.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) body: &'a Unpacked,
    pub(super) params: &'a UploadParams,
    pub(super) id: &'a UploadId,
    pub(super) digest: [u8; 16],
}

pub(super) fn prepare(
    builds: &LoadedBuilds,
    build: &Build,
    request: Request<'_>,
    limits: &Limits,
) -> Result<PreparedUpload> {
    let Request { body, params, id, digest } = request;
    let catalog = build.index.read().catalog.clone();
    let mut others = None;
    let mut owner_of_stamp = |stamp| {
        let others = others.get_or_insert_with(|| siblings(builds, &build.name));
        // Incremental builds share stamps, and the latest is the likeliest to be meant.
        others.iter().rfind(|other| other.stamps.contains(&stamp)).map(|other| other.name.clone())
    };
    let validate = if params.partial { validate_partial } else { validate };
    let mut verdict = validate(&body.files, &catalog, limits, &mut owner_of_stamp)?;
    let least = Provenance::refused(params.allow_pulled);
    let pulled = with_estimates(
        PullManifest::refuse_at_least(least, &body.manifests, &body.files),
        &body.files,
    );
    if !pulled.is_empty() {
        let paths: HashSet<_> = pulled.iter().map(|problem| problem.path.clone()).collect();
        verdict.accepted.retain(|file| !paths.contains(&file.path.to_string()));
        verdict.refused.retain(|problem| !paths.contains(&problem.path));
        verdict.refused.extend(pulled);
    }
    if verdict.accepted.is_empty() && !body.files.is_empty() {
        return Err(refuse_upload(verdict.refused, 0).into());
    }
    verdict.warnings.extend(body.warnings.iter().cloned());
    let mut origin = params.origin.as_deref().map(Origin::new);
    if let Some(place) = origin {
        let is_snapshot = params.cumulative.is_some();
        let warning = cumulative_warning(build, place, is_snapshot, &verdict.accepted)?;
        // A snapshot replaces the last of its kind, so its origin matters only if it contains a plain push.
        origin.take_if(|_| is_snapshot && warning.is_none());
        verdict.warnings.extend(warning);
    }
    let (payload, content_length, spans) = payload(body, &verdict)?;
    let may_be_routine = verdict.refused.is_empty()
        && params.cumulative.is_none()
        && params.completed().is_none()
        && spans.iter().map(|span| span.length).sum::<u64>() <= MOST_INCREMENT_BYTES;
    let shape_changes = may_be_routine.then(|| fitting_since(build, &verdict.accepted)).flatten();
    let routine = shape_changes.map(|shape_changes| {
        let (accepted, pack) = (std::mem::take(&mut verdict.accepted), |batch| {
            Addend::Increment(Increment::of(&batch))
        });
        Routine { shape_changes, measured: Measured::of(accepted, &catalog, pack) }
    });
    Ok(PreparedUpload {
        id: id.clone(),
        digest,
        params: params.clone().labelled(),
        origin: origin.map(Origin::stored),
        catalog,
        routine,
        verdict,
        spans,
        payload,
        content_length,
    })
}

/// The index's count of changes to shapes, if the files have the shapes that are fixed and add nothing to them.
fn fitting_since(build: &Build, files: &[Accepted]) -> Option<u64> {
    let (index, mut claims) = (build.index.read(), ShapeClaims::default());
    let fits = |file: &Accepted| {
        let fixed = index.history.shape(file.object);
        fixed.is_some() && claims.admit(file, fixed, &index.catalog).is_ok()
    };
    (files.iter().all(fits) && claims.into_shapes().is_empty()).then_some(index.shape_changes)
}

/// The accepted files of a routine upload, made again from its payload and under their objects' names.
pub(super) fn reopen(upload: &PreparedUpload) -> Result<Vec<Accepted>> {
    let (content, mut files) =
        (Bytes::from(decompress(&upload.payload, upload.content_length)?), Vec::new());
    for span in &upload.spans {
        let bytes = content.slice(span.offset as usize..(span.offset + span.length) as usize);
        files.extend(
            upload.catalog.get(span.object).map(|(path, _)| File { path: path.data_file(), bytes }),
        );
    }
    let accepted = validate(&files, &upload.catalog, &Limits::NONE, &mut |_| None)?.accepted;
    if !accepted.iter().map(|file| file.object).eq(upload.spans.iter().map(|span| span.object)) {
        return Err(refused(
            Code::Busy,
            "the build changed while the upload was checked",
            "try again",
        ));
    }
    Ok(accepted)
}

/// The payload, the length of its content, and where each accepted file lies in that.
fn payload(body: &Unpacked, verdict: &Verdict) -> Result<(Bytes, u64, Vec<FileSpan>)> {
    let span = |file: &Accepted, offset: usize| FileSpan {
        object: file.object,
        offset: offset as u64,
        length: file.bytes.len() as u64,
    };
    if let Some(sent) = body.compressed.as_ref().filter(|_| verdict.refused.is_empty()) {
        let within = |file: &Accepted| {
            let offset = file.bytes.as_ptr().addr().checked_sub(sent.content.as_ptr().addr())?;
            (offset + file.bytes.len() <= sent.content.len()).then(|| span(file, offset))
        };
        if let Some(spans) = verdict.accepted.iter().map(within).collect() {
            return Ok((sent.body.clone(), sent.content.len() as u64, spans));
        }
    }
    let mut spans = Vec::new();
    let mut length = 0;
    for file in &verdict.accepted {
        spans.push(span(file, length));
        length += file.bytes.len();
    }
    let parts: Vec<_> = verdict.accepted.iter().map(|file| &file.bytes[..]).collect();
    Ok((compress_quickly(&parts)?.into(), length as u64, spans))
}
