//! Why a process cannot be read, and what to do about it.

use std::io;

use arcsum_model::{Code, Problem};
use procfs::process::Process;

use crate::unreadable_runtime;

pub(super) const SUPPORTED: &str = "Counters can be read from 64-bit programs of GCC 9 to 16";

/// Such as "nginx (412)".
pub(super) fn name_of_process(pid: i32) -> String {
    match Process::new(pid).and_then(|process| process.stat()) {
        Ok(stat) => format!("{} ({pid})", stat.comm),
        Err(_) => format!("process {pid}"),
    }
}

pub(super) fn tracer_of(pid: i32) -> Option<i32> {
    Some(Process::new(pid).ok()?.status().ok()?.tracerpid).filter(|&tracer| tracer != 0)
}

/// `subject` is what the message calls the process.
pub(super) fn check_not_traced(pid: i32, subject: &str) -> Result<(), Problem> {
    let Some(tracer) = tracer_of(pid) else { return Ok(()) };
    let detail = format!("{subject} is traced already, by {}", name_of_process(tracer));
    Err(Problem::new(
        Code::Failed,
        detail,
        "a process can have only one debugger or tracer, and `arcsum run --live` or `attach` is one: end the other first",
    ))
}

pub(super) fn not_permitted(subject: &str, error: &io::Error) -> Problem {
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let hint = match yama.trim() {
        "3" => "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next boot: use another machine, or plain `arcsum run`".into(),
        "" | "0" => "tracing takes the process's own user, or root with CAP_SYS_PTRACE. In a container, allow it with --cap-add SYS_PTRACE".into(),
        scope => format!("kernel.yama.ptrace_scope is {scope}: run as root or with CAP_SYS_PTRACE (in a container, --cap-add SYS_PTRACE)"),
    };
    Problem::new(Code::Failed, format!("tracing {subject} is not permitted: {error}"), hint)
}

pub(super) fn check_runtime(pid: i32) -> Result<(), Problem> {
    let executable = std::fs::read(format!("/proc/{pid}/exe")).unwrap_or_default();
    unreadable_runtime(&executable).map_or(Ok(()), |cause| Err(unsupported(pid, &cause)))
}

pub(super) fn unsupported(pid: i32, cause: &str) -> Problem {
    let hint =
        format!("{SUPPORTED}. Use one of those, or plain `arcsum run` and let the program exit");
    Problem::new(
        Code::VersionMismatch,
        format!("{} {cause}, so its counters cannot be read", name_of_process(pid)),
        hint,
    )
}
