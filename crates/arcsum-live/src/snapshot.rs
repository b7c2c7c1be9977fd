use arcsum_format::Version;

use crate::counts::Counts;
use crate::shared_files::Merged;

/// The counters of a process at one time.
#[derive(Default)]
pub struct Snapshot {
    pub(crate) modules: Vec<ModuleCounts>,
    pub(crate) unsupported: Option<Version>,
    pub(crate) may_be_mid_dump: bool,
}

/// Those of the executable, or of one shared library.
pub(crate) struct ModuleCounts {
    /// The runtime has written them out, and not reset them since.
    pub(crate) is_dumped: bool,
    /// In the order in which it writes them.
    pub(crate) objects: Vec<ObjectCounts>,
}

pub(crate) struct ObjectCounts {
    pub(crate) name: Vec<u8>,
    pub(crate) counts: Counts,
    /// If they have been dumped.
    pub(crate) merged: Merged,
}

impl Snapshot {
    pub fn objects(&self) -> usize {
        self.modules.iter().map(|module| module.objects.len()).sum()
    }

    /// A compiler whose counters are there too, and could not be read.
    pub fn unsupported(&self) -> Option<Version> {
        self.unsupported
    }
}
