//! Lists a tree that other processes may be changing.

use std::io;
use std::path::Path;

use arcsum_model::{Problem, failed_at};
use walkdir::{DirEntry, WalkDir};

/// All that is under a directory. A link to a directory is not followed: in a build tree it usually
/// leads back in, or out to other builds.
pub fn entries_under(root: &Path) -> Result<Vec<DirEntry>, Problem> {
    let mut entries = Vec::new();
    for entry in WalkDir::new(root) {
        match entry {
            // Tests delete their scratch directories while others push.
            Err(error)
                if error.depth() > 0
                    && error.io_error().map(io::Error::kind) == Some(io::ErrorKind::NotFound) => {}
            entry => entries.push(entry.map_err(failed_at("list", root))?),
        }
    }
    entries.sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    Ok(entries)
}
