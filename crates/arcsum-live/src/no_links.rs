//! Files in directories that a process with fewer rights may change at any moment.
//!
//! Each call walks its absolute path from one directory descriptor to the next, and follows no
//! symbolic link. So it cannot be led elsewhere, whatever was at the path when it was listed.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, fstat, openat};
use rustix::io::Errno;
use rustix::process::geteuid;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// A name in a directory that is open.
struct Entry<'a> {
    directory: OwnedFd,
    name: &'a OsStr,
}

fn open_in(directory: impl AsFd, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
    Ok(openat(directory, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

impl<'a> Entry<'a> {
    fn at(path: &'a Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY;
        let mut directory = openat(CWD, "/", flags | OFlags::CLOEXEC, Mode::empty())?;
        for name in path.parent().into_iter().flatten().filter(|name| *name != "/") {
            directory = open_in(&directory, name, flags)?;
        }
        Ok(Self { directory, name: path.file_name().ok_or(Errno::ISDIR)? })
    }

    fn open(&self) -> io::Result<File> {
        // A pipe would otherwise hold the call up.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(open_in(&self.directory, self.name, flags)?);
        if file.metadata()?.is_file() {
            Ok(file)
        } else {
            Err(io::Error::other("it is not a regular file"))
        }
    }
}

/// Opens a regular file for reading.
pub fn open(path: &Path) -> io::Result<File> {
    Entry::at(path)?.open()
}

pub fn is_file(path: &Path) -> bool {
    let Ok(entry) = Entry::at(path) else { return false };
    rustix::fs::statat(&entry.directory, entry.name, AtFlags::SYMLINK_NOFOLLOW)
        .is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_file())
}

/// Whether an error says that the file is not at its path, or only by way of a link.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

pub fn rename(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    let (from, to) = (Entry::at(from)?, Entry::at(to)?);
    Ok(rustix::fs::renameat_with(&from.directory, from.name, &to.directory, to.name, flags)?)
}

/// It is no error if the file is gone.
pub fn remove(path: &Path) -> io::Result<()> {
    let unlink =
        |entry: Entry| Ok(rustix::fs::unlinkat(entry.directory, entry.name, AtFlags::empty())?);
    Entry::at(path).and_then(unlink).or_else(|error| is_gone(&error).then_some(()).ok_or(error))
}

pub fn sync_directory_of(path: &Path) -> io::Result<()> {
    File::from(open_in(Entry::at(path)?.directory, ".".as_ref(), OFlags::RDONLY)?).sync_all()
}

/// A link whose target is being looked up.
struct Followed {
    owner: u32,
    /// How many names of the path come after it.
    names_after: usize,
}

/// `path` as one that has no links. A link is followed if root or this user made it, or the owner of
/// what it leads to. Anyone else's would lend that person our rights.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let backwards = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let mut names_left = backwards(&std::path::absolute(path)?);
    let mut resolved = PathBuf::new();
    let mut reached = open_in(CWD, "/".as_ref(), OFlags::PATH)?;
    let (mut links, mut links_left) = (Vec::new(), MOST_LINKS);
    while let Some(name) = names_left.pop() {
        let next = open_in(&reached, &name, OFlags::PATH)?;
        let found = fstat(&next)?;
        if FileType::from_raw_mode(found.st_mode).is_symlink() {
            links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
            links.push(Followed { owner: found.st_uid, names_after: names_left.len() });
            let target = rustix::fs::readlinkat(&next, "", Vec::new())?;
            names_left.extend(backwards(OsStr::from_bytes(target.as_bytes()).as_ref()));
            continue;
        }
        if name == ".." {
            resolved.pop();
        } else if name != "." {
            resolved.push(name);
        }
        reached = next;
        while let Some(link) = links.pop_if(|link| link.names_after == names_left.len()) {
            if ![0, geteuid().as_raw(), found.st_uid].contains(&link.owner) {
                return Err(io::Error::other(format!(
                    "a link of user {} leads to {}, which is not that user's. Remove the link, or name that path itself",
                    link.owner,
                    resolved.display()
                )));
            }
        }
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn nothing_is_reached_through_a_link() {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        fs::create_dir(top.join("real")).unwrap();
        let file = top.join("real/a.gcda");
        fs::write(&file, "counts").unwrap();
        symlink("real", top.join("directory")).unwrap();
        symlink(top.join("directory/../real/./a.gcda"), top.join("file")).unwrap();

        let through_directory = top.join("directory/a.gcda");
        for path in [&through_directory, &top.join("file")] {
            assert!(is_gone(&open(path).unwrap_err()) && !is_file(path));
            assert_eq!(resolve(path).unwrap(), file);
        }
        let moved = rename(&through_directory, &top.join("b"), RenameFlags::empty());
        assert!(is_gone(&moved.unwrap_err()));
        remove(&through_directory).unwrap();
        assert_eq!(io::read_to_string(open(&file).unwrap()).unwrap(), "counts");
    }

    #[test]
    fn a_pipe_holds_nothing_up() {
        let temporary = tempfile::tempdir().unwrap();
        let pipe = temporary.path().canonicalize().unwrap().join("a.gcda");
        rustix::fs::mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
        assert!(open(&pipe).is_err() && !is_file(&pipe));
    }
}
