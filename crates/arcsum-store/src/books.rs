//! A build's ledger, notes and ids, which move forward together.

use std::sync::Arc;

use arcsum_profile::{Catalog, Object};

use crate::Result;
use crate::error::damaged;
use crate::ids::IdIndex;
use crate::journal::{Parts, Records};
use crate::ledger::Ledger;
use crate::record::{Event, Meta, NotesMeta};

#[derive(Default)]
pub(crate) struct Books {
    pub(crate) ledger: Ledger,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) ids: IdIndex,
}

/// A record as the books need it, with any parsing already done.
pub(crate) struct Posting<'a> {
    meta: &'a Meta,
    objects: Vec<Arc<Object>>,
}

impl<'a> Posting<'a> {
    /// `payload` is asked for only by notes.
    pub(crate) fn new(
        meta: &'a Meta,
        payload: impl FnOnce() -> Result<bytes::Bytes>,
    ) -> Result<Self> {
        let objects = match &meta.event {
            Event::Notes(notes) => parse_objects(notes, &payload()?)?,
            _ => Vec::new(),
        };
        Ok(Self { meta, objects })
    }
}

fn parse_objects(notes: &NotesMeta, payload: &[u8]) -> Result<Vec<Arc<Object>>> {
    notes
        .files(payload)?
        .iter()
        .map(|bytes| Object::parse(bytes).map(Arc::new).map_err(damaged))
        .collect()
}

fn extend_catalog(catalog: &mut Catalog, notes: &NotesMeta, objects: Vec<Arc<Object>>) {
    for ((path, _), object) in notes.added.iter().zip(objects) {
        catalog.add(path.clone(), object);
    }
    for (id, path) in &notes.renamed {
        catalog.rename(*id, path.clone());
    }
    if notes.ignore_stamps {
        catalog.ignore_stamps();
    }
}

/// Visits the notes records at `positions`, each with its payload.
pub(crate) fn read_notes(
    records: &dyn Records,
    positions: &[u64],
    mut visit: impl FnMut(&NotesMeta, &[u8]) -> Result<()>,
) -> Result<()> {
    positions.iter().try_for_each(|&position| {
        let record = records.read_one(position, Parts::All)?;
        match Meta::decode(&record.meta)?.event {
            Event::Notes(notes) => visit(&notes, &record.payload),
            _ => Err(damaged(format!("record {position} should hold notes"))),
        }
    })
}

pub(crate) fn read_catalog(records: &dyn Records, positions: &[u64]) -> Result<Arc<Catalog>> {
    let mut catalog = Catalog::default();
    read_notes(records, positions, |notes, payload| {
        extend_catalog(&mut catalog, notes, parse_objects(notes, payload)?);
        Ok(())
    })?;
    Ok(Arc::new(catalog))
}

impl Books {
    /// A writer and a reader may both bring the same record, so one already posted is passed over.
    pub(crate) fn post(&mut self, position: u64, posting: Posting<'_>) -> Result<()> {
        if position != self.ledger.position + 1 {
            return Ok(());
        }
        self.ledger.apply(posting.meta)?;
        match &posting.meta.event {
            Event::Notes(notes) => {
                extend_catalog(Arc::make_mut(&mut self.catalog), notes, posting.objects)
            }
            Event::Upload(upload) => self.ids.insert(&upload.id, position),
            _ => {}
        }
        Ok(())
    }
}
