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

/// An upload, with where and when it came.
#[derive(Clone, Copy)]
pub(crate) struct RecordedUpload<'a> {
    pub(crate) position: u64,
    pub(crate) time: u64,
    pub(crate) upload: &'a UploadMeta,
}

impl<'a> RecordedUpload<'a> {
    /// `None` for any other record.
    pub(crate) fn of(position: u64, meta: &'a Meta) -> Option<Self> {
        let Event::Upload(upload) = &meta.event else { return None };
        Some(Self { position, time: meta.time, upload })
    }
}

pub(crate) fn each_upload(
    records: &dyn Records,
    positions: RangeInclusive<u64>,
    mut visit: impl FnMut(RecordedUpload<'_>),
) -> Result<()> {
    each_meta(records, positions, |position, meta| {
        RecordedUpload::of(position, &meta).into_iter().for_each(&mut visit);
        Ok(())
    })
}

/// An upload record, read back.
pub(crate) struct StoredUpload {
    position: u64,
    pub(crate) time: u64,
    pub(crate) meta: UploadMeta,
    pub(crate) payload: Bytes,
}

impl StoredUpload {
    pub(crate) fn recorded(&self) -> RecordedUpload<'_> {
        RecordedUpload { position: self.position, time: self.time, upload: &self.meta }
    }

    pub(crate) fn read(records: &dyn Records, position: u64, parts: Parts) -> Result<Self> {
        let record = records.read_one(position, parts)?;
        match Meta::decode(&record.meta)? {
            Meta { time, event: Event::Upload(meta) } => {
                Ok(Self { position, time, meta, payload: record.payload })
            }
            _ => Err(damaged(format!("record {position} should be an upload"))),
        }
    }
}
