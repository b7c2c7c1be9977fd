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

/// The entries in turn, ending at the first error, whose offset counts from the start of the stream.
pub fn split_stream(stream: &Bytes) -> impl Iterator<Item = Result<StreamEntry>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = Some(std::mem::replace(&mut next, stream.len()))
            .filter(|&start| start < stream.len())?;
        Some(read_entry(stream, start).map(|(entry, end)| {
            next = end;
            entry
        }))
    })
}

/// Reads the entry at `start`, and returns it with the offset of its end.
fn read_entry(stream: &Bytes, start: usize) -> Result<(StreamEntry, usize)> {
    let shift =
        |by: usize| move |error: FormatError| FormatError { offset: error.offset + by, ..error };
    let mut cursor = Cursor::open(&stream[start..], FileKind::Stream).map_err(shift(start))?;
    let name = stream.slice_ref(cursor.string("a file name").map_err(shift(start))?);
    let start = start + cursor.offset();
    let end = start + data_length(&stream[start..]).map_err(shift(start))?;
    let data = stream.slice(start..end);
    DataFile::parse(data.clone()).map_err(shift(start))?;
    Ok((StreamEntry { name, data }, end))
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
