use arcsum_api::{
    BuildChange, BuildName, Limits, Problem, RegisterParams, Registration, Unpacked, Wanted,
};
use arcsum_profile::{NewNotes, parse_notes, plan_registration};

use crate::build::{LoadedBuilds, NewRecord, Stored};
use crate::error::{Error, Result};
use crate::index::{Index, reserve_to_parse_notes};
use crate::journal::Draft;
use crate::schema::{AddedNotes, Event, Framed, NotesMeta, StoredSites, compress};

pub(crate) fn register(
    builds: &LoadedBuilds,
    name: &BuildName,
    body: &Unpacked,
    params: &RegisterParams,
    limits: &Limits,
) -> Result<Stored<Registration>> {
    limits.check_labels(&params.labels)?;
    if params.prefix_path.as_ref().is_some_and(|path| path.len() as u64 > limits.path_bytes) {
        return Err(Problem::over_limit(
            "the length of prefix_path",
            limits.path_bytes,
            "max-path-length",
        )
        .into());
    }
    body.require_files(Wanted::Notes, "the request")?;
    let _parsed = reserve_to_parse_notes(&body.files, &builds.budget_of(name))?;
    let (notes, mut warnings) = parse_notes(&body.files)?;
    warnings.extend(body.warnings.iter().cloned());
    let decide = |index: &Index| {
        let (records, added) = notes_records(index, &notes, params)?;
        let value = Registration {
            build: name.clone(),
            position: index.history.position + records.len() as u64,
            objects: index.catalog.len() as u64 + added,
            added,
            sources: 0,
            warnings: warnings.clone(),
        };
        let is_new = !records.is_empty();
        Ok::<_, Error>((records, Stored { value, is_new }))
    };
    let add_to_existing = || {
        builds.with(name, |build| {
            let locked = build.lock()?;
            let (records, stored) = decide(&locked.index())?;
            locked.append(records).map(|()| stored)
        })
    };
    match add_to_existing() {
        Err(Error::NoBuild(_)) => {}
        other => return other,
    }
    let (records, stored) = decide(&Index::default())?;
    let mut draft = Draft::new(&*builds.journals)?;
    records.iter().try_for_each(|record| draft.push(record.to_raw()?))?;
    // Another request may have created the build meanwhile.
    if draft.publish(name)? { Ok(stored) } else { add_to_existing() }
}

pub(crate) fn delete(builds: &LoadedBuilds, name: &BuildName) -> Result<BuildChange> {
    if builds.delete(name, None)? {
        Ok(BuildChange { build: name.clone() })
    } else {
        Err(Error::NoBuild(name.clone()))
    }
}

/// The records for what is new, and the number of objects that they add.
fn notes_records(
    index: &Index,
    notes: &[NewNotes],
    params: &RegisterParams,
) -> Result<(Vec<NewRecord>, u64)> {
    let change = plan_registration(&index.catalog, notes, params.ignore_stamps)?;
    let has_new_settings = (params.ignore_stamps && !index.catalog.ignores_stamps())
        || params.labels.iter().any(|(key, value)| index.history.labels.get(key) != Some(value));
    let mut records = Vec::new();
    let has_new_notes =
        !(change.added.is_empty() && change.renamed.is_empty() && change.with_sites.is_empty());
    if has_new_notes || has_new_settings {
        let cwd = change.added.first().map(|new| new.object.notes().cwd.clone());
        let cwd =
            cwd.and_then(|cwd| String::from_utf8(cwd).ok()).filter(|cwd| cwd.starts_with('/'));
        let meta = NotesMeta {
            added: lengths(&change.added),
            renamed: change.renamed,
            labels: params.labels.clone(),
            ignore_stamps: params.ignore_stamps,
            prefix_path: params.prefix_path.clone().or(cwd),
        };
        records.push(record_of(Event::Notes(meta), &change.added, &change.with_sites)?);
    }
    if !change.completed.is_empty() {
        let meta = NotesMeta { added: lengths(&change.completed), ..NotesMeta::default() };
        records.push(record_of(Event::WholeNotes(meta), &change.completed, &[])?);
    }
    Ok((records, change.added.len() as u64))
}

fn lengths(files: &[NewNotes]) -> Vec<AddedNotes> {
    files
        .iter()
        .map(|new| AddedNotes { path: new.path.clone(), length: new.bytes.len() as u32 })
        .collect()
}

/// The notes in `with_sites` are registered already, so only their value sites are stored.
fn record_of(event: Event, files: &[NewNotes], with_sites: &[NewNotes]) -> Result<NewRecord> {
    let sites_of =
        |new: &NewNotes| Some(StoredSites::new(&new.path, new.value_sites.as_ref()?.sizes()));
    let mut payload = StoredSites::frame(
        &files.iter().chain(with_sites).filter_map(sites_of).collect::<Vec<_>>(),
    )?;
    payload.extend(compress(&files.iter().map(|new| &new.bytes[..]).collect::<Vec<_>>())?);
    Ok(NewRecord::new(event, payload.into()))
}
