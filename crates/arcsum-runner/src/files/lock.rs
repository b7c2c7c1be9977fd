//! Reading data files under the lock that the runtime holds while it rewrites one.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

/// A size of 0 is not believed, since debugfs gives that for every file.
pub fn read_locked(open: impl Fn() -> io::Result<File>) -> io::Result<(Vec<u8>, Metadata)> {
    let mut tries_left = 20;
    loop {
        let file = open()?;
        // Where there are no locks, as on debugfs, the runtime takes none either.
        while fcntl_lock(&file, FlockOperation::LockShared) == Err(Errno::INTR) {}
        let metadata = file.metadata()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(
            usize::try_from(metadata.len()).unwrap_or(usize::MAX).saturating_add(1),
        )?;
        let is_sized = metadata.is_file() && metadata.len() > 0;
        (&file).take(if is_sized { metadata.len() } else { u64::MAX }).read_to_end(&mut bytes)?;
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
