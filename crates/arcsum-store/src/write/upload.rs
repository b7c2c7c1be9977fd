//! An upload from start to end: prepare, queue, admit, append.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use arcsum_api::{
    BuildName, Code, Limits, Problem, Receipt, Unpacked, UploadId, UploadParams, Wanted,
};

use super::admit::{append_group, as_of_now, repeat};
use super::digest::digests;
use super::prepare::{Request, prepare};
use crate::budget::Reservation;
use crate::build::{Build, LoadedBuilds, Locked, Outcome, PreparedUpload, QueuedUpload, Stored};
use crate::error::{Error, Result, refused};
use crate::index::attempts::retry_id;
use crate::journal::random_bytes;
use crate::schema::memory_to_parse;

/// What became of an upload that was queued. `None` if its build's journal was replaced
/// meanwhile: nothing was stored, and the upload is to be queued again.
pub type UploadOutcome = Option<Result<Stored<Receipt>, Problem>>;

/// Whoever holds this must append a build's queued uploads. Dropping it does that, and blocks until
/// none is left.
#[must_use]
pub struct Appender(Arc<Build>);

impl Drop for Appender {
    fn drop(&mut self) {
        while !self.0.uploads.resign() {
            append_queued(&self.0);
        }
    }
}

/// Returns once the upload is durable.
pub(crate) fn upload(
    builds: &LoadedBuilds,
    name: &BuildName,
    body: &Unpacked,
    params: &UploadParams,
    limits: &Limits,
) -> Outcome {
    builds.with(name, |build| {
        let (sender, receiver) = mpsc::channel();
        let answer = move |outcome| drop(sender.send(outcome));
        enqueue(builds, build, Request { body, params, limits }, answer)?;
        append_queued(build);
        receiver.recv().map_err(|_| commit_failed())?
    })
}

/// Unless it fails, `answer` is called once, on some thread.
pub(crate) fn queue_upload(
    builds: &LoadedBuilds,
    name: &BuildName,
    body: &Unpacked,
    params: &UploadParams,
    limits: &Limits,
    answer: impl Fn(UploadOutcome) + Clone + Send + 'static,
) -> Result<Option<Appender>> {
    let answer = move |outcome: Outcome| match outcome {
        Err(Error::Gone) => answer(None),
        outcome => answer(Some(outcome.map_err(Problem::from))),
    };
    builds.with(name, |build| {
        enqueue(builds, build, Request { body, params, limits }, answer.clone())?;
        Ok(build.uploads.volunteer().then(|| Appender(build.clone())))
    })
}

/// Prepares an upload and puts it in its build's queue, or answers it at once if it is a repeat.
fn enqueue(
    builds: &LoadedBuilds,
    build: &Build,
    request: Request<'_>,
    answer: impl FnOnce(Outcome) + Send + 'static,
) -> Result<()> {
    let Request { body, params, limits } = request;
    limits.check_labels(&params.labels)?;
    if !params.needs_no_files() {
        body.require_files(Wanted::Data, "the upload")?;
    }
    let mut memory = reserve_to_prepare(body, build)?;
    let id = params.id.clone().map_or_else(random_id, Ok)?;
    build.read_ids()?;
    let index = build.index.read();
    let retry = params.attempt.as_ref().map(|attempt| retry_id(&id, attempt.name.as_str()));
    let may_be_a_repeat = retry.iter().chain([&id]).any(|id| index.ids.get(id).is_some());
    let catalog = index.catalog.clone();
    drop(index);
    let first_digests = digests(&body.files, may_be_a_repeat);
    let prepare = || prepare(builds, build, request, &id, first_digests);
    let upload = match prepare() {
        Ok(whole) if whole.refused.is_empty() => whole,
        // Another daemon may have taken the notes that are missing, or this very upload.
        lacking => {
            build.catch_up()?;
            let index = build.index.read();
            let has_new_notes = !Arc::ptr_eq(&catalog, &index.catalog);
            let known = index.ids.get(&id);
            drop(index);
            // An attempt's id may be another attempt's, which only its admission can tell.
            if let Some(position) = known.filter(|_| params.attempt.is_none()) {
                let first = repeat(&*build.journal, position, digests(&body.files, true))?;
                let repeated = as_of_now(first, &build.index.read().history);
                answer(Ok(repeated));
                return Ok(());
            }
            if has_new_notes { prepare()? } else { lacking? }
        }
    };
    // The parsed files are gone, and the payload is copied once more as it is written.
    memory.set(upload.memory() + upload.payload.bytes.len() as u64);
    let answer = Box::new(move |outcome| {
        drop(memory);
        answer(outcome);
    });
    build.uploads.push(QueuedUpload { upload, answer });
    Ok(())
}

/// Reserves memory to parse the body, whose own bytes are in the budget already.
fn reserve_to_prepare(body: &Unpacked, build: &Build) -> Result<Reservation> {
    let lengths = || body.files.iter().map(|file| file.bytes.len() as u64);
    let held: u64 = lengths().sum();
    let needed = memory_to_parse(lengths());
    // The upload must also fit beside its archive, and later beside a fold that verifies or compacts.
    let beside = held / 32 + 2 * build.bytes_to_fold();
    build.budget.check_possible(held + needed + beside)?;
    build.budget.reserve(needed)
}

fn commit_failed() -> Error {
    refused(Code::Internal, "the upload's commit failed", "send it again with the same id")
}

fn append_queued(build: &Build) {
    let lock =
        || catch_unwind(AssertUnwindSafe(|| build.lock())).unwrap_or_else(|_| Err(commit_failed()));
    build.uploads.work_off(lock, |locked, queued| {
        let (uploads, answers): (Vec<_>, Vec<_>) =
            queued.into_iter().map(|queued| (queued.upload, queued.answer)).unzip();
        // Even after a panic, nobody waits for ever.
        let outcomes = catch_unwind(AssertUnwindSafe(|| append_all(build, locked, uploads)));
        let mut outcomes = outcomes.unwrap_or_default().into_iter();
        for answer in answers {
            answer(build.watch(outcomes.next().unwrap_or_else(|| Err(commit_failed()))));
        }
    });
}

/// One outcome for each upload, with as few syncs as their dependencies allow.
fn append_all(
    build: &Build,
    locked: Result<Locked<'_>>,
    uploads: Vec<PreparedUpload>,
) -> Vec<Outcome> {
    let (total, mut first_lock) = (uploads.len(), Some(locked));
    let (mut waiting, mut outcomes) = (VecDeque::from(uploads), Vec::with_capacity(total));
    while outcomes.len() < total {
        let locked = first_lock.take().unwrap_or_else(|| build.lock());
        match locked.and_then(|locked| append_group(locked, &mut waiting)) {
            Ok(group) => outcomes.extend(group),
            Err(error) => outcomes.resize(total, Err(error)),
        }
    }
    outcomes
}

fn random_id() -> Result<UploadId> {
    Ok(UploadId::from_bits(u128::from_le_bytes(random_bytes()?)))
}
