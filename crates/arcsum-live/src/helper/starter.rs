//! Stands in the command's place until the helper has begun to trace it, and then becomes the command.

use std::ffi::{CStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{PTracer, Pid, getpid, set_ptracer};

use super::refusals::tracer_of;
use crate::processes::ProcessId;

/// The starter's name once it may be traced.
pub(super) const WAITING: &CStr = c"arcsum-waiting";

pub(super) const OWN_PROGRAM: &str = "/proc/self/exe";

pub fn starter_command(helper: i32, command: &[OsString]) -> Vec<OsString> {
    let own = [OWN_PROGRAM, "live-starter", &helper.to_string(), "--"].map(OsString::from);
    [&own, command].concat()
}

/// Returns only if the command cannot be run: with the error, or with `None` if the helper has gone.
pub fn start_when_traced(helper: i32, command: &[OsString]) -> Option<io::Error> {
    // Under Yama a process may be traced only by its ancestors, and by those that it names.
    let _ = Pid::from_raw(helper).map(|helper| set_ptracer(PTracer::ProcessID(helper)));
    let _ = rustix::thread::set_name(WAITING);
    while tracer_of(getpid().as_raw_pid()) != Some(helper) {
        ProcessId::of(helper)?;
        std::thread::sleep(Duration::from_micros(500));
    }
    let (program, arguments) = command.split_first()?;
    Some(Command::new(program).args(arguments).exec())
}
