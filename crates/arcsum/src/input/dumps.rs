//! The dumps of `-fdump-ipa-profile` in a build directory.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use arcsum_api::{Warning, WarningCode, counted};
use arcsum_format::{DataFile, Notes};
use arcsum_profile::{CountsUsed, DumpReader, DumpedFunction, inferred_functions};

use crate::input::build_tree::objects_under;

/// Of a longer line, only so many bytes at each end are read. A C++ name in its middle can take
/// gigabytes.
const END_OF_LINE: usize = 1 << 20;

/// For `x.c.074i.profile`, the path of `x.c`. The number is the pass's, and varies with the version.
pub(crate) fn unit_of(dump: &Path) -> Option<PathBuf> {
    let numbered =
        dump.file_stem().filter(|_| dump.extension().is_some_and(|last| last == "profile"))?;
    let pass = Path::new(numbered).extension()?.to_str()?.strip_suffix('i')?;
    pass.parse::<u32>().is_ok().then(|| dump.with_extension("").with_extension(""))
}

/// What became of one unit's functions.
pub(crate) struct Dump {
    pub(crate) functions: Vec<DumpedFunction>,
    /// How often its code with counts calls each symbol.
    pub(crate) calls: HashMap<String, u64>,
    /// The idents of the functions whose counts the data file beside it marks as inferred.
    pub(crate) inferred: HashSet<u32>,
}

pub(crate) fn read_dump(path: &Path) -> io::Result<Dump> {
    let (mut file, mut line, mut reader) =
        (BufReader::new(File::open(path)?), Vec::new(), DumpReader::default());
    while file.by_ref().take(END_OF_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") {
            reader.read_line(&line);
            line.clear();
        } else if line.len() > 2 * END_OF_LINE {
            line.drain(END_OF_LINE..line.len() - END_OF_LINE);
        }
    }
    reader.read_line(&line);
    let (data, shows_records) = (data_beside(path), reader.shows_records());
    let (calls, mut functions) = (reader.take_calls(), reader.finish());
    if let Some(data) = data.as_ref().filter(|_| !shows_records) {
        find_records_of_zeros(data, &mut functions);
    }
    Ok(Dump {
        functions,
        calls,
        inferred: data.as_ref().map(inferred_functions).unwrap_or_default(),
    })
}

fn data_beside(dump: &Path) -> Option<DataFile> {
    let unit = unit_of(dump)?;
    let paths = [unit.with_extension("gcda"), unit.with_added_extension("gcda")];
    paths.iter().find_map(|path| DataFile::parse(std::fs::read(path).ok()?.into()).ok())
}

/// With `-fprofile-partial-training` and no value profiles, a dump shows a function that never ran
/// as one that the profile lacks.
fn find_records_of_zeros(data: &DataFile, functions: &mut [DumpedFunction]) {
    let (mut never_ran, mut any_ran) = (HashSet::new(), false);
    for record in data.functions().flatten() {
        let Some(arcs) = record.arcs() else { continue };
        if arcs.stored().all(|count| count == 0) {
            never_ran.insert(record.id().ident);
        } else {
            any_ran = true;
        }
    }
    if any_ran && !functions.iter().any(|function| function.ran) {
        // GCC has not read this file.
        return;
    }
    for function in functions {
        if function.ident.is_some_and(|ident| never_ran.contains(&ident)) {
            function.counts = CountsUsed::Measured;
        }
    }
}

/// The objects that have no dump.
pub(crate) struct Undumped {
    objects: Vec<PathBuf>,
    /// The symbols of those that were trained, and so should have had one.
    pub(crate) functions: Vec<Vec<u8>>,
}

impl Undumped {
    /// The dump of `x.o` is named after `x`, with or without the source's extension.
    pub(crate) fn find(directory: &Path, dumps: &[PathBuf]) -> Self {
        let units = dumps.iter().filter_map(|dump| unit_of(dump));
        let dumped: HashSet<_> = units.flat_map(|unit| [unit.with_extension(""), unit]).collect();
        let mut objects = objects_under(directory);
        objects.retain(|object| !dumped.contains(&object.with_extension("")));
        // With -dumpdir, an object's functions are counted already from a dump in another place.
        let names_elsewhere: HashSet<_> = dumped
            .iter()
            .filter(|unit| {
                !unit.with_extension("o").exists() && !unit.with_added_extension("o").exists()
            })
            .filter_map(|unit| unit.file_name())
            .collect();
        let mut functions = Vec::new();
        for object in &objects {
            if !object.file_stem().is_some_and(|name| names_elsewhere.contains(name))
                && let Ok(bytes) = std::fs::read(object.with_extension("gcno"))
                && let Ok(notes) = Notes::parse(&bytes)
            {
                functions.extend(notes.functions.into_iter().map(|function| function.name));
            }
        }
        Self { objects, functions }
    }

    pub(crate) fn warning(&self) -> Option<Warning> {
        let counted_as = match self.functions.len() {
            0 => "so that code is not in these figures".into(),
            known => format!(
                "so the {} that their notes name count as guessed",
                counted(known, "function")
            ),
        };
        let detail = format!(
            "no dump is beside {}, such as {}, {counted_as}. They were assembled, or compiled without -fprofile-use or -fdump-ipa-profile",
            counted(self.objects.len(), "object"),
            self.objects.first()?.display(),
        );
        Some(Warning::new(WarningCode::ObjectsWithoutDump, detail))
    }
}
