//! Lists that a record of notes holds besides the notes. Each leads the payload as a skippable zstd
//! frame, so that an earlier release passes over it.

use bytes::BufMut;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{compress, decode, decompress_whole, encode, stated_length};
use crate::error::{Result, damaged, unavailable};

const VERSION: u8 = 1;

/// An item of a list that such a frame holds.
pub(crate) trait Framed: Serialize + DeserializeOwned {
    /// One of the magic numbers that zstd reserves for skippable frames.
    const MAGIC: u32;

    /// Encodes `all` as a frame, or as no bytes if the list is empty.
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

    /// The memory for the payload, and for its list both encoded and decoded.
    fn memory_to_read(payload: &[u8]) -> u64 {
        let length = packed_content(payload, Self::MAGIC).ok().flatten().and_then(stated_length);
        length.unwrap_or(0).saturating_mul(2).saturating_add(payload.len() as u64)
    }

    fn in_payload(payload: &[u8]) -> Result<Vec<Self>> {
        let Some(packed) = packed_content(payload, Self::MAGIC)? else { return Ok(Vec::new()) };
        decode(VERSION, &decompress_whole(packed)?)
    }
}

/// `None` unless the payload starts with such a frame.
fn packed_content(payload: &[u8], magic: u32) -> Result<Option<&[u8]>> {
    let Some(frame) = payload.strip_prefix(&magic.to_le_bytes()) else { return Ok(None) };
    let content = frame
        .split_first_chunk()
        .and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize));
    content.map(Some).ok_or_else(|| damaged("a frame is cut short"))
}
