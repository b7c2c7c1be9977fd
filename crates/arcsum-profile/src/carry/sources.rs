//! Which source files of two builds are the same file, wherever the trees are.

use std::collections::{BTreeSet, HashMap, HashSet};

use arcsum_format::FunctionNotes;

use crate::merge::Entry;

/// A source file's number among those of its build.
pub(super) type SourceId = usize;

/// The source files of one build.
pub(super) struct Sources<'a> {
    /// The source file of each function of each object.
    pub(super) of_function: Vec<Vec<SourceId>>,
    /// The names on each source file's path, starting with the file's own.
    paths: Vec<Vec<&'a [u8]>>,
    public_names: Vec<HashSet<&'a [u8]>>,
}

fn names_from_end<'a>(directory: &'a [u8], source: &'a [u8]) -> Vec<&'a [u8]> {
    let directory = if source.starts_with(b"/") { &[] } else { directory };
    let mut names = Vec::new();
    for name in
        [directory, source].into_iter().flat_map(|path| path.split(|byte| b"/\\".contains(byte)))
    {
        match name {
            b"" | b"." => {}
            b".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.reverse();
    names
}

/// The compiler's working directory. Before GCC 9 the notes lack it, so the object's directory
/// stands in, which keeps apart the files that a recursive make calls by one name.
fn working_directory<'a>(entry: &Entry<'a>) -> &'a [u8] {
    let path = entry.path.as_bytes();
    let own = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    let recorded = entry.object.map(|object| &object.notes().cwd[..]).filter(|cwd| !cwd.is_empty());
    recorded.unwrap_or(own.strip_suffix(b".libs").unwrap_or(own))
}

impl<'a> Sources<'a> {
    pub(super) fn of(entries: &[Entry<'a>]) -> Self {
        let mut sources =
            Self { of_function: Vec::new(), paths: Vec::new(), public_names: Vec::new() };
        let (mut by_spelling, mut by_path) = (HashMap::new(), HashMap::new());
        for entry in entries {
            let directory = working_directory(entry);
            let mut ids = Vec::new();
            for function in entry.functions() {
                let id = *by_spelling.entry((directory, &function.source)).or_insert_with(|| {
                    *by_path.entry(names_from_end(directory, &function.source)).or_insert_with_key(
                        |path| {
                            sources.paths.push(path.clone());
                            sources.public_names.push(HashSet::new());
                            sources.paths.len() - 1
                        },
                    )
                });
                if is_known_by_name(function) {
                    sources.public_names[id].insert(&function.name);
                }
                ids.push(id);
            }
            sources.of_function.push(ids);
        }
        sources
    }

    pub(super) fn file_name(&self, source: SourceId) -> &'a [u8] {
        self.paths[source].first().copied().unwrap_or_default()
    }

    /// The file that the object was compiled from, if the object is named after it.
    pub(super) fn main_source(&self, object: usize, entry: &Entry<'_>) -> Option<SourceId> {
        let stem =
            |name: &'_ [u8]| name.split(|&byte| byte == b'.').next().unwrap_or_default().to_vec();
        let object_stem = stem(entry.path.names_from_end().next()?);
        let mut sources = self.of_function[object].clone();
        sources.dedup();
        sources.into_iter().find(|&source| {
            let name = self.file_name(source);
            // automake puts its target's name in front.
            let before = object_stem.strip_suffix(&stem(name)[..]);
            !is_header(name)
                && before.is_some_and(|before| before.is_empty() || before.ends_with(b"-"))
        })
    }

    /// Each way in which the path of one of `sources` ends, with that source if only one ends so.
    fn by_ending(&self, sources: &BTreeSet<SourceId>) -> HashMap<&[&'a [u8]], Option<SourceId>> {
        let mut index = HashMap::new();
        for &source in sources {
            let path = &self.paths[source];
            for length in 1..=path.len() {
                let ending = index.entry(&path[..length]);
                ending.and_modify(|only| *only = None).or_insert(Some(source));
            }
        }
        index
    }

    /// For each source file, the one of `old` whose path ends most alike. There is none in a tie,
    /// or if both have public functions and share none of them.
    pub(super) fn counterparts(&self, old: &Self) -> Vec<Option<SourceId>> {
        const MOST_ROUNDS: usize = 8;
        let mut counterparts = vec![None; self.paths.len()];
        let [mut ours_left, mut theirs_left] =
            [self, old].map(|side| BTreeSet::from_iter(0..side.paths.len()));
        // Once `tools/main.c` has its partner, `main.c` is the only one of that name.
        for _ in 0..MOST_ROUNDS {
            let (ours, theirs, before) =
                (self.by_ending(&ours_left), old.by_ending(&theirs_left), ours_left.len());
            ours_left.retain(|&source| {
                let (path, names) = (&self.paths[source], &self.public_names[source]);
                let mut endings = (1..=path.len()).rev().map(|length| &path[..length]);
                let ending = endings.find(|ending| theirs.contains_key(ending));
                let may_be_same = |found: &SourceId| {
                    let old_names = &old.public_names[*found];
                    names.is_empty() || old_names.is_empty() || !names.is_disjoint(old_names)
                };
                counterparts[source] =
                    ending.and_then(|ending| ours[ending].and(theirs[ending])).filter(may_be_same);
                counterparts[source].inspect(|found| _ = theirs_left.remove(found)).is_none()
            });
            if ours_left.len() == before {
                break;
            }
        }
        counterparts
    }
}

/// Whether its name alone says which function it is.
pub(crate) fn is_known_by_name(function: &FunctionNotes) -> bool {
    function.is_public() && function.name != b"main"
}

/// Whether a file of this name is one that many units may include.
pub(crate) fn is_header(path: &[u8]) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    match name.iter().rposition(|&byte| byte == b'.').map(|dot| &name[dot + 1..]) {
        Some(extension) => {
            matches!(extension, [b'h' | b'H', ..] | b"inc" | b"inl" | b"ipp" | b"tcc" | b"tpp")
        }
        // As the C++ library's are.
        None => name != b"<stdin>",
    }
}
