//! What readers make of a view: files and reports.

use std::sync::Arc;

use arcsum_api::{ArchiveFormat, CoverageParams, CoverageReport, File, ProfileInfo, ProfileParams};
use arcsum_coverage::{Format, SourceFile};
use bytes::Bytes;
use parking_lot::Mutex;

use crate::budget::Reservation;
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

impl Download {
    /// `memory` is held until the last client has the bytes, or has been let go.
    pub(crate) fn new(bytes: Vec<u8>, info: &ProfileInfo, memory: Reservation) -> Self {
        let etag = hex::encode(short_hash(blake3::hash(&bytes)));
        let bytes = memory.hold(bytes.into_boxed_slice().into());
        Self { bytes, etag, position: info.position, runs: info.runs }
    }
}

/// A view's data files under one set of parameters.
pub(crate) struct ProfileFiles {
    pub(crate) info: ProfileInfo,
    /// Sorted by path.
    pub(crate) files: Vec<File>,
    pub(crate) _memory: Reservation,
}

/// A report, and what it was made with.
#[non_exhaustive]
pub struct Coverage {
    pub report: CoverageReport,
    /// Those that were registered, sorted by path.
    pub sources: Vec<SourceFile>,
    /// For both. From `Store::coverage`, it has room for one copy of the report in
    /// another form too.
    pub memory: Reservation,
}

/// The last value that was made, and what for.
pub(crate) struct Last<K, V>(Mutex<Option<(K, V)>>);

impl<K, V> Default for Last<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: PartialEq, V: Clone> Last<K, V> {
    /// Makes one at a time, so that equal requests share the work.
    pub(crate) fn get_or_make<E>(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V, E>,
    ) -> Result<V, E> {
        let mut last = self.0.lock();
        let cached = last.take().filter(|(cached, _)| *cached == key);
        let value = cached.map_or_else(make, |(_, value)| Ok(value))?;
        *last = Some((key, value.clone()));
        Ok(value)
    }
}

#[derive(Default)]
pub(crate) struct CachedDownloads {
    pub(crate) info: Last<ProfileParams, ProfileInfo>,
    /// For clients that fetch one file after another.
    pub(crate) files: Last<ProfileParams, Arc<ProfileFiles>>,
    pub(crate) archive: Last<(ProfileParams, ArchiveFormat), Download>,
    pub(crate) coverage: Last<CoverageParams, Arc<Coverage>>,
    pub(crate) report: Last<(CoverageParams, Option<Format>), Bytes>,
}
