//! `run`: captures a command, and all that it starts.

use std::ffi::{OsStr, OsString};
use std::io;

use arcsum_api::{Attempt, Label, Outcome, UploadId, failed};
use arcsum_live::helper::{Helper, Orders, Subjects, starter_command};
use arcsum_live::processes::ProcessId;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::session::{Capture, Captured, Last, Over, Session, Subject};
use super::supervise::{Ending, Supervisor};
use super::uploader::pass_on;
use crate::Result;
use crate::outbox::{Envelope, Job, Origin, RunDirectory, UNKNOWN_EXIT, random_id};

pub enum Ran {
    NotStarted(io::Error),
    Ended { ending: Ending, captured: Captured },
}

struct Command {
    supervisor: Supervisor,
    pid: Pid,
    ending: Option<Ending>,
}

impl Command {
    /// Waits for it, unless that has been done.
    fn ending(&mut self) -> Result<Ending> {
        let ending = match self.ending {
            Some(ending) => ending,
            None => self.supervisor.wait(self.pid).map_err(failed("wait for the command"))?,
        };
        Ok(*self.ending.insert(ending))
    }
}

impl Subject for Command {
    fn wait(&mut self) -> Result<Over> {
        Ok(Over { ending: Some(self.ending()?), survivors: self.supervisor.survivors() })
    }

    fn release_signals(&self) {
        self.supervisor.release_signals();
    }
}

impl Capture {
    /// With `is_live`, counters are also read out of the processes.
    pub fn run(&self, words: &[OsString], is_live: bool) -> Result<Ran> {
        let mut session = Session::new(self)?;
        session.envelope.is_attempt = true;
        session.envelope.route.params.attempt =
            self.id.clone().map(|test| Attempt::new(short_name(), test));
        let mut directory = RunDirectory::choose()?;
        let mut supervisor = Supervisor::new().map_err(failed("listen for signals"))?;
        let helper = is_live.then(Helper::start).transpose()?;
        directory.helper = helper.as_ref().map(|helper| helper.id);
        let mut words = words.to_vec();
        if let Some(helper) = directory.helper {
            supervisor.disown(helper);
            words = starter_command(helper.pid, &words);
        }
        let envelope = if_interrupted(&session.envelope);
        let mut job = Job::begin(&self.spool, envelope, Origin::Run(directory.clone()));
        if let Err(problem) = directory.create() {
            return job.discard().and(Err(problem));
        }
        let pid = match supervisor.spawn(&words, &variables(directory.prefix().as_os_str())) {
            Ok(pid) => pid,
            Err(error) => return job.discard().map(|()| Ran::NotStarted(error)),
        };
        directory.writers.extend(ProcessId::of(pid.as_raw()));
        job.plan.origin = Origin::Run(directory.clone());
        job.record_plan()?;

        let mut command = Command { supervisor, pid, ending: None };
        let subjects = Subjects::Command(pid.as_raw());
        let orders = Orders { subjects, places: directory.places(), every: self.every };
        let hear = |report| pass_on(&report, self.spool.events);
        let captured = match helper.map(|helper| helper.order(&orders, hear)).transpose() {
            // The starter has said why it could not become the command.
            Ok(Some(helper)) if !helper.has_started => {
                job.discard()?;
                Captured { last: Ok(Last::Told), has_failed_part: false, has_lost_helper: false }
            }
            Ok(helper) => session.follow(&mut command, job, helper)?,
            Err(problem) => {
                let _ = kill(pid, Signal::SIGKILL);
                return job.discard().and(Err(problem));
            }
        };
        Ok(Ran::Ended { ending: command.ending()?, captured })
    }
}

/// It becomes a part of the ids of retries, which people read.
fn short_name() -> UploadId {
    let id = random_id();
    id.as_str()[..12].parse().unwrap_or(id)
}

/// The envelope for what is left if this process is killed. A process killed with it may have
/// written half a file, which must not keep the others from counting.
fn if_interrupted(envelope: &Envelope) -> Envelope {
    let mut envelope = envelope.clone();
    let params = &mut envelope.route.params;
    params.labels.entry(Label::EXIT.into()).or_insert(UNKNOWN_EXIT.into());
    params.attempt.iter_mut().for_each(|attempt| attempt.outcome = Outcome::Killed);
    envelope.keeps_left_out = !std::mem::replace(&mut params.partial, true);
    envelope
}

fn variables(prefix: &OsStr) -> [(&str, &OsStr); 2] {
    // With a relative -fprofile-generate=DIR, libgcov mislays the files and then aborts, unless the
    // name starts with a separator. Stripping one directory makes it so, but also makes /a/x.gcda
    // and /b/x.gcda one file, so a user can ask for none.
    let keeps_whole_paths = std::env::var_os("GCOV_PREFIX_STRIP").is_some_and(|strip| strip == "0");
    [
        ("GCOV_PREFIX", prefix),
        ("GCOV_PREFIX_STRIP", if keeps_whole_paths { "0" } else { "1" }.as_ref()),
    ]
}
