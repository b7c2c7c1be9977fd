//! The lines that each upload ran. It is made when it is first asked for, so that uploads cost no
//! more for it, and then carried on. Whole pages of it are saved, to outlast the build's unloading.

use arcsum_api::{Labels, Selection, Timestamp};
use arcsum_coverage::{LineIndex, SourceFile, Sources, memory_to_count};
use arcsum_profile::{Catalog, Profile};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::loaded::Build;
use crate::budget::Reservation;
use crate::cache::LargeValues;
use crate::error::Result;
use crate::index::{Layouts, read_notes_files};
use crate::journal::{Parts, RecordedUpload, Records};
use crate::schema::Meta;

/// In positions.
const PAGE: u64 = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UploadLines {
    pub(crate) position: u64,
    pub(crate) time: u64,
    is_consistent: bool,
    pub(crate) labels: Labels,
    /// `None` if it has been compacted.
    pub(crate) lines: Option<RoaringBitmap>,
}

impl UploadLines {
    pub(crate) fn is_in(&self, selection: &Selection) -> bool {
        selection.admits(&self.labels)
            && selection.admits_time(Timestamp::from_nanos(self.time))
            && (self.is_consistent || !selection.consistent)
    }

    fn memory(&self) -> u64 {
        let of_labels: usize =
            self.labels.iter().map(|(key, value)| 50 + key.len() + value.len()).sum();
        (700 + of_labels + self.lines.as_ref().map_or(0, RoaringBitmap::serialized_size)) as u64
    }
}

#[derive(Serialize, Deserialize)]
struct Page {
    /// Of its last record, and the last record of notes that its lines are numbered by.
    fingerprint: u32,
    notes_position: u64,
    uploads: Vec<UploadLines>,
}

pub(crate) struct RunLines {
    pub(crate) index: LineIndex,
    pub(super) notes_position: u64,
    pub(crate) position: u64,
    pub(crate) uploads: Vec<UploadLines>,
    memory: Reservation,
}

impl RunLines {
    /// With no uploads yet. The records at `notes_records` gave `catalog`.
    pub(super) fn new(build: &Build, notes_records: &[u64], catalog: &Catalog) -> Result<Self> {
        let (records, budget) = (&*build.journal, &build.budget);
        let notes = read_notes_files(records, notes_records, catalog, |_| true, budget)?;
        let mut memory =
            budget.reserve(memory_to_count(&Profile::default().entries(catalog), &notes))?;
        let sources =
            Sources::of_stored(build.source_records.read(records, notes_records, &mut memory)?)?
                .files;
        memory.add(sources.iter().map(SourceFile::memory_to_index).sum())?;
        let index = LineIndex::new(catalog, &notes, &sources);
        memory.set(index.memory());
        Ok(Self {
            index,
            notes_position: notes_records.last().copied().unwrap_or(0),
            position: 0,
            uploads: Vec::new(),
            memory,
        })
    }

    pub(crate) fn memory(&self) -> u64 {
        self.uploads.iter().map(UploadLines::memory).sum()
    }

    fn push(&mut self, upload: UploadLines) -> Result<()> {
        self.memory.add(upload.memory())?;
        self.uploads.push(upload);
        Ok(())
    }

    /// After an error it is not to be used.
    pub(super) fn advance(
        &mut self,
        records: &dyn Records,
        head: u64,
        catalog: &Catalog,
        layouts: &Layouts,
        files: &LargeValues,
    ) -> Result<()> {
        while self.position < head {
            let (start, notes_position) =
                (self.position - self.position % PAGE, self.notes_position);
            let (name, end) = (format!("lines-{start}"), start + PAGE);
            let saved =
                (self.position == start && end <= head).then(|| files.get::<Page>(&name)).flatten();
            match saved {
                Some(page)
                    if page.notes_position == notes_position
                        && page.fingerprint == records.fingerprint(end)? =>
                {
                    page.uploads.into_iter().try_for_each(|upload| self.push(upload))?;
                }
                _ => {
                    self.read(records, head.min(end), catalog, layouts)?;
                    if end <= head {
                        let uploads = self.uploads
                            [self.uploads.partition_point(|upload| upload.position <= start)..]
                            .into();
                        files.put(
                            &name,
                            &Page {
                                fingerprint: records.fingerprint(end)?,
                                notes_position,
                                uploads,
                            },
                        );
                    }
                }
            }
            self.position = head.min(end);
        }
        Ok(())
    }

    fn read(
        &mut self,
        records: &dyn Records,
        through: u64,
        catalog: &Catalog,
        layouts: &Layouts,
    ) -> Result<()> {
        let budget = self.memory.budget().clone();
        records.read(self.position + 1..=through, Parts::All, &mut |position, record| {
            let meta = Meta::decode(&record.meta)?;
            let Some(recorded @ RecordedUpload { time, upload, .. }) =
                RecordedUpload::of(position, &meta)
            else {
                return Ok(());
            };
            let counts = (!record.payload.is_empty())
                .then(|| layouts.counts(recorded, &record.payload, &budget))
                .transpose()?;
            let lines = counts.map(|counts| self.index.lines_of_counts(&counts, catalog));
            self.push(UploadLines {
                position,
                time,
                is_consistent: upload.consistent,
                labels: upload.labels.clone(),
                lines,
            })
        })
    }
}
