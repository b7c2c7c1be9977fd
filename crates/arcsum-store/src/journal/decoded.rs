//! Records read back with their metas decoded.

use std::ops::RangeInclusive;

use bytes::Bytes;

use super::{Parts, Records};
use crate::error::{Result, damaged};
use crate::schema::{Event, Meta, UploadMeta};

pub(crate) fn each_meta(
    records: &dyn Records,
    positions: RangeInclusive<u64>,
    mut visit: impl FnMut(u64, Meta) -> Result<()>,
) -> Result<()> {
    records.read(positions, Parts::Meta, &mut |position, record| {
        visit(position, Meta::decode(&record.meta)?)
    })
}

/// Visits the meta of each upload up to `through`.
pub(crate) fn each_upload(
    records: &dyn Records,
    through: u64,
    mut visit: impl FnMut(u64, &UploadMeta),
) -> Result<()> {
    each_meta(records, 1..=through, |position, meta| {
        if let Event::Upload(upload) = &meta.event {
            visit(position, upload);
        }
        Ok(())
    })
}

/// An upload record, read back.
pub(crate) struct StoredUpload {
    pub(crate) time: u64,
    pub(crate) meta: UploadMeta,
    pub(crate) payload: Bytes,
}

impl StoredUpload {
    pub(crate) fn read(records: &dyn Records, position: u64, parts: Parts) -> Result<Self> {
        let record = records.read_one(position, parts)?;
        match Meta::decode(&record.meta)? {
            Meta { time, event: Event::Upload(meta) } => {
                Ok(Self { time, meta, payload: record.payload })
            }
            _ => Err(damaged(format!("record {position} should be an upload"))),
        }
    }
}
