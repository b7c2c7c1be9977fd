//! The layouts that a journal's counts are written against. Each is stored once, in the meta of the
//! first upload that needs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcsum_format::DataLayout;
use arcsum_profile::{Counts, ObjectId};
use serde::{Deserialize, Serialize};

use crate::budget::BuildBudget;
use crate::error::Result;
use crate::journal::{Parts, RecordedUpload, Records, StoredUpload};
use crate::schema::NewLayout;

/// The layouts of each object, in journal order. Cloning is cheap, since a clone shares them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layouts {
    by_object: Arc<Vec<Vec<DatedLayout>>>,
    memory: u64,
}

/// A layout that applies from a position until the object's next. An object has more than one only if
/// an upload contradicts the last, as after all its uploads were dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct DatedLayout {
    since: u64,
    /// The layout gains the functions that later uploads bring. Each file says which functions it has,
    /// so earlier uploads still read the same.
    layout: Arc<DataLayout>,
}

pub(crate) struct LoadedUpload {
    pub(crate) upload: StoredUpload,
    pub(crate) counts: Counts,
}

impl Layouts {
    fn at(&self, position: u64, object: ObjectId) -> Option<&Arc<DataLayout>> {
        let all = self.by_object.get(object.index())?;
        let later = all.partition_point(|dated| dated.since <= position);
        Some(&all.get(later.checked_sub(1)?)?.layout)
    }

    /// The layouts that the next record must store in order to hold `counts`.
    pub(crate) fn missing_for(&self, counts: &Counts) -> Vec<NewLayout> {
        let is_known = |object, layout: &DataLayout| {
            self.at(u64::MAX, object).is_some_and(|known| known.covers(layout))
        };
        let mut missing = BTreeMap::new();
        for file in counts.files().iter().filter(|file| !is_known(file.object(), &file.layout())) {
            missing.insert(file.object(), file.layout());
        }
        // One layout must serve all files of an object. The first file's functions win, since a merge
        // takes old clang's extra bytes from that file.
        for file in counts.files().iter().rev() {
            if let Some(layout) = missing.get_mut(&file.object()) {
                *layout = Arc::new(file.layout().filled_from(layout));
            }
        }
        missing.into_iter().map(|(object, layout)| NewLayout { object, layout }).collect()
    }

    /// Adds a layout from the record at `position`. The caller has checked that its object exists.
    pub(super) fn take_in(&mut self, position: u64, new: &NewLayout) {
        let by_object = Arc::make_mut(&mut self.by_object);
        by_object.resize(by_object.len().max(new.object.index() + 1), Vec::new());
        let all = &mut by_object[new.object.index()];
        let grown = all.last().map(|last| last.layout.filled_from(&new.layout));
        match all.last_mut().zip(grown.filter(|grown| grown.covers(&new.layout))) {
            Some((last, grown)) => {
                self.memory = self.memory - last.layout.memory() + grown.memory();
                last.layout = Arc::new(grown);
            }
            None => {
                self.memory += new.layout.memory();
                all.push(DatedLayout { since: position, layout: new.layout.clone() });
            }
        }
    }

    /// Decodes the counts of an upload, which the index must have taken in.
    pub(crate) fn counts(
        &self,
        recorded: RecordedUpload<'_>,
        payload: &[u8],
        budget: &BuildBudget,
    ) -> Result<Counts> {
        let layout_of = |object| self.at(recorded.position, object).cloned();
        recorded.upload.read_counts(payload, layout_of, budget)
    }

    pub(crate) fn load(
        &self,
        records: &dyn Records,
        position: u64,
        budget: &BuildBudget,
    ) -> Result<LoadedUpload> {
        let record = records.read_one(position, Parts::All)?;
        let upload = StoredUpload::decode(position, &record.meta)?;
        let counts = self.counts(upload.recorded(), &record.payload, budget)?;
        Ok(LoadedUpload { upload, counts })
    }

    pub(super) fn memory(&self) -> u64 {
        self.memory
    }
}
