use arcsum_format::Version;

use crate::counts::Counts;
use crate::ledger::Gap;

/// The counters of a process at one time.
#[derive(Default)]
pub struct Reading {
    pub(crate) modules: Vec<ModuleCounts>,
    pub(crate) unsupported: Option<Version>,
    /// All that the totals have missed so far, oldest first.
    pub(crate) gaps: Vec<Gap>,
}

/// Those of the executable, or of one shared library.
#[derive(Clone)]
pub(crate) struct ModuleCounts {
    /// The runtime has written them out, and not reset them since.
    pub(crate) is_dumped: bool,
    /// In the order in which it writes them.
    pub(crate) objects: Vec<ObjectCounts>,
}

#[derive(Clone)]
pub(crate) struct ObjectCounts {
    pub(crate) name: Vec<u8>,
    pub(crate) counts: Counts,
    pub(crate) content: Content,
}

/// What an object's counts stand for.
#[derive(Clone)]
pub(crate) enum Content {
    /// The memory as it is. A dump may have added other runs' counts to it.
    Unwatched,
    /// The memory as it is, with only this process's counts.
    Own,
    /// All that the process has counted, across dumps, resets and unloading. Its files add nothing.
    Total { in_memory: Option<Counts> },
}

impl Reading {
    pub fn objects(&self) -> usize {
        self.modules.iter().map(|module| module.objects.len()).sum()
    }

    /// A compiler whose counters are there too, and could not be read.
    pub fn unsupported(&self) -> Option<Version> {
        self.unsupported
    }
}

impl ModuleCounts {
    pub(crate) fn counts(&self) -> impl Iterator<Item = &Counts> {
        self.objects.iter().map(|object| &object.counts)
    }

    /// Whether both are of one executable or library.
    pub(crate) fn has_objects_of(&self, other: &Self) -> bool {
        self.objects.len() == other.objects.len()
            && self.objects.iter().zip(&other.objects).all(|(own, other)| {
                own.name == other.name && own.counts.header == other.counts.header
            })
    }
}

pub(crate) fn base_name(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}
