//! Finds a patch's files among a build's. A patch does not say where its repository is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use arcsum_model::{Code, Problem, Warning, WarningCode, counted};

use super::looks::is_code_file;
use crate::patch::{FileChanges, Patch};
use crate::sources::SourceIndex;

/// What comes before `name` in `path`, if that ends in it.
pub(crate) fn root_of<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    path.strip_suffix(name).filter(|root| root.is_empty() || root.ends_with('/'))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn extension(path: &str) -> Option<&str> {
    Some(file_name(path).rsplit_once('.')?.1)
}

/// A file of a patch.
pub(crate) struct LocatedFile<'a> {
    pub(crate) name: &'a str,
    /// The paths under which the build has it.
    pub(crate) paths: Vec<String>,
    pub(crate) changes: &'a FileChanges,
}

/// The build's paths, sorted by their ends.
struct PathsByEnd<'a>(Vec<&'a str>);

impl<'a> PathsByEnd<'a> {
    fn new(paths: &[&'a str]) -> Self {
        let mut paths = paths.to_vec();
        paths.sort_by(|a, b| a.rsplit('/').cmp(b.rsplit('/')));
        Self(paths)
    }

    /// Those whose last names are those of `name`.
    fn ending_in(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let first = self.0.partition_point(|path| path.rsplit('/').lt(name.rsplit('/')));
        self.0[first..].iter().copied().take_while(move |path| root_of(path, name).is_some())
    }
}

/// Fails if the sources show that the patch leads to other code.
pub(crate) fn place<'a>(
    patch: &'a Patch,
    paths: &[&str],
    sources: &SourceIndex,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<LocatedFile<'a>>, Problem> {
    let located = if sources.is_empty() {
        by_paths(patch, &patch.files, paths)
    } else {
        by_text(patch, &PathsByEnd::new(paths), sources)?
    };

    let warn = |detail| Warning::new(WarningCode::LinesWithoutCode, detail);
    warnings.extend(patch.is_empty.then(|| warn("the patch is empty".into())));
    let extensions: HashSet<_> = paths.iter().filter_map(|path| extension(path)).collect();
    let is_code = |file: &&LocatedFile<'_>| {
        is_code_file(file.name)
            || extension(file.name).is_some_and(|extension| extensions.contains(extension))
    };
    let lacking: Vec<_> =
        located.iter().filter(|file| file.paths.is_empty()).filter(is_code).collect();
    if let Some(first) = lacking.first() {
        let files = counted(lacking.len(), "source file");
        warnings.push(warn(format!(
            "the patch changes {files} that the build has no code from, such as {}",
            first.name
        )));
    }
    Ok(located)
}

/// The repository is taken to be where most of the files are found, and of such places the highest.
pub(crate) fn by_paths<'a>(
    patch: &Patch,
    files: &'a BTreeMap<String, FileChanges>,
    paths: &[&str],
) -> Vec<LocatedFile<'a>> {
    let by_end = PathsByEnd::new(paths);
    let (mut best, mut most) = (Vec::new(), 0);
    for read in patch.readings() {
        let mut by_root = BTreeMap::<_, HashMap<_, _>>::new();
        for name in files.keys().map(|name| read(name)) {
            for path in by_end.ending_in(name) {
                let root = &path[..path.len() - name.len()];
                by_root.entry((root.len(), root)).or_default().insert(name, path);
            }
        }
        let found = by_root.into_values().rev().max_by_key(HashMap::len).unwrap_or_default();
        // Without a `b/`, a name that loses its first directory still fits, but less well.
        if best.is_empty() || (!found.is_empty() && found.len() >= most) {
            (best, most) = (Vec::new(), found.len());
            for (name, changes) in files {
                let paths =
                    found.get(read(name)).map(|&path| path.to_owned()).into_iter().collect();
                best.push(LocatedFile { name: read(name), paths, changes });
            }
        }
    }
    best
}

fn by_text<'a>(
    patch: &'a Patch,
    by_end: &PathsByEnd<'_>,
    sources: &SourceIndex,
) -> Result<Vec<LocatedFile<'a>>, Problem> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for &path in &by_end.0 {
        if let Some(source) = sources.get(path) {
            by_name.entry(source.name.as_str()).or_default().push(path);
        }
    }
    let mut located = Vec::new();
    for (given, changes) in &patch.files {
        // Those that fit, by how much longer or shorter their names are than the patch's.
        let (mut fitting, mut misfit) = (BTreeMap::<_, Vec<String>>::new(), None);
        for name in patch.readings().map(|read| read(given)) {
            let named = by_name.get(name).into_iter().flatten().copied();
            for path in by_end.ending_in(name).chain(named).collect::<BTreeSet<_>>() {
                let Some(source) = sources.get(path) else { continue };
                match changes.first_difference(&source.lines) {
                    None => fitting
                        .entry((source.name.len().abs_diff(name.len()), name))
                        .or_default()
                        .push(path.into()),
                    // A shorter name may be that of another file, which is not compiled.
                    Some(line) if name.len() >= source.name.len() => {
                        misfit = Some(format!("{name}:{line}"))
                    }
                    Some(_) => {}
                }
            }
        }
        located.push(match (fitting.pop_first(), misfit) {
            (Some(((_, name), paths)), _) => LocatedFile { name, paths, changes },
            (None, None) => LocatedFile {
                name: patch.readings().next().map_or(given, |read| read(given)),
                paths: Vec::new(),
                changes,
            },
            (None, Some(place)) => {
                let detail = format!(
                    "the patch does not lead to the sources of this build: they differ at {place}"
                );
                return Err(Problem::new(
                    Code::BadRequest,
                    detail,
                    "make the diff against the very commit that was compiled",
                ));
            }
        });
    }
    Ok(located)
}
