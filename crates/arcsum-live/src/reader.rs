//! Finds the instrumented modules of one address space, and copies their counters as they are.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use arcsum_format::Version;
use procfs::process::{FDTarget, Process};

use crate::descriptors::{Layout, Root};
use crate::error::{ReadError, Result};
use crate::memory::Memory;
use crate::modules::{Module, ModuleId, private_mappings};
use crate::reading::{Content, ModuleCounts, ObjectCounts};

/// Its files stand for the address space that they were opened on. So they never show another
/// program, and go on working if the process changes its user.
pub(crate) struct Reader {
    pub(crate) process: i32,
    memory: File,
    maps: File,
    layouts: HashMap<ModuleId, Arc<Layout>>,
}

/// The modules with counters, at one moment.
pub(crate) struct Survey<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) modules: Vec<Instrumented>,
    pub(crate) unsupported: Option<Version>,
}

pub(crate) struct Instrumented {
    pub(crate) module: Module,
    pub(crate) layout: Arc<Layout>,
}

/// The id of a thread that lives, since the first may have ended before the others.
pub(crate) fn living_thread(process: i32) -> i32 {
    let tasks = Process::new(process).and_then(|process| process.tasks()).into_iter().flatten();
    let living = tasks.flatten().find(|task| task.stat().is_ok_and(|stat| stat.state != 'Z'));
    living.map_or(process, |task| task.tid)
}

fn open_file(process: i32, name: &str) -> io::Result<File> {
    File::open(format!("/proc/{}/{name}", living_thread(process)))
}

impl Reader {
    pub(crate) fn open(process: i32) -> io::Result<Self> {
        let (memory, maps) = (open_file(process, "mem")?, open_file(process, "maps")?);
        Ok(Self { process, memory, maps, layouts: HashMap::new() })
    }

    /// One of the process's files under `/proc`.
    pub(crate) fn read_file(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        open_file(self.process, name)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Spares a forked child the search for its counters.
    pub(crate) fn take_after(&mut self, parent: &Self) {
        self.layouts.clone_from(&parent.layouts);
    }

    /// Whether it seems to be in the middle of a dump.
    pub(crate) fn has_data_file_open(&self) -> bool {
        let descriptors = Process::new(living_thread(self.process)).and_then(|thread| thread.fd());
        descriptors.into_iter().flatten().flatten().any(|open| {
            matches!(&open.target, FDTarget::Path(path) if path.extension().is_some_and(|it| it == "gcda"))
        })
    }

    fn read_maps(&mut self) -> Result<Vec<u8>> {
        let mut maps = Vec::new();
        if self.maps.rewind().and_then(|()| self.maps.read_to_end(&mut maps)).is_err() {
            // The thread that it was opened through has ended.
            self.maps = open_file(self.process, "maps").map_err(|_| ReadError::Ended)?;
            maps.clear();
            self.maps.read_to_end(&mut maps).map_err(|_| ReadError::Ended)?;
        }
        if maps.is_empty() { Err(ReadError::Ended) } else { Ok(maps) }
    }

    /// All modules, with or without counters.
    pub(crate) fn modules(&mut self) -> Result<(Memory<'_>, Vec<Module>)> {
        let maps = self.read_maps()?;
        Ok(modules_in(&maps, &self.memory))
    }

    /// Calls `look`, and once more if that finds damage: a running program may map or unmap memory
    /// after its mappings were listed.
    pub(crate) fn survey<T>(&mut self, look: impl Fn(&mut Survey<'_>) -> Result<T>) -> Result<T> {
        match self.survey_once(&look) {
            Err(ReadError::Damaged) => {
                self.layouts.clear();
                self.survey_once(&look)
            }
            other => other,
        }
    }

    fn survey_once<T>(&mut self, look: &impl Fn(&mut Survey<'_>) -> Result<T>) -> Result<T> {
        let maps = self.read_maps()?;
        let (memory, modules) = modules_in(&maps, &self.memory);
        self.layouts.retain(|id, _| modules.iter().any(|module| module.id == *id));
        let mut survey = Survey { memory, modules: Vec::new(), unsupported: None };
        for module in modules {
            let layout = match self.layouts.get(&module.id) {
                Some(layout) => layout.clone(),
                None => Arc::new(Layout::find(&module, &mut survey.memory)?),
            };
            if layout.root.is_some() {
                self.layouts.insert(module.id, layout.clone());
            }
            survey.unsupported = survey.unsupported.or(layout.unsupported);
            if !layout.objects.is_empty() {
                survey.modules.push(Instrumented { module, layout });
            }
        }
        let found = look(&mut survey)?;
        // A program that ended meanwhile would seem to have lost its modules.
        survey.memory.check_alive().map(|()| found)
    }
}

fn modules_in<'a>(maps: &[u8], source: &'a File) -> (Memory<'a>, Vec<Module>) {
    let mappings = private_mappings(maps);
    let ranges = mappings.iter().map(|mapping| mapping.range.clone()).collect();
    let mut memory = Memory::new(source, ranges);
    let modules = mappings.iter().filter_map(|mapping| Module::at(mapping, &mut memory)).collect();
    (memory, modules)
}

/// A module's counters as they are in memory.
pub(crate) struct ModuleReading {
    pub(crate) id: ModuleId,
    /// `None` while it is being loaded.
    pub(crate) root: Option<Root>,
    pub(crate) counts: ModuleCounts,
}

impl Survey<'_> {
    pub(crate) fn read(
        &mut self,
        is_wanted: impl Fn(ModuleId) -> bool,
    ) -> Result<Vec<ModuleReading>> {
        let mut readings = Vec::new();
        for Instrumented { module, layout } in
            self.modules.iter().filter(|it| is_wanted(it.module.id))
        {
            let mut objects = Vec::new();
            for object in &layout.objects {
                let (name, counts) = (object.name.clone(), object.read(&mut self.memory)?);
                objects.push(ObjectCounts { name, counts, content: Content::Unwatched });
            }
            // A dump merges files into the counters before it sets its flag, so the flag is read last.
            self.memory.forget_pages();
            let counts = ModuleCounts { is_dumped: layout.is_dumped(&mut self.memory)?, objects };
            readings.push(ModuleReading { id: module.id, root: layout.root, counts });
        }
        Ok(readings)
    }

    /// The roots that are dumped or reset together with `member`, in that order.
    pub(crate) fn chain_of(&mut self, member: Root) -> Result<Vec<Root>> {
        let mut links = Vec::new();
        for root in self.modules.iter().filter_map(|module| module.layout.root) {
            links.push(Link { root, next: root.next(&mut self.memory)? });
        }
        let mut chain = vec![member];
        for _ in 1..links.len() {
            let is_new = |link: &&Link| !chain.contains(&link.root);
            let after_last =
                links.iter().find(|link| Some(&link.root) == chain.last()).map(|link| link.next);
            if let Some(before) = links.iter().filter(is_new).find(|link| link.next == chain[0]) {
                chain.insert(0, before.root);
            } else if let Some(after) =
                links.iter().filter(is_new).find(|link| Some(link.root) == after_last)
            {
                chain.push(after.root);
            }
        }
        Ok(chain)
    }
}

struct Link {
    root: Root,
    next: Root,
}
