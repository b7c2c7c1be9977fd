//! Where an upload's counts are while it is sent, and what each answer does to them.

use std::path::{Path, PathBuf};

use arcsum_api::{Code, FileProblem, Problem, UploadId, pack_data, shell_word};

use super::attempts::discard_attempt;
use super::delivery::{Failure, Outbox};
use super::entry::{Entry, Parcel};
use super::job::Job;
use super::spool::fresh_stem;
use super::taking::Taken;
use super::upload::Sent;
use crate::{Event, Result};

pub(crate) enum Backing {
    /// The user's own files, which stay where they are. `pulled` were not sent.
    Originals {
        pulled: Vec<FileProblem>,
    },
    Entry(Entry),
    /// It is a piece of another upload, which is kept until all pieces are done with. A refused
    /// piece is kept `beside` that one.
    Shared {
        beside: Option<PathBuf>,
    },
    /// The files that `push --remove` has hidden, which go back if they are refused.
    Pushed {
        files: Box<JobFiles>,
        entry: Result<Entry>,
    },
    /// The files of a run, which the spool could not take.
    Unspooled {
        files: Box<JobFiles>,
        no_entry: Problem,
    },
}

pub(crate) struct JobFiles {
    pub(crate) job: Job,
    pub(crate) taken: Taken,
}

impl JobFiles {
    /// Deletes them, except those that `sent` left out.
    fn clear(mut self, sent: Option<&Sent>) -> Result<()> {
        self.job.settle(&self.taken, sent)?;
        self.job.clear()?;
        self.job.finish()
    }

    fn put_back(mut self) -> Result<()> {
        self.job.undo()?;
        self.job.end()
    }
}

impl Backing {
    pub(super) fn file_in_spool(&self) -> Option<&Path> {
        match self {
            Self::Entry(entry) => Some(entry.path()),
            Self::Pushed { files, .. } | Self::Unspooled { files, .. } => files.job.path().ok(),
            Self::Originals { .. } | Self::Shared { .. } => None,
        }
    }

    /// The daemon has the upload.
    pub(super) fn release(self, parcel: &Parcel, mut sent: Sent, outbox: &Outbox) -> Result<Sent> {
        match &self {
            Self::Originals { pulled } => sent.receipt.left_out.extend_from_slice(pulled),
            Self::Pushed { files, .. } => {
                sent.receipt.left_out.extend_from_slice(&files.taken.pulled)
            }
            _ => {}
        }
        outbox.tell(Event::Answered(&sent));
        match self {
            Self::Originals { .. } | Self::Shared { beside: None } => {}
            Self::Shared { beside: Some(beside) } => keep_left_out(parcel, &sent, &beside, outbox)?,
            Self::Entry(entry) => {
                keep_left_out(parcel, &sent, entry.path(), outbox)?;
                entry.remove()?;
            }
            Self::Pushed { files, entry: _locked_meanwhile } => files.clear(Some(&sent))?,
            Self::Unspooled { files, .. } => files.clear(None)?,
        }
        Ok(sent)
    }

    /// The daemon has no use for the upload, and no counts go with it.
    pub(super) fn discard(self) -> Result<()> {
        match self {
            Self::Originals { .. } | Self::Shared { .. } => Ok(()),
            Self::Entry(entry) => entry.remove(),
            Self::Pushed { files, .. } | Self::Unspooled { files, .. } => files.clear(None),
        }
    }

    /// Deletes the upload, and all that is left of its attempt.
    pub(crate) fn discard_attempt(self, outbox: &Outbox) -> Result<()> {
        match self {
            Self::Originals { .. } | Self::Shared { .. } => Ok(()),
            Self::Entry(entry) => discard_attempt(entry, outbox.spool.events),
            Self::Pushed { files, .. } | Self::Unspooled { files, .. } => files.job.discard(),
        }
    }

    /// Stores a changed envelope, if the upload has an entry of its own.
    pub(super) fn rewrite(self, parcel: &Parcel) -> Result<Self> {
        match self {
            Self::Entry(entry) => entry.replace_with(parcel).map(Self::Entry),
            other => Ok(other),
        }
    }

    /// The daemon will not take the upload as it is. Returns `problem`, with the next step.
    pub(super) fn keep_refused(
        self,
        parcel: Parcel,
        mut problem: Problem,
        outbox: &Outbox,
    ) -> Result<Problem> {
        let id = parcel.envelope.route.params.id.clone();
        match self {
            Self::Originals { .. } => ask_for_same_id(&mut problem, id),
            Self::Shared { beside: None } => {}
            Self::Shared { beside: Some(beside) } => {
                let kept =
                    parcel.refused_for(&problem).store(&beside.with_file_name(fresh_stem()))?;
                ask_to_send_again(&mut problem, id, &kept);
            }
            Self::Entry(entry) => {
                let kept = entry.replace_with(&parcel.refused_for(&problem))?;
                ask_to_send_again(&mut problem, id, &kept);
            }
            Self::Pushed { files, entry: _locked_meanwhile } => {
                ask_for_same_id(&mut problem, id);
                files.put_back()?;
            }
            unspooled @ Self::Unspooled { .. } => return unspooled.keep_waiting(problem, outbox),
        }
        Ok(problem)
    }

    /// The upload may have arrived, so nothing may add to its files before they are sent again.
    /// Returns `problem`, with the place where they wait.
    pub(super) fn keep_waiting(self, mut problem: Problem, outbox: &Outbox) -> Result<Problem> {
        match self {
            Self::Originals { .. } | Self::Shared { .. } => {}
            Self::Entry(entry) => problem.hint += &entry.waits(),
            Self::Pushed { mut files, entry: Ok(entry) } => {
                problem.hint += &entry.waits();
                files.job.clear()?;
                files.job.end()?;
            }
            Self::Pushed { files, entry: Err(no_entry) } if files.job.path().is_ok() => {
                problem.hint += &format!(
                    ". Since {no_entry}, the files wait where they are, hidden, and the next run or push sends them"
                );
            }
            Self::Pushed { files, entry: Err(no_entry) } => {
                problem.hint += &format!(
                    ". Since {no_entry}, the files were put back: push them again before anything adds to them"
                );
                files.put_back()?;
            }
            Self::Unspooled { files, no_entry }
                if files.job.path().is_ok() && no_entry.code != Code::StorageFull =>
            {
                problem.hint += &format!(
                    ". Since {no_entry}, the files wait where they are, and the next run or push sends them"
                );
            }
            // Left past --max-spool, the files of one run after another would fill the disk instead.
            Self::Unspooled { files, no_entry } => {
                let is_passing = Failure::of(&problem) == Failure::Passing;
                let code = if is_passing { no_entry.code } else { problem.code };
                let detail = format!("{problem}; and {no_entry}, so this run's profile is lost");
                problem = Problem::new(code, detail, &no_entry.hint).with_files(problem.files);
                files.job.note_lost_part(&outbox.spool);
                files.clear(None)?;
            }
        }
        Ok(problem)
    }
}

/// Files that are put right would get another id, and the verdict would go on missing these runs.
fn ask_for_same_id(problem: &mut Problem, id: Option<UploadId>) {
    if let Some(id) = id.filter(|_| !problem.files.is_empty()) {
        problem.hint += &format!(
            ". Push these runs again with {}, so that the build knows that they have come",
            shell_word(&format!("--id={id}"))
        );
    }
}

fn ask_to_send_again(problem: &mut Problem, id: Option<UploadId>, kept: &Entry) {
    let id = id.map(|id| shell_word(id.as_str()).into_owned()).unwrap_or_default();
    let option = match problem.code {
        Code::BuildNotFound => " (add --build if the name was wrong)",
        _ if !problem.files.is_empty() => " (add --partial to count the good files now)",
        _ => "",
    };
    problem.hint += &format!(
        ". The profile is kept, as {}; once that is put right: arcsum spool send -- {id}{option}",
        kept.path().display()
    );
}

/// Keeps them as a refused upload with an id of its own, since the first one's is used up.
fn keep_left_out(parcel: &Parcel, sent: &Sent, beside: &Path, outbox: &Outbox) -> Result<()> {
    if !parcel.envelope.keeps_left_out || sent.receipt.left_out.is_empty() {
        return Ok(());
    }
    let mut files = parcel.files()?;
    files.retain(|file| sent.left_out(file));
    let mut envelope = parcel.envelope.clone();
    envelope.programs.clear();
    let params = &mut envelope.route.params;
    params.id = Some(sent.receipt.id.with_suffix("rest"));
    (params.completes, params.attempt) = (Some(sent.receipt.id.clone()), None);
    (params.lost, params.doubled) = (false, false);
    let problem = arcsum_profile::refuse_upload(sent.receipt.left_out.clone(), 0);
    let rest = Parcel { envelope, body: pack_data(&files)? }.refused_for(&problem);
    let kept = rest.store(&beside.with_file_name(fresh_stem()))?;
    outbox.tell(Event::LeftOutKept(kept.path()));
    Ok(())
}
