//! A file of the spool that this process has locked. The lock ends with the process, however it ends.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(super) struct Held {
    pub(super) file: File,
    pub(super) path: PathBuf,
    /// False on a file system without locks, where the file may be another process's too.
    pub(super) is_locked: bool,
}

/// NFS gives an exclusive lock only on a file that is open for writing.
fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true).mode(0o600);
    options
}

pub(super) fn sync_directory_of(path: &Path) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    File::open(directory.unwrap_or(Path::new(".")))?.sync_all()
}

impl Held {
    /// Empties the file if there is one.
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        loop {
            let file = options().create(true).open(&path)?;
            let held = Self { is_locked: file.lock().is_ok(), file, path: path.clone() };
            // Until it was locked, another process could take it for a leftover.
            if held.is_in_place()? {
                if held.file.metadata()?.len() > 0 {
                    held.file.set_len(0)?;
                }
                return Ok(held);
            }
        }
    }

    /// `None` if the file is gone, or another process has it.
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = match options().open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let is_locked = match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.is_ok(),
        };
        let held = Self { file, path: path.to_owned(), is_locked };
        Ok(held.is_in_place()?.then_some(held))
    }

    fn is_in_place(&self) -> io::Result<bool> {
        let opened = self.file.metadata()?.ino();
        Ok(self.path.metadata().is_ok_and(|named| named.ino() == opened))
    }

    /// Makes the content durable, and then the new name.
    pub(super) fn commit_as(&mut self, path: PathBuf) -> io::Result<()> {
        self.file.sync_data()?;
        fs::rename(&self.path, &path)?;
        self.path = path;
        sync_directory_of(&self.path)
    }

    pub(super) fn remove(self) -> io::Result<()> {
        remove_if_there(&self.path)
    }
}

pub(super) fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
