//! Runs a command so that it sees the signals, and gives the exit status, that it would without us.
//!
//! Signals are blocked here rather than handled, which leaves their dispositions for the command
//! to inherit: what `nohup` ignored stays ignored.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_live::processes::{Descendant, ProcessId, descendants};
use nix::errno::Errno;
use nix::libc::SI_KERNEL;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};
use rustix::process::{DumpableBehavior, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

use super::witness::Witness;

/// Job control acts on the whole process group, us included. All other signals are passed on.
const JOB_CONTROL: [Signal; 4] =
    [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGCONT];

/// When the kernel sends one of these, it comes from the terminal and goes to the whole group.
const FROM_TERMINAL: [Signal; 3] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGWINCH];

const ENDING: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];

/// Workers often end a moment after the process that told them to.
const STRAGGLERS_GRACE: Duration = Duration::from_millis(250);

/// How a command ended.
#[derive(Clone, Copy)]
pub struct Ending(WaitStatus);

impl Ending {
    /// As a shell would give it.
    pub fn code(self) -> i32 {
        self.0.exit_status().or(self.signal().map(|signal| 128 + signal)).unwrap_or(1)
    }

    pub fn signal(self) -> Option<i32> {
        self.0.terminating_signal()
    }

    /// Whether it was told to end, as opposed to exiting or crashing.
    pub fn was_interrupted(self) -> bool {
        ENDING.iter().any(|&signal| self.signal() == Some(signal as i32))
    }

    /// Ends this process in the same way, which tells a shell's loop, or make, to stop too.
    pub fn repeat(self) -> ExitCode {
        // The first process of a container cannot be killed by its own signal.
        if let Some(signal) = self.signal().filter(|_| !rustix::process::getpid().is_init()) {
            // A second core dump would replace the command's.
            let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        (self.code() as u8).into()
    }
}

/// Files that take the place of a command's standard streams.
#[derive(Clone, Copy, Default)]
pub struct Redirects<'a> {
    pub input: Option<&'a Path>,
    /// For both its output and its errors.
    pub messages: Option<&'a Path>,
}

/// Holds signals back from its creation until [`Self::release_signals`].
pub struct Supervisor {
    signals: SignalFd,
    original_mask: SigSet,
    /// Children that this process had before, such as a shell's `>(tee log)`.
    strangers: Vec<ProcessId>,
    /// From just before the command starts until it ends.
    witness: Option<Witness>,
}

fn has_children() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    rustix::process::waitid(WaitId::All, peek).is_ok()
}

/// Collects every child that has ended, and returns how `wanted` did if it is among them.
fn reap(wanted: Option<Pid>) -> Option<Ending> {
    let mut ending = None;
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if wanted.map(Pid::as_raw) == Some(pid.as_raw_pid()) {
            ending = Some(Ending(status));
        }
    }
    ending
}

/// The command has not been waited for, so its id is still its own.
fn pass_on(signal: i32, command: Pid) {
    if let Ok(named) = Signal::try_from(signal) {
        let _ = kill(command, named);
    } else {
        // No safe call sends a real-time signal.
        let _ = Command::new("/bin/sh").arg("-c").arg(format!("kill -{signal} {command}")).status();
    }
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        let mut awaited = SigSet::all();
        JOB_CONTROL.into_iter().for_each(|signal| awaited.remove(signal));
        let original_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // If this signal were ignored, the kernel would discard the command's status.
        signal_hook::flag::register(Signal::SIGCHLD as i32, Arc::default())?;
        // Orphans become our children, which is how we know of any that outlive the command.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let strangers =
            if has_children() { descendants(getpid().as_raw(), &[]) } else { Vec::new() };
        Ok(Self {
            signals: SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC)?,
            original_mask,
            strangers: strangers.iter().map(|child| child.id).collect(),
            witness: None,
        })
    }

    /// Takes a child for no part of the command.
    pub(super) fn disown(&mut self, child: ProcessId) {
        self.strangers.push(child);
    }

    /// Starts `command` with `variables` added to the environment.
    pub(super) fn spawn(
        &mut self,
        command: &[OsString],
        variables: &[(&str, &OsStr)],
    ) -> io::Result<Pid> {
        self.witness = Some(Witness::start_clean());
        self.start(command, variables, Redirects::default())
    }

    /// Runs a command that does not mind getting a signal twice, which spares the witness.
    pub fn run(
        &mut self,
        command: &[OsString],
        variables: &[(&str, &OsStr)],
        redirects: Redirects<'_>,
    ) -> io::Result<Ending> {
        let pid = self.start(command, variables, redirects)?;
        self.wait(pid)
    }

    fn start(
        &self,
        command: &[OsString],
        variables: &[(&str, &OsStr)],
        redirects: Redirects<'_>,
    ) -> io::Result<Pid> {
        let inherited =
            std::env::vars_os().filter(|(name, _)| variables.iter().all(|(set, _)| name != set));
        let added = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        let environment = inherited.chain(added).map(|(mut entry, value): (OsString, OsString)| {
            entry.extend([OsStr::new("="), &value]);
            c_string(entry)
        });
        let environment = environment.collect::<io::Result<Vec<_>>>()?;
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigmask(&self.original_mask)?;
        // Every Rust program ignores this one.
        attributes.set_sigdefault(&Signal::SIGPIPE.into())?;
        attributes.set_flags(
            PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
        )?;
        let mut actions = PosixSpawnFileActions::init()?;
        let input = redirects.input.map(File::open).transpose()?;
        let messages = redirects.messages.map(File::create).transpose()?;
        for (stream, file) in (0..).zip([&input, &messages, &messages]) {
            if let Some(file) = file {
                actions.add_dup2(file.as_raw_fd(), stream)?;
            }
        }
        let spawn = |arguments: &[CString]| {
            let program = arguments.first().ok_or(Errno::ENOENT)?;
            posix_spawnp(program, &actions, &attributes, arguments, &environment)
        };
        let arguments = command.iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
        Ok(match spawn(&arguments) {
            // A shell runs a script that has no #! line.
            Err(Errno::ENOEXEC) => {
                let shell = [c"/bin/sh", c"-c", c"exec \"$0\" \"$@\""].map(CString::from);
                spawn(&[&shell[..], &arguments].concat())
            }
            spawned => spawned,
        }?)
    }

    /// Passes signals on until the command ends.
    pub(super) fn wait(&mut self, command: Pid) -> io::Result<Ending> {
        let mut witness = self.witness.take();
        loop {
            let info = match self.signals.read_signal() {
                Ok(Some(info)) => info,
                Ok(None) | Err(Errno::EINTR) => continue,
                Err(error) => return Err(error.into()),
            };
            let number = info.ssi_signo.cast_signed();
            if number == Signal::SIGCHLD as i32 {
                if let Some(ending) = reap(Some(command)) {
                    return Ok(ending);
                }
                continue;
            }
            // Such as the SIGPIPE of a message that we could not write.
            let is_our_own = info.ssi_pid == std::process::id();
            let is_from_terminal = info.ssi_code == SI_KERNEL
                && FROM_TERMINAL.iter().any(|&signal| signal as i32 == number);
            let went_to_group = witness.as_mut().is_some_and(|witness| witness.has_seen(number))
                || is_from_terminal;
            let has_it_already = went_to_group && getpgid(Some(command)) == Ok(getpgrp());
            if !is_our_own && !has_it_already {
                pass_on(number, command);
            }
        }
    }

    /// The processes that the command has left behind.
    pub(super) fn survivors(&self) -> Vec<Descendant> {
        let started = Instant::now();
        loop {
            reap(None);
            if !has_children() {
                return Vec::new();
            }
            let survivors = descendants(getpid().as_raw(), &self.strangers);
            // Without strangers, the child that the kernel knows of is one that the search missed.
            let have_ended = survivors.is_empty() && !self.strangers.is_empty();
            if have_ended || started.elapsed() > STRAGGLERS_GRACE {
                return survivors;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// From here on, a signal to end ends this process.
    pub fn release_signals(&self) {
        let were_unblocked =
            ENDING.into_iter().filter(|&signal| !self.original_mask.contains(signal));
        let _ = SigSet::from_iter(were_unblocked).thread_unblock();
    }
}
