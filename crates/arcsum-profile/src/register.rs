//! Decides what a set of notes files adds to a build.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_format::Notes;
use arcsum_model::{
    Code, File, FileProblem, ObjectPath, Problem, VALUE_SITES_EXTENSION, Warning, WarningCode,
    counted,
};
use bytes::Bytes;

use crate::catalog::{Catalog, Object, ObjectId, name_key};
use crate::validate::{Mismatch, SEEDED_STAMP, newer_compiler_warning, unreadable_notes};
use crate::value_sites::ValueSites;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewNotes {
    pub path: ObjectPath,
    pub object: Arc<Object>,
    pub bytes: Bytes,
    pub value_sites: Option<Arc<ValueSites>>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NotesChange {
    pub added: Vec<NewNotes>,
    /// Objects known so far only by a mangled name, with their plain one.
    pub renamed: Vec<(ObjectId, ObjectPath)>,
    /// Whole files for objects whose notes were registered cut short.
    pub completed: Vec<NewNotes>,
    /// Notes that the catalog has without their value sites, and that now come with them.
    pub with_sites: Vec<NewNotes>,
}

/// Whether a notes file is one that an LTO link left behind, and so stands for no object.
pub fn is_link_leftover(file: &File) -> bool {
    file.path.is_named_as_link_step() && Notes::are_only_headers(&file.bytes)
}

/// Parses every file, or refuses them all. Zero-byte files are skipped with a warning, and a link's
/// leftovers without one.
pub fn parse_notes(files: &[File]) -> Result<(Vec<NewNotes>, Vec<Warning>), Problem> {
    let (mut parsed, mut refused, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let is_sites = |file: &&File| file.path.has_extension(VALUE_SITES_EXTENSION);
    let sites_files: HashMap<_, _> =
        files.iter().filter(is_sites).map(|file| (&file.path, &file.bytes)).collect();
    let objects = files.iter().filter(|file| !is_link_leftover(file) && !is_sites(file));
    let (empty, others): (Vec<_>, Vec<_>) = objects.partition(|file| file.bytes.is_empty());
    if empty.is_empty() && others.is_empty() && !files.is_empty() {
        return Err(Problem::new(
            Code::NoNotes,
            "the only .gcno files here are those that an LTO link leaves behind",
            "compile with -ftest-coverage too, and name the directory that holds the object files",
        ));
    }
    for file in others {
        match (parse_whole(&file.bytes), ObjectPath::of(&file.path)) {
            (Err(mismatch), _) => refused.push(mismatch.about(&file.path)),
            (_, Err(cause)) => {
                let detail = format!("{cause}. Register a directory that contains all the notes");
                refused.push(FileProblem::new(&file.path, Code::UnsafePath, detail));
            }
            (Ok(object), Ok(path)) => {
                let sites_path = path.value_sites_file();
                let sites =
                    sites_files.get(&sites_path).map(|bytes| ValueSites::parse(bytes, &object));
                if let Some(None) = sites {
                    let detail = "it does not describe the notes beside it. Leave it out";
                    refused.push(FileProblem::new(sites_path, Code::Malformed, detail));
                }
                let (bytes, value_sites) = (file.bytes.clone(), sites.flatten().map(Arc::new));
                parsed.push(NewNotes { path, object: Arc::new(object), bytes, value_sites });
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
        let hint = "fix or remove those files and register again";
        return Err(Problem::new(Code::NotesRefused, detail, hint).with_files(refused));
    }
    if let Some(first) = empty.first() {
        let detail = format!(
            "skipped {} such as {}. {lto}",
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

fn parse_whole(bytes: &[u8]) -> Result<Object, Mismatch> {
    let object = Object::parse(bytes).map_err(|error| unreadable_notes(&error))?;
    match object.notes().sign_of_cut() {
        Some(cause) => {
            Err(Mismatch::damaged_notes(format_args!("at offset {}: {cause}", bytes.len())))
        }
        None => Ok(object),
    }
}

/// Leaves out what `catalog` has already. Other notes under a path that it has are a conflict,
/// unless the registered ones were cut from them, or they are a rebuild of the same code and
/// `allow_rebuilds` is set.
pub fn plan_registration(
    catalog: &Catalog,
    notes: &[NewNotes],
    allow_rebuilds: bool,
) -> Result<NotesChange, Problem> {
    let (mut change, mut conflicts) = (NotesChange::default(), Vec::new());
    let (mut fresh, mut has_other_code) = (Catalog::default(), false);
    for new in notes {
        if let Some(known) = catalog.at_path(&new.path).or_else(|| fresh.at_path(&new.path)) {
            let is_registered = catalog.at_path(&new.path).is_some();
            if known.digest == new.object.digest {
                let lacks_sites =
                    catalog.id_of(&new.path).is_some_and(|id| catalog.value_sites(id).is_none());
                change
                    .with_sites
                    .extend((lacks_sites && new.value_sites.is_some()).then(|| new.clone()));
            } else if is_registered && known.is_cut_from(&new.bytes) {
                change.completed.push(new.clone());
            } else if !(allow_rebuilds && is_rebuild(known, &new.object)) {
                has_other_code |= !is_rebuild(known, &new.object);
                let detail = how_notes_differ(known, &new.object);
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
    let hint = if has_other_code {
        "these notes are of other code or other options, so register them under a new build name; `arcsum coverage` adds up several builds"
    } else {
        "a recompile is a new build: register it under a new build name, or, if the code is the same, with --ignore-stamps"
    };
    Err(Problem::new(Code::NotesConflict, detail, hint).with_files(conflicts))
}

/// The two sides of an `#if` can have equal checksums, and then only their lines tell them apart.
fn is_rebuild(known: &Object, new: &Object) -> bool {
    let (old, rebuilt) = (known.notes(), new.notes());
    old.dialect == rebuilt.dialect
        && old.functions == rebuilt.functions
        && known.outlines == new.outlines
}

fn how_notes_differ(known: &Object, new: &Object) -> String {
    let (expected, found) = (known.notes().stamp, new.notes().stamp);
    if expected != found {
        return format!(
            "other notes are registered under this path: their stamp is {expected:#010x}, this file's is {found:#010x}"
        );
    }
    let cause = if expected == SEEDED_STAMP {
        "-frandom-seed gives every compilation that stamp"
    } else {
        "one of the two is damaged or cut short"
    };
    format!(
        "other notes with the same stamp are registered under this path: they have {}, this file has {}, and {cause}",
        counted(known.length, "byte"),
        counted(new.length, "byte"),
    )
}

/// The object with the same notes whose name is the mangled form of this one, or the reverse.
/// Equal notes alone are not enough: under `-frandom-seed`, one source compiled twice gives them.
fn alias(catalog: &Catalog, new: &NewNotes) -> Option<ObjectId> {
    if !new.path.is_mangled() && !catalog.has_mangled_paths() {
        return None;
    }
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
