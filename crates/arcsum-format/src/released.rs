//! Items of earlier releases that arcsum itself no longer uses.

use crate::{DataFile, FileRecord};

pub type PlacedRecord<'a> = FileRecord<'a>;

/// The counter records of any number of files.
#[derive(Debug, Default)]
pub struct PackedRecords(Vec<DataFile>);

/// Stands for one file of a [`PackedRecords`].
#[derive(Clone, Debug)]
pub struct PackedFile(usize);

impl PackedRecords {
    pub fn with_room_for<'a>(files: impl Iterator<Item = &'a DataFile>) -> Self {
        Self(Vec::with_capacity(files.count()))
    }

    pub fn push(&mut self, file: &DataFile) -> PackedFile {
        self.0.push(file.clone());
        PackedFile(self.0.len() - 1)
    }

    /// What [`DataFile::stored_records`] gave for that file.
    pub fn get(&self, file: &PackedFile) -> impl Iterator<Item = FileRecord<'_>> {
        self.0.get(file.0).into_iter().flat_map(DataFile::stored_records)
    }
}
