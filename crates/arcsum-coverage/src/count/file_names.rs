//! One name for each source file, however an object's notes spell it.

use std::collections::{BTreeSet, HashMap, HashSet};

use arcsum_format::{FunctionLines, Notes, read_function_lines};
use arcsum_model::{File, ObjectPath, printable};
use arcsum_profile::{Entry, Object};

/// A number for a source file, from 0.
pub(crate) type FileId = u32;

/// An object, with its line tables.
pub(crate) struct Tables<'a> {
    pub(crate) entry: Entry<'a>,
    pub(crate) object: &'a Object,
    /// Its place among the entries.
    pub(crate) number: usize,
    /// For each function, unless they are damaged.
    pub(crate) functions: Vec<FunctionLines<'a>>,
}

/// They are read one object at a time. `notes` are the entries' files.
pub(crate) fn each_object<'a>(
    entries: &'a [Entry<'a>],
    notes: &'a [File],
) -> impl Iterator<Item = Tables<'a>> {
    let by_path: HashMap<_, _> = notes
        .iter()
        .filter_map(|file| Some((ObjectPath::of(&file.path).ok()?, &file.bytes)))
        .collect();
    entries.iter().enumerate().filter_map(move |(number, &entry)| {
        let functions = by_path.get(entry.path).and_then(|bytes| read_function_lines(bytes).ok());
        Some(Tables {
            entry,
            object: entry.object?,
            number,
            functions: functions.unwrap_or_default(),
        })
    })
}

/// The start of an absolute path: `/`, or a drive's, such as `C:/`.
pub(crate) fn root_of_path(path: &[u8]) -> Option<&[u8]> {
    match path {
        [b'/', ..] => Some(&path[..1]),
        [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => Some(&path[..3]),
        _ => None,
    }
}

/// Without `.`, and without any `..` that has a name before it.
fn joined(directory: &[u8], source: &[u8]) -> String {
    let mut path = match root_of_path(source) {
        None if !directory.is_empty() => [directory, b"/", source].concat(),
        _ => source.to_vec(),
    };
    let root = root_of_path(&path).map_or(0, <[u8]>::len);
    if root > 1 {
        // Windows takes both kinds of slash, and a drive's letter in either case.
        path.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
        path[0].make_ascii_uppercase();
    }
    let mut names = Vec::new();
    for name in path[root..].split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if names.pop_if(|last: &mut &[u8]| *last != b"..").is_some() || root > 0 => {}
            name => names.push(name),
        }
    }
    printable([&path[..root], &names.join(&b'/')].concat())
}

#[derive(Default)]
pub(crate) struct FileNames<'a> {
    pub(crate) paths: Vec<String>,
    by_path: HashMap<String, FileId>,
    /// For the object that was asked about last.
    by_spelling: HashMap<&'a [u8], FileId>,
    /// Relative names that stand for different files in different objects.
    ambiguous: HashSet<&'a [u8]>,
    /// The spelling that was asked for last, which is mostly the next one too.
    last: Option<(usize, &'a [u8], FileId)>,
}

impl<'a> FileNames<'a> {
    /// Notes from before GCC 9, and clang's, have no directory. Under a recursive make, two
    /// different `main.c` then show by their functions, and are told apart by their objects' directories.
    pub(crate) fn new(entries: &[Entry<'a>]) -> Self {
        let (mut names, mut first_functions) = (Self::default(), HashMap::new());
        for entry in entries {
            let Some(notes @ Notes { cwd, .. }) = entry.object.map(Object::notes) else { continue };
            let stem = entry.path.names_from_end().next().unwrap_or_default();
            let is_named_after = |source: &[u8]| {
                source.strip_prefix(stem).is_some_and(|rest| rest.starts_with(b"."))
            };
            let own = notes
                .functions
                .iter()
                .filter(|function| cwd.is_empty() && is_named_after(&function.source));
            let functions: BTreeSet<_> =
                own.clone().map(|function| (function.line, &function.name)).collect();
            if let Some(function) = own.clone().next()
                && *first_functions.entry(&function.source).or_insert_with(|| functions.clone())
                    != functions
            {
                names.ambiguous.insert(&function.source);
            }
        }
        names
    }

    pub(crate) fn id(&mut self, tables: &Tables<'a>, source: &'a [u8]) -> FileId {
        if let Some((_, _, id)) =
            self.last.filter(|&(object, last, _)| object == tables.number && last == source)
        {
            return id;
        }
        if self.last.is_some_and(|(object, ..)| object != tables.number) {
            self.by_spelling = HashMap::new();
        }
        let mut directory = &tables.object.notes().cwd[..];
        if self.ambiguous.contains(source) && directory.is_empty() {
            let path = tables.entry.path.as_bytes();
            directory = &path[..memchr::memrchr(b'/', path).unwrap_or(0)];
        }
        let id = *self.by_spelling.entry(source).or_insert_with(|| {
            *self.by_path.entry(joined(directory, source)).or_insert_with_key(|path| {
                self.paths.push(path.clone());
                self.paths.len() as FileId - 1
            })
        });
        self.last = Some((tables.number, source, id));
        id
    }
}

/// The paths of the source files that have code in these objects, sorted.
pub fn named_sources(entries: &[Entry<'_>], notes: &[File]) -> Vec<String> {
    let mut names = FileNames::new(entries);
    for tables in each_object(entries, notes) {
        for run in tables.functions.iter().flat_map(|function| &function.runs) {
            names.id(&tables, run.source);
        }
    }
    names.paths.sort();
    names.paths
}

#[cfg(test)]
mod tests {
    use super::joined;

    #[test]
    fn a_name_is_joined_to_its_directory_unless_it_is_absolute() {
        for (directory, source, path) in [
            ("/work/build", "../src/./a.c", "/work/src/a.c"),
            ("", "../a.c", "../a.c"),
            ("/work", "/../a\\b.c", "/a\\b.c"),
            ("/work", "C:/mingw/include/stdio.h", "C:/mingw/include/stdio.h"),
            ("c:\\work\\build", "..\\src/a.c", "C:/work/src/a.c"),
        ] {
            assert_eq!(joined(directory.as_bytes(), source.as_bytes()), path);
        }
    }
}
