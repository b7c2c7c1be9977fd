//! The record of data on its way into the spool.
//!
//! A job's file is a log of JSON lines, and the last whole line of each kind holds. Each step is
//! recorded before it starts and can be repeated, so another process can take over at any point.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use arcsum_api::{Label, Outcome, failed_at};
use arcsum_live::StoredPath;
use arcsum_live::processes::{PidSpace, ProcessId, Sight};
use serde::{Deserialize, Serialize};

use super::attempts::UNKNOWN_EXIT;
use super::entry::Envelope;
use super::held::{Held, sync_directory_of};
use super::run_directory::RunDirectory;
use super::spool::{Kind, Spool, fresh_stem, stem};
use super::upload::host_name;
use crate::{Events, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) envelope: Envelope,
    pub(crate) origin: Origin,
    pub(super) host: String,
    /// Where its process ids hold. An earlier release did not say.
    #[serde(default)]
    space: Option<PidSpace>,
    /// The process that began the job.
    pub(super) owner: Option<ProcessId>,
    pub(super) claims: Vec<Claim>,
}

/// Where a job's files are written.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    /// The paths given to `push --remove`.
    Paths(Vec<StoredPath>),
    Run(RunDirectory),
}

/// A file that is renamed, so that no program adds to it and no other push reads it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Claim {
    /// As in [`crate::files::Listed`].
    pub(super) path: StoredPath,
    pub(super) name: StoredPath,
    pub(super) was_named: bool,
    /// `path` with its links resolved, which is what is renamed.
    pub(super) target: StoredPath,
    pub(super) hidden: StoredPath,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// Programs may be writing, and some files may have been claimed.
    #[default]
    Open,
    /// The upload's files are settled.
    Taken,
    /// The upload has an entry, or the server's answer. Its files are to be deleted, except that
    /// the claims with the numbers in `not_taken` go back. Once it is answered its entry goes too.
    Clearing { not_taken: Vec<usize>, is_answered: bool },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Plan(Box<Plan>),
    Step(Step),
}

pub(crate) struct Job {
    pub(crate) plan: Plan,
    pub(super) step: Step,
    pub(super) stem: String,
    /// Without one the job goes on, but cannot be taken over.
    record: Result<Held>,
    /// Another process began it, so its record is all that knows of its files.
    pub(super) is_taken_over: bool,
    /// This process sees that the command is still running, whatever the plan says for an interruption.
    pub(crate) is_running: bool,
    pub(super) events: Events,
}

impl Plan {
    /// Whether the job's processes, if there are any, cannot be seen from here.
    pub(super) fn is_foreign(&self) -> bool {
        self.host != host_name()
            || self.space.as_ref().is_some_and(|space| space.sight() == Sight::Hidden)
    }

    /// `None` if not even the first line was written.
    pub(crate) fn read(path: &Path) -> io::Result<Option<Self>> {
        Ok(read_log(&std::fs::File::open(path)?)?.map(|(plan, _)| plan))
    }
}

fn read_log(file: &std::fs::File) -> io::Result<Option<(Plan, Step)>> {
    let (mut plan, mut step) = (None, Step::default());
    for line in BufReader::new(file).split(b'\n') {
        match serde_json::from_slice(&line?) {
            Ok(Line::Plan(newer)) => (plan, step) = (Some(*newer), Step::Open),
            Ok(Line::Step(newer)) => step = newer,
            // A line that was cut short recorded nothing.
            Err(error) if !error.is_data() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(plan.map(|plan| (plan, step)))
}

impl Line {
    fn append_to(&self, held: &Held) -> io::Result<()> {
        // The break in front parts this line from one that was cut short.
        (&held.file).write_all(&[&b"\n"[..], &serde_json::to_vec(self)?].concat())
    }
}

impl Job {
    pub(crate) fn begin(spool: &Spool, envelope: Envelope, origin: Origin) -> Self {
        let plan = Plan {
            envelope,
            origin,
            host: host_name(),
            space: Some(PidSpace::own()),
            owner: ProcessId::own(),
            claims: Vec::new(),
        };
        let stem = fresh_stem();
        let first_line = Line::Plan(plan.clone().into());
        let record = spool.create_job(&stem, |held| first_line.append_to(held));
        Self {
            plan,
            step: Step::Open,
            stem,
            record,
            is_taken_over: false,
            is_running: false,
            events: spool.events,
        }
    }

    /// `None` if the job is gone, its process lives, or it was killed before it had a plan.
    pub(crate) fn take_over(path: &Path, events: Events) -> Result<Option<Self>> {
        let Some(held) = Held::open(path).map_err(failed_at("open", path))? else {
            return Ok(None);
        };
        let Some((plan, step)) = read_log(&held.file).map_err(failed_at("read", path))? else {
            return if held.is_locked { held.remove() } else { Ok(()) }
                .map(|()| None)
                .map_err(failed_at("remove", path));
        };
        if !held.is_locked && plan.owner.is_some_and(ProcessId::is_alive) {
            return Ok(None);
        }
        Ok(Some(Self {
            plan,
            step,
            stem: stem(path).into(),
            record: Ok(held),
            is_taken_over: true,
            is_running: false,
            events,
        }))
    }

    /// The job's file, or why it has none.
    pub(crate) fn path(&self) -> Result<&Path> {
        self.record.as_ref().map(|held| &*held.path).map_err(Clone::clone)
    }

    /// Records the plan as it is now, which opens the job again.
    pub(crate) fn record_plan(&mut self) -> Result<()> {
        self.step = Step::Open;
        self.record(&Line::Plan(self.plan.clone().into()))
    }

    pub(super) fn advance_to(&mut self, step: Step) -> Result<()> {
        self.step = step.clone();
        self.record(&Line::Step(step))
    }

    /// If the line cannot be written, a job that was taken over stops, and keeps its record for the
    /// next try. The job's first owner has an upload to make, and goes on without one.
    fn record(&mut self, line: &Line) -> Result<()> {
        let Ok(held) = &self.record else { return Ok(()) };
        let append = || {
            line.append_to(held)?;
            // Without claims, a step that a power cut forgets only repeats an upload under its id.
            if !self.plan.claims.is_empty() {
                held.file.sync_data()?;
                sync_directory_of(&held.path)?;
            }
            Ok::<_, io::Error>(())
        };
        match append().map_err(failed_at("write", &held.path)) {
            Err(problem) if !self.is_taken_over => {
                // A record that lags would mislead whoever took the job over.
                let _ = std::mem::replace(&mut self.record, Err(problem)).map(Held::remove);
                Ok(())
            }
            appended => appended,
        }
    }

    /// Makes its file that of a [`Kind::Job`] or a [`Kind::Watch`].
    pub(super) fn become_a(&mut self, kind: Kind) -> Result<()> {
        let Ok(held) = &mut self.record else { return Ok(()) };
        let path = kind.beside(&held.path);
        if path != held.path {
            held.commit_as(path.clone()).map_err(failed_at("write", &path))?;
        }
        Ok(())
    }

    fn part(&self) -> u32 {
        match &self.plan.origin {
            Origin::Run(run) => run.part,
            Origin::Paths(_) => 1,
        }
    }

    /// The envelope of this job's next upload.
    pub(super) fn envelope_of_part(&self) -> Envelope {
        let mut envelope = self.plan.envelope.clone();
        let params = &mut envelope.route.params;
        params.id = params.id.as_ref().map(|id| id.of_part(self.part()));
        if let Some(attempt) = &mut params.attempt {
            attempt.part = self.part();
            attempt.outcome = if self.is_running { Outcome::Running } else { attempt.outcome };
        }
        if let Some(exit) = params.labels.get_mut(Label::EXIT)
            && self.is_running
            && exit == UNKNOWN_EXIT
        {
            *exit = "running".into();
        }
        envelope
    }

    /// Where this job's next entry goes.
    pub(super) fn entry_path(&self) -> Result<PathBuf> {
        let part = self.part();
        Ok(Kind::Waiting.beside(&self.path()?.with_file_name(format!("{}-{part:04}", self.stem))))
    }

    /// Forgets the job.
    pub(crate) fn end(self) -> Result<()> {
        let Ok(held) = self.record else { return Ok(()) };
        let path = held.path.clone();
        held.remove().map_err(failed_at("remove", &path))
    }
}
