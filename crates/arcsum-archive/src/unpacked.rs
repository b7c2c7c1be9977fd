use arcsum_model::{File, Problem, Warning};
use bytes::Bytes;

use crate::error::Result;
use crate::role::{Role, Wanted};

/// The wanted files of a body or a directory.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Unpacked {
    pub files: Vec<File>,
    /// The manifests that `pull` left among the files.
    pub manifests: Vec<File>,
    pub warnings: Vec<Warning>,
    /// Set if the body was zstd and held nothing but the files, so that it can be stored as it is.
    pub compressed: Option<Compressed>,
    pub(crate) ignored: Vec<Role>,
}

/// A zstd body and its content, of which each file is a slice.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compressed {
    pub body: Bytes,
    pub content: Bytes,
}

impl Unpacked {
    /// Notes a file that was passed over, for [`Self::require_files`].
    pub fn ignore(&mut self, role: Role) {
        if !self.ignored.contains(&role) {
            self.ignored.push(role);
        }
    }

    /// Takes in what was found in another place.
    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.manifests.extend(other.manifests);
        self.warnings.extend(other.warnings);
        other.ignored.into_iter().for_each(|role| self.ignore(role));
        self.compressed = None;
    }

    /// Explains why `place` has none of the wanted files, if it has none.
    pub fn require_files(&self, wanted: Wanted, place: &str) -> Result<()> {
        if self.files.is_empty() { Err(self.none_found(wanted, place)) } else { Ok(()) }
    }

    /// The error that [`Self::require_files`] gives.
    pub fn none_found(&self, wanted: Wanted, place: &str) -> Problem {
        wanted.none_found(place, &self.ignored)
    }
}
