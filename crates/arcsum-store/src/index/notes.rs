//! A build's notes, read from its records.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_api::File;
use arcsum_profile::{Catalog, Object};
use bytes::Bytes;

use crate::error::{Result, damaged};
use crate::journal::{Parts, Records};
use crate::schema::{AddedNotes, Event, Meta};

pub(super) fn parse_objects(files: &[Bytes]) -> Result<Vec<Arc<Object>>> {
    files.iter().map(|bytes| Object::parse(bytes).map(Arc::new).map_err(damaged)).collect()
}

pub(super) fn extend_catalog(catalog: &mut Catalog, event: &Event, objects: Vec<Arc<Object>>) {
    let Some(notes) = event.notes() else { return };
    for (AddedNotes { path, .. }, object) in notes.added.iter().zip(objects) {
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
                completed.extend(notes.added.iter().map(|file| file.path.clone()).zip(files))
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
