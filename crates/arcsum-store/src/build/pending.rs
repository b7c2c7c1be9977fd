//! What goes into a build's queue of uploads, and what comes out.

use std::sync::Arc;

use arcsum_api::{Receipt, UploadId, UploadParams};
use arcsum_profile::{Batch, Catalog, Verdict};
use bytes::Bytes;

use crate::error::Result;
use crate::schema::FileSpan;

/// An upload that has passed every check that needs no lock.
pub(crate) struct PreparedUpload {
    pub(crate) id: UploadId,
    pub(crate) digest: [u8; 16],
    pub(crate) params: UploadParams,
    pub(crate) origin: Option<u64>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) verdict: Verdict,
    /// The sum of the accepted files' arcs, taken while they were in the processor's cache.
    pub(crate) counts: u64,
    /// One for each accepted file.
    pub(crate) spans: Vec<FileSpan>,
    pub(crate) payload: Bytes,
    pub(crate) content_length: u64,
}

impl PreparedUpload {
    pub(crate) fn batch(&self) -> Batch {
        Batch::new(self.verdict.accepted.iter().map(|file| (file.object, file.data.clone())))
    }
}

/// The answer to a write.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stored<T> {
    pub value: T,
    /// False if the request changed nothing, as when it is a repeat.
    pub is_new: bool,
}

pub(crate) type Outcome = Result<Stored<Receipt>>;

pub(crate) struct QueuedUpload {
    pub(crate) upload: PreparedUpload,
    /// It holds the upload's memory too.
    pub(crate) answer: Box<dyn FnOnce(Outcome) + Send>,
}
