//! Finds and reads the files under a `PATH`: a directory, a file, an archive, or `-`.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Code, File, FilePath, Limits, Problem, Role, Unpacked, Unpacker, Wanted,
};
use bytes::Bytes;
use walkdir::WalkDir;

use crate::Result;
use crate::console::failed_at;
use crate::lock::read_locked;

pub(crate) fn name_of(path: &Path) -> FilePath {
    FilePath::new(path.as_os_str().as_bytes())
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The wanted files under a directory, sorted, and a record of what else is there.
///
/// A link to a file is followed unless that file is found anyway. A link to a directory is not:
/// in a build tree it usually leads back in, or out to other builds.
pub(crate) fn walk(root: &Path, wanted: Wanted) -> Result<(Vec<PathBuf>, Unpacked)> {
    let (mut paths, mut links, mut rest) = (Vec::new(), Vec::new(), Unpacked::default());
    for entry in WalkDir::new(root) {
        let entry = match entry {
            // Tests delete their scratch directories while others push.
            Err(error)
                if error.depth() > 0
                    && error
                        .io_error()
                        .is_some_and(|error| error.kind() == io::ErrorKind::NotFound) =>
            {
                continue;
            }
            entry => entry.map_err(failed_at("list", root))?,
        };
        let role = Role::of(&name_of(entry.path()));
        if !wanted.takes(role) {
            rest.ignore(role);
        } else if entry.file_type().is_file() {
            paths.push(entry.into_path());
        } else if entry.path_is_symlink() && entry.path().is_file() {
            links.push(entry.into_path());
        }
    }
    if !links.is_empty() {
        links.sort();
        let mut targets: HashSet<_> =
            paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        paths.extend(
            links
                .into_iter()
                .filter(|link| link.canonicalize().is_ok_and(|target| targets.insert(target))),
        );
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok((paths, rest))
}

/// A file on disk that was read: a data file, or an archive of them.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) metadata: Metadata,
    pub(crate) bytes: Bytes,
    /// Its place among the files that were read.
    pub(crate) files: std::ops::Range<usize>,
    pub(crate) is_archive: bool,
}

#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) found: Unpacked,
    pub(crate) sources: Vec<Source>,
}

impl Inputs {
    /// Files get their names relative to `path`, with `prefix` in front; a bare file gets `prefix`
    /// alone, or failing that its own last name.
    pub(crate) fn read(&mut self, path: &Path, prefix: &Path, wanted: Wanted) -> Result<()> {
        if path.is_dir() {
            let (paths, rest) = walk(path, wanted)?;
            self.found.extend(rest);
            return paths.into_iter().try_for_each(|file| {
                let name = name_of(&prefix.join(file.strip_prefix(path).unwrap_or(&file)));
                self.read_file(file, name)
            });
        }
        let (bytes, metadata) = if is_stdin(path) {
            let mut bytes = Vec::new();
            io::stdin()
                .read_to_end(&mut bytes)
                .map_err(failed_at("read", Path::new("standard input")))?;
            (Bytes::from(bytes), None)
        } else {
            let (bytes, metadata) = read_locked(path).map_err(failed_at("read", path))?;
            (bytes.into(), metadata.is_file().then_some(metadata))
        };
        let bare_name = name_of(if prefix.as_os_str().is_empty() {
            path.file_name().map_or(path, Path::new)
        } else {
            prefix
        });
        let unpacked =
            Unpacker::new(wanted, &Limits::NONE, &mut |_| Ok(())).unpack(bytes.clone(), &bare_name);
        let mut unpacked = unpacked.map_err(|mut problem| {
            problem.detail = format!("{}: {problem}", path.display());
            problem
        })?;
        let is_archive = !matches!(&unpacked.files[..], [only] if only.path == bare_name);
        if is_archive && !prefix.as_os_str().is_empty() {
            for file in unpacked.files.iter_mut().chain(&mut unpacked.manifests) {
                file.path = FilePath::new(
                    [prefix.as_os_str().as_bytes(), b"/", file.path.as_bytes()].concat(),
                );
            }
        }
        let first = self.found.files.len();
        self.found.extend(unpacked);
        let files = first..self.found.files.len();
        self.sources.extend(metadata.map(|metadata| Source {
            path: path.to_owned(),
            metadata,
            bytes,
            files,
            is_archive,
        }));
        Ok(())
    }

    pub(crate) fn read_file(&mut self, path: PathBuf, name: FilePath) -> Result<()> {
        let (bytes, metadata) = read_locked(&path).map_err(failed_at("read", &path))?;
        let (bytes, first) = (Bytes::from(bytes), self.found.files.len());
        self.found.files.push(File { path: name, bytes: bytes.clone() });
        self.sources.push(Source {
            path,
            metadata,
            bytes,
            files: first..first + 1,
            is_archive: false,
        });
        Ok(())
    }
}

/// The wanted files of one `PATH`, by relative name. It is an error if there are none.
pub(crate) fn read_all(path: &Path, wanted: Wanted) -> Result<Vec<File>> {
    let mut inputs = Inputs::default();
    inputs.read(path, Path::new(""), wanted)?;
    inputs.found.require_files(wanted, &path.display().to_string())?;
    Ok(inputs.found.files)
}

/// An argument that names either a build or something on disk. The disk wins.
pub(crate) enum BuildOrPath<'a> {
    Build(BuildName),
    Path(&'a Path),
}

impl<'a> BuildOrPath<'a> {
    pub(crate) fn of(argument: &'a Path) -> Result<Self> {
        if argument.exists() {
            return Ok(Self::Path(argument));
        }
        let neither = || {
            Problem::new(
                Code::Failed,
                format!("{} is neither a path that exists nor a build name", argument.display()),
                "a build is named PROJECT/NAME",
            )
        };
        argument.to_str().and_then(|text| text.parse().ok()).map(Self::Build).ok_or_else(neither)
    }
}
