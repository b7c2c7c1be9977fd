//! Takes up processes that are running, where an earlier `attach` left off.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_model::{Code, Problem, failed};
use procfs::process::{Process, StatFlags};

use super::Result;
use super::messages::Report;
use super::places::Places;
use super::recorder::{Program, tell};
use super::refusals::{
    check_not_traced, check_runtime, name_of_process, not_permitted, tracer_of, unsupported,
};
use crate::Image;

/// The helper of an `attach` that was killed takes a last reading before it lets go.
const LONGEST_HANDOVER: Duration = Duration::from_secs(2);

/// The programs, and the locks on their accounts.
pub(super) struct Attached {
    pub(super) programs: BTreeMap<i32, Program>,
    pub(super) locks: Vec<File>,
}

/// Fails, with nothing counted, unless all can be read.
pub(super) fn open_running(pids: &[i32], places: &Places) -> Result<Attached> {
    let process_of = |&thread: &i32| {
        Process::new(thread).and_then(|thread| thread.status()).map_or(thread, |status| status.tgid)
    };
    let mut attached = Attached { programs: BTreeMap::new(), locks: vec![places.hold()?] };
    for pid in pids.iter().map(process_of).collect::<BTreeSet<_>>() {
        attached.programs.insert(pid, open(pid, places, &mut attached.locks)?);
    }
    Ok(attached)
}

fn open(pid: i32, places: &Places, locks: &mut Vec<File>) -> Result<Program> {
    let ended = || {
        Problem::new(
            Code::Failed,
            format!("there is no process {pid}"),
            "give its id as this machine or container sees it",
        )
    };
    let (name, mut account) = (name_of_process(pid), places.account_of(pid).ok_or_else(ended)?);
    let started = Instant::now();
    while tracer_of(pid).is_some_and(|tracer| name_of_process(tracer).starts_with("arcsum"))
        && started.elapsed() < LONGEST_HANDOVER
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    check_not_traced(pid, &name)?;
    let image = Image::open(pid).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => not_permitted(&name, &error),
        _ => ended(),
    })?;
    if image.is_collected() {
        let detail = format!("{name} was started by `arcsum run`, which uploads its profile");
        return Err(Problem::new(
            Code::Failed,
            detail,
            "give that `run` the option --every instead",
        ));
    }
    let snapshot = image.snapshot().map_err(failed(format_args!("read {name}")))?;
    if let Some(snapshot) = snapshot.filter(|snapshot| snapshot.objects() == 0) {
        check_runtime(pid)?;
        let hint = "compile it with -fprofile-generate -ftest-coverage. If it is a script or a launcher, name the process that it started";
        let none = || Problem::new(Code::NoData, format!("{name} has no counters"), hint);
        return Err(snapshot.unsupported().map_or_else(none, |compiler| {
            unsupported(pid, &format!("was compiled by {compiler}"))
        }));
    }
    locks.push(account.lock()?);
    let ledger = account.open()?;
    if ledger.is_empty() && is_fork_of_same_program(pid) {
        tell(&Report::Warning(format!(
            "{name} was forked before now. If its counters were not cleared then, as under a strict -std=c…, they include its parent's up to the fork"
        )));
    }
    Ok(Program { name, own_pid: pid, image: Some(Arc::new(image)), account, ledger })
}

fn is_fork_of_same_program(pid: i32) -> bool {
    let program = |pid| Process::new(pid).and_then(|process| process.exe()).ok();
    let stat = Process::new(pid).and_then(|process| process.stat());
    stat.is_ok_and(|stat| {
        stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0 && program(stat.ppid) == program(pid)
    })
}
