//! Takes up processes that are running, where an earlier `attach` left off.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arcsum_model::{Code, Problem, failed};
use procfs::process::{Process, Stat, StatFlags};

use super::Result;
use super::causes::Cause;
use super::messages::{Report, Running};
use super::places::Places;
use super::recorder::{Program, tell};
use super::refusals::{
    check_not_traced, check_runtime, name_of_process, not_permitted, tracer_of, unsupported,
};
use crate::ledger::Relative;
use crate::processes::{ProcessId, descendants};
use crate::reader::living_thread;
use crate::{Image, Ledger, Reading};

/// The helper of an `attach` that was killed takes a last reading before it lets go.
const LONGEST_HANDOVER: Duration = Duration::from_secs(2);

/// A program that is writing its files is tried again after this, a few times.
const RETRY_AFTER: Duration = Duration::from_millis(25);
const MOST_TRIES: usize = 40;

pub(super) struct Attacher {
    places: Places,
    named: BTreeSet<i32>,
    takes_descendants: bool,
    seen: BTreeSet<i32>,
    /// Those with counters, for their siblings to be compared with.
    taken: Vec<i32>,
    /// On the accounts.
    pub(super) locks: Vec<File>,
}

/// A process that can be read.
struct Opened {
    name: String,
    image: Image,
    reading: Reading,
}

impl Attacher {
    pub(super) fn new(running: &Running, places: &Places) -> Result<Self> {
        let process_of = |&thread: &i32| {
            Process::new(thread)
                .and_then(|thread| thread.status())
                .map_or(thread, |status| status.tgid)
        };
        Ok(Self {
            places: places.clone(),
            named: running.pids.iter().map(process_of).collect(),
            takes_descendants: running.takes_descendants,
            seen: BTreeSet::new(),
            taken: Vec::new(),
            locks: vec![places.hold()?],
        })
    }

    /// The number of processes with counters that were not named.
    pub(super) fn descendants(&self) -> usize {
        self.taken.iter().filter(|pid| !self.named.contains(pid)).count()
    }

    fn descendants_of(&self, pid: i32) -> Vec<i32> {
        // A shell that names itself has this `attach` among its children.
        let attach = Vec::from_iter(ProcessId::of(nix::unistd::getppid().as_raw()));
        let found = if self.takes_descendants { descendants(pid, &attach) } else { Vec::new() };
        found.iter().map(|descendant| descendant.id.pid).collect()
    }

    /// The processes that no earlier call has met, and that are not traced by this one. Fails, with
    /// nothing counted, unless each that was named can be read, and it or a descendant has counters.
    pub(super) fn next_programs(&mut self) -> Result<BTreeMap<i32, Program>> {
        let mut opened = BTreeMap::new();
        for pid in self.named.clone() {
            if self.seen.insert(pid) {
                opened.insert(pid, open(pid)?);
            }
        }
        for pid in self.named.clone() {
            let family = self.descendants_of(pid);
            for &descendant in &family {
                if self.seen.insert(descendant) {
                    opened.extend(open_descendant(descendant).map(|it| (descendant, it)));
                }
            }
            let has_counters =
                |pid: &i32| opened.get(pid).is_some_and(|it| it.reading.objects() > 0);
            if let Some(named) =
                opened.get(&pid).filter(|_| !has_counters(&pid) && !family.iter().any(has_counters))
            {
                return Err(why_no_counters(pid, named));
            }
        }
        let mut programs = BTreeMap::new();
        for (pid, opened) in opened {
            programs.extend(self.take(pid, opened)?.map(|program| (pid, program)));
        }
        Ok(programs)
    }

    /// `None` if it has ended.
    fn take(
        &mut self,
        pid: i32,
        Opened { name, image, reading }: Opened,
    ) -> Result<Option<Program>> {
        let Some(mut account) = self.places.account_of(pid) else { return Ok(None) };
        let (mut ledger, mut losses) = (Ledger::default(), Vec::new());
        if reading.objects() > 0 {
            self.locks.push(account.lock()?);
            ledger = account.open()?;
            if ledger.is_empty()
                && let Some(inheriting) = self.less_inherited(pid, reading)
            {
                (ledger, losses) = (inheriting, vec![Cause::ForkedEarlier]);
            }
            self.taken.push(pid);
        }
        Ok(Some(Program {
            name,
            own_pid: pid,
            image: Some(Arc::new(image)),
            account,
            ledger,
            losses,
        }))
    }

    /// `None` unless the process still has counts from before it was forked, that another has too.
    fn less_inherited(&self, pid: i32, reading: Reading) -> Option<Ledger> {
        let own = stat_of(pid).filter(|stat| stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0)?;
        // Only an `exec` moves the stack.
        let is_related =
            |&pid: &i32| stat_of(pid).is_some_and(|stat| stat.startstack == own.startstack);
        let (other, relative) = match is_related(&own.ppid) {
            true => (own.ppid, Relative::Parent),
            false => (self.taken.iter().copied().find(is_related)?, Relative::Sibling),
        };
        Ledger::of_forked(reading, &read(&Image::open(other).ok()?, "").ok()?, relative)
    }
}

fn stat_of(pid: i32) -> Option<Stat> {
    Process::new(living_thread(pid)).and_then(|thread| thread.stat()).ok()
}

fn read(image: &Image, name: &str) -> Result<Reading> {
    let not_read = || failed(format!("read {name}"));
    for _ in 0..MOST_TRIES {
        match image.reading().map_err(not_read())? {
            Some(reading) => return Ok(reading),
            None => std::thread::sleep(RETRY_AFTER),
        }
    }
    let detail = format!("{name} is writing its profile");
    Err(Problem::new(Code::Failed, detail, "attach once it has finished"))
}

fn open(pid: i32) -> Result<Opened> {
    let ended = || {
        let hint = "give its id as this machine or container sees it";
        Problem::new(Code::Failed, format!("there is no process {pid}"), hint)
    };
    let (name, started) = (name_of_process(pid), Instant::now());
    ProcessId::of(pid).ok_or_else(ended)?;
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
    Ok(Opened { reading: read(&image, &name)?, name, image })
}

/// One that cannot be read is named in a warning, and keeps no other from counting.
fn open_descendant(pid: i32) -> Option<Opened> {
    // It was forked after its parent was seized, and comes by itself.
    if tracer_of(pid) == Some(nix::unistd::getpid().as_raw()) {
        return None;
    }
    match open(pid) {
        Err(problem) if ProcessId::of(pid).is_some() => {
            tell(&Report::Warning(format!(
                "a descendant is left out: {problem}; {}",
                problem.hint
            )));
            None
        }
        opened => opened.ok(),
    }
}

fn why_no_counters(pid: i32, Opened { name, reading, .. }: &Opened) -> Problem {
    match (check_runtime(pid), reading.unsupported()) {
        (Err(problem), _) => problem,
        (_, Some(compiler)) => unsupported(pid, &format!("was compiled by {compiler}")),
        _ => Problem::new(
            Code::NoData,
            format!("{name} has no counters"),
            "compile it with -fprofile-generate -ftest-coverage. If it is a script or a launcher, name the process that it started",
        ),
    }
}
