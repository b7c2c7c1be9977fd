//! Stands in the command's place until the helper has begun to trace it, and then becomes the command.

use std::ffi::{CStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use rustix::process::{PTracer, Pid, getpid, set_ptracer};

use super::refusals::tracer_of;
use crate::console::Console;
use crate::processes::ProcessId;
use crate::supervise::cannot_run;

/// The starter's name once it may be traced.
pub(super) const WAITING: &CStr = c"arcsum-waiting";

pub(super) const OWN_PROGRAM: &str = "/proc/self/exe";

pub(crate) fn starter_command(helper: i32, command: &[OsString]) -> Vec<OsString> {
    let own = [OWN_PROGRAM, "live-starter", &helper.to_string(), "--"].map(OsString::from);
    [&own, command].concat()
}

pub(crate) fn start_when_traced(helper: i32, command: &[OsString], console: Console) -> ExitCode {
    // Under Yama a process may be traced only by its ancestors, and by those that it names.
    let _ = Pid::from_raw(helper).map(|helper| set_ptracer(PTracer::ProcessID(helper)));
    let _ = rustix::thread::set_name(WAITING);
    while tracer_of(getpid().as_raw_pid()) != Some(helper) {
        if ProcessId::of(helper).is_none() {
            return ExitCode::FAILURE;
        }
        std::thread::sleep(Duration::from_micros(500));
    }
    let Some((program, arguments)) = command.split_first() else { return ExitCode::FAILURE };
    cannot_run(command, Command::new(program).args(arguments).exec(), console)
}
