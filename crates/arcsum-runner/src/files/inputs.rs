//! Finds and reads the files under a `PATH`: a directory, a file, an archive, or `-`.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    File, FilePath, Limits, Role, Unpacked, Unpacker, Wanted, Warning, WarningCode, failed_at,
};
use arcsum_live::{entries_under, no_links};
use bytes::Bytes;

use super::lock::read_locked;
use crate::Result;

pub fn name_of(path: &Path) -> FilePath {
    FilePath::new(path.as_os_str().as_bytes())
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What a search found.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<Listed>,
    /// Holds no files, only a record of what else is there.
    pub rest: Unpacked,
}

/// A file that has been found and not yet read.
pub struct Listed {
    pub path: PathBuf,
    /// What it is sent as, or what goes in front of the names within it. May be empty.
    pub name: PathBuf,
    /// A file that the user named may be an archive. One found in a directory is what its name says.
    pub was_named: bool,
}

/// `cc` adds this extension to the notes and data that are in its way.
pub const SET_ASIDE: &str = "arcsum-aside";

impl Listing {
    /// The wanted files of `path`, sorted. They get their names relative to it, with `prefix` in
    /// front. A link to a file is followed unless that file is found anyway.
    pub fn of(path: &Path, prefix: &Path, wanted: Wanted) -> Result<Self> {
        let mut listing = Self::default();
        if !path.is_dir() {
            listing.files.push(Listed { path: path.into(), name: prefix.into(), was_named: true });
            return Ok(listing);
        }
        let (mut paths, mut links) = (Vec::new(), Vec::new());
        for entry in entries_under(path)? {
            let role = Role::of(&name_of(entry.path().strip_prefix(path).unwrap_or(entry.path())));
            if entry.path().extension().is_some_and(|extension| extension == SET_ASIDE) {
                let detail = format!(
                    "{} was set aside by an `arcsum cc` that is running or was killed, and is left out. Take the last extension off, or compile that file again",
                    entry.path().display()
                );
                listing.rest.warnings.push(Warning::new(WarningCode::FileSkipped, detail));
            } else if !wanted.takes(role) {
                listing.rest.ignore(role);
            } else if entry.file_type().is_file() {
                paths.push(entry.into_path());
            } else if entry.path().is_file() {
                links.push(entry.into_path());
            } else if !entry.path().is_dir() {
                listing.rest.warnings.push(Warning::not_a_file(name_of(entry.path())));
            }
        }
        if !links.is_empty() {
            let mut targets: HashSet<_> =
                paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
            links.retain(|link| link.canonicalize().is_ok_and(|target| targets.insert(target)));
            paths.append(&mut links);
            paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        }
        for file in paths {
            let name = prefix.join(file.strip_prefix(path).unwrap_or(&file));
            listing.files.push(Listed { path: file, name, was_named: false });
        }
        Ok(listing)
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.rest.extend(other.rest);
    }

    pub fn read(self, wanted: Wanted) -> Result<Inputs> {
        let mut inputs = Inputs { found: self.rest, read_files: Vec::new() };
        for file in &self.files {
            inputs.read(file, wanted)?;
        }
        Ok(inputs)
    }
}

/// A file on disk that was read: a data file, or an archive of them.
pub struct ReadFile {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub bytes: Bytes,
    /// Its place among the files that were read.
    pub files: Range<usize>,
    pub is_archive: bool,
}

#[derive(Default)]
pub struct Inputs {
    pub found: Unpacked,
    pub read_files: Vec<ReadFile>,
}

impl Inputs {
    pub fn read(&mut self, file: &Listed, wanted: Wanted) -> Result<()> {
        if is_stdin(&file.path) {
            let mut bytes = Vec::new();
            io::stdin()
                .read_to_end(&mut bytes)
                .map_err(failed_at("read", Path::new("standard input")))?;
            return self.add(file, bytes.into(), None, wanted);
        }
        let (bytes, metadata) =
            read_locked(|| fs::File::open(&file.path)).map_err(failed_at("read", &file.path))?;
        self.add(file, bytes.into(), metadata.is_file().then_some(metadata), wanted)
    }

    /// Reads the data of `file`, which is at `place`, following no link.
    pub fn read_at(&mut self, file: &Listed, place: &Path) -> Result<()> {
        let (bytes, metadata) =
            read_locked(|| no_links::open(place)).map_err(failed_at("read", &file.path))?;
        self.add(file, bytes.into(), Some(metadata), Wanted::Data)
    }

    fn add(
        &mut self,
        file: &Listed,
        bytes: Bytes,
        metadata: Option<Metadata>,
        wanted: Wanted,
    ) -> Result<()> {
        let first = self.found.files.len();
        let is_archive = if file.was_named {
            self.unpack(file, bytes.clone(), wanted)?
        } else {
            self.found.files.push(File { path: name_of(&file.name), bytes: bytes.clone() });
            false
        };
        if let Some(metadata) = metadata {
            let files = first..self.found.files.len();
            self.read_files.push(ReadFile {
                path: file.path.clone(),
                metadata,
                bytes,
                files,
                is_archive,
            });
        }
        Ok(())
    }

    /// Returns whether it was an archive. A bare file without a name to be sent as keeps its own.
    fn unpack(&mut self, file: &Listed, bytes: Bytes, wanted: Wanted) -> Result<bool> {
        let prefix = file.name.as_os_str().as_bytes();
        let own_name = file.path.file_name().map_or(&*file.path, Path::new);
        let bare_name = name_of(if prefix.is_empty() { own_name } else { &file.name });
        let unpacked =
            Unpacker::new(wanted, &Limits::NONE, &mut |_| Ok(())).unpack(bytes, &bare_name);
        let mut unpacked = unpacked.map_err(|mut problem| {
            problem.detail = format!("{}: {problem}", file.path.display());
            problem
        })?;
        let is_archive = !matches!(&unpacked.files[..], [only] if only.path == bare_name);
        if is_archive && !prefix.is_empty() {
            for file in unpacked.files.iter_mut().chain(&mut unpacked.manifests) {
                file.path = FilePath::new([prefix, b"/", file.path.as_bytes()].concat());
            }
        }
        self.found.extend(unpacked);
        Ok(is_archive)
    }
}

/// The wanted files of one `PATH`, by relative name. It is an error if there are none.
pub fn read_all(path: &Path, wanted: Wanted) -> Result<Unpacked> {
    let found = Listing::of(path, Path::new(""), wanted)?.read(wanted)?.found;
    found.require_files(wanted, &path.display().to_string())?;
    Ok(found)
}
