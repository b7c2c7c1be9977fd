//! One program in one process, from its `exec` or `fork` to its end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use parking_lot::Mutex;
use procfs::process::Process;

use crate::descriptors::Layout;
use crate::error::{ReadError, Result};
use crate::memory::Memory;
use crate::modules::{Module, ModuleId, private_mappings};
use crate::shared_files::{Merged, SharedFiles};
use crate::snapshot::{ModuleCounts, ObjectCounts, Snapshot};

/// Its files stand for the address space that they were opened on. So they never show another
/// program, and go on working if the process changes its user.
pub struct Image {
    memory: File,
    state: Mutex<State>,
}

struct State {
    process: i32,
    maps: File,
    files: SharedFiles,
    layouts: HashMap<ModuleId, Arc<Layout>>,
    is_instrumented: bool,
    /// Taken when the program seemed about to end. No other may come after it.
    last: Option<Result<Snapshot>>,
    /// Children that share the memory until their `exec`, and may dump and reset its counters.
    borrowers: usize,
}

/// Through a thread that lives, since the first may have ended before the others.
fn open_file(process: i32, name: &str) -> io::Result<File> {
    let tasks = Process::new(process).and_then(|process| process.tasks()).into_iter().flatten();
    let living = tasks.flatten().find(|task| task.stat().is_ok_and(|stat| stat.state != 'Z'));
    File::open(format!("/proc/{}/{name}", living.map_or(process, |task| task.tid)))
}

impl Image {
    /// It needs the permission that tracing needs.
    pub fn open(process: i32) -> io::Result<Self> {
        let mut environment = Vec::new();
        open_file(process, "environ")?.read_to_end(&mut environment)?;
        let state = State {
            process,
            maps: open_file(process, "maps")?,
            files: SharedFiles::of(process, &environment),
            layouts: HashMap::new(),
            is_instrumented: false,
            last: None,
            borrowers: 0,
        };
        Ok(Self { memory: open_file(process, "mem")?, state: Mutex::new(state) })
    }

    /// Whether a plain `arcsum run` will upload its profile. Its snapshots are then empty.
    pub fn is_collected(&self) -> bool {
        self.state.lock().files.is_collected()
    }

    /// The program runs on meanwhile. `None` if this is a bad moment.
    pub fn snapshot(&self) -> Result<Option<Snapshot>> {
        let mut state = self.state.lock();
        if state.last.is_some() || state.borrowers > 0 {
            return Ok(None);
        }
        let snapshot = state.snapshot(&self.memory)?;
        Ok(Some(snapshot)
            .filter(|snapshot| !snapshot.may_be_mid_dump && !state.files.is_any_open()))
    }

    /// For a process that is held, and so is not dumping.
    pub(crate) fn snapshot_at_rest(&self) -> Result<Snapshot> {
        self.state.lock().snapshot(&self.memory)
    }

    /// Spares a forked child the search for its counters.
    pub(crate) fn take_after(&self, parent: &Self) {
        let (mut own, parent) = (self.state.lock(), parent.state.lock());
        own.layouts.clone_from(&parent.layouts);
        own.files.take_after(&parent.files);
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
        if self.maps.rewind().and_then(|()| self.maps.read_to_end(&mut maps)).is_err() {
            // The thread that it was opened through has ended.
            self.maps = open_file(self.process, "maps").map_err(|_| ReadError::Ended)?;
            maps.clear();
            self.maps.read_to_end(&mut maps).map_err(|_| ReadError::Ended)?;
        }
        if maps.is_empty() {
            return Err(ReadError::Ended);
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
        let is_ours = !self.files.is_collected();
        for module in modules.iter().filter(|_| is_ours) {
            let layout = match self.layouts.get(&module.id) {
                Some(layout) => layout.clone(),
                None => Arc::new(Layout::find(module, &mut memory)?),
            };
            if layout.is_registered() {
                self.layouts.insert(module.id, layout.clone());
            }
            snapshot.unsupported = snapshot.unsupported.or(layout.unsupported);
            let (mut objects, was_dumped) = (Vec::new(), layout.is_dumped(&mut memory)?);
            for object in &layout.objects {
                let name = &object.name;
                if !was_dumped {
                    self.files.remember(name, object.header);
                }
                let counts = object.read(&mut memory)?;
                let merged = if was_dumped {
                    self.files.merged(name, object.header)
                } else {
                    Merged::Unknown
                };
                objects.push(ObjectCounts { name: name.clone(), counts, merged });
            }
            if !objects.is_empty() {
                // A dump merges files into the counters before it sets its flag.
                let is_written = |object: &ObjectCounts| self.files.is_being_written(&object.name);
                snapshot.may_be_mid_dump |= !was_dumped && objects.iter().any(is_written);
                snapshot.may_be_mid_dump |= layout.is_dumped(&mut memory)? != was_dumped;
                snapshot.modules.push(ModuleCounts { is_dumped: was_dumped, objects });
                self.is_instrumented = true;
            }
        }
        // A program that ended meanwhile would seem to have lost its modules.
        memory.check_alive()?;
        Ok(snapshot)
    }
}
