//! Whether GCC will find, and accept, the data files that a pull has put into a tree.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{File, Warning, WarningCode, shell_word};
use arcsum_format::{DataFile, Notes};

use crate::input::build_tree::objects_under;
use crate::ui::console::Console;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    Same,
    OtherStamp,
    OtherCode,
}

/// How a data file compares with the notes beside `place`, if there are any.
pub(crate) fn fit_with_notes(file: &File, place: &Path) -> Option<Fit> {
    let notes = Notes::parse(&fs::read(place.with_extension("gcno")).ok()?).ok()?;
    let data = DataFile::parse(file.bytes.clone()).ok()?;
    let known: HashSet<_> = notes.functions.iter().map(|function| function.id).collect();
    let fits = data.header().dialect.version == notes.dialect.version
        && data.functions().flatten().all(|function| known.contains(&function.id()));
    Some(match fits {
        true if data.header().stamp == notes.stamp => Fit::Same,
        true => Fit::OtherStamp,
        false => Fit::OtherCode,
    })
}

pub(crate) struct Placement<'a> {
    pub(crate) root: &'a Path,
    /// `root` as the user gave it.
    pub(crate) shown: &'a Path,
    pub(crate) files: &'a [File],
}

impl Placement<'_> {
    /// `registered_in` is the directory that the profile's notes came from, if it is known.
    pub(crate) fn check(&self, registered_in: Option<&str>, console: Console) -> Vec<Warning> {
        let mut warnings =
            Vec::from_iter(self.files.iter().find_map(|file| self.other_notes(file)));
        let homeless: Vec<_> =
            self.files.iter().filter(|file| !self.has_beside(file, &["o", "obj"])).collect();
        warnings.extend(self.object_elsewhere(&homeless));
        if self.files.iter().any(|file| self.has_beside(file, &["gcno"])) {
            return warnings;
        }
        if let Some(first) = homeless.first().filter(|_| homeless.len() == self.files.len()) {
            console.hint(format_args!(
                "note: no object file is beside these files yet. -fprofile-use finds them only if you compile into {}, so that {} lies beside its object",
                self.shown.display(),
                first.path,
            ));
        }
        // Without notes there is no telling how the paths will be spelled.
        let is_elsewhere = |directory: &&str| {
            Path::new(directory).canonicalize().ok().as_deref() != Some(self.root)
        };
        if let Some(directory) = registered_in.filter(is_elsewhere) {
            console.warn(format_args!(
                "the profile is for objects in {directory}. If you compile into {} with source or -o paths that are spelled otherwise, static functions lose their profile: compile there once with -fprofile-generate -ftest-coverage, and pull with --for {}",
                self.shown.display(),
                self.word(),
            ));
        }
        warnings
    }

    fn word(&self) -> String {
        shell_word(&self.shown.to_string_lossy()).into_owned()
    }

    fn place(&self, file: &File) -> PathBuf {
        self.root.join(OsStr::from_bytes(file.path.as_bytes()))
    }

    fn has_beside(&self, file: &File, extensions: &[&str]) -> bool {
        extensions.iter().any(|extension| self.place(file).with_extension(extension).exists())
    }

    /// Notes beside a pulled file show what will be compiled there, and so whether the file will fit.
    fn other_notes(&self, file: &File) -> Option<Warning> {
        let fit = fit_with_notes(file, &self.place(file))?;
        let (path, word) = (&file.path, self.word());
        let detail = if fit == Fit::OtherCode {
            format!(
                "the notes beside {path} are from other source, another path or another compiler, so GCC will refuse or ignore this profile. Pull again with --for {word}"
            )
        } else if fit == Fit::OtherStamp {
            format!(
                "the notes beside {path} are from another compilation. If its source or options differ, GCC may put the counts on the wrong branches although the checksums agree. Pull again with --for {word} to be sure"
            )
        } else {
            return None;
        };
        Some(Warning::new(WarningCode::OtherNotes, detail))
    }

    /// An object that has no data, and the name of a data file that has no object.
    fn object_elsewhere(&self, homeless: &[&File]) -> Option<Warning> {
        let names: HashSet<_> = homeless.iter().map(|file| file.path.file_name()).collect();
        let objects = if names.is_empty() { Vec::new() } else { objects_under(self.root) };
        let sought = objects.iter().map(|object| object.with_extension("gcda")).find(|sought| {
            sought.file_name().is_some_and(|name| names.contains(name.as_bytes()))
                && !sought.exists()
        })?;
        let file = homeless
            .iter()
            .find(|file| Some(OsStr::from_bytes(file.path.file_name())) == sought.file_name())?;
        let detail = format!(
            "{} was written where no object is, and GCC will look for it as {}. Pull into the directory that was registered; under -fprofile-note, register one that holds the objects too",
            file.path,
            sought.strip_prefix(self.root).unwrap_or(&sought).display(),
        );
        Some(Warning::new(WarningCode::NoObjectBeside, detail))
    }
}
