//! Counter records of any number of files, copied end to end.

use std::ops::Range;

use crate::{CounterKind, Counters, DataFile, PlacedRecord, SiteLayout};

/// It is read from start to end and freed in two pieces, which suits handing it to another core.
#[derive(Debug, Default)]
pub struct PackedRecords {
    records: Vec<Record>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    function: u32,
    size: u32,
    length: u32,
    place: u8,
    kind: CounterKind,
    layout: SiteLayout,
}

/// Where the records of one file are.
#[derive(Clone, Debug)]
pub struct PackedFile {
    records: Range<usize>,
    first_byte: usize,
}

impl PackedRecords {
    pub fn with_room_for<'a>(files: impl Iterator<Item = &'a DataFile>) -> Self {
        let (mut records, mut bytes) = (0, 0);
        for record in files.flat_map(|file| &file.0.stored) {
            (records, bytes) = (records + 1, bytes + (record.end - record.start) as usize);
        }
        Self { records: Vec::with_capacity(records), bytes: Vec::with_capacity(bytes) }
    }

    pub fn push(&mut self, file: &DataFile) -> PackedFile {
        let (first_record, first_byte) = (self.records.len(), self.bytes.len());
        for PlacedRecord { function, place, counters } in file.stored_records() {
            let Counters { kind, layout, len: size, bytes } = counters;
            self.records.push(Record {
                function: function as u32,
                size,
                length: bytes.len() as u32,
                place: place as u8,
                kind,
                layout,
            });
            self.bytes.extend_from_slice(bytes);
        }
        PackedFile { records: first_record..self.records.len(), first_byte }
    }

    /// What [`DataFile::stored_records`] gave for that file.
    pub fn get(&self, file: &PackedFile) -> impl Iterator<Item = PlacedRecord<'_>> {
        let mut rest = self.bytes.get(file.first_byte..).unwrap_or_default();
        self.records.get(file.records.clone()).unwrap_or_default().iter().map_while(move |record| {
            let Record { function, size, length, place, kind, layout } = *record;
            let counters =
                Counters { kind, layout, len: size, bytes: rest.split_off(..length as usize)? };
            Some(PlacedRecord { function: function as usize, place: place.into(), counters })
        })
    }
}
