//! What `/proc` tells of other processes: who lives, and who may still write a profile.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, Instant};

use procfs::process::{FDPermissions, FDTarget, Process, Stat, StatFlags, all_processes};
use serde::{Deserialize, Serialize};

/// The longest wait for a process to close a data file.
const LONGEST_WRITE: Duration = Duration::from_secs(5);

/// With its start time, since a pid is used again.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    start: u64,
}

/// A main thread that has ended shows as a zombie while the other threads go on.
fn is_running(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

impl ProcessId {
    fn from_stat(stat: &Stat) -> Self {
        Self { pid: stat.pid, start: stat.starttime }
    }

    pub fn of(pid: i32) -> Option<Self> {
        let stat = Process::new(pid).and_then(|process| process.stat()).ok();
        stat.filter(is_running).as_ref().map(Self::from_stat)
    }

    pub fn own() -> Option<Self> {
        Self::of(std::process::id().cast_signed())
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }
}

fn everyone() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}

pub struct Descendant {
    pub id: ProcessId,
    pub name: String,
}

/// This process's living descendants, less those in `except` and theirs.
pub fn descendants(except: &[ProcessId]) -> Vec<Descendant> {
    let all: Vec<_> = everyone().filter_map(|process| process.stat().ok()).collect();
    let (mut parents, mut found) = (vec![std::process::id().cast_signed()], Vec::new());
    while let Some(parent) = parents.pop() {
        for stat in all.iter().filter(|stat| stat.ppid == parent && is_running(stat)) {
            let id = ProcessId::from_stat(stat);
            if !except.contains(&id) {
                parents.push(id.pid);
                found.push(Descendant { id, name: stat.comm.clone() });
            }
        }
    }
    found
}

/// Whether another process was started with a `GCOV_PREFIX` under `directory`.
pub fn any_writes_under(directory: &Path) -> bool {
    let own_pid = std::process::id().cast_signed();
    everyone().filter(|process| process.pid != own_pid).any(|process| {
        let environment = process.environ().unwrap_or_default();
        let prefix = environment.get(OsStr::new("GCOV_PREFIX"));
        prefix.is_some_and(|prefix| Path::new(prefix).starts_with(directory))
    })
}

/// Whether a process that is younger than `since` may have had a `GCOV_PREFIX` that no longer shows.
pub fn any_has_erased_environment(since: Option<ProcessId>) -> bool {
    let could_be_ours = |stat: Stat| {
        let is_kernels = stat.flags & StatFlags::PF_KTHREAD.bits() != 0;
        !is_kernels && is_running(&stat) && since.is_none_or(|since| stat.starttime >= since.start)
    };
    everyone().any(|process| {
        process.stat().is_ok_and(could_be_ours)
            && !process.environ().is_ok_and(|variables| variables.contains_key(OsStr::new("PATH")))
    })
}

/// Waits, for a few seconds at most, until no process has one of `files` open for writing.
pub fn wait_while_written(files: &HashSet<&Path>) {
    let is_written = || {
        let descriptors = everyone().filter_map(|process| process.fd().ok()).flatten().flatten();
        descriptors.filter(|descriptor| descriptor.mode().contains(FDPermissions::WRITE)).any(
            |descriptor| matches!(&descriptor.target, FDTarget::Path(path) if files.contains(&**path)),
        )
    };
    let started = Instant::now();
    while !files.is_empty() && is_written() && started.elapsed() < LONGEST_WRITE {
        std::thread::sleep(Duration::from_millis(5));
    }
}
