//! Writes a profile into a directory: each file atomically, none outside it, and nothing deleted.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use arcsum_api::{Code, File, FilePath, Problem, Wanted, Warning, WarningCode, counted, failed_at};
use arcsum_runner::files::{Listed, Listing, name_of};
use tempfile::{NamedTempFile, TempPath};

use crate::Result;

/// A file that is being written beside its place. Dropping it leaves that place as it was.
struct Draft {
    temporary: NamedTempFile,
    place: PathBuf,
}

/// A draft that is complete, and no longer open.
pub(crate) struct Staged {
    pub(crate) temporary: TempPath,
    place: PathBuf,
}

impl Draft {
    fn create(place: &Path) -> Result<Self> {
        let directory = place.parent().filter(|parent| !parent.as_os_str().is_empty());
        let created = tempfile::Builder::new()
            .prefix(".arcsum-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory.unwrap_or(Path::new(".")));
        Ok(Self { temporary: created.map_err(failed_at("write", place))?, place: place.to_owned() })
    }

    fn file(&self) -> &fs::File {
        self.temporary.as_file()
    }

    fn close(self) -> Staged {
        Staged { temporary: self.temporary.into_temp_path(), place: self.place }
    }
}

impl Staged {
    pub(crate) fn commit(self) -> Result<()> {
        self.temporary.persist(&self.place).map_err(failed_at("write", &self.place))
    }
}

/// Has `write` fill the file that the user named. A regular one, also behind a link, is replaced once
/// that has succeeded. A pipe or a device is written to, and stays what it is.
pub(crate) fn write_named<T>(path: &Path, write: impl FnOnce(&fs::File) -> Result<T>) -> Result<T> {
    let place = path.canonicalize().unwrap_or(path.into());
    if place.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return write(&fs::File::create(path).map_err(failed_at("write", path))?);
    }
    let draft = Draft::create(&place)?;
    let written = write(draft.file())?;
    draft.file().sync_all().map_err(failed_at("write", path))?;
    draft.close().commit().map(|()| written)
}

/// Whatever is at `place` gives way, even a link.
pub(crate) fn replace_file(place: &Path, bytes: &[u8]) -> Result<()> {
    let draft = Draft::create(place)?;
    draft.file().write_all(bytes).map_err(failed_at("write", place))?;
    draft.close().commit()
}

pub(crate) struct Output {
    pub(crate) root: PathBuf,
    checked_directories: HashSet<PathBuf>,
}

impl Output {
    pub(crate) fn create(directory: &Path) -> Result<Self> {
        let root = fs::create_dir_all(directory)
            .and_then(|()| directory.canonicalize())
            .map_err(failed_at("create", directory))?;
        Ok(Self { root, checked_directories: HashSet::new() })
    }

    pub(crate) fn stage(&mut self, file: &File) -> Result<Staged> {
        let place = self.place(&file.path)?;
        let draft = Draft::create(&place)?;
        draft.file().write_all(&file.bytes).map_err(failed_at("write", &place))?;
        Ok(draft.close())
    }

    /// Creates the directories on the way one by one, so that no link leads out of the root.
    fn place(&mut self, name: &FilePath) -> Result<PathBuf> {
        let relative = Path::new(OsStr::from_bytes(name.as_bytes()));
        let escapes = |how: &str| {
            let detail = format!(
                "{name} would land outside {}, {how}; nothing was written",
                self.root.display()
            );
            Problem::new(
                Code::UnsafePath,
                detail,
                "write into a directory that really holds the whole tree",
            )
        };
        if relative.file_name().is_none()
            || !relative.components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(escapes("by its name"));
        }
        let mut directory = self.root.clone();
        for part in relative.parent().into_iter().flatten() {
            directory.push(part);
            if self.checked_directories.insert(directory.clone()) {
                let created = fs::create_dir(&directory)
                    .or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) });
                if !created
                    .and_then(|()| directory.canonicalize())
                    .map_err(failed_at("create", &directory))?
                    .starts_with(&self.root)
                {
                    return Err(escapes("through a symbolic link"));
                }
            }
        }
        Ok(self.root.join(relative))
    }

    /// The data files that are here and were not written now.
    pub(crate) fn others(&self, written: &[File]) -> Vec<Listed> {
        let written: HashSet<_> = written.iter().map(|file| &file.path).collect();
        // The profile is in place, so a directory that cannot be listed is no reason to fail.
        let mut found =
            Listing::of(&self.root, Path::new(""), Wanted::Data).unwrap_or_default().files;
        found.retain(|file| !written.contains(&name_of(&file.name)));
        found
    }

    /// Names those: the compiler may read them too.
    pub(crate) fn warn_of_others(&self, written: &[File]) -> Option<Warning> {
        const NAMED: usize = 10;
        let others: Vec<_> =
            self.others(written).iter().map(|file| name_of(&file.name).to_string()).collect();
        let detail = format!(
            "{} also holds {} that this profile does not: {}{}. They were left alone; delete any that the compiler should not read",
            self.root.display(),
            counted(others.len(), "data file"),
            others[..others.len().min(NAMED)].join(", "),
            if others.len() > NAMED { ", …" } else { "" },
        );
        (!others.is_empty()).then(|| Warning::new(WarningCode::OtherDataFiles, detail))
    }
}
