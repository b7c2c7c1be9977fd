//! One program in one process, from its `exec` or `fork` to its end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::descriptors::Layout;
use crate::error::{ReadError, Result};
use crate::memory::Memory;
use crate::modules::{Module, ModuleId, private_mappings};
use crate::snapshot::{ModuleCounts, ObjectCounts, Snapshot};

/// Its files stand for the address space that they were opened on. So they never show another
/// program, and go on working if the process changes its user.
pub struct Image {
    memory: File,
    state: Mutex<State>,
}

struct State {
    maps: File,
    layouts: HashMap<ModuleId, Arc<Layout>>,
    is_instrumented: bool,
    /// Taken when the program seemed about to end. No other may come after it.
    last: Option<Result<Snapshot>>,
    /// Children that share the memory until their `exec`, and may dump and reset its counters.
    borrowers: usize,
}

impl Image {
    /// It needs the permission that tracing needs. `thread` is the process, or any thread of it.
    pub fn open(thread: i32) -> io::Result<Self> {
        let open = |name: &str| File::open(format!("/proc/{thread}/{name}"));
        let state = State {
            maps: open("maps")?,
            layouts: HashMap::new(),
            is_instrumented: false,
            last: None,
            borrowers: 0,
        };
        Ok(Self { memory: open("mem")?, state: Mutex::new(state) })
    }

    /// The program runs on meanwhile. `None` if this is a bad moment.
    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        let mut state = self.state.lock();
        let is_quiet = state.last.is_none() && state.borrowers == 0;
        is_quiet.then(|| state.snapshot(&self.memory)).transpose()
    }

    /// Spares a forked child the search for its counters.
    pub(crate) fn take_after(&self, parent: &Self) {
        self.state.lock().layouts.clone_from(&parent.state.lock().layouts);
    }

    pub(crate) fn snapshot_as_last(&self) {
        let mut state = self.state.lock();
        let snapshot = state.snapshot(&self.memory);
        if snapshot.is_ok() || state.last.is_none() {
            state.last = Some(snapshot);
        }
    }

    pub(crate) fn has_last(&self) -> bool {
        self.state.lock().last.is_some()
    }

    /// If there was one, the image can be read again after this.
    pub(crate) fn take_last(&self) -> Option<Result<Snapshot>> {
        self.state.lock().last.take()
    }

    pub(crate) fn lend(&self, change: isize) {
        let mut state = self.state.lock();
        state.borrowers = state.borrowers.saturating_add_signed(change);
    }

    /// As far as any snapshot has shown.
    pub(crate) fn is_instrumented(&self) -> bool {
        self.state.lock().is_instrumented
    }

    /// Whether it has counters, and code that could replace it by another program.
    pub(crate) fn may_exec_with_counts(&self) -> bool {
        let mut state = self.state.lock();
        let has_counters =
            state.snapshot(&self.memory).is_ok_and(|snapshot| snapshot.objects() > 0);
        let Some((mut memory, modules)) =
            has_counters.then(|| state.modules(&self.memory).ok()).flatten()
        else {
            return false;
        };
        let (c_libraries, others): (Vec<_>, Vec<_>) =
            modules.into_iter().partition(Module::is_c_library);
        c_libraries.is_empty() || others.iter().any(|module| module.names_exec(&mut memory))
    }
}

impl State {
    fn modules<'a>(&mut self, source: &'a File) -> Result<(Memory<'a>, Vec<Module>)> {
        let mut maps = Vec::new();
        match self.maps.rewind().and_then(|()| self.maps.read_to_end(&mut maps)) {
            Ok(0) | Err(_) => return Err(ReadError::Ended),
            Ok(_) => {}
        }
        let mappings = private_mappings(&maps);
        let mut memory =
            Memory::new(source, mappings.iter().map(|mapping| mapping.range.clone()).collect());
        let modules =
            mappings.iter().filter_map(|mapping| Module::at(mapping, &mut memory)).collect();
        Ok((memory, modules))
    }

    /// A running program may map or unmap memory after its mappings were listed.
    fn snapshot(&mut self, source: &File) -> Result<Snapshot> {
        match self.try_snapshot(source) {
            Err(ReadError::Damaged) => {
                self.layouts.clear();
                self.try_snapshot(source)
            }
            other => other,
        }
    }

    fn try_snapshot(&mut self, source: &File) -> Result<Snapshot> {
        let ((mut memory, modules), mut snapshot) = (self.modules(source)?, Snapshot::default());
        self.layouts.retain(|id, _| modules.iter().any(|module| module.id == *id));
        for module in modules.iter().filter(|module| !module.is_c_library()) {
            let layout = match self.layouts.get(&module.id) {
                Some(layout) => layout.clone(),
                None => Arc::new(Layout::find(module, &mut memory)?),
            };
            if layout.is_registered() {
                self.layouts.insert(module.id, layout.clone());
            }
            snapshot.unsupported = snapshot.unsupported.or(layout.unsupported);
            let mut objects = Vec::new();
            for object in &layout.objects {
                objects.push(ObjectCounts {
                    name: object.name.clone(),
                    counts: object.read(&mut memory)?,
                });
            }
            if !objects.is_empty() {
                snapshot
                    .modules
                    .push(ModuleCounts { is_dumped: layout.is_dumped(&mut memory)?, objects });
                self.is_instrumented = true;
            }
        }
        // A program that ended meanwhile would seem to have lost its modules.
        memory.check_alive()?;
        Ok(snapshot)
    }
}
