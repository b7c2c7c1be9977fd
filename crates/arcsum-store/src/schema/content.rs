//! An upload's payload, to and from its counts.

use std::sync::Arc;

use arcsum_format::{DataFile, DataLayout};
use arcsum_profile::{Counts, ObjectId};
use bytes::Bytes;

use super::codec::{compress_quickly, decode, decompress, encode};
use super::v3;
use crate::budget::BuildBudget;
use crate::error::{Result, damaged};

/// What an upload's payload holds, once decompressed.
#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Up to record version 2: data files, each at its span.
    Files(Vec<FileSpan>),
    /// With the layouts that earlier records do not give.
    Counts(Vec<NewLayout>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FileSpan {
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct NewLayout {
    pub(crate) object: ObjectId,
    pub(crate) layout: Arc<DataLayout>,
}

pub(crate) struct Payload {
    pub(crate) bytes: Bytes,
    pub(crate) content_length: u64,
}

impl Payload {
    pub(crate) fn of(counts: &Counts) -> Result<Self> {
        let content = encode(v3::VERSION, &counts.to_v3())?;
        Ok(Self { bytes: compress_quickly(&content)?.into(), content_length: content.len() as u64 })
    }

    /// They count against `budget` for as long as any is kept. `layouts` has each file's object and layout.
    pub(super) fn counts(
        &self,
        layouts: impl ExactSizeIterator<Item = Option<(ObjectId, Arc<DataLayout>)>>,
        budget: &BuildBudget,
    ) -> Result<Counts> {
        let memory =
            budget.reserve(self.content_length.saturating_add(300 * layouts.len() as u64))?;
        let content = memory.attach_to(decompress(&self.bytes, self.content_length)?.into());
        let files: v3::Content<'_> = decode(v3::VERSION, &content)?;
        Counts::from_v3(files, &content, layouts.map_while(|layout| layout))
            .ok_or_else(|| damaged("an upload's counts do not fit their layouts"))
    }

    /// For the records of earlier releases, which hold data files.
    pub(super) fn counts_of_files(
        &self,
        objects: &[ObjectId],
        spans: &[FileSpan],
        budget: &BuildBudget,
    ) -> Result<Counts> {
        let parsed = memory_to_parse(spans.iter().map(|span| span.length));
        let _memory = budget.reserve(self.content_length.saturating_add(parsed))?;
        let content = Bytes::from(decompress(&self.bytes, self.content_length)?);
        let mut files = Vec::with_capacity(spans.len());
        for (&object, span) in objects.iter().zip(spans) {
            let rest = content.get(span.offset as usize..);
            let bytes = rest.and_then(|rest| rest.get(..span.length as usize));
            let bytes = bytes.ok_or_else(|| damaged("a file lies outside its upload"))?;
            files.push((object, DataFile::parse(content.slice_ref(bytes)).map_err(damaged)?));
        }
        Ok(Counts::new(files))
    }
}

/// What data files of these lengths take once parsed and counted, beyond their bytes. The index and
/// the counts of one are at most half as large again as the file, and take twice that while they grow.
pub(crate) fn memory_to_parse(lengths: impl Iterator<Item = u64>) -> u64 {
    let (mut all, mut longest) = (0_u64, 0);
    for length in lengths {
        all = all.saturating_add(length.saturating_add(length / 2 + 900));
        longest = longest.max(length);
    }
    all.saturating_add(longest.saturating_mul(2))
}
