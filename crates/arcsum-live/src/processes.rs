//! What `/proc` tells of other processes: who lives, and who may still write a profile.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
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

/// The kernel gives the first PID namespace this number. From there all processes can be seen.
const FIRST_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Where a process id has one meaning: a PID namespace, during one boot of one machine.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PidSpace {
    host: String,
    boot: String,
    namespace: u64,
}

/// What this process can tell of the processes in a [`PidSpace`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// Their ids hold here too.
    Shared,
    AllEnded,
    Hidden,
}

fn namespace_of(process: impl std::fmt::Display) -> Option<u64> {
    Some(std::fs::metadata(format!("/proc/{process}/ns/pid")).ok()?.ino())
}

impl PidSpace {
    pub fn own() -> Self {
        Self {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            boot: procfs::sys::kernel::random::boot_id().unwrap_or_default().trim().into(),
            namespace: namespace_of("self").unwrap_or_default(),
        }
    }

    pub(crate) fn boot(&self) -> &str {
        &self.boot
    }

    pub(crate) fn is_first(&self) -> bool {
        self.namespace == FIRST_NAMESPACE
    }

    pub fn sight(&self) -> Sight {
        let own = Self::own();
        let may_be_inside = |process: Process| match namespace_of(process.pid) {
            Some(namespace) => namespace == self.namespace,
            None => process.status().is_ok_and(|it| it.nspid.is_some_and(|ids| ids.len() > 1)),
        };
        if self.boot != own.boot {
            if self.host == own.host { Sight::AllEnded } else { Sight::Hidden }
        } else if self.namespace == own.namespace {
            Sight::Shared
        } else if own.is_first() && !everyone().any(may_be_inside) {
            Sight::AllEnded
        } else {
            Sight::Hidden
        }
    }
}

/// The id that a process knows itself by, which is another in a container.
pub(crate) fn own_pid(pid: i32) -> i32 {
    let status = Process::new(pid).and_then(|process| process.status());
    status.ok().and_then(|status| status.nspid?.pop()).unwrap_or(pid)
}

fn everyone() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}

pub struct Descendant {
    pub id: ProcessId,
    pub name: String,
}

/// The living descendants of a process, less those in `except` and theirs.
pub fn descendants(ancestor: i32, except: &[ProcessId]) -> Vec<Descendant> {
    let all: Vec<_> = everyone().filter_map(|process| process.stat().ok()).collect();
    let (mut parents, mut found) = (vec![ancestor], Vec::new());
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
