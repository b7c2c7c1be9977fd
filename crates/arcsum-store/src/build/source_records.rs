//! A build's source files, read from the records that have their latest versions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arcsum_coverage::SourceFile;
use parking_lot::Mutex;

use crate::budget::Reservation;
use crate::error::Result;
use crate::journal::{Parts, Records};
use crate::schema::{Framed, Meta, StoredSource};

/// The paths of the source files in each record of notes that has been read, by its position.
#[derive(Default)]
pub(super) struct SourceRecords(Mutex<HashMap<u64, Arc<[String]>>>);

impl SourceRecords {
    /// Those of the records at `positions`, sorted by path. `memory` grows by what they take.
    pub(super) fn read(
        &self,
        records: &dyn Records,
        positions: &[u64],
        memory: &mut Reservation,
    ) -> Result<Vec<SourceFile>> {
        let mut latest = BTreeMap::new();
        for &position in positions.iter().rev() {
            let paths = self.0.lock().get(&position).cloned();
            if paths.is_some_and(|paths| paths.iter().all(|path| latest.contains_key(path))) {
                continue;
            }
            let meta = Meta::decode(&records.read_one(position, Parts::Meta)?.meta)?;
            let mut paths = Vec::new();
            if meta.event.notes().is_some_and(|notes| notes.added.is_empty()) {
                let payload = records.read_one(position, Parts::All)?.payload;
                let _decoding = memory.budget().reserve(StoredSource::memory_to_read(&payload))?;
                for source in StoredSource::in_payload(&payload)?.into_iter().rev() {
                    let source = SourceFile::from(source);
                    paths.push(source.path.clone());
                    if !latest.contains_key(&source.path) {
                        memory.add(source.memory())?;
                        latest.insert(source.path.clone(), source);
                    }
                }
            }
            self.0.lock().insert(position, paths.into());
        }
        Ok(latest.into_values().collect())
    }
}
