//! The value sites that go with a record of notes.

use arcsum_api::{FilePath, ObjectPath};
use serde::{Deserialize, Serialize};

use super::frame::Framed;

/// Nothing here may change.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredSites {
    notes_file: Vec<u8>,
    /// For each function that was emitted, the sizes of its records of GCC's kinds 1 to 6.
    pub(crate) functions: Vec<Option<[u32; 6]>>,
}

impl StoredSites {
    pub(crate) fn new(path: &ObjectPath, functions: &[Option<[u32; 6]>]) -> Self {
        Self { notes_file: path.notes_file().as_bytes().into(), functions: functions.into() }
    }

    pub(crate) fn path(&self) -> Option<ObjectPath> {
        ObjectPath::of(&FilePath::new(&self.notes_file)).ok()
    }
}

impl Framed for StoredSites {
    const MAGIC: u32 = 0x184d_2a51;
}
