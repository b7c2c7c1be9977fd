//! Reading and removing data files under the lock that the runtime holds while it rewrites one.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

/// Where there are no locks, as on debugfs, the runtime takes none either.
fn lock(file: &File, operation: FlockOperation) {
    while fcntl_lock(file, operation) == Err(Errno::INTR) {}
}

/// The size that a file claims is only a hint, since debugfs says 0.
pub(crate) fn read_locked(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let mut tries_left = 20;
    loop {
        let file = File::open(path)?;
        lock(&file, FlockOperation::LockShared);
        let metadata = file.metadata()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(
            usize::try_from(metadata.len()).unwrap_or(usize::MAX).saturating_add(1),
        )?;
        (&file).take(u64::MAX).read_to_end(&mut bytes)?;
        // The runtime creates a file a moment before it locks it.
        let is_newborn = || {
            metadata
                .modified()
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < Duration::from_millis(100)))
        };
        if !bytes.is_empty() || tries_left == 0 || !is_newborn() {
            return Ok((bytes, metadata));
        }
        drop(file);
        tries_left -= 1;
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// False if the file holds something else by now, and was therefore kept.
pub(crate) fn remove_if_unchanged(path: &Path, read: &[u8]) -> io::Result<bool> {
    let path = path.canonicalize()?;
    let mut file =
        OpenOptions::new().read(true).write(true).open(&path).or_else(|_| File::open(&path))?;
    lock(&file, FlockOperation::LockExclusive);
    let mut now = Vec::new();
    file.read_to_end(&mut now)?;
    if now == read {
        fs::remove_file(path)?;
    }
    Ok(now == read)
}
