//! The kernel's side of one traced thread.

use std::io;

use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;
use procfs::process::Process;

/// A thread, by its id. The first thread of a process has the process's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Thread(pub(crate) i32);

/// Why a thread has stopped.
pub(crate) enum Stop {
    /// A signal is about to reach it.
    Signal(i32),
    /// One of our breakpoints has sent the signal.
    Breakpoint,
    /// It has run an instruction that calls for a debugger.
    ForDebugger,
    /// It has been stopped for job control.
    ForJobControl,
    /// It is new, or has been continued.
    Trap,
    Syscall,
    Made {
        child: Thread,
        shares_memory: bool,
    },
    /// `former` made the call, and has taken the id of the first thread.
    Exec {
        former: Thread,
    },
    Exit,
}

pub(crate) struct Call {
    pub(crate) function: u64,
    pub(crate) arguments: [u64; 2],
    pub(crate) stack: u64,
}

/// How a thread goes on.
#[derive(Clone, Copy)]
pub(crate) enum Resume {
    Run {
        signal: i32,
        until_syscall: bool,
    },
    /// It stays stopped until it gets SIGCONT.
    Listen,
}

impl Thread {
    /// Without stopping it. If we end, in whatever way, the kernel lets it go on.
    pub(crate) fn seize(self) -> io::Result<()> {
        let options = Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEEXEC
            | Options::PTRACE_O_TRACEEXIT
            | Options::PTRACE_O_TRACESYSGOOD;
        Ok(ptrace::seize(Pid::from_raw(self.0), options)?)
    }

    /// `status` is that of a stop, as `wait` gives it.
    pub(crate) fn stop(self, status: i32) -> Stop {
        let (signal, other) = (libc::WSTOPSIG(status), || self.message().map(Thread));
        match status >> 16 {
            0 if signal == libc::SIGTRAP | 0x80 => Stop::Syscall,
            0 => match (signal, self.signal_code()) {
                // Only a descriptor's owner gets a signal with such a code.
                (libc::SIGSTOP, Some(1..=6 | libc::SI_SIGIO)) => Stop::Breakpoint,
                (libc::SIGTRAP, Some(libc::SI_KERNEL)) => Stop::ForDebugger,
                _ => Stop::Signal(signal),
            },
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => Stop::ForJobControl,
            libc::PTRACE_EVENT_EXIT => Stop::Exit,
            libc::PTRACE_EVENT_EXEC => Stop::Exec { former: other().unwrap_or(self) },
            event @ (libc::PTRACE_EVENT_FORK
            | libc::PTRACE_EVENT_VFORK
            | libc::PTRACE_EVENT_CLONE) => {
                let shares_memory = match self.syscall_and_argument() {
                    Some((libc::SYS_clone, Some(flags))) => flags & libc::CLONE_VM as u64 != 0,
                    _ => event != libc::PTRACE_EVENT_FORK,
                };
                other().map_or(Stop::Trap, |child| Stop::Made { child, shares_memory })
            }
            _ => Stop::Trap,
        }
    }

    fn signal_code(self) -> Option<i32> {
        ptrace::getsiginfo(Pid::from_raw(self.0)).ok().map(|info| info.si_code)
    }

    /// Whether a thread that was held has been woken to die.
    pub(crate) fn is_killed(self) -> bool {
        ptrace::getsiginfo(Pid::from_raw(self.0))
            .ok()
            .is_none_or(|info| info.si_signo != libc::SIGSTOP)
    }

    /// Whether a breakpoint may have sent it a signal that it has not met yet.
    pub(crate) fn has_stop_pending(self) -> bool {
        let status = Process::new(self.0).and_then(|thread| thread.status());
        status.is_ok_and(|status| status.sigpnd & 1 << (libc::SIGSTOP - 1) != 0)
    }

    /// For a thread that is held at the start of a function.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn call(self) -> io::Result<Call> {
        let registers = ptrace::getregs(Pid::from_raw(self.0))?;
        Ok(Call {
            function: registers.rip,
            arguments: [registers.rdi, registers.rsi],
            stack: registers.rsp,
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn call(self) -> io::Result<Call> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The bytes at an address, as far as they can be read.
    pub(crate) fn peek(self, address: u64) -> Vec<u8> {
        let word = ptrace::read(Pid::from_raw(self.0), address as ptrace::AddressType);
        word.map(|word| word.to_ne_bytes().into()).unwrap_or_default()
    }

    fn message(self) -> Option<i32> {
        ptrace::getevent(Pid::from_raw(self.0)).ok().map(|message| message as i32)
    }

    /// Whether a stop at a system call is the one on the way out.
    pub(crate) fn is_leaving_syscall(self) -> bool {
        self.message() == Some(2)
    }

    /// The number of the system call that it is in, and that call's first argument. `None` if the
    /// process has forbidden such questions.
    fn syscall_and_argument(self) -> Option<(libc::c_long, Option<u64>)> {
        let line = std::fs::read_to_string(format!("/proc/{}/syscall", self.0)).ok()?;
        let mut words = line.split(' ');
        Some((
            words.next()?.parse().ok()?,
            words.next().and_then(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()),
        ))
    }

    fn syscall(self) -> Option<libc::c_long> {
        self.syscall_and_argument().map(|(number, _)| number)
    }

    /// Whether it has asked to end itself, and no other thread.
    pub(crate) fn is_ending_alone(self) -> bool {
        self.syscall().is_none_or(|number| number == libc::SYS_exit)
    }

    /// It fails only for a thread that has been killed meanwhile, which a later report tells.
    #[expect(
        unsafe_code,
        reason = "nix has no PTRACE_LISTEN, and cannot pass on a real-time signal"
    )]
    pub(crate) fn resume(self, how: Resume) {
        let (request, signal) = match how {
            Resume::Run { signal, until_syscall: true } => (libc::PTRACE_SYSCALL, signal),
            Resume::Run { signal, .. } => (libc::PTRACE_CONT, signal),
            Resume::Listen => (libc::PTRACE_LISTEN, 0),
        };
        // SAFETY: these three requests take their last two arguments as numbers, and touch no memory of ours.
        unsafe { libc::ptrace(request, self.0, 0_usize, signal as usize) };
    }
}
