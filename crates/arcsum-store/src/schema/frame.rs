//! What a record of notes holds besides the notes. It leads the payload as a skippable zstd frame,
//! which a reader that does not know it passes over.

use bytes::BufMut;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{compress, decode, decompress_whole, encode};
use crate::error::{Result, damaged, unavailable};

const VERSION: u8 = 1;

/// An item of a list that such a frame holds.
pub(crate) trait Framed: Serialize + DeserializeOwned {
    /// One of those that zstd keeps for skippable frames.
    const MAGIC: u32;

    /// Empty if there are none.
    fn frame(all: &[Self]) -> Result<Vec<u8>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let (mut frame, content) =
            (Self::MAGIC.to_le_bytes().to_vec(), compress(&[&encode(VERSION, &all)?])?);
        frame.put_u32_le(content.len().try_into().map_err(unavailable)?);
        frame.extend(content);
        Ok(frame)
    }

    fn in_payload(payload: &[u8]) -> Result<Vec<Self>> {
        let Some(frame) = payload.strip_prefix(&Self::MAGIC.to_le_bytes()) else {
            return Ok(Vec::new());
        };
        let content = frame
            .split_first_chunk()
            .and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize));
        decode(VERSION, &decompress_whole(content.ok_or_else(|| damaged("a frame is cut short"))?)?)
    }
}
