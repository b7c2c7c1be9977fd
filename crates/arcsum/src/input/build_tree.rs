//! The notes of a build directory, each under the path where the compiler looks for its data.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    ArchiveFormat, Code, File, ObjectPath, Problem, Role, Unpacked, Wanted, failed, failed_at, pack,
};
use arcsum_format::Notes;
use arcsum_live::entries_under;
use arcsum_runner::files::{Inputs, Listed, Listing, name_of};
use bytes::Bytes;
use rayon::prelude::*;

use crate::Result;
use crate::input::object_file::{has_stamp, names_data_file, value_sites_file};
use crate::ui::console::Console;

/// The object files under a directory. Those of build systems' probes are left out.
pub(crate) fn objects_under(root: &Path) -> Vec<PathBuf> {
    let entries =
        entries_under(root).unwrap_or_default().into_iter().map(|entry| entry.into_path());
    entries
        .filter(|path| {
            path.extension().is_some_and(|extension| extension == "o" || extension == "obj")
        })
        .filter(|path| !name_of(path).is_compiler_probe() && !is_kept_from_link(path))
        .collect()
}

/// Such as the `app.ltrans0.ltrans.o` and `app.lto.o` that an LTO link keeps under `-save-temps`.
fn is_kept_from_link(object: &Path) -> bool {
    let name = object.file_name().unwrap_or_default().to_string_lossy();
    name.split('.')
        .skip(1)
        .any(|part| matches!(part.trim_end_matches(char::is_numeric), "ltrans" | "lto" | "wpa"))
}

/// The notes of one `PATH`, found and not yet read.
pub(crate) struct NotesTree {
    pub(crate) files: Vec<Listed>,
    /// The directory as the compiler spells it, unless the notes came in an archive.
    pub(crate) directory: Option<PathBuf>,
}

impl NotesTree {
    /// It is an error if a directory has none.
    pub(crate) fn read(path: &Path, console: Console) -> Result<Self> {
        let Listing { files, rest } = Listing::of(path, Path::new(""), Wanted::Notes)?;
        console.warnings(&rest.warnings);
        if files.is_empty() {
            return Err(rest.none_found(Wanted::Notes, &path.display().to_string()));
        }
        if path.is_dir() {
            Self::of_files(path, files)
        } else {
            Ok(Self { files, directory: None })
        }
    }

    /// `files` are named relative to `root`.
    pub(crate) fn of_files(root: &Path, mut files: Vec<Listed>) -> Result<Self> {
        place_beside_objects(root, &mut files);
        let resolved = root.canonicalize().map_err(failed_at("read", root))?;
        let cwd = files.iter().find_map(|file| Some(read_notes(&file.path)?.cwd));
        let spelled =
            cwd.and_then(|cwd| as_spelled_in(&resolved, Path::new(OsStr::from_bytes(&cwd))));
        Ok(Self { files, directory: Some(spelled.unwrap_or(resolved)) })
    }

    /// Visits each notes file, and right after it its value sites if its object file shows them.
    pub(crate) fn visit(
        &self,
        console: Console,
        mut visit: impl FnMut(File) -> Result<()>,
    ) -> Result<()> {
        const READ_AT_ONCE: usize = 32;
        let progress = console.counting("reading notes", self.files.len());
        for chunk in self.files.chunks(READ_AT_ONCE) {
            for found in chunk.par_iter().map(|listed| self.read_one(listed)).collect::<Vec<_>>() {
                let found = found?;
                console.warnings(&found.warnings);
                found.files.into_iter().try_for_each(&mut visit)?;
                progress.inc(1);
            }
        }
        Ok(())
    }

    fn read_one(&self, listed: &Listed) -> Result<Unpacked> {
        let mut inputs = Inputs::default();
        inputs.read(listed, Wanted::Notes)?;
        let mut found = inputs.found;
        found.require_files(Wanted::Notes, &listed.path.display().to_string())?;
        match (&self.directory, &found.files[..]) {
            (Some(root), [notes]) => found.files.extend(value_sites_file(root, notes)),
            _ => found.files.sort_by(|a, b| a.path.cmp(&b.path)),
        }
        Ok(found)
    }

    pub(crate) fn all_files(&self, console: Console) -> Result<Vec<File>> {
        let mut files = Vec::new();
        self.visit(console, |file| {
            files.push(file);
            Ok(())
        })?;
        Ok(files)
    }
}

fn read_notes(path: &Path) -> Option<Notes> {
    Notes::parse(&fs::read(path).ok()?).ok()
}

/// `resolved`, which has no links, spelled through the same links as `known` where they apply.
/// GCC takes its working directory from `$PWD`, and compares paths as text.
pub(crate) fn as_spelled_in(resolved: &Path, known: &Path) -> Option<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    for ancestor in resolved.ancestors() {
        let same = known
            .ancestors()
            .find(|other| identity(other).is_some_and(|it| Some(it) == identity(ancestor)));
        if let Some(same) = same.filter(|same| same.is_absolute()) {
            return Some(
                same.components()
                    .chain(resolved.strip_prefix(ancestor).ok()?.components())
                    .collect(),
            );
        }
    }
    None
}

/// `-fprofile-note` puts notes anywhere, but the data still belongs beside the object.
fn place_beside_objects(root: &Path, files: &mut [Listed]) {
    let has_object = |notes: &Path| {
        ["o", "obj"].iter().any(|extension| notes.with_extension(extension).exists())
    };
    let mut strays = Vec::new();
    for file in files.iter_mut().filter(|file| !has_object(&file.path)) {
        let notes = read_notes(&file.path).filter(|notes| !notes.functions.is_empty());
        strays.extend(notes.map(|notes| Stray { file, notes, objects: Vec::new() }));
    }
    if strays.is_empty() {
        return;
    }
    for object in
        objects_under(root).into_iter().filter(|object| !object.with_extension("gcno").exists())
    {
        let (Ok(bytes), Ok(name)) = (fs::read(&object), object.strip_prefix(root)) else {
            continue;
        };
        // A copy of an object has its stamp too, but names the original's data file.
        if names_data_file(&bytes, name) {
            for stray in strays.iter_mut().filter(|stray| has_stamp(&bytes, &stray.notes)) {
                stray.objects.push(name.with_extension("gcno"));
            }
        }
    }
    let mut taken = HashSet::new();
    for Stray { file, objects, .. } in strays {
        if let [name] = &objects[..]
            && taken.insert(name.clone())
        {
            file.name = name.clone();
        }
    }
}

/// Notes with no object beside them.
struct Stray<'a> {
    file: &'a mut Listed,
    notes: Notes,
    /// The names that it would have beside each object that has its stamp.
    objects: Vec<PathBuf>,
}

/// Notes as a request's body, under the names that the server would give them.
pub(crate) fn pack_notes(files: &[File]) -> Result<Bytes> {
    let renamed = files.iter().map(|file| {
        let unsafe_path = |cause| {
            Problem::new(
                Code::UnsafePath,
                format!("{}: {cause}", file.path),
                "use a directory or an archive that contains all the notes",
            )
        };
        if Role::of(&file.path) == Role::ValueSites {
            return Ok(file.clone());
        }
        Ok(File {
            path: ObjectPath::of(&file.path).map_err(unsafe_path)?.notes_file(),
            bytes: file.bytes.clone(),
        })
    });
    pack(&renamed.collect::<Result<Vec<_>>>()?, ArchiveFormat::TarZst)
        .map(Bytes::from)
        .map_err(failed("pack the notes"))
}
