//! A batch's counts without its files, in a few large pieces. An upload is checked on one core and
//! added on another, where hundreds of small pieces would each cost a cache miss.

use std::ops::Range;

use arcsum_format::{CounterKind, PackedFile, PackedRecords, Summary};
use arcsum_model::Problem;

use super::object::ObjectTotal;
use super::profile::{Profile, other_shape};
use crate::{Batch, ObjectId};

#[derive(Debug)]
pub struct Increment {
    files: Vec<FileIncrement>,
    records: PackedRecords,
    /// For each file, the positions that have no function.
    absent: Vec<usize>,
}

#[derive(Debug)]
struct FileIncrement {
    object: ObjectId,
    summary: Summary,
    functions: usize,
    kinds: KindSet,
    absent: Range<usize>,
    records: PackedFile,
}

#[derive(Debug, PartialEq, Eq)]
struct KindSet(u32);

impl KindSet {
    fn of(kinds: &[CounterKind]) -> Self {
        Self(kinds.iter().fold(0, |set, &kind| set | 1 << kind as u32))
    }
}

impl Increment {
    pub fn of(batch: &Batch) -> Self {
        let mut records = PackedRecords::with_room_for(batch.files.iter().map(|file| &file.data));
        let (mut files, mut absent) = (Vec::with_capacity(batch.files.len()), Vec::new());
        for file in &batch.files {
            let (functions, first_absent) = (file.data.functions(), absent.len());
            absent.extend(
                functions
                    .clone()
                    .enumerate()
                    .filter(|(_, function)| function.is_none())
                    .map(|(position, _)| position),
            );
            files.push(FileIncrement {
                object: file.object,
                summary: file.summary.clone(),
                functions: functions.len(),
                kinds: KindSet::of(file.data.kinds()),
                absent: first_absent..absent.len(),
                records: records.push(&file.data),
            });
        }
        Self { files, records, absent }
    }
}

impl Profile {
    /// As [`Self::add`] of its batch. If that has an object or a function that is new here, it
    /// changes nothing and returns false.
    pub fn add_increment(&mut self, increment: &Increment, weight: u64) -> Result<bool, Problem> {
        let has_room = |file: &FileIncrement| {
            self.get(file.object).is_some_and(|total| {
                total.functions.len() == file.functions
                    && KindSet::of(&total.kinds) == file.kinds
                    && total.has_all_but(&increment.absent[file.absent.clone()])
            })
        };
        if !increment.files.iter().all(has_room) {
            return Ok(false);
        }
        for file in &increment.files {
            let total = self
                .objects
                .get_mut(file.object.index())
                .and_then(Option::as_mut)
                .ok_or_else(other_shape)?;
            ObjectTotal::change(total)
                .add_records(increment.records.get(&file.records), &file.summary, weight)
                .ok_or_else(other_shape)?;
        }
        Ok(true)
    }
}
