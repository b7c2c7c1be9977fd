//! Records read back with their metas decoded.

use std::ops::RangeInclusive;

use arcsum_api::{Selection, Timestamp};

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

    pub(crate) fn is_in(self, selection: &Selection) -> bool {
        selection.admits(&self.upload.labels)
            && selection.admits_time(Timestamp::from_nanos(self.time))
            && (self.upload.consistent || !selection.consistent)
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
#[derive(Clone)]
pub(crate) struct StoredUpload {
    pub(crate) position: u64,
    pub(crate) time: u64,
    pub(crate) meta: UploadMeta,
}

impl StoredUpload {
    pub(crate) fn recorded(&self) -> RecordedUpload<'_> {
        RecordedUpload { position: self.position, time: self.time, upload: &self.meta }
    }

    pub(crate) fn read(records: &dyn Records, position: u64) -> Result<Self> {
        Self::decode(position, &records.read_one(position, Parts::Meta)?.meta)
    }

    pub(crate) fn decode(position: u64, meta: &[u8]) -> Result<Self> {
        match Meta::decode(meta)? {
            Meta { time, event: Event::Upload(meta) } => Ok(Self { position, time, meta }),
            _ => Err(damaged(format!("record {position} should be an upload"))),
        }
    }
}
