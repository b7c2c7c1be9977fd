//! Follows processes, and all that they start, to read each one's counters as it begins and ends.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memchr::memmem;
use nix::libc;
use procfs::process::Process;
use rustix::io::Errno;
use rustix::process::{WaitOptions, wait};

use crate::reader::living_thread;
use crate::tracee::{Resume, Stop, Thread};
use crate::{Image, ReadError, Reading};

/// The kernel's flag for a thread that it runs for io_uring. Such a thread runs none of the program.
const PF_IO_WORKER: u32 = 0x10;

/// The longest wait for threads to meet the last signals of their breakpoints.
const LONGEST_RELEASE: Duration = Duration::from_secs(2);

/// A child waits so long for word of its parent, which may have been killed.
const LONGEST_UNCLAIMED: Duration = Duration::from_millis(500);

/// What was seen of a program at its end.
pub enum End {
    Read(Reading),
    /// It had counters, and was replaced by `exec` or killed without a stop.
    Missed,
    Unreadable(ReadError),
    /// It had no counters, or none of its own.
    Nothing,
}

/// The process is held during each call, so they should be quick.
pub trait Observer {
    /// `inherited` are the counters of a forked child. `image` is an error if it may not be read.
    fn began(&mut self, process: i32, image: io::Result<Arc<Image>>, inherited: Option<Reading>);

    /// A child that shared the memory of `owner` has stopped doing so, perhaps after writing its counters.
    fn returned(&mut self, child: i32, owner: i32);

    fn ended(&mut self, process: i32, end: End);
}

struct Traced {
    image: Option<Arc<Image>>,
    /// Those that have not begun to exit.
    threads: HashSet<Thread>,
    /// The process whose memory it shares.
    owner: Option<Owner>,
    thread_in_exec: Option<Thread>,
}

struct Owner {
    process: i32,
    image: Option<Arc<Image>>,
}

impl Traced {
    fn new(process: i32, image: Option<Arc<Image>>) -> Self {
        Self { image, threads: HashSet::from([Thread(process)]), owner: None, thread_in_exec: None }
    }

    /// That of the memory which its threads run in.
    fn running_image(&self) -> Option<&Arc<Image>> {
        self.owner.as_ref().map_or(self.image.as_ref(), |owner| owner.image.as_ref())
    }
}

#[derive(Clone, Copy)]
struct Birth {
    parent: i32,
    shares_memory: bool,
}

pub struct Tracer<O> {
    observer: O,
    watches_resets: bool,
    is_letting_go: bool,
    processes: HashMap<i32, Traced>,
    process_of: HashMap<Thread, i32>,
    /// A child's first stop and its parent's word of it come in either order.
    announced: HashMap<Thread, Birth>,
    unclaimed: HashMap<Thread, Instant>,
}

impl<O: Observer> Tracer<O> {
    /// With `reads_only_ends`, images are not read while their programs run, so a reset is left to
    /// discard its counts. A tracer must stay on the thread that made it, whose end lets all processes go.
    pub fn new(observer: O, reads_only_ends: bool) -> Self {
        Self {
            observer,
            watches_resets: !reads_only_ends,
            is_letting_go: false,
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
        let traced = self.processes.entry(process).or_insert(Traced::new(process, image));
        traced.threads.clear();
        let (mut tried, mut refusal) = (HashSet::new(), Errno::SRCH.into());
        let mut untried = threads_of(process);
        traced.image.iter().for_each(|image| image.watch_running(&untried, self.watches_resets));
        // A thread that is not seized yet may start others. Those of seized ones come by themselves.
        while !untried.is_empty() {
            for thread in untried {
                tried.insert(thread);
                match thread.seize() {
                    Ok(()) => {
                        traced.image.iter().for_each(|image| image.add_thread(thread));
                        traced.threads.insert(thread);
                        self.process_of.insert(thread, process);
                    }
                    Err(error) => refusal = error,
                }
            }
            untried = threads_of(process);
            untried.retain(|thread| !tried.contains(thread));
        }
        if traced.threads.is_empty() {
            self.processes.remove(&process);
            return Err(refusal);
        }
        Ok(())
    }

    /// Call this before the tracer's thread ends, if processes live on. A breakpoint's signal that
    /// no tracer holds back would stop its process.
    pub fn let_go(&mut self) {
        self.is_letting_go = true;
        let started = Instant::now();
        self.processes
            .values()
            .flat_map(Traced::running_image)
            .for_each(|image| image.remove_breakpoints());
        loop {
            let is_any_pending = self.process_of.keys().any(|thread| thread.has_stop_pending());
            if !self.serve() || !is_any_pending || started.elapsed() > LONGEST_RELEASE {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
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
            Stop::ForDebugger if !looks_for_debugger(process) => {
                return self.resume(thread, process, libc::SIGTRAP);
            }
            Stop::Trap | Stop::ForDebugger => {}
            Stop::Breakpoint => {
                self.at_breakpoint(thread, process);
                // It would be let past the stop at its exit.
                if thread.is_killed() {
                    return;
                }
            }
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
        let in_exec = self.processes.get(&process).and_then(|traced| traced.thread_in_exec);
        thread.resume(Resume::Run { signal, until_syscall: in_exec == Some(thread) });
    }

    /// The process that `thread` is a new thread of, unless it is a new process.
    fn join(&mut self, thread: Thread) -> Option<i32> {
        let process = Process::new(thread.0).and_then(|thread| thread.status()).ok()?.tgid;
        let traced = self.processes.get_mut(&process)?;
        traced.threads.insert(thread);
        traced.image.iter().for_each(|image| image.add_thread(thread));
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
        let parent_image = self.processes.get(&parent).and_then(Traced::running_image).cloned();
        let mut traced = Traced::new(child.0, None);
        if shares_memory {
            parent_image.iter().for_each(|image| image.lend_to(child));
            traced.owner = Some(Owner { process: parent, image: parent_image });
        } else if !self.is_letting_go {
            let image = Image::open(child.0).map(Arc::new);
            traced.image = image.as_ref().ok().cloned();
            let watch = |image: &Arc<Image>| {
                image.watch_child(child, parent_image.as_deref(), self.watches_resets)
            };
            let inherited = traced.image.as_ref().and_then(watch);
            self.observer.began(child.0, image, inherited);
        }
        self.processes.insert(child.0, traced);
        self.process_of.insert(child, child.0);
        self.resume(child, child.0, 0);
    }

    fn at_breakpoint(&mut self, thread: Thread, process: i32) {
        let Some(traced) = self.processes.get_mut(&process) else { return };
        if traced.running_image().is_some_and(|image| image.serve_breakpoint(thread)) {
            traced.thread_in_exec = Some(thread);
        }
    }

    /// Only an `exec` that fails comes back.
    fn at_syscall(&mut self, thread: Thread, process: i32) {
        let Some(traced) = self.processes.get_mut(&process) else { return };
        if thread.is_leaving_syscall()
            && traced.thread_in_exec.take_if(|it| *it == thread).is_some()
        {
            traced.image.iter().for_each(|image| drop(image.take_last()));
        }
    }

    fn exiting(&mut self, thread: Thread, process: i32) {
        let Some(traced) = self.processes.get_mut(&process) else { return };
        traced.threads.remove(&thread);
        let Some(image) = &traced.image else { return };
        if traced.threads.is_empty() || !thread.is_ending_alone() {
            image.read_at_exit(traced.threads.is_empty());
        }
    }

    fn replaced(&mut self, process: i32, former: Thread) {
        self.process_of.remove(&former);
        self.end(process);
        let image = Image::open(process).map(Arc::new);
        if let Some(image) = image.as_ref().ok().filter(|_| !self.is_letting_go) {
            image.watch_from_start(Thread(process), self.watches_resets);
        }
        self.processes.insert(process, Traced::new(process, image.as_ref().ok().cloned()));
        self.process_of.insert(Thread(process), process);
        self.observer.began(process, image, None);
    }

    fn reaped(&mut self, thread: Thread) {
        self.announced.remove(&thread);
        self.unclaimed.remove(&thread);
        let Some(process) = self.process_of.remove(&thread) else { return };
        if let Some(traced) = self.processes.get_mut(&process) {
            traced.threads.remove(&thread);
            traced.image.iter().for_each(|image| image.remove_thread(thread));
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
        if let Some(owner) = traced.owner {
            self.observer.returned(process, owner.process);
            return owner.image.iter().for_each(|image| image.take_back_from(Thread(process)));
        }
        traced.image.iter().for_each(|image| image.remove_breakpoints());
        let end = traced.image.map_or(End::Nothing, |image| match image.take_last() {
            Some(Ok(reading)) => End::Read(reading),
            Some(Err(error)) => End::Unreadable(error),
            None if image.is_instrumented() => End::Missed,
            None => End::Nothing,
        });
        self.observer.ended(process, end);
    }
}

fn threads_of(process: i32) -> Vec<Thread> {
    let tasks = Process::new(process).and_then(|process| process.tasks()).into_iter().flatten();
    let stats = tasks.flatten().filter_map(|task| task.stat().ok());
    stats.filter(|stat| stat.flags & PF_IO_WORKER == 0).map(|stat| Thread(stat.pid)).collect()
}

/// Test frameworks such as doctest take any tracer for a debugger, and then call for it at a failed
/// check. A debugger would let the program go on.
fn looks_for_debugger(process: i32) -> bool {
    let executable =
        std::fs::read(format!("/proc/{}/exe", living_thread(process))).unwrap_or_default();
    memmem::find(&executable, b"TracerPid").is_some()
}
