//! The lines that a patch adds or changes, and which of a build's files they are in.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_model::{CoverageReport, PatchCoverage, PatchedFile, Problem, printable};
use diffy::Line;
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

/// For each file, by its new name, the numbers of its new lines.
#[derive(Clone, Debug, Default)]
pub struct Patch(BTreeMap<String, BTreeSet<u32>>);

/// A file of the build.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub(crate) path: &'a str,
    /// The same, unless the sources were given.
    pub(crate) name: &'a str,
}

/// What comes before `name` in `path`, if that ends in it.
pub(crate) fn root_of<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    path.strip_suffix(name).filter(|root| root.is_empty() || root.ends_with('/'))
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Patch {
    /// A unified diff, as git or diff writes it. An empty one changes nothing.
    pub fn parse(text: &[u8]) -> Result<Self, Problem> {
        let mut patch = Self::default();
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        if text.trim_ascii().is_empty() {
            return Ok(patch);
        }
        let is_gits =
            text.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"diff --git "));
        for file in PatchSet::parse_bytes(
            text,
            if is_gits { ParseOptions::gitdiff() } else { ParseOptions::unidiff() },
        ) {
            let file = file.map_err(|error| {
                let mut problem = Problem::bad_request(format!(
                    "the patch cannot be read: {}",
                    printable(error.to_string())
                ));
                problem.hint =
                    "give a unified diff, as `git diff --no-color BASE...HEAD` writes it".into();
                problem
            })?;
            let name = match file.operation() {
                FileOperation::Delete(_) => continue,
                FileOperation::Create(name) | FileOperation::Modify { modified: name, .. } => {
                    printable(name.trim_ascii_end())
                }
                // These come without the `b/` of the others.
                FileOperation::Rename { to, .. } | FileOperation::Copy { to, .. } => {
                    format!("./{}", printable(to.trim_ascii_end()))
                }
            };
            let lines = patch.0.entry(name).or_default();
            for hunk in file.patch().as_text().into_iter().flat_map(|text| text.hunks()) {
                let new = hunk.lines().iter().filter(|line| !matches!(line, Line::Delete(_)));
                let added = new
                    .zip(hunk.new_range().start()..)
                    .filter(|(line, _)| matches!(line, Line::Insert(_)));
                lines.extend(added.filter_map(|(_, number)| u32::try_from(number).ok()));
            }
        }
        patch.0.retain(|_, lines| !lines.is_empty());
        Ok(patch)
    }

    /// Each of its files, with its place among `known` if it has one.
    ///
    /// A patch does not say where its repository is, nor whether its names start with a `b/`. It is
    /// taken to be where most of its files are found, and of such places the highest.
    pub(crate) fn locate<'a>(&'a self, known: &[Known<'_>]) -> Vec<Located<'a>> {
        let mut namesakes = HashMap::<_, Vec<_>>::new();
        known.iter().enumerate().for_each(|(place, file)| {
            namesakes.entry(file_name(file.path)).or_default().push(place)
        });
        let mut best = (0, Vec::new());
        for strips in [true, false] {
            let bare = |name: &'a str| {
                name.strip_prefix("./")
                    .or_else(|| name.split_once('/').filter(|_| strips).map(|(_, rest)| rest))
                    .unwrap_or(name)
            };
            let mut by_root = BTreeMap::<_, HashMap<_, _>>::new();
            for name in self.0.keys().map(|name| bare(name)) {
                for &place in namesakes.get(file_name(name)).into_iter().flatten() {
                    let Known { path, name: own } = known[place];
                    // The directory of the sources is the repository, or within it.
                    if let Some(root) =
                        root_of(path, name).filter(|_| own == path || name.len() >= own.len())
                    {
                        by_root.entry((root.len(), root)).or_default().insert(name, place);
                    }
                }
            }
            let found = by_root.into_values().rev().max_by_key(HashMap::len).unwrap_or_default();
            // Without a `b/`, a name that loses its first directory still fits, but less well.
            if best.1.is_empty() || (!found.is_empty() && found.len() >= best.0) {
                let locate = |(name, lines): (&'a String, _)| Located {
                    name: bare(name),
                    place: found.get(bare(name)).copied(),
                    lines,
                };
                best = (found.len(), self.0.iter().map(locate).collect());
            }
        }
        best.1
    }

    /// Finds its files among those of `report`.
    pub fn place(&self, report: &CoverageReport) -> PlacedPatch<'_> {
        let known: Vec<_> =
            report.files.iter().map(|file| Known { path: &file.path, name: &file.name }).collect();
        let with_path =
            |located: Located<'_>| located.place.map(|place| known[place].path.to_owned());
        PlacedPatch(
            self.locate(&known).into_iter().map(|located| (located, with_path(located))).collect(),
        )
    }
}

/// Each file of a patch, with its path in a report if it has one.
pub struct PlacedPatch<'a>(Vec<(Located<'a>, Option<String>)>);

impl PlacedPatch<'_> {
    /// `report` may have lost files since the patch was placed.
    pub fn coverage(&self, report: &CoverageReport) -> PatchCoverage {
        let mut coverage = PatchCoverage::default();
        for &(Located { name, lines, .. }, ref path) in &self.0 {
            let Some(place) = path
                .as_ref()
                .and_then(|path| report.files.binary_search_by(|file| file.path.cmp(path)).ok())
            else {
                coverage.other_files.push(name.into());
                continue;
            };
            let mut file = PatchedFile { name: name.into(), ..PatchedFile::default() };
            for line in report.files[place].lines.iter().filter(|line| lines.contains(&line.line)) {
                file.lines.count(line.count > 0);
                file.not_run.extend((line.count == 0).then_some(line.line));
            }
            coverage.lines += file.lines;
            coverage.files.push(file);
        }
        coverage
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Located<'a> {
    pub(crate) name: &'a str,
    pub(crate) place: Option<usize>,
    pub(crate) lines: &'a BTreeSet<u32>,
}
