//! An upload from start to end: prepare, queue, admit, append.

use std::collections::VecDeque;

use arcsum_api::{
    BuildName, Code, File, Limits, Problem, Refusal, Timestamp, Unpacked, UploadId, UploadParams,
    Wanted,
};

use super::admit::{admit_group, repeat};
use super::prepare::{Request, prepare};
use crate::build::{Build, LoadedBuilds, Outcome, PreparedUpload, Turn};
use crate::error::{Result, refused, unavailable};
use crate::schema::short_hash;

const FILES_PER_REFUSAL: usize = 3;

pub(crate) fn upload(
    builds: &LoadedBuilds,
    name: &BuildName,
    body: &Unpacked,
    params: &UploadParams,
    limits: &Limits,
) -> Outcome {
    limits.check_labels(&params.labels)?;
    let id = params.id.clone().map_or_else(random_id, Ok)?;
    let request = Request { body, params, id: &id, digest: digest(&body.files) };
    builds.with(name, |build| {
        body.require_files(Wanted::Data, "the upload")?;
        build.read_ids()?;
        let prepared = match prepare(builds, build, request, limits) {
            Ok(prepared) if prepared.verdict.refused.is_empty() => prepared,
            // Another daemon may have taken the notes that are missing, or this very upload.
            _ => {
                build.catch_up()?;
                let index = build.index.read();
                let (known, dropped) = (index.ids.get(&id), index.history.dropped.clone());
                drop(index);
                if let Some(position) = known {
                    return repeat(&*build.journal, position, request.digest, &dropped);
                }
                prepare(builds, build, request, limits)?
            }
        };
        let outcome = match build.uploads.join(prepared) {
            Turn::Answered(outcome) => outcome,
            Turn::Lead(uploads, lead) => lead.answer(append_all(build, uploads)),
        };
        outcome.ok_or_else(|| {
            refused(Code::Internal, "the upload's commit failed", "send it again with the same id")
        })?
    })
}

/// One outcome for each upload, with as few syncs as their dependencies allow.
fn append_all(build: &Build, uploads: Vec<PreparedUpload>) -> Vec<Outcome> {
    let total = uploads.len();
    let (mut waiting, mut outcomes) = (VecDeque::from(uploads), Vec::with_capacity(total));
    while outcomes.len() < total {
        match append_group(build, &mut waiting) {
            Ok(group) => outcomes.extend(group),
            Err(error) => outcomes.resize(total, Err(error)),
        }
    }
    outcomes
}

fn append_group(build: &Build, waiting: &mut VecDeque<PreparedUpload>) -> Result<Vec<Outcome>> {
    let locked = build.lock()?;
    let group = admit_group(&locked.index(), &*locked.writer, waiting);
    locked.append(group.records).map(|()| group.outcomes)
}

fn random_id() -> Result<UploadId> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(unavailable)?;
    Ok(UploadId::from_bits(u128::from_le_bytes(bytes)))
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

pub(crate) fn note_refusal(builds: &LoadedBuilds, name: &BuildName, host: &str, problem: &Problem) {
    let refusal = Refusal {
        time: Timestamp::now(),
        host: host.chars().take(200).collect(),
        code: problem.code,
        detail: problem.detail.clone(),
        files: problem.files.iter().take(FILES_PER_REFUSAL).cloned().collect(),
    };
    if let Ok((build, _)) = builds.get(name) {
        build.note_refusal(refusal);
    }
}
