//! The part of an upload that needs no lock: many are parsed and checked at once.

use std::collections::HashSet;

use arcsum_api::{Limits, Unpacked, UploadId, UploadParams};
use arcsum_profile::{
    Provenance, PullManifest, ValidUpload, refuse_upload, validate, validate_partial,
    with_estimates,
};

use super::doubling::{compare, warn_of};
use crate::build::{Build, Digests, LoadedBuilds, PreparedUpload, siblings};
use crate::error::Result;
use crate::index::pushes::stored_origin;
use crate::schema::Payload;

/// An upload as it came.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) body: &'a Unpacked,
    pub(super) params: &'a UploadParams,
    pub(super) limits: &'a Limits,
}

pub(super) fn prepare(
    builds: &LoadedBuilds,
    build: &Build,
    request: Request<'_>,
    id: &UploadId,
    digests: Digests,
) -> Result<PreparedUpload> {
    let Request { body, params, limits } = request;
    let catalog = build.index.read().catalog.clone();
    let mut others = None;
    let mut owner_of_stamp = |stamp| {
        let others = others.get_or_insert_with(|| siblings(builds, &build.name));
        // Incremental builds share stamps, and the latest is the likeliest to be meant.
        others.iter().rfind(|other| other.stamps.contains(&stamp)).map(|other| other.name.clone())
    };
    let validate = if params.partial { validate_partial } else { validate };
    let mut validation = validate(&body.files, &catalog, limits, &mut owner_of_stamp)?;
    let least = Provenance::refused(params.allow_pulled);
    let pulled = with_estimates(
        PullManifest::refuse_at_least(least, &body.manifests, &body.files),
        &body.files,
    );
    if !pulled.is_empty() {
        let paths: HashSet<_> = pulled.iter().map(|problem| problem.path.clone()).collect();
        validation.accepted.retain(|file| !paths.contains(&file.path.to_string()));
        validation.refused.retain(|problem| !paths.contains(&problem.path));
        validation.refused.extend(pulled);
    }
    if validation.accepted.is_empty() && !body.files.is_empty() {
        return Err(refuse_upload(validation.refused, 0).into());
    }
    validation.warnings.extend(body.warnings.iter().cloned());
    let valid = ValidUpload::new(validation.accepted);
    let compared = compare(build, params, valid.counts())?;
    validation.warnings.extend(warn_of(&compared.growth, build)?);
    Ok(PreparedUpload {
        id: id.clone(),
        digests,
        params: params.clone().labelled(),
        origin: params.origin.as_deref().map(stored_origin),
        compared,
        catalog,
        payload: Payload::of(valid.counts())?,
        valid,
        refused: validation.refused,
        warnings: validation.warnings,
    })
}
