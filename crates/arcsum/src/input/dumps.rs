//! The dumps of `-fdump-ipa-profile` in a build directory.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{ObjectPath, Warning, WarningCode, counted};
use arcsum_format::{DataFile, Notes};
use arcsum_profile::{CountsUsed, DumpReader, DumpedFunction, DumpedUnit, inferred_functions};
use arcsum_runner::files::name_of;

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
    pub(crate) unit: DumpedUnit,
    /// The idents of the functions whose counts its data file marks as inferred.
    pub(crate) inferred: HashSet<u32>,
    /// Nothing shows whether a guessed function had a record of zeros.
    pub(crate) may_hide_zeros: bool,
}

/// Where a build's data files are.
#[derive(Clone, Copy)]
pub(crate) struct DataPlace<'a> {
    pub(crate) build: &'a Path,
    /// The directory of a flat layout. Without one, each file is beside its dump.
    pub(crate) flat: Option<&'a Path>,
}

impl DataPlace<'_> {
    fn read_for(self, dump: &Path) -> Option<DataFile> {
        let unit = unit_of(dump)?;
        let read = |mut path: PathBuf| {
            if let Some(flat) = self.flat {
                let object = ObjectPath::of(&name_of(path.strip_prefix(self.build).ok()?)).ok()?;
                path = flat.join(OsStr::from_bytes(object.flat_data_file().as_bytes()));
            }
            DataFile::parse(std::fs::read(path).ok()?.into()).ok()
        };
        read(unit.with_extension("gcda")).or_else(|| read(unit.with_added_extension("gcda")))
    }
}

pub(crate) fn read_lines(path: &Path) -> io::Result<DumpReader> {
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
    Ok(reader)
}

pub(crate) fn read_dump(path: &Path, place: DataPlace<'_>) -> io::Result<Dump> {
    let (data, mut unit) = (place.read_for(path), read_lines(path)?.into_unit());
    if let Some(data) = data.as_ref().filter(|_| !unit.shows_records) {
        find_records_of_zeros(data, &mut unit.functions);
    }
    let may_hide_zeros = data.is_none()
        && !unit.shows_records
        && unit.functions.iter().any(|function| function.ran)
        && unit.functions.iter().any(|function| function.counts == CountsUsed::Guessed);
    let inferred = data.as_ref().map(inferred_functions).unwrap_or_default();
    Ok(Dump { unit, inferred, may_hide_zeros })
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
    /// The dump of `x.o` is named after `x`, with or without the source's extension. `cc` has left
    /// receipts for the objects whose paths, without the extension, are `with_receipts`.
    pub(crate) fn find(
        directory: &Path,
        dumps: &[PathBuf],
        with_receipts: &HashSet<PathBuf>,
    ) -> Self {
        let units = dumps.iter().filter_map(|dump| unit_of(dump));
        let dumped: HashSet<_> = units.flat_map(|unit| [unit.with_extension(""), unit]).collect();
        let mut objects = objects_under(directory);
        objects.retain(|object| !dumped.contains(&object.with_extension("")));
        objects.retain(|object| !with_receipts.contains(&object.with_extension("")));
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
            "no dump is beside {}, such as {}, {counted_as}. They were assembled, or compiled neither by `arcsum cc --profile` nor with -fprofile-use and -fdump-ipa-profile",
            counted(self.objects.len(), "object"),
            self.objects.first()?.display(),
        );
        Some(Warning::new(WarningCode::ObjectsWithoutDump, detail))
    }
}
