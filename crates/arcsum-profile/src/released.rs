//! Items of earlier releases that arcsum itself no longer uses.

use arcsum_format::DataFile;
use arcsum_model::{FileProblem, Problem};

use crate::catalog::{Catalog, ObjectId};
use crate::counts::{Counts, FileCounts};
use crate::merge::{Profile, Stack};
use crate::shape::Shape;
use crate::validate::ShapeClaims;

pub type Batch = Counts;

#[derive(Debug)]
pub struct Increment(Counts);

impl Increment {
    pub fn of(batch: &Batch) -> Self {
        Self(batch.clone())
    }
}

impl Stack {
    /// What [`Profile::add_counts`] takes of `stacks`, as one.
    pub fn counts_of<'a>(stacks: impl Iterator<Item = &'a Self>) -> Self {
        Self::unsummed(stacks.flat_map(|stack| stack.runs.iter().cloned()).collect())
    }
}

impl ShapeClaims {
    /// As [`Self::admit_again`].
    pub fn readmit(
        &mut self,
        id: ObjectId,
        data: &DataFile,
        fixed: Option<&Shape>,
        catalog: &Catalog,
    ) -> Option<Result<(), FileProblem>> {
        self.admit_again(&FileCounts::of(id, data), fixed, catalog)
    }
}

impl Profile {
    /// Adds the increment's batch. It never returns false, since [`Self::add`] makes room.
    pub fn add_increment(&mut self, increment: &Increment, weight: u64) -> Result<bool, Problem> {
        self.add(&increment.0, weight).map(|()| true)
    }

    /// Takes in the objects and functions of `batch`, without their counts.
    pub fn make_room_for(&mut self, batch: &Batch) {
        for file in &batch.files {
            self.room_for(file);
        }
    }

    /// This is always true, since [`Self::add_counts`] makes room.
    pub fn has_room_for(&self, _stack: &Stack) -> bool {
        true
    }

    /// This is always true, since a stack adds its runs one by one wherever their sum could differ.
    pub fn is_exact_sum_of<'a>(
        &self,
        _before: &Self,
        _stacks: impl Iterator<Item = &'a Stack>,
    ) -> bool {
        true
    }
}
