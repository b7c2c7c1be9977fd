//! `attach`: captures processes that are running already.

use std::thread;

use arcsum_api::failed;
use arcsum_live::helper::{Helper, Orders, Places, Running, Subjects};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::getpid;

use super::collected::Collected;
use super::session::{Capture, Captured, Over, Session, Subject};
use super::uploader::pass_on;
use crate::Result;
use crate::outbox::{Job, Origin, RunDirectory, recover};

const STOP_SIGNALS: [Signal; 3] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM];

/// The helper's end is told as a signal too, so that there is one thing to wait for.
const HELPER_IS_DONE: Signal = Signal::SIGUSR1;

struct Attached {
    awaited: SigSet,
    was_told_to_stop: bool,
}

impl Subject for Attached {
    fn wake() {
        let _ = kill(getpid(), HELPER_IS_DONE);
    }

    fn wait(&mut self) -> Result<Over> {
        let signal = self.awaited.wait().map_err(failed("wait for a signal"))?;
        self.was_told_to_stop = signal != HELPER_IS_DONE;
        Ok(Over::default())
    }

    /// The first signal only asks for the last upload, even if that has begun: a supervisor
    /// stops `attach` just after the processes that it follows.
    fn release_signals(&self) {
        let (signals, was_told_to_stop) = (SigSet::from_iter(STOP_SIGNALS), self.was_told_to_stop);
        let _ = thread::Builder::new().spawn(move || {
            if !was_told_to_stop {
                let _ = signals.wait();
            }
            let _ = signals.thread_unblock();
            loop {
                thread::park();
            }
        });
    }
}

impl Capture {
    pub fn attach(&self, pids: Vec<i32>, takes_descendants: bool) -> Result<Captured> {
        let (session, spool) = (Session::new(self)?, &self.spool);
        let lasting = spool.lasting_directory()?;
        let awaited = SigSet::from_iter(STOP_SIGNALS) | HELPER_IS_DONE;
        awaited.thread_block().map_err(failed("listen for signals"))?;

        let (helper, mut directory) = (Helper::start()?, RunDirectory::under(&lasting));
        directory.helper = Some(helper.id);
        let mut job = Job::begin(spool, session.envelope.clone(), Origin::Run(directory.clone()));
        let accounts = lasting.join("attached").join(self.build.as_str()).into();
        let places = Places { accounts, written: None, ..directory.places() };
        let orders = Orders {
            subjects: Subjects::Running(Running { pids, takes_descendants }),
            places,
            every: self.every,
        };
        let hear = |report| pass_on(&report, spool.events);
        // Without its job's record, a batch would be lost if this process were killed.
        let prepared = job.path().and_then(|_| directory.create());
        match prepared.and_then(|()| helper.order(&orders, hear)) {
            Ok(helper) => {
                recover(spool);
                session.follow(
                    &mut Attached { awaited, was_told_to_stop: false },
                    job,
                    Some(helper),
                )
            }
            // Ledgers that were abandoned may have given batches, which then wait in the spool.
            Err(problem) => {
                job.end_run(session.envelope, Vec::new())?;
                Collected::from(job, spool).and(Err(problem))
            }
        }
    }
}
