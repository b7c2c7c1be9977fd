//! The value sites that go with a record of notes. They lead its payload as a skippable zstd
//! frame, which a reader that does not know them passes over.

use arcsum_api::{FilePath, ObjectPath};
use bytes::BufMut;
use serde::{Deserialize, Serialize};

use super::codec::{compress, decode, decompress_whole, encode};
use crate::error::{Result, damaged, unavailable};

const FRAME_MAGIC: [u8; 4] = 0x184d_2a51_u32.to_le_bytes();
const VERSION: u8 = 1;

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

    /// Empty if there are none.
    pub(crate) fn frame(all: &[Self]) -> Result<Vec<u8>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let (mut frame, content) = (FRAME_MAGIC.to_vec(), compress(&[&encode(VERSION, &all)?])?);
        frame.put_u32_le(content.len().try_into().map_err(unavailable)?);
        frame.extend(content);
        Ok(frame)
    }

    pub(crate) fn in_payload(payload: &[u8]) -> Result<Vec<Self>> {
        let Some(frame) = payload.strip_prefix(&FRAME_MAGIC) else { return Ok(Vec::new()) };
        let content = frame
            .split_first_chunk()
            .and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize));
        decode(
            VERSION,
            &decompress_whole(content.ok_or_else(|| damaged("value sites are cut short"))?)?,
        )
    }
}
