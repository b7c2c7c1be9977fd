//! Tells a signal that was sent to our process group from one that was sent to us alone.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// A service manager signals a unit's processes one by one, within this time.
const SIGNAL_SPREAD: Duration = Duration::from_millis(10);

/// An idle process in our group, with our signals blocked. One that is pending there was sent to
/// the whole group, so the command has it already. A second would make many programs quit at once,
/// without their profile.
pub(crate) struct Witness {
    process: Option<Child>,
    /// Signals that earlier witnesses had, by the kernel's bit for each.
    seen: u64,
}

impl Witness {
    /// One that has seen no signal yet, since a command that starts next has not had those.
    pub(crate) fn start_clean() -> Self {
        let witness = Self::start();
        if witness.pending() == 0 { witness } else { Self::start() }
    }

    /// It ends with its input, so also when this process is killed.
    fn start() -> Self {
        let spawn = |cat| {
            Command::new(cat)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        };
        Self { process: spawn("/bin/cat").or_else(|_| spawn("cat")).ok(), seen: 0 }
    }

    fn pending(&self) -> u64 {
        let status = |process: &Child| {
            procfs::process::Process::new(process.id().cast_signed()).ok()?.status().ok()
        };
        self.process.as_ref().and_then(status).map_or(0, |status| status.shdpnd)
    }

    pub(crate) fn has_seen(&mut self, signal: i32) -> bool {
        std::thread::sleep(SIGNAL_SPREAD);
        let pending = self.pending();
        let (seen, bit) = (self.seen | pending, 1 << (signal - 1));
        if pending != 0 {
            // A pending signal cannot be cleared, so the next needs a fresh witness.
            *self = Self::start();
        }
        self.seen = seen & !bit;
        seen & bit != 0
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            // It may have been stopped along with its group.
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
