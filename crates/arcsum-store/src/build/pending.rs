//! What goes into a build's queue of uploads, and what comes out.

use std::sync::Arc;

use arcsum_api::{Receipt, UploadId, UploadParams, Warning};
use arcsum_profile::{Accepted, Batch, Catalog, Verdict, flow_warning};
use bytes::Bytes;

use crate::error::Result;
use crate::fold::Addend;
use crate::schema::FileSpan;

/// An upload that has passed every check that needs no lock.
pub(crate) struct PreparedUpload {
    pub(crate) id: UploadId,
    pub(crate) digest: [u8; 16],
    pub(crate) params: UploadParams,
    pub(crate) origin: Option<u64>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) verdict: Verdict,
    /// If it is there, the verdict has given up its accepted files.
    pub(crate) routine: Option<Routine>,
    /// One for each accepted file.
    pub(crate) spans: Vec<FileSpan>,
    pub(crate) payload: Bytes,
    pub(crate) content_length: u64,
}

/// An upload that has no bad file and fixes no shape, as most are.
pub(crate) struct Routine {
    /// The index's, when that was so.
    pub(crate) shape_changes: u64,
    pub(crate) measured: Measured,
}

/// What an upload's accepted files come to.
pub(crate) struct Measured {
    pub(crate) runs: u64,
    pub(crate) counts: u64,
    pub(crate) flow_warning: Option<Warning>,
    pub(crate) addend: Addend,
}

impl Measured {
    pub(crate) fn of(
        accepted: Vec<Accepted>,
        catalog: &Catalog,
        into_addend: impl FnOnce(Batch) -> Addend,
    ) -> Self {
        let flow_warning = flow_warning(&accepted, catalog);
        let batch = Batch::new(accepted.into_iter().map(|file| (file.object, file.data)));
        Self {
            runs: batch.runs(),
            counts: batch.counts(),
            flow_warning,
            addend: into_addend(batch),
        }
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
