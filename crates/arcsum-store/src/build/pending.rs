//! What goes into a build's queue of uploads, and what comes out.

use std::sync::Arc;

use arcsum_api::{FileProblem, Receipt, UploadId, UploadParams, Warning};
use arcsum_profile::{Catalog, ValidUpload};

use crate::error::Result;
use crate::schema::{Growth, Payload};

/// An upload that has passed every check that needs no lock.
pub(crate) struct PreparedUpload {
    pub(crate) id: UploadId,
    pub(crate) digests: Digests,
    pub(crate) params: UploadParams,
    pub(crate) origin: Option<u64>,
    pub(crate) compared: Compared,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) valid: ValidUpload,
    /// The encoded counts of the valid files.
    pub(crate) payload: Payload,
    pub(crate) refused: Vec<FileProblem>,
    pub(crate) warnings: Vec<Warning>,
}

impl PreparedUpload {
    /// About how many bytes it takes.
    pub(crate) fn memory(&self) -> u64 {
        self.valid.memory() + self.payload.bytes.len() as u64
    }
}

/// What a comparison with earlier uploads found, and how far it looked.
#[derive(Default)]
pub(crate) struct Compared {
    /// The directory whose earlier pushes it may have grown from.
    pub(crate) place: Option<u64>,
    pub(crate) position: u64,
    pub(crate) growth: Growth,
}

/// Hashes of the paths and bytes of all files sent.
#[derive(Clone, Copy)]
pub(crate) struct Digests {
    pub(crate) current: [u8; 16],
    /// The hash that earlier releases stored, in the records that hold data files.
    pub(crate) of_version_1: Option<[u8; 16]>,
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
    /// The callback also owns the upload's reservation, and releases it when called.
    pub(crate) answer: Box<dyn FnOnce(Outcome) + Send>,
}
