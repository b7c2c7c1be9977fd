use arcsum_api::{
    BuildChange, BuildName, Code, ObjectPath, Problem, RegisterParams, Registration, Unpacked,
    Wanted,
};
use arcsum_profile::{Batch, NewNotes, parse_notes, plan_registration};

use super::Stored;
use crate::books::Books;
use crate::build::NewRecord;
use crate::encoding::compress;
use crate::error::no_build;
use crate::journal::Draft;
use crate::record::{Event, NotesMeta};
use crate::{Result, Store};

impl Store {
    /// Adds notes to a build, which it creates if need be.
    pub fn register(
        &self,
        name: &BuildName,
        body: &Unpacked,
        params: &RegisterParams,
    ) -> Result<Stored<Registration>> {
        self.limits().check_labels(&params.labels)?;
        if params
            .prefix_path
            .as_ref()
            .is_some_and(|path| path.len() as u64 > self.limits().path_bytes)
        {
            return Err(Problem::over_limit(
                "the length of prefix_path",
                self.limits().path_bytes,
                "max-path-length",
            ));
        }
        body.require_files(Wanted::Notes, "the request")?;
        let (notes, mut warnings) = parse_notes(&body.files)?;
        warnings.extend(body.warnings.iter().cloned());
        let decide = |books: &Books| {
            let (records, added) = notes_records(books, &notes, params)?;
            let value = Registration {
                build: name.clone(),
                position: books.ledger.position + records.len() as u64,
                objects: books.catalog.len() as u64 + added,
                added,
                warnings: warnings.clone(),
            };
            let is_new = !records.is_empty();
            Ok((records, Stored { value, is_new }))
        };
        let add_to_existing =
            || self.with_build(name, |build| build.commit(|books, _| decide(books)));
        match add_to_existing() {
            Err(problem) if problem.code == Code::BuildNotFound => {}
            other => return other,
        }
        let (records, stored) = decide(&Books::default())?;
        let mut draft = Draft::new(&*self.registry.journals)?;
        records.iter().try_for_each(|record| draft.push(record.to_raw()?))?;
        // Another request may have created the build meanwhile.
        if draft.publish(name)? { Ok(stored) } else { add_to_existing() }
    }

    /// Deletes a build and its journal, even a damaged one.
    pub fn delete(&self, name: &BuildName) -> Result<BuildChange> {
        if self.registry.delete(name, None)? {
            Ok(BuildChange { build: name.clone() })
        } else {
            Err(no_build(name))
        }
    }
}

/// The records for what is new, and the number of objects that they add.
fn notes_records(
    books: &Books,
    notes: &[NewNotes],
    params: &RegisterParams,
) -> Result<(Vec<NewRecord>, u64)> {
    let change = plan_registration(&books.catalog, notes, params.ignore_stamps)?;
    let has_new_settings = (params.ignore_stamps && !books.catalog.ignores_stamps())
        || params.labels.iter().any(|(key, value)| books.ledger.labels.get(key) != Some(value));
    let mut records = Vec::new();
    if !change.added.is_empty() || !change.renamed.is_empty() || has_new_settings {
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
        records.push(record_of(Event::Notes(meta), &change.added)?);
    }
    if !change.completed.is_empty() {
        let meta = NotesMeta { added: lengths(&change.completed), ..NotesMeta::default() };
        records.push(record_of(Event::WholeNotes(meta), &change.completed)?);
    }
    Ok((records, change.added.len() as u64))
}

fn lengths(files: &[NewNotes]) -> Vec<(ObjectPath, u32)> {
    files.iter().map(|new| (new.path.clone(), new.bytes.len() as u32)).collect()
}

fn record_of(event: Event, files: &[NewNotes]) -> Result<NewRecord> {
    let content: Vec<_> = files.iter().map(|new| &new.bytes[..]).collect();
    Ok(NewRecord::new(event, compress(&content)?.into(), Batch::default()))
}
