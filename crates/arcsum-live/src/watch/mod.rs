//! Stops a program just before and just after it dumps or resets its counters, and before an `exec`.
//!
//! A dump shows as a call to `fdopen` for a data file, whichever module makes it, and ends when that
//! module's flags are written. A reset shows only at the roots, so the executable's chain of them is
//! watched. A stripped static executable has no `fdopen` to find, and its root shows its dumps too.

mod breakpoint;
mod functions;
mod hits;
mod opened_file;
mod threads;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use self::breakpoint::Trigger;
use self::functions::{Functions, entry_point};
use self::threads::{Aim, Hit, Threads};
use crate::descriptors::Root;
use crate::error::Result;
use crate::ledger::Gap;
use crate::modules::ModuleId;
use crate::reader::{ModuleReading, Reader};
use crate::reading::{ModuleCounts, Reading};
use crate::totals::Totals;
use crate::tracee::Thread;

/// A garbage collector may read a root too. If no dump follows within this time, it was that.
const LONGEST_START_OF_DUMP: Duration = Duration::from_secs(1);

/// A program's counters, and the breakpoints that keep them apart from other runs'.
pub(crate) struct Watch {
    pub(crate) reader: Reader,
    totals: Totals,
    stage: Stage,
    functions: Functions,
    watches_resets: bool,
    threads: Threads,
    /// The threads of children that share the memory. Their `exec` leaves it alone.
    borrowers: HashSet<Thread>,
    /// The executable's, in the order of a reset.
    chain: Vec<Root>,
    has_chain_begun: bool,
    dumps: HashMap<Thread, Dump>,
}

enum Stage {
    Untraced,
    /// It is not known yet where to set the breakpoints, and will be at this trigger.
    Loading(Trigger),
    Watching,
    /// Why there are no breakpoints.
    Failed(String),
}

/// One that a thread is making.
struct Dump {
    module: ModuleId,
    root: Root,
    /// The module's counters may have a file's in them by now.
    has_merged: bool,
    /// When its root was read, if nothing else shows that it is a dump.
    suspected_since: Option<Instant>,
}

/// Whether the program runs on during a reading.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Running,
    Held,
}

impl Watch {
    pub(crate) fn new(reader: Reader) -> Self {
        Self {
            reader,
            totals: Totals::default(),
            stage: Stage::Untraced,
            functions: Functions::default(),
            watches_resets: false,
            threads: Threads::default(),
            borrowers: HashSet::new(),
            chain: Vec::new(),
            has_chain_begun: false,
            dumps: HashMap::new(),
        }
    }

    pub(crate) fn failure(&self) -> Option<&str> {
        match &self.stage {
            Stage::Failed(cause) => Some(cause),
            _ => None,
        }
    }

    pub(crate) fn is_watching(&self) -> bool {
        matches!(self.stage, Stage::Watching)
    }

    /// For a program that has not run an instruction yet.
    pub(crate) fn begin_at_start(&mut self, thread: Thread, watches_resets: bool) {
        self.watches_resets = watches_resets;
        self.wait_for_entry();
        self.add_thread(thread, false);
    }

    /// For a program that has been running. A forked child has its functions where `parent` has.
    /// Returns the counters as they are now. Each of `threads` is watched once it has been added.
    pub(crate) fn begin(
        &mut self,
        threads: &[Thread],
        parent: Option<&Self>,
        watches_resets: bool,
    ) -> Option<Reading> {
        self.watches_resets = watches_resets;
        threads.iter().for_each(|&thread| self.threads.expect(thread));
        self.functions = parent.map(|parent| parent.functions).unwrap_or_default();
        if let Err(error) = self.find_aims() {
            self.fail(error);
        }
        self.aim_all();
        let reading = self.reading(Moment::Held).ok().flatten();
        self.totals.begin();
        let has_missed_start =
            self.is_watching() && parent.is_none() && self.reader.has_data_file_open();
        self.totals.gaps.extend(has_missed_start.then_some(Gap::Merged));
        reading
    }

    fn wait_for_entry(&mut self) {
        match entry_point(&self.reader) {
            Some(entry) => self.stage = Stage::Loading(Trigger::Run(entry)),
            None => self.fail("the program's start cannot be found"),
        }
    }

    fn find_aims(&mut self) -> Result<()> {
        if self.functions.fdopen.is_none() {
            self.functions = Functions::find(&mut self.reader)?;
        }
        if self.functions.fdopen.is_some() {
            self.stage = Stage::Watching;
            return Ok(());
        }
        let layout =
            self.reader.survey(|survey| Ok(survey.modules.first().map(|it| it.layout.clone())))?;
        match layout.as_ref().map(|layout| (layout.root, layout.objects.first())) {
            Some((Some(_), _)) => self.stage = Stage::Watching,
            Some((None, Some(object))) => {
                self.stage = Stage::Loading(Trigger::Touch(object.functions_field))
            }
            _ => self.wait_for_entry(),
        }
        Ok(())
    }

    /// From here on the program is read as one that is not watched.
    fn fail(&mut self, cause: impl ToString) {
        if self.failure().is_none() {
            self.stage = Stage::Failed(cause.to_string());
        }
        self.remove_breakpoints();
    }

    pub(crate) fn remove_breakpoints(&mut self) {
        if self.failure().is_none() {
            self.stage = Stage::Untraced;
        }
        self.threads = Threads::default();
        self.dumps.retain(|_, dump| dump.has_merged);
        // Their ends can no longer be seen.
        self.dumps.values_mut().for_each(|dump| dump.suspected_since = Some(Instant::now()));
    }

    pub(crate) fn add_thread(&mut self, thread: Thread, is_borrower: bool) {
        self.borrowers.extend(is_borrower.then_some(thread));
        if let Err(error) = self.threads.add(thread) {
            self.fail(error);
        }
        self.aim(thread);
    }

    pub(crate) fn remove_thread(&mut self, thread: Thread) {
        self.threads.remove(thread);
        self.borrowers.remove(&thread);
        let _ = self.end_dump(thread);
        self.dumps.remove(&thread);
    }

    fn aims_of(&self, thread: Thread) -> Vec<Aim> {
        let mut aims = Vec::new();
        let mut aim = |hit, trigger: Option<Trigger>| {
            aims.extend(trigger.map(|trigger| Aim { hit, trigger }))
        };
        match self.stage {
            Stage::Untraced | Stage::Failed(_) => {}
            Stage::Loading(trigger) => aim(Hit::Loaded, Some(trigger)),
            Stage::Watching => {
                let dump = self.dumps.get(&thread).filter(|dump| dump.suspected_since.is_none());
                match dump {
                    Some(dump) => aim(Hit::DumpEnded, Some(Trigger::Write(dump.root.flags()))),
                    None if self.borrowers.contains(&thread) => {}
                    None => aim(Hit::Exec, self.functions.execve.map(Trigger::Run)),
                }
                if dump.is_none_or(|dump| !dump.has_merged) {
                    aim(Hit::FileOpened, self.functions.fdopen.map(Trigger::Run));
                }
                aim(Hit::ChainBegun, self.chain.first().map(|root| Trigger::Touch(root.0)));
                aim(Hit::ChainEnded, self.chain.last().map(|root| Trigger::Write(root.flags())));
            }
        }
        aims
    }

    fn aim(&mut self, thread: Thread) {
        if let Err(error) = self.threads.aim(thread, &self.aims_of(thread)) {
            self.fail(error);
        }
    }

    fn aim_all(&mut self) {
        self.threads.all().into_iter().for_each(|thread| self.aim(thread));
    }

    /// `None` if it is running, and in the middle of a dump or a reset.
    pub(crate) fn reading(&mut self, moment: Moment) -> Result<Option<Reading>> {
        let may_dump_unseen = moment == Moment::Running && !self.is_watching();
        let is_stale = |since: Instant| {
            since.elapsed() > LONGEST_START_OF_DUMP && !self.reader.has_data_file_open()
        };
        self.dumps.retain(|_, dump| !dump.suspected_since.is_some_and(is_stale));
        if may_dump_unseen && self.reader.has_data_file_open() {
            return Ok(None);
        }
        let wants_chain =
            self.is_watching() && (self.watches_resets || self.functions.fdopen.is_none());
        let (readings, chain, unsupported) = self.reader.survey(|survey| {
            let first = survey
                .modules
                .first()
                .and_then(|module| module.layout.root)
                .filter(|_| wants_chain);
            let chain = first.map(|root| survey.chain_of(root)).transpose()?.unwrap_or_default();
            Ok((survey.read(|_| true)?, chain, survey.unsupported))
        })?;
        if moment == Moment::Running && self.is_changing(&readings, may_dump_unseen) {
            return Ok(None);
        }
        if chain != self.chain {
            self.chain = chain;
            self.aim_all();
        }
        self.totals.keep_loaded(|id| readings.iter().any(|reading| reading.id == id));
        let mut without_total = Vec::new();
        for reading in readings {
            without_total.extend(self.take_in(reading));
        }
        let modules = self.totals.present().chain(without_total).collect();
        Ok(Some(Reading { modules, unsupported, gaps: self.totals.gaps.clone() }))
    }

    fn is_changing(&mut self, readings: &[ModuleReading], may_dump_unseen: bool) -> bool {
        let mut in_chain =
            readings.iter().filter(|it| it.root.is_some_and(|root| self.chain.contains(&root)));
        let is_resetting =
            self.has_chain_begun && in_chain.any(|it| self.totals.has_fallen(it.id, &it.counts));
        is_resetting
            || !self.dumps.is_empty()
            || (may_dump_unseen && self.reader.has_data_file_open())
    }

    /// Gives the counters back if no total is kept of them.
    fn take_in(
        &mut self,
        ModuleReading { id, root, counts }: ModuleReading,
    ) -> Option<ModuleCounts> {
        match self.dumps.values().find(|dump| dump.module == id) {
            Some(Dump { has_merged: true, .. }) => self.totals.see_merged(id, counts),
            // Some of its files may be missing or cut short, so the total stands for them all.
            Some(_) => {
                self.totals.see(id, counts.clone());
                self.totals.see_merged(id, counts);
            }
            None if self.is_watching() && root.is_some() => self.totals.see(id, counts),
            None => return self.totals.see_unwatched(id, counts),
        }
        None
    }
}
