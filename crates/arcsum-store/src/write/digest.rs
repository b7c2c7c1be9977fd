//! Tells an upload that is sent again from another under the same id.

use arcsum_api::File;
use twox_hash::XxHash3_128;

use crate::build::Digests;
use crate::schema::short_hash;

/// A digest depends only on the files, not on their archive format. That of earlier releases is slow,
/// so it is made only if the upload `may_be_a_repeat`.
pub(super) fn digests(sorted_files: &[File], may_be_a_repeat: bool) -> Digests {
    let mut hasher = XxHash3_128::new();
    for part in sorted_files.iter().flat_map(|file| [file.path.as_bytes(), &file.bytes]) {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part);
    }
    Digests {
        current: hasher.finish_128().to_le_bytes(),
        of_version_1: may_be_a_repeat.then(|| version_1_digest(sorted_files)),
    }
}

fn version_1_digest(sorted_files: &[File]) -> [u8; 16] {
    let mut hasher = blake3::Hasher::new();
    for file in sorted_files {
        hasher.update(&(file.path.as_bytes().len() as u64).to_le_bytes());
        hasher.update(file.path.as_bytes());
        hasher.update(blake3::hash(&file.bytes).as_bytes());
    }
    short_hash(hasher.finalize())
}
