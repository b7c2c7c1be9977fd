//! Bytes at the front of a zstd file, in a frame that every decoder passes over.

use std::io::{self, BufRead, Read};

/// One of the magic numbers of a skippable frame.
const MAGIC: [u8; 4] = 0x184d_2a5a_u32.to_le_bytes();

pub fn frame(preface: &[u8]) -> Vec<u8> {
    [&MAGIC[..], &(preface.len() as u32).to_le_bytes(), preface].concat()
}

/// Leaves `reader` at what follows. `None` if there is no preface.
pub fn read(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let Some(&[a, b, c, d, ..]) = reader.fill_buf()?.strip_prefix(&MAGIC) else { return Ok(None) };
    reader.consume(8);
    let mut preface = Vec::new();
    reader.take(u32::from_le_bytes([a, b, c, d]).into()).read_to_end(&mut preface)?;
    Ok(Some(preface))
}
