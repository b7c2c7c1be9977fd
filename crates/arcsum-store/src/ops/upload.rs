//! The part of an upload that needs no lock: many are parsed and checked at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arcsum_api::{
    BuildName, Code, File, Problem, Receipt, Refusal, Timestamp, Unpacked, UploadId, UploadParams,
    Wanted, Warning, WarningCode,
};
use arcsum_profile::{
    Accepted, Batch, Catalog, PullManifest, Verdict, refuse_upload, validate, validate_partial,
};
use bytes::Bytes;

use super::Stored;
use super::admit::{admit_all, repeat};
use crate::build::Build;
use crate::encoding::{compress, random};
use crate::ids::short_hash;
use crate::journal::Parts;
use crate::record::{FileSpan, StoredUpload};
use crate::state::Key;
use crate::{Result, Store};

const FILES_PER_REFUSAL: usize = 3;

pub(crate) struct PreparedUpload {
    pub(super) id: UploadId,
    pub(super) digest: [u8; 16],
    pub(super) params: UploadParams,
    pub(super) origin: Option<u64>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) verdict: Verdict,
    /// One for each accepted file.
    pub(super) spans: Vec<FileSpan>,
    pub(super) payload: Bytes,
    pub(super) content_length: u64,
}

impl Store {
    /// Validates an upload and, if it passes, returns once it is durable.
    pub fn upload(
        &self,
        name: &BuildName,
        body: &Unpacked,
        params: &UploadParams,
    ) -> Result<Stored<Receipt>> {
        self.limits().check_labels(&params.labels)?;
        let id = params
            .id
            .clone()
            .map_or_else(|| random().map(u128::from_le_bytes).map(UploadId::from_bits), Ok)?;
        let digest = digest(&body.files);
        self.with_build(name, |build| {
            body.require_files(Wanted::Data, "the upload")?;
            build.read_ids()?;
            let prepared = match self.prepare(build, body, params, &id, digest) {
                Ok(prepared) if prepared.verdict.refused.is_empty() => prepared,
                // Another daemon may have taken the notes that are missing, or this very upload.
                _ => {
                    build.catch_up()?;
                    let (known, dropped) = {
                        let books = build.books.read();
                        (books.ids.get(&id), books.ledger.dropped.clone())
                    };
                    if let Some(position) = known {
                        return repeat(&*build.journal, position, digest, &dropped);
                    }
                    self.prepare(build, body, params, &id, digest)?
                }
            };
            let failed = || {
                Problem::new(
                    Code::Internal,
                    "the upload's commit failed",
                    "send it again with the same id",
                )
            };
            build.uploads.submit(prepared, |group| admit_all(build, group)).ok_or_else(failed)?
        })
    }

    fn prepare(
        &self,
        build: &Build,
        body: &Unpacked,
        params: &UploadParams,
        id: &UploadId,
        digest: [u8; 16],
    ) -> Result<PreparedUpload> {
        let catalog = build.books.read().catalog.clone();
        let mut owners = None;
        let mut owner_of_stamp = |stamp| {
            owners.get_or_insert_with(|| self.stamps_of_siblings(&build.name)).get(&stamp).cloned()
        };
        let validate = if params.partial { validate_partial } else { validate };
        let mut verdict = validate(&body.files, &catalog, self.limits(), &mut owner_of_stamp)?;
        if !params.allow_pulled && !body.manifests.is_empty() {
            let pulled = PullManifest::refuse_in_archive(&body.manifests, &body.files);
            let paths: HashSet<_> = pulled.iter().map(|problem| problem.path.clone()).collect();
            verdict.accepted.retain(|file| !paths.contains(&file.path.to_string()));
            verdict.refused.extend(pulled);
        }
        if verdict.accepted.is_empty() {
            return Err(refuse_upload(verdict.refused, 0));
        }
        verdict.warnings.extend(body.warnings.iter().cloned());
        let origin = params.origin.as_ref().filter(|_| params.cumulative.is_none());
        let origin = origin.map(|origin| Origin::new(origin));
        if let Some(origin) = origin {
            verdict.warnings.extend(cumulative_warning(build, origin, &verdict.accepted)?);
        }
        let (payload, content_length, spans) = payload(body, &verdict)?;
        Ok(PreparedUpload {
            id: id.clone(),
            digest,
            params: params.clone(),
            origin: origin.map(Origin::stored),
            catalog,
            verdict,
            spans,
            payload,
            content_length,
        })
    }

    /// The stamps of the project's other builds. A build that cannot be read is passed over, since
    /// this only improves a message.
    fn stamps_of_siblings(&self, name: &BuildName) -> HashMap<u32, BuildName> {
        let mut listed = self.registry.journals.list().unwrap_or_default();
        listed.retain(|other| other.build.project() == name.project() && other.build != *name);
        // Incremental builds share stamps, and the latest is the likeliest to be meant.
        listed.sort_by_key(|other| other.modified);
        let mut owners = HashMap::new();
        for other in listed {
            let saved = self
                .saved_summary(&other)
                .and(other.revision)
                .and_then(|at| self.registry.state.get(at.id, Key::Stamps));
            let stamps: Option<Vec<u32>> = saved.or_else(|| {
                let stamps = |build: &Arc<Build>| build.catch_up().map(|()| build.stamps());
                self.with_build(&other.build, stamps).ok()
            });
            owners.extend(stamps.into_iter().flatten().map(|stamp| (stamp, other.build.clone())));
        }
        owners
    }

    /// Keeps a refusal where `status` shows it.
    pub fn note_refusal(&self, name: &BuildName, host: &str, problem: &Problem) {
        let refusal = Refusal {
            time: Timestamp::now(),
            host: host.chars().take(200).collect(),
            code: problem.code,
            detail: problem.detail.clone(),
            files: problem.files.iter().take(FILES_PER_REFUSAL).cloned().collect(),
        };
        if let Ok((build, _)) = self.registry.get(name) {
            build.note_refusal(refusal);
        }
    }
}

/// The same for the same files in any archive format.
fn digest(sorted_files: &[File]) -> [u8; 16] {
    let mut hasher = blake3::Hasher::new();
    for file in sorted_files {
        hasher.update(&(file.path.as_bytes().len() as u64).to_le_bytes());
        hasher.update(file.path.as_bytes());
        hasher.update(blake3::hash(&file.bytes).as_bytes());
    }
    short_hash(hasher.finalize())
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
    Ok((compress(&parts)?.into(), length as u64, spans))
}

pub(super) fn batch_of(files: &[Accepted]) -> Batch {
    Batch::new(files.iter().map(|file| (file.object, file.data.clone())))
}

/// A host and directory. Pushes that clear its files are remembered apart from those that do not.
#[derive(Clone, Copy)]
struct Origin {
    place: u64,
    is_cleared: bool,
}

impl Origin {
    fn new(text: &str) -> Self {
        let cleared = text.strip_prefix(UploadParams::CLEARED_ORIGIN);
        let hash = short_hash(blake3::hash(cleared.unwrap_or(text).as_bytes()));
        Self { place: u128::from_le_bytes(hash) as u64, is_cleared: cleared.is_some() }
    }

    fn stored(self) -> u64 {
        if self.is_cleared { !self.place } else { self.place }
    }
}

fn cumulative_warning(
    build: &Build,
    origin: Origin,
    files: &[Accepted],
) -> Result<Option<Warning>> {
    let books = build.books.read();
    let last_push =
        |is_cleared| books.ledger.origins.get(&Origin { is_cleared, ..origin }.stored());
    let cleared_at = last_push(true).map_or(0, |last| last.position);
    let last = last_push(false).copied().filter(|last| {
        last.position > books.ledger.compacted_through().max(cleared_at)
            && !books.ledger.dropped.contains(&last.position)
    });
    drop(books);
    let Some(last) = last else { return Ok(None) };
    // Files that were cleared have no more runs or objects than last time, as a rule, and that is quick to see.
    let batch = batch_of(files);
    if batch.runs() <= last.runs && files.len() <= last.files && !batch.has_bare_files() {
        return Ok(None);
    }
    let earlier = StoredUpload::read(&*build.journal, last.position, Parts::All)?;
    let detail = format!(
        "this upload appears to contain upload {} from the same host and directory, whose runs now count \
         twice. Push with --remove to clear the files each time, or with --cumulative SOURCE to replace \
         the last push; `arcsum drop {} {0}` undoes the double count",
        earlier.meta.id, build.name,
    );
    let objects: HashSet<_> = batch.objects().collect();
    let has_grown = earlier.meta.objects().all(|object| objects.contains(&object))
        && batch.has_grown_from(&earlier.meta.batch(&earlier.payload)?) == Some(true);
    Ok(has_grown.then(|| Warning::new(WarningCode::LooksCumulative, detail)))
}
