//! Source files, which go with a record of notes that has no notes.

use arcsum_coverage::SourceFile;
use serde::{Deserialize, Serialize};

use super::frame::Framed;

/// Nothing here may change. A later one replaces an earlier one with its path.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredSource {
    path: String,
    name: String,
    #[serde(with = "serde_bytes")]
    text: Vec<u8>,
}

impl Framed for StoredSource {
    const MAGIC: u32 = 0x184d_2a52;
}

impl From<SourceFile> for StoredSource {
    fn from(SourceFile { path, name, text }: SourceFile) -> Self {
        Self { path, name, text }
    }
}

impl From<StoredSource> for SourceFile {
    fn from(StoredSource { path, name, text }: StoredSource) -> Self {
        Self { path, name, text }
    }
}
