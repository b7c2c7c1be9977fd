//! A hardware breakpoint or watchpoint on one traced thread.
//!
//! It is a perf event, and not one of ptrace's debug registers: those outlast a tracer that is killed,
//! and would then kill the program. An event ends with its descriptor.

use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::libc;
use perf_event::{Builder, Counter, events};

use crate::tracee::Thread;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trigger {
    /// The thread is about to run the instruction at this address.
    Run(u64),
    /// It has read or written the byte there.
    Touch(u64),
    Write(u64),
}

pub(super) struct Breakpoint {
    pub(super) trigger: Trigger,
    event: Counter,
    hits: u64,
}

impl Breakpoint {
    /// It does nothing until it is enabled.
    pub(super) fn prepare(thread: Thread, trigger: Trigger) -> io::Result<Self> {
        // Other processors stop before an access, and need a step of the tracer's to get past it.
        if !cfg!(target_arch = "x86_64") {
            return Err(io::Error::other("arcsum sets them only on x86-64"));
        }
        let breakpoint = match trigger {
            Trigger::Run(address) => events::Breakpoint::execute(address),
            Trigger::Touch(address) => events::Breakpoint::read_write(address, 1),
            Trigger::Write(address) => events::Breakpoint::write(address, 1),
        };
        let event = Builder::new(breakpoint).observe_pid(thread.0).sample_period(1).build()?;
        stop_at_each_hit(&event, thread)?;
        Ok(Self { trigger, event, hits: 0 })
    }

    /// Only for a thread that is traced, since it stops the thread.
    pub(super) fn enable(&mut self) -> io::Result<()> {
        self.event.enable()
    }

    /// Whether it has been hit since the last call.
    pub(super) fn was_hit(&mut self) -> bool {
        let hits = self.event.read().unwrap_or(self.hits);
        std::mem::replace(&mut self.hits, hits) != hits
    }
}

/// The signal is SIGSTOP because no thread can block that. The tracer holds it back.
#[expect(unsafe_code, reason = "no crate wraps F_SETOWN_EX and F_SETSIG")]
fn stop_at_each_hit(event: &Counter, thread: Thread) -> io::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    const F_SETOWN_EX: libc::c_int = 15;
    const F_OWNER_TID: libc::c_int = 0;
    let (descriptor, owner) = (event.as_raw_fd(), [F_OWNER_TID, thread.0]);
    // SAFETY: `event` keeps the descriptor open. F_SETOWN_EX only reads a struct of two ints, which
    // `owner` is, and the other two requests take a number.
    unsafe {
        Errno::result(libc::fcntl(descriptor, F_SETOWN_EX, owner.as_ptr()))?;
        Errno::result(libc::fcntl(descriptor, F_SETSIG, libc::SIGSTOP))?;
        Errno::result(libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC))?;
    }
    Ok(())
}
