use arcsum_api::{
    BuildChange, BuildName, Code, Problem, RegisterParams, Registration, Unpacked, Wanted,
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
            let (record, added) = notes_record(books, &notes, params)?;
            let value = Registration {
                build: name.clone(),
                position: books.ledger.position + u64::from(record.is_some()),
                objects: books.catalog.len() as u64 + added,
                added,
                warnings: warnings.clone(),
            };
            let is_new = record.is_some();
            Ok((Vec::from_iter(record), Stored { value, is_new }))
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

/// The record for what is new, if anything is, and the number of objects that it adds.
fn notes_record(
    books: &Books,
    notes: &[NewNotes],
    params: &RegisterParams,
) -> Result<(Option<NewRecord>, u64)> {
    let change = plan_registration(&books.catalog, notes, params.ignore_stamps)?;
    let has_new_settings = (params.ignore_stamps && !books.catalog.ignores_stamps())
        || params.labels.iter().any(|(key, value)| books.ledger.labels.get(key) != Some(value));
    if change.added.is_empty() && change.renamed.is_empty() && !has_new_settings {
        return Ok((None, 0));
    }
    let content = change.added.iter().map(|new| &new.bytes[..]).collect::<Vec<_>>();
    let cwd = || {
        String::from_utf8(change.added.first()?.object.notes().cwd.clone())
            .ok()
            .filter(|cwd| cwd.starts_with('/'))
    };
    let meta = NotesMeta {
        added: change.added.iter().map(|new| (new.path.clone(), new.bytes.len() as u32)).collect(),
        labels: params.labels.clone(),
        ignore_stamps: params.ignore_stamps,
        prefix_path: params.prefix_path.clone().or_else(cwd),
        renamed: change.renamed,
    };
    let record = NewRecord::new(Event::Notes(meta), compress(&content)?.into(), Batch::default());
    Ok((Some(record), change.added.len() as u64))
}
