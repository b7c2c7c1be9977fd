//! Follows processes, and all that they start, to read each one's counters as it begins and ends.
//!
//! Nothing stops a program just before `exec` replaces it. With threads, the others stop as the call
//! ends them. Without, its system calls must be watched, which is slow, and so is rationed.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use procfs::process::Process;
use rustix::io::Errno;
use rustix::process::{WaitOptions, wait};

use crate::tracee::{Resume, Stop, Thread};
use crate::{Image, ReadError, Snapshot};

/// Most programs that call `exec` do so within their first few system calls.
const FIRST_SYSCALL_STOPS: u32 = 1000;

/// A child waits so long for word of its parent, which may have been killed.
const LONGEST_UNCLAIMED: Duration = Duration::from_millis(500);

/// What was seen of a program at its end.
pub enum End {
    Read(Snapshot),
    /// It had counters, and was replaced by `exec` or killed without a stop.
    Missed,
    Unreadable(ReadError),
    /// It had no counters, or none of its own.
    Nothing,
}

/// The process is held during each call, so they should be quick.
pub trait Observer {
    /// `inherited` are the counters of a forked child. `image` is an error if it may not be read.
    fn began(&mut self, process: i32, image: io::Result<Arc<Image>>, inherited: Option<Snapshot>);

    /// A child that shared the memory of `owner` has stopped doing so, perhaps after writing its counters.
    fn returned(&mut self, child: i32, owner: i32);

    fn ended(&mut self, process: i32, end: End);
}

struct Traced {
    image: Option<Arc<Image>>,
    /// Those that have not begun to exit.
    threads: HashSet<Thread>,
    /// The process whose memory it shares, and that one's image.
    owner: Option<(i32, Option<Arc<Image>>)>,
    syscall_stops_left: u32,
    /// Its system calls are watched for as long as it has one thread.
    may_exec: bool,
    thread_in_exec: Option<Thread>,
}

impl Traced {
    fn new(process: i32, image: Option<Arc<Image>>, syscall_stops_left: u32) -> Self {
        Self {
            image,
            threads: HashSet::from([Thread(process)]),
            owner: None,
            syscall_stops_left,
            may_exec: false,
            thread_in_exec: None,
        }
    }
}

#[derive(Clone, Copy)]
struct Birth {
    parent: i32,
    shares_memory: bool,
}

pub struct Tracer<O> {
    observer: O,
    watches_for_exec: bool,
    processes: HashMap<i32, Traced>,
    process_of: HashMap<Thread, i32>,
    /// A child's first stop and its parent's word of it come in either order.
    announced: HashMap<Thread, Birth>,
    unclaimed: HashMap<Thread, Instant>,
}

impl<O: Observer> Tracer<O> {
    /// With `watches_for_exec` no `exec` is missed, whatever that costs. A tracer must stay on the
    /// thread that made it, whose end lets all processes go.
    pub fn new(observer: O, watches_for_exec: bool) -> Self {
        Self {
            observer,
            watches_for_exec,
            processes: HashMap::new(),
            process_of: HashMap::new(),
            announced: HashMap::new(),
            unclaimed: HashMap::new(),
        }
    }

    pub fn observer(&mut self) -> &mut O {
        &mut self.observer
    }

    /// Follows a process from now on, without stopping it. Its present program is not told to the
    /// observer as one that has begun.
    pub fn follow(&mut self, process: i32, image: Option<Arc<Image>>) -> io::Result<()> {
        let traced = self.processes.entry(process).or_insert(Traced::new(process, image, 0));
        traced.threads.clear();
        let (mut tried, mut refusal) = (HashSet::new(), Errno::SRCH.into());
        // A thread that is not seized yet may start others. Those of seized ones come by themselves.
        loop {
            let tasks =
                Process::new(process).and_then(|process| process.tasks()).into_iter().flatten();
            let untried: Vec<_> = tasks
                .flatten()
                .map(|task| Thread(task.tid))
                .filter(|&thread| tried.insert(thread))
                .collect();
            if untried.is_empty() {
                return if traced.threads.is_empty() { Err(refusal) } else { Ok(()) };
            }
            for thread in untried {
                match thread.seize() {
                    Ok(()) => {
                        traced.threads.insert(thread);
                        self.process_of.insert(thread, process);
                    }
                    Err(error) => refusal = error,
                }
            }
        }
    }

    /// Deals with all that has happened, without waiting. Call it after each SIGCHLD, and at least
    /// every second. False once no process is left.
    pub fn serve(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((thread, status))) if status.stopped() => {
                    self.stopped(Thread(thread.as_raw_pid()), status.as_raw())
                }
                Ok(Some((thread, _))) => self.reaped(Thread(thread.as_raw_pid())),
                Err(Errno::CHILD) => return false,
                Ok(None) | Err(_) => break,
            }
        }
        let orphans: Vec<_> =
            self.unclaimed.extract_if(|_, since| since.elapsed() > LONGEST_UNCLAIMED).collect();
        for (child, _) in orphans {
            self.adopt(child, Birth { parent: 0, shares_memory: false });
        }
        true
    }

    fn stopped(&mut self, thread: Thread, status: i32) {
        let Some(process) = self.process_of.get(&thread).copied().or_else(|| self.join(thread))
        else {
            return match self.announced.remove(&thread) {
                Some(birth) => self.adopt(thread, birth),
                None => drop(self.unclaimed.insert(thread, Instant::now())),
            };
        };
        match thread.stop(status) {
            Stop::Signal(signal) => return self.resume(thread, process, signal),
            Stop::ForJobControl => return thread.resume(Resume::Listen),
            Stop::Trap => {}
            Stop::Syscall => self.at_syscall(thread, process),
            Stop::Made { child, shares_memory } => {
                self.made(child, Birth { parent: process, shares_memory })
            }
            Stop::Exec { former } => self.replaced(process, former),
            Stop::Exit => self.exiting(thread, process),
        }
        self.resume(thread, process, 0);
    }

    fn resume(&self, thread: Thread, process: i32, signal: i32) {
        let is_watched = |traced: &Traced| {
            traced.syscall_stops_left > 0
                || traced.thread_in_exec == Some(thread)
                || (traced.may_exec && traced.threads.len() == 1)
        };
        thread.resume(Resume::Run {
            signal,
            until_syscall: self.processes.get(&process).is_some_and(is_watched),
        });
    }

    /// The process that `thread` is a new thread of, unless it is a new process.
    fn join(&mut self, thread: Thread) -> Option<i32> {
        let process = Process::new(thread.0).and_then(|thread| thread.status()).ok()?.tgid;
        self.processes.get_mut(&process)?.threads.insert(thread);
        self.process_of.insert(thread, process);
        Some(process)
    }

    fn made(&mut self, child: Thread, birth: Birth) {
        if self.unclaimed.remove(&child).is_some() {
            self.adopt(child, birth);
        } else if !self.process_of.contains_key(&child) && self.join(child).is_none() {
            self.announced.insert(child, birth);
        }
    }

    /// For a new process at its first stop.
    fn adopt(&mut self, child: Thread, Birth { parent, shares_memory }: Birth) {
        let parent_image = self.processes.get(&parent).and_then(|parent| parent.image.clone());
        let mut traced = Traced::new(child.0, None, 0);
        if shares_memory {
            parent_image.iter().for_each(|image| image.lend(1));
            traced.owner = Some((parent, parent_image));
        } else {
            let image = Image::open(child.0).map(Arc::new);
            traced = Traced::new(child.0, image.as_ref().ok().cloned(), FIRST_SYSCALL_STOPS);
            let inherited = traced.image.as_ref().and_then(|image| {
                parent_image.iter().for_each(|parent| image.take_after(parent));
                image.snapshot_at_rest().ok()
            });
            self.observer.began(child.0, image, inherited);
        }
        self.processes.insert(child.0, traced);
        self.process_of.insert(child, child.0);
        self.resume(child, child.0, 0);
    }

    fn at_syscall(&mut self, thread: Thread, process: i32) {
        let Some(traced) = self.processes.get_mut(&process) else { return };
        let Some(image) = &traced.image else { return traced.syscall_stops_left = 0 };
        if !thread.is_leaving_syscall() && thread.is_in_exec() {
            traced.thread_in_exec = Some(thread);
            return image.snapshot_as_last();
        } else if traced.thread_in_exec.take_if(|caller| *caller == thread).is_some() {
            // The call has failed.
            image.take_last();
        }
        if traced.syscall_stops_left == 1 {
            traced.may_exec = image.may_exec_with_counts() && self.watches_for_exec;
        }
        traced.syscall_stops_left = traced.syscall_stops_left.saturating_sub(1);
    }

    fn exiting(&mut self, thread: Thread, process: i32) {
        let Some(traced) = self.processes.get_mut(&process) else { return };
        traced.threads.remove(&thread);
        if let Some(image) = &traced.image
            && (traced.threads.is_empty() || !(image.has_last() || thread.is_ending_alone()))
        {
            image.snapshot_as_last();
        }
    }

    fn replaced(&mut self, process: i32, former: Thread) {
        self.process_of.remove(&former);
        self.end(process);
        let image = Image::open(process).map(Arc::new);
        self.processes.insert(
            process,
            Traced::new(process, image.as_ref().ok().cloned(), FIRST_SYSCALL_STOPS),
        );
        self.process_of.insert(Thread(process), process);
        self.observer.began(process, image, None);
    }

    fn reaped(&mut self, thread: Thread) {
        self.announced.remove(&thread);
        self.unclaimed.remove(&thread);
        let Some(process) = self.process_of.remove(&thread) else { return };
        if let Some(traced) = self.processes.get_mut(&process) {
            traced.threads.remove(&thread);
        }
        // A first thread that had ended before the others were seized is never reported.
        let is_over = thread.0 == process
            || !self.process_of.contains_key(&Thread(process))
                && !self.process_of.values().any(|&other| other == process);
        if is_over {
            self.end(process);
        }
    }

    fn end(&mut self, process: i32) {
        let Some(traced) = self.processes.remove(&process) else { return };
        if let Some((owner, image)) = traced.owner {
            self.observer.returned(process, owner);
            return image.iter().for_each(|image| image.lend(-1));
        }
        let end = traced.image.map_or(End::Nothing, |image| match image.take_last() {
            Some(Ok(snapshot)) => End::Read(snapshot),
            Some(Err(error)) => End::Unreadable(error),
            None if image.is_instrumented() => End::Missed,
            None => End::Nothing,
        });
        self.observer.ended(process, end);
    }
}
