//! Splits a `gcfn` stream: named data files end to end, as embedded targets send them.

use bytes::Bytes;

use crate::cursor::{Cursor, Result};
use crate::{Cause, DataFile, FileKind, FormatError, tag};

/// One data file of a stream. A name may recur.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamEntry {
    pub name: Bytes,
    pub data: Bytes,
}

pub fn is_stream(bytes: &[u8]) -> bool {
    FileKind::of(bytes) == FileKind::Stream
}

/// Offsets in an error count from the start of the stream.
pub fn split_stream(stream: &Bytes) -> Result<Vec<StreamEntry>> {
    let mut entries = Vec::new();
    let mut offset = 0;
    while offset < stream.len() {
        let shift = |by: usize| {
            move |error: FormatError| FormatError { offset: error.offset + by, ..error }
        };
        let mut cursor =
            Cursor::open(&stream[offset..], FileKind::Stream).map_err(shift(offset))?;
        let name = stream.slice_ref(cursor.string("a file name").map_err(shift(offset))?);
        offset += cursor.offset();
        let length = data_length(&stream[offset..]).map_err(shift(offset))?;
        let data = stream.slice(offset..offset + length);
        DataFile::parse(data.clone()).map_err(shift(offset))?;
        offset += length;
        entries.push(StreamEntry { name, data });
    }
    Ok(entries)
}

/// Walks the records to the terminator, so that parsing copies no more than the one file.
fn data_length(bytes: &[u8]) -> Result<usize> {
    if bytes.is_empty() {
        return Err(Cause::Truncated { what: "a data file", needed: 8, left: 0 }.at(0));
    }
    let mut cursor = Cursor::open(bytes, FileKind::Data)?;
    cursor.take(if cursor.dialect.has_header_checksum() { 8 } else { 4 }, "the header")?;
    while cursor.word("a record tag")? != tag::END {
        if cursor.clone().word("a record")?.cast_signed() < 0 {
            cursor.word("a record")?;
        } else {
            cursor.body("a record")?;
        }
    }
    Ok(cursor.offset())
}
