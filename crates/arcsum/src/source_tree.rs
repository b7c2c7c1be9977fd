//! Finds the source files that notes name, under one directory and nowhere else.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, Problem};
use arcsum_coverage::SourceFile;

use crate::Result;
use crate::console::failed_at;

/// Each way to cut `path` into a directory and a name within it, the longest name first.
fn cuts(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let after_slashes = path.match_indices('/').map(|(place, _)| place + 1);
    let places = (!path.starts_with('/')).then_some(0).into_iter().chain(after_slashes);
    places.map(|place| path.split_at(place)).filter(|(_, name)| !name.starts_with("../"))
}

/// `paths` are as a report has them. If none is under `directory`, that is taken for a copy of the
/// place where the most of them were. It is an error if none is found.
pub(crate) fn read_sources<'a>(
    directory: &Path,
    paths: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<SourceFile>> {
    let resolved = directory.canonicalize().map_err(failed_at("read", directory))?;
    let inside = |name: &str| {
        resolved
            .join(name)
            .canonicalize()
            .ok()
            .filter(|file| file.starts_with(&resolved) && file.is_file())
    };
    let mut by_root = BTreeMap::<&str, Vec<(&str, PathBuf)>>::new();
    for (root, name) in paths.clone().flat_map(cuts) {
        if let Some(file) = inside(name) {
            by_root.entry(root).or_default().push((name, file));
        }
    }
    let is_here = |root: &&str| {
        root.starts_with('/') && Path::new(root).canonicalize().is_ok_and(|root| root == resolved)
    };
    let mut roots: Vec<_> = by_root.keys().copied().filter(is_here).collect();
    if roots.is_empty() {
        roots.extend(
            by_root.iter().rev().max_by_key(|(_, files)| files.len()).map(|(root, _)| *root),
        );
    }
    let mut sources = Vec::new();
    for root in roots {
        for (name, file) in &by_root[root] {
            let text = fs::read(file).map_err(failed_at("read", file))?;
            sources.push(SourceFile { path: format!("{root}{name}"), name: (*name).into(), text });
        }
    }
    if sources.is_empty() {
        let example = paths.clone().find(|path| !path.starts_with("/usr/")).unwrap_or_default();
        let detail = format!(
            "{} has none of the files that the notes name, such as {example}",
            directory.display()
        );
        return Err(Problem::new(
            Code::Failed,
            detail,
            "give --sources the directory that was compiled, or a copy of it",
        ));
    }
    Ok(sources)
}
