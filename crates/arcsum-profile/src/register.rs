//! Decides what a set of notes files adds to a build.

use std::sync::Arc;

use arcsum_api::{Code, File, FileProblem, ObjectPath, Problem, Warning, WarningCode, counted};
use bytes::Bytes;

use crate::catalog::name_key;
use crate::validate::{newer_compiler_warning, unreadable};
use crate::{Catalog, Object, ObjectId};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewNotes {
    pub path: ObjectPath,
    pub object: Arc<Object>,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NotesChange {
    pub added: Vec<NewNotes>,
    /// Objects known so far only by a mangled name, with their plain one.
    pub renamed: Vec<(ObjectId, ObjectPath)>,
}

/// Parses every file, or refuses them all. Zero-byte files are skipped with a warning.
pub fn parse_notes(files: &[File]) -> Result<(Vec<NewNotes>, Vec<Warning>), Problem> {
    let (mut parsed, mut refused, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let (empty, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.bytes.is_empty());
    for file in others {
        match (Object::parse(&file.bytes), ObjectPath::of(&file.path)) {
            (Err(error), _) => refused.push(unreadable(&error).about(&file.path)),
            (_, Err(cause)) => {
                let detail = format!("{cause}. Register a directory that contains all the notes");
                refused.push(FileProblem::new(&file.path, Code::UnsafePath, detail));
            }
            (Ok(object), Ok(path)) => {
                parsed.push(NewNotes { path, object: Arc::new(object), bytes: file.bytes.clone() })
            }
        }
    }
    let lto = "GCC 7 to 10 empty the first object's notes when linking with -flto --coverage; link with -lgcov instead";
    if parsed.is_empty() {
        refused.extend(empty.iter().map(|file| {
            FileProblem::new(&file.path, Code::Empty, format!("the file is empty. {lto}"))
        }));
    }
    if !refused.is_empty() {
        let detail =
            format!("{} cannot be registered, so none was", counted(refused.len(), "notes file"));
        return Err(Problem::new(
            Code::NotesRefused,
            detail,
            "fix or remove those files and register again",
        )
        .with_files(refused));
    }
    if let Some(first) = empty.first() {
        let detail = format!(
            "skipped {} such as {}. Those of an LTO link's own steps are harmless, but {lto}",
            counted(empty.len(), "zero-byte notes file"),
            first.path,
        );
        warnings.push(Warning::new(WarningCode::EmptyNotes, detail));
    }
    warnings.extend(newer_compiler_warning(parsed.iter().map(|new| new.object.notes().dialect)));
    // Plain names go first, so that they win over mangled ones for the same notes.
    parsed.sort_by_key(|new| new.path.is_mangled());
    Ok((parsed, warnings))
}

/// Leaves out what `catalog` has already. Other notes under a path that it has are a conflict,
/// unless they are a rebuild of the same code and `allow_rebuilds` is set.
pub fn plan_registration(
    catalog: &Catalog,
    notes: &[NewNotes],
    allow_rebuilds: bool,
) -> Result<NotesChange, Problem> {
    let (mut change, mut conflicts) = (NotesChange::default(), Vec::new());
    let mut fresh = Catalog::default();
    for new in notes {
        if let Some(known) = catalog.at_path(&new.path).or_else(|| fresh.at_path(&new.path)) {
            let (old, rebuilt) = (known.notes(), new.object.notes());
            let is_rebuild =
                || old.dialect == rebuilt.dialect && old.functions == rebuilt.functions;
            if known.digest != new.object.digest && !(allow_rebuilds && is_rebuild()) {
                let (expected, found) = (old.stamp, rebuilt.stamp);
                let detail = format!(
                    "other notes are registered under this path: their stamp is {expected:#010x}, this file's is {found:#010x}"
                );
                conflicts.push(FileProblem::new(&new.path, Code::NotesConflict, detail));
            }
        } else if let Some(id) = alias(catalog, new) {
            if !new.path.is_mangled() {
                change.renamed.push((id, new.path.clone()));
            }
        } else if alias(&fresh, new).is_none() {
            fresh.add(new.path.clone(), new.object.clone());
            change.added.push(new.clone());
        }
    }
    if conflicts.is_empty() {
        return Ok(change);
    }
    let detail = format!(
        "{} would replace registered notes, so nothing was registered",
        counted(conflicts.len(), "file")
    );
    let hint = "a recompile is a new build: register it under a new build name, or, if the code is the same, with --ignore-stamps";
    Err(Problem::new(Code::NotesConflict, detail, hint).with_files(conflicts))
}

/// The object with the same notes whose name is the mangled form of this one, or the reverse.
/// Equal notes alone are not enough: under `-frandom-seed`, one source compiled twice gives them.
fn alias(catalog: &Catalog, new: &NewNotes) -> Option<ObjectId> {
    let is_alias = |path: &ObjectPath| {
        let (plain, mangled) =
            if path.is_mangled() { (&new.path, path) } else { (path, &new.path) };
        let mangled_name = mangled.data_file();
        let depth = mangled_name.file_name().split(|&byte| byte == b'#').count();
        !plain.is_mangled()
            && mangled.is_mangled()
            && plain.names_from_end().zip(mangled.names_from_end().take(depth)).all(|(a, b)| a == b)
    };
    let namesakes = catalog.resolve(catalog.with_name(&name_key(new.path.names_from_end())));
    let mut twins = namesakes.filter(|(_, _, object)| object.digest == new.object.digest);
    twins.find(|(_, path, _)| is_alias(path)).map(|(id, ..)| id)
}
