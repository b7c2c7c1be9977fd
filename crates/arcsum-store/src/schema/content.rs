//! An upload's payload, to and from its counts.

use std::sync::Arc;

use arcsum_format::{DataFile, DataLayout};
use arcsum_profile::{Counts, ObjectId};
use bytes::Bytes;

use super::codec::{compress_quickly, decode, decompress, encode};
use super::record::{Content, FileSpan, UploadMeta};
use super::v3;
use crate::budget::BuildBudget;
use crate::error::{Result, damaged};

pub(crate) struct Payload {
    pub(crate) bytes: Bytes,
    pub(crate) content_length: u64,
}

impl Payload {
    pub(crate) fn of(counts: &Counts) -> Result<Self> {
        let content = encode(v3::VERSION, &counts.to_v3())?;
        Ok(Self { bytes: compress_quickly(&content)?.into(), content_length: content.len() as u64 })
    }
}

impl UploadMeta {
    /// About how many bytes it takes to read its counts.
    pub(crate) fn unpacked_length(&self) -> u64 {
        // Hard links share their content, and so can make the files longer than it is.
        let Content::Files(spans) = &self.content else { return self.content_length };
        let files = spans.iter().fold(0, |sum: u64, span| sum.saturating_add(span.length));
        self.content_length.max(files)
    }

    /// The counts hold a part of `budget` until they are dropped.
    pub(crate) fn read_counts(
        &self,
        payload: &[u8],
        layout_of: impl Fn(ObjectId) -> Option<Arc<DataLayout>>,
        budget: &BuildBudget,
    ) -> Result<Counts> {
        if let Content::Files(spans) = &self.content {
            return self.count_files(payload, spans, budget);
        }
        let memory =
            budget.reserve(self.content_length.saturating_add(300 * self.objects.len() as u64))?;
        let content = memory.attach_to(decompress(payload, self.content_length)?.into());
        let files: v3::Content<'_> = decode(v3::VERSION, &content)?;
        let layouts = self.objects().map_while(|object| Some((object, layout_of(object)?)));
        Counts::from_v3(files, &content, layouts)
            .ok_or_else(|| damaged("an upload's counts do not fit their layouts"))
    }

    /// Parses a record of an earlier release, which holds data files.
    fn count_files(
        &self,
        payload: &[u8],
        spans: &[FileSpan],
        budget: &BuildBudget,
    ) -> Result<Counts> {
        let parsed = memory_to_parse(spans.iter().map(|span| span.length));
        let _memory = budget.reserve(self.content_length.saturating_add(parsed))?;
        let content = Bytes::from(decompress(payload, self.content_length)?);
        let mut files = Vec::with_capacity(spans.len());
        for (object, span) in self.objects().zip(spans) {
            let rest = content.get(span.offset as usize..);
            let bytes = rest.and_then(|rest| rest.get(..span.length as usize));
            let bytes = bytes.ok_or_else(|| damaged("a file lies outside its upload"))?;
            files.push((object, DataFile::parse(content.slice_ref(bytes)).map_err(damaged)?));
        }
        Ok(Counts::new(files))
    }
}

/// The memory that data files of these lengths take once parsed and counted, beyond their bytes. A
/// file's index and counts are at most 1.5 times its length, and take twice that while they grow.
pub(crate) fn memory_to_parse(lengths: impl Iterator<Item = u64>) -> u64 {
    let (mut all, mut longest) = (0_u64, 0);
    for length in lengths {
        all = all.saturating_add(length.saturating_add(length / 2 + 900));
        longest = longest.max(length);
    }
    all.saturating_add(longest.saturating_mul(2))
}
