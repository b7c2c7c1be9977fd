//! Finds the source files that notes name, under one directory and nowhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, Problem, Warning, WarningCode, counted, failed_at, printable};
use arcsum_coverage::{SourceFile, Sources};

use crate::Result;

/// A source file, whose name has no links in it.
pub(crate) struct FoundSource {
    pub(crate) file: SourceFile,
    /// The start of its path that stands for the directory of the sources.
    pub(crate) root: String,
    pub(crate) place: PathBuf,
}

pub(crate) struct SourceTree {
    /// Absolute.
    pub(crate) directory: String,
    pub(crate) found: Vec<FoundSource>,
}

impl SourceTree {
    pub(crate) fn into_sources(self) -> Sources {
        let mut sources = Sources::default();
        sources.files = self.found.into_iter().map(|found| found.file).collect();
        sources.directory = Some(self.directory);
        sources
    }
}

/// Each way to cut `path` into a directory and a name within it, the longest name first.
fn cuts(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let after_slashes = path.match_indices('/').map(|(place, _)| place + 1);
    let places = (!path.starts_with('/')).then_some(0).into_iter().chain(after_slashes);
    places.map(|place| path.split_at(place)).filter(|(_, name)| !name.starts_with("../"))
}

/// What `name` leads to from `directory`. A report's names have escapes for what is not printable.
pub(crate) fn resolve(directory: &Path, name: &str) -> Option<PathBuf> {
    let mut path = directory.to_owned();
    for part in name.split('/') {
        if part.contains('\\') {
            let mut entries = fs::read_dir(&path).ok()?.flatten();
            path = entries.find(|entry| printable(entry.file_name().as_bytes()) == part)?.path();
        } else {
            path.push(part);
        }
    }
    path.canonicalize().ok()
}

/// Whether it is the system's, or a file that this machine has under that very path.
fn is_accounted_for(path: &str) -> bool {
    path.starts_with("/usr/")
        || path.ends_with('>')
        || (path.starts_with('/') && resolve(Path::new("/"), path).is_some())
}

/// The files of the directory that paths under some root could stand for, by name.
type ByRoot<'a> = BTreeMap<&'a str, BTreeMap<&'a str, PathBuf>>;

/// Of those with the most files, the shortest.
fn largest<'a>(by_root: &ByRoot<'a>) -> Option<&'a str> {
    let roots = by_root.iter().rev().filter(|(_, files)| !files.is_empty());
    roots.max_by_key(|(_, files)| files.len()).map(|(root, _)| *root)
}

fn top_directory(path: &str) -> Option<&str> {
    path.strip_prefix('/')?.split('/').next()
}

/// `paths` are as a report has them. If none is under `directory`, that is taken for a copy of the
/// place where the most of them were. It is an error if none is found.
pub(crate) fn read_sources(
    directory: &Path,
    paths: &BTreeSet<String>,
    warnings: &mut Vec<Warning>,
) -> Result<SourceTree> {
    let resolved = directory.canonicalize().map_err(failed_at("read", directory))?;
    let mut by_root = ByRoot::new();
    for (root, name) in paths.iter().flat_map(|path| cuts(path)) {
        if let Some(file) =
            resolve(&resolved, name).filter(|file| file.starts_with(&resolved) && file.is_file())
        {
            by_root.entry(root).or_default().insert(name, file);
        }
    }
    let is_here = |root: &&str| {
        root.starts_with('/') && resolve(Path::new("/"), root).as_ref() == Some(&resolved)
    };
    let mut roots: Vec<_> = by_root.keys().copied().filter(is_here).collect();
    if roots.is_empty() {
        roots.extend(largest(&by_root));
    }
    let Some(&first_root) = roots.first() else {
        let example =
            paths.iter().find(|path| !path.starts_with("/usr/")).map_or("", String::as_str);
        let detail = format!(
            "{} has none of the files that the notes name, such as {example}",
            directory.display()
        );
        return Err(Problem::new(
            Code::Failed,
            detail,
            "give --sources the directory that was compiled, or a copy of it",
        ));
    };

    let mut sources = BTreeMap::new();
    while !roots.is_empty() {
        for root in roots.drain(..) {
            for (name, place) in by_root.remove(root).unwrap_or_default() {
                let (path, text) =
                    (format!("{root}{name}"), fs::read(&place).map_err(failed_at("read", &place))?);
                let name = printable(
                    place.strip_prefix(&resolved).unwrap_or(&place).as_os_str().as_bytes(),
                );
                let file = SourceFile { path: path.clone(), name, text };
                sources.entry(path).or_insert(FoundSource { file, root: root.into(), place });
            }
        }
        // With -ffile-prefix-map a name is relative to the sources, yet joined to each compiler's own directory.
        by_root.retain(|root, _| top_directory(root) == top_directory(first_root));
        for (root, files) in &mut by_root {
            files.retain(|name, _| {
                !sources.contains_key(&format!("{root}{name}"))
                    && !is_accounted_for(&format!("{root}{name}"))
            });
        }
        roots.extend(largest(&by_root));
    }

    // A report names those that are missing under a root.
    let roots: BTreeSet<_> = sources.values().map(|found| found.root.as_str()).collect();
    let is_lost = |path: &&String| {
        !roots.iter().any(|root| path.starts_with(root)) && !is_accounted_for(path)
    };
    let lost: Vec<_> = paths.iter().filter(is_lost).collect();
    if let Some(first) = lost.first() {
        let detail = format!(
            "{} that the notes name, such as {first}, could not be found in {}, and will go unreported",
            counted(lost.len(), "file"),
            directory.display()
        );
        warnings.push(Warning::new(WarningCode::SourcesMissing, detail));
    }
    Ok(SourceTree {
        directory: printable(resolved.as_os_str().as_bytes()),
        found: sources.into_values().collect(),
    })
}
