//! A build's notes, read from its records.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcsum_api::{File, ObjectPath};
use arcsum_profile::{Catalog, Object, ValueSites};

use crate::budget::{BuildBudget, Reservation};
use crate::error::{Result, damaged};
use crate::journal::{Parts, Records};
use crate::schema::{AddedNotes, Event, Framed, Meta, NotesMeta, RawRecord, StoredSites};

/// Reserves memory to parse the notes of a request. Their bytes are in the budget already.
pub(crate) fn reserve_to_parse_notes(files: &[File], budget: &BuildBudget) -> Result<Reservation> {
    let held: u64 = files.iter().map(|file| file.bytes.len() as u64).sum();
    let parsed = 2 * held + 1000 * files.len() as u64;
    budget.check_possible(held + parsed)?;
    budget.reserve(parsed)
}

/// What the payload of a record of notes holds.
#[derive(Default)]
pub(super) struct ParsedNotes {
    objects: Vec<Arc<Object>>,
    sites: Vec<StoredSites>,
}

/// `memory` grows by what the parsed notes take.
pub(super) fn parse_payload(
    notes: &NotesMeta,
    payload: &[u8],
    memory: &mut Reservation,
) -> Result<ParsedNotes> {
    let mut objects = Vec::new();
    for bytes in notes.files(payload, memory.budget())? {
        let _parsing = memory.budget().reserve(3 * bytes.len() as u64)?;
        let object = Object::parse(&bytes).map_err(damaged)?;
        memory.add(object.memory())?;
        objects.push(Arc::new(object));
    }
    Ok(ParsedNotes { objects, sites: StoredSites::in_payload(payload)? })
}

pub(super) fn extend_catalog(catalog: &mut Catalog, event: &Event, parsed: ParsedNotes) {
    let Some(notes) = event.notes() else { return };
    for (AddedNotes { path, .. }, object) in notes.added.iter().zip(parsed.objects) {
        if let Event::WholeNotes(_) = event {
            catalog.complete(path, object);
        } else {
            catalog.add(path.clone(), object);
        }
    }
    for stored in parsed.sites {
        let Some((path, object)) =
            stored.path().and_then(|path| catalog.get(catalog.id_of(&path)?))
        else {
            continue;
        };
        if let Some(sites) = ValueSites::from_sizes(stored.functions, object) {
            catalog.set_value_sites(&path.clone(), Arc::new(sites));
        }
    }
    for (id, path) in &notes.renamed {
        catalog.rename(*id, path.clone());
    }
    if notes.ignore_stamps {
        catalog.ignore_stamps();
    }
}

fn expect_notes(event: &Event) -> Result<&NotesMeta> {
    event.notes().ok_or_else(|| damaged("a record that should hold notes does not"))
}

/// Builds the catalog from the records at `positions`. `memory` grows by what it takes.
pub(crate) fn read_catalog(
    records: &dyn Records,
    positions: &[u64],
    memory: &mut Reservation,
) -> Result<Arc<Catalog>> {
    let mut catalog = Catalog::default();
    for &position in positions {
        let RawRecord { meta, payload } = records.read_one(position, Parts::All)?;
        let event = Meta::decode(&meta)?.event;
        let parsed = parse_payload(expect_notes(&event)?, &payload, memory)?;
        extend_catalog(&mut catalog, &event, parsed);
    }
    Ok(Arc::new(catalog))
}

/// The notes file of each object of `catalog` that `is_wanted`. The records at `positions` gave
/// that catalog, and only those with a wanted file are unpacked.
pub(crate) fn read_notes_files(
    records: &dyn Records,
    positions: &[u64],
    catalog: &Catalog,
    is_wanted: impl Fn(&ObjectPath) -> bool,
    budget: &BuildBudget,
) -> Result<Vec<File>> {
    let mut registered = catalog.iter().map(|(_, path, _)| path.clone());
    let mut files = BTreeMap::new();
    for &position in positions {
        let event = Meta::decode(&records.read_one(position, Parts::Meta)?.meta)?.event;
        let notes @ NotesMeta { added, .. } = expect_notes(&event)?;
        let paths: Vec<_> = match event {
            Event::WholeNotes(_) => added.iter().map(|file| file.path.clone()).collect(),
            _ => registered.by_ref().take(added.len()).collect(),
        };
        if paths.iter().any(&is_wanted) {
            let contents = notes.files(&records.read_one(position, Parts::All)?.payload, budget)?;
            files.extend(paths.into_iter().zip(contents).filter(|(path, _)| is_wanted(path)));
        }
    }
    let current = catalog.iter().filter_map(|(_, path, _)| files.remove_entry(path));
    Ok(current.map(|(path, bytes)| File { path: path.notes_file(), bytes }).collect())
}
