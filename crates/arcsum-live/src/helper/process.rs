//! The helper process. Its main thread traces, and passes what it sees to the recorder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use arcsum_model::failed;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use procfs::process::Process;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Result;
use super::attaching::Attacher;
use super::ledger_files::Account;
use super::messages::{Orders, Report, Running, Subjects};
use super::places::Places;
use super::recorder::{Event, Program, Recorder, tell};
use super::refusals::{check_not_traced, check_runtime, name_of_process, not_permitted};
use super::starter::WAITING;
use crate::processes::{ProcessId, own_pid};
use crate::{End, Image, Ledger, Observer, Reading, Tracer};

/// Each may hold a copy of a program's counters.
const MOST_EVENTS: usize = 64;

/// Tells the recorder what the tracer sees.
struct Relay {
    places: Places,
    events: SyncSender<Event>,
    /// For each process, the id that it knows itself by. Those that have a program have its account too.
    own_pids: HashMap<i32, i32>,
    accounts: HashMap<i32, Account>,
    /// Until it has become the command.
    starter: Option<i32>,
    told: HashSet<&'static str>,
}

impl Relay {
    fn send(&self, event: Event) {
        let _ = self.events.send(event);
    }

    /// Before the id can be another program's.
    fn take_written(&self, own_pid: i32, owner: i32) {
        let Some((directory, account)) =
            self.places.written_by(own_pid).zip(self.accounts.get(&owner))
        else {
            return;
        };
        if let Err(problem) = account.take(&directory) {
            self.send(Event::Inexact { doubled: false, warning: problem.detail });
        }
    }
}

impl Observer for Relay {
    fn began(&mut self, pid: i32, image: io::Result<Arc<Image>>, inherited: Option<Reading>) {
        if self.starter.take_if(|starter| *starter == pid).is_some() {
            let report = check_runtime(pid)
                .map_or_else(|problem| Report::Refused(problem.into()), |()| Report::Started);
            if let Report::Refused(_) = report {
                // It has not run an instruction yet.
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
            }
            self.send(Event::Tell(report));
        }
        let (name, own_pid) = (name_of_process(pid), own_pid(pid));
        let is_twice =
            self.places.written.is_some() && self.own_pids.values().any(|&other| other == own_pid);
        if is_twice && self.told.insert("namespace") {
            let detail = format!(
                "{name} has the id of a process in another namespace, so their files are mixed, and counts may be doubled or missing. Use `arcsum run` inside each namespace"
            );
            self.send(Event::Inexact { doubled: true, warning: detail });
        }
        if image.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
            && self.told.insert("forbidden")
        {
            let detail = format!(
                "the memory of {name} may not be read, so only a profile that it writes itself is seen. It takes root or CAP_SYS_PTRACE"
            );
            self.send(Event::Tell(Report::Warning(detail)));
        }
        let Some(mut account) = self.places.account_of(pid) else { return };
        account.is_followed = true;
        let ledger = inherited.map(Ledger::inheriting).unwrap_or_default();
        self.own_pids.insert(pid, own_pid);
        self.accounts.insert(pid, account.clone());
        self.send(Event::Began {
            pid,
            program: Program {
                name,
                own_pid,
                image: image.ok(),
                account,
                ledger,
                losses: Vec::new(),
            }
            .into(),
        });
    }

    fn returned(&mut self, child: i32, owner: i32) {
        // What the owner wrote is older.
        for pid in self.own_pids.get(&owner).copied().into_iter().chain([own_pid(child)]) {
            self.take_written(pid, owner);
        }
    }

    fn ended(&mut self, pid: i32, end: End) {
        if let Some(own_pid) = self.own_pids.remove(&pid) {
            self.take_written(own_pid, pid);
        }
        self.accounts.remove(&pid);
        self.send(Event::Ended { pid, end });
    }
}

/// Its orders are the first line of its input.
pub fn serve_as_helper() -> ExitCode {
    // Outside the process group and the terminal, it outlasts whatever ends the command.
    let _ = rustix::process::setsid();
    let _ = rustix::thread::set_name(c"arcsum-helper");
    let _ = SigSet::all().thread_block();
    // It keeps two files open for each process, and up to four for each thread.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let line = io::stdin().lock().lines().next().and_then(io::Result::ok);
    let Some(orders) = line.and_then(|line| serde_json::from_str(&line).ok()) else {
        return ExitCode::FAILURE;
    };
    serve(orders);
    ExitCode::SUCCESS
}

fn serve(Orders { subjects, places, every }: Orders) {
    let (events, received) = sync_channel(MOST_EVENTS);
    let (recorder, is_attached) =
        (Recorder::new(places.clone(), every), matches!(subjects, Subjects::Running(_)));
    let recorder = std::thread::spawn(move || recorder.work(&received, is_attached));
    let relay = Relay {
        places: places.clone(),
        events,
        own_pids: HashMap::new(),
        accounts: HashMap::new(),
        starter: None,
        told: HashSet::new(),
    };
    let mut tracer = Tracer::new(relay, every.is_none());
    let begun = match subjects {
        Subjects::Command(starter) => follow_starter(&mut tracer, starter),
        Subjects::Running(running) => follow_running(&mut tracer, &running, every.is_some()),
    };
    match begun.and_then(|locks| trace(&mut tracer, is_attached).map(|()| locks)) {
        Ok(_locks) => {
            drop(tracer);
            if recorder.join().is_ok() {
                places.end_work();
            }
        }
        Err(problem) => {
            tracer.let_go();
            tell(&Report::Refused(problem.into()));
        }
    }
}

/// Returns the lock to hold.
fn follow_starter(tracer: &mut Tracer<Relay>, starter: i32) -> Result<Vec<File>> {
    let lock = tracer.observer().places.hold()?;
    let is_on_its_way = |stat: procfs::process::Stat| {
        stat.state != 'Z' && stat.comm.as_bytes() != WAITING.to_bytes()
    };
    while Process::new(starter).and_then(|process| process.stat()).is_ok_and(is_on_its_way) {
        std::thread::sleep(Duration::from_micros(500));
    }
    check_not_traced(starter, "the command")?;
    tracer.observer().places.begin_work()?;
    tracer.observer().starter = Some(starter);
    tracer.follow(starter, None).map_err(|error| not_permitted("the command", &error))?;
    Ok(vec![lock])
}

/// One reading needs no tracing. Returns the locks to hold.
fn follow_running(tracer: &mut Tracer<Relay>, running: &Running, stays: bool) -> Result<Vec<File>> {
    let mut attacher = Attacher::new(running, &tracer.observer().places)?;
    let mut programs = attacher.next_programs()?;
    while !programs.is_empty() {
        for (pid, mut program) in programs {
            program.account.is_followed = stays;
            if stays && let Err(error) = tracer.follow(pid, program.image.clone()) {
                let problem = not_permitted(&program.name, &error);
                if running.pids.contains(&pid) {
                    return Err(problem);
                } else if ProcessId::of(pid).is_some() {
                    tell(&Report::Warning(format!("a descendant is left out: {problem}")));
                }
                continue;
            }
            tracer.observer().send(Event::Began { pid, program: program.into() });
        }
        // More may have been forked before their parents were seized.
        programs = if stays { attacher.next_programs()? } else { BTreeMap::new() };
    }
    tracer.observer().send(Event::Tell(Report::Descendants(attacher.descendants())));
    tracer.observer().send(Event::Tell(Report::Started));
    Ok(attacher.locks)
}

/// Until no process is left, or the input ends if these are processes that were attached to.
fn trace(tracer: &mut Tracer<Relay>, is_attached: bool) -> Result<()> {
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let signals = SignalFd::with_flags(&Signal::SIGCHLD.into(), flags)
        .map_err(failed("listen for signals"))?;
    let (input, mut is_wanted) = (io::stdin(), true);
    while tracer.serve() {
        let mut sources =
            [signals.as_fd(), input.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        let _ = poll(&mut sources[..1 + usize::from(is_wanted)], 250_u16);
        let _ = signals.read_signal();
        if is_wanted && sources[1].any() == Some(true) {
            is_wanted = false;
            if is_attached {
                break;
            }
            tracer.serve();
            tracer.observer().send(Event::Finish);
        }
    }
    if is_attached {
        tracer.let_go();
        tracer.observer().send(Event::Finish);
    }
    Ok(())
}
