//! A view rendered as files.

use std::collections::HashMap;

use arcsum_api::{ArchiveFormat, File, ProfileInfo, ProfileParams};
use bytes::Bytes;
use parking_lot::Mutex;

use crate::schema::short_hash;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Download {
    pub bytes: Bytes,
    /// A hash of the bytes.
    pub etag: String,
    pub position: u64,
    pub runs: u64,
}

/// A view's files under one set of parameters, and the archives made of them.
pub(crate) struct ProfileFiles {
    pub(crate) params: ProfileParams,
    pub(crate) info: ProfileInfo,
    /// Sorted by path.
    pub(crate) files: Vec<File>,
    pub(crate) archives: Mutex<HashMap<ArchiveFormat, Download>>,
}

impl ProfileFiles {
    pub(crate) fn download(&self, bytes: Bytes) -> Download {
        let etag = hex::encode(short_hash(blake3::hash(&bytes)));
        Download { bytes, etag, position: self.info.position, runs: self.info.runs }
    }
}
