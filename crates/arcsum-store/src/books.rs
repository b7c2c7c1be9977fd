//! A build's ledger, notes and ids, which move forward together.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_api::File;
use arcsum_profile::{Catalog, Object};
use bytes::Bytes;

use crate::Result;
use crate::error::damaged;
use crate::ids::IdIndex;
use crate::journal::{Parts, Records};
use crate::ledger::Ledger;
use crate::record::{Event, Meta};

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
    pub(crate) fn new(meta: &'a Meta, payload: impl FnOnce() -> Result<Bytes>) -> Result<Self> {
        let objects = match meta.event.notes() {
            Some(notes) => parse_objects(&notes.files(&payload()?)?)?,
            None => Vec::new(),
        };
        Ok(Self { meta, objects })
    }
}

fn parse_objects(files: &[Bytes]) -> Result<Vec<Arc<Object>>> {
    files.iter().map(|bytes| Object::parse(bytes).map(Arc::new).map_err(damaged)).collect()
}

fn extend_catalog(catalog: &mut Catalog, event: &Event, objects: Vec<Arc<Object>>) {
    let Some(notes) = event.notes() else { return };
    for ((path, _), object) in notes.added.iter().zip(objects) {
        if let Event::WholeNotes(_) = event {
            catalog.complete(path, object);
        } else {
            catalog.add(path.clone(), object);
        }
    }
    for (id, path) in &notes.renamed {
        catalog.rename(*id, path.clone());
    }
    if notes.ignore_stamps {
        catalog.ignore_stamps();
    }
}

/// Visits the notes records at `positions`, each with the bytes of its files.
fn read_notes(
    records: &dyn Records,
    positions: &[u64],
    mut visit: impl FnMut(&Event, Vec<Bytes>) -> Result<()>,
) -> Result<()> {
    for &position in positions {
        let record = records.read_one(position, Parts::All)?;
        let event = Meta::decode(&record.meta)?.event;
        let notes =
            event.notes().ok_or_else(|| damaged(format!("record {position} should hold notes")))?;
        visit(&event, notes.files(&record.payload)?)?;
    }
    Ok(())
}

pub(crate) fn read_catalog(records: &dyn Records, positions: &[u64]) -> Result<Arc<Catalog>> {
    let mut catalog = Catalog::default();
    read_notes(records, positions, |event, files| {
        extend_catalog(&mut catalog, event, parse_objects(&files)?);
        Ok(())
    })?;
    Ok(Arc::new(catalog))
}

/// The notes file of each object of `catalog`, which the records at `positions` gave.
pub(crate) fn read_notes_files(
    records: &dyn Records,
    positions: &[u64],
    catalog: &Catalog,
) -> Result<Vec<File>> {
    let (mut registered, mut completed) = (Vec::new(), HashMap::new());
    read_notes(records, positions, |event, files| {
        match event {
            Event::WholeNotes(notes) => {
                completed.extend(notes.added.iter().map(|(path, _)| path.clone()).zip(files))
            }
            _ => registered.extend(files),
        }
        Ok(())
    })?;
    let files = catalog.iter().zip(registered).map(|((_, path, _), bytes)| File {
        path: path.notes_file(),
        bytes: completed.remove(path).unwrap_or(bytes),
    });
    Ok(files.collect())
}

impl Books {
    /// A writer and a reader may both bring the same record, so one already posted is passed over.
    pub(crate) fn post(&mut self, position: u64, posting: Posting<'_>) -> Result<()> {
        if position != self.ledger.position + 1 {
            return Ok(());
        }
        self.ledger.apply(posting.meta)?;
        match &posting.meta.event {
            event @ (Event::Notes(_) | Event::WholeNotes(_)) => {
                extend_catalog(Arc::make_mut(&mut self.catalog), event, posting.objects)
            }
            Event::Upload(upload) => self.ids.insert(&upload.id, position),
            _ => {}
        }
        Ok(())
    }
}
