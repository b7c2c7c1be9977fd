//! A parsed data file: an index over the bytes that it came in.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{CounterKind, DataLayout, Dialect, SiteLayout, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub dialect: Dialect,
    pub stamp: u32,
    /// 0 before GCC 12 and in the kernel's files.
    pub checksum: u32,
}

/// Identifies a function, alike in notes and in data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionId {
    pub ident: u32,
    pub lineno_checksum: u32,
    /// 0 in formats from before GCC 4.7.
    pub cfg_checksum: u32,
}

impl FunctionId {
    /// The header checksum of a data file that holds these functions.
    pub fn header_checksum(functions: impl IntoIterator<Item = Self>) -> u32 {
        let words =
            functions.into_iter().flat_map(|f| [f.ident, f.lineno_checksum, f.cfg_checksum]);
        words.fold(0, |crc, word| {
            let [a, b, c, d] = (crc ^ word).to_le_bytes().map(usize::from);
            CRC[0][a] ^ CRC[1][b] ^ CRC[2][c] ^ CRC[3][d]
        })
    }
}

/// Continues the CRC of [`FunctionId::header_checksum`] over `bytes`.
pub fn checksum(start: u32, bytes: &[u8]) -> u32 {
    bytes
        .iter()
        .fold(start, |crc, &byte| (crc << 8) ^ CRC[0][usize::from((crc >> 24) as u8 ^ byte)])
}

/// As [`checksum`], over a name and the NUL that ends it.
pub fn name_checksum(start: u32, name: &[u8]) -> u32 {
    checksum(checksum(start, name), &[0])
}

/// CRC-32 with the high bit first: `CRC[n][byte]` is the effect of `byte` as a word's nth lowest.
static CRC: [[u32; 256]; 4] = {
    let mut tables = [[0; 256]; 4];
    let mut entry = 0;
    while entry < 4 * 256 {
        let (mut crc, mut bit) = ((entry as u32 % 256) << (entry / 256 * 8), 0);
        while bit < 32 {
            crc = (crc << 1) ^ ((crc >> 31) * 0x04c1_1db7);
            bit += 1;
        }
        tables[entry / 256][entry % 256] = crc;
        entry += 1;
    }
    tables
};

/// A `.gcda` file. Counters stay in the file's own buffer, turned little-endian if need be.
/// A clone shares them.
#[derive(Clone, Debug)]
pub struct DataFile(pub(crate) Arc<ParsedFile>);

#[derive(Debug)]
pub(crate) struct ParsedFile {
    pub(crate) bytes: Bytes,
    pub(crate) header: Header,
    pub(crate) site_layout: SiteLayout,
    pub(crate) summary: Summary,
    pub(crate) layout: Arc<DataLayout>,
    /// The records that have bytes in the file. Most have none, being all zero or without sites.
    pub(crate) stored: Vec<StoredRecord>,
    /// For each position, and one past the last, where its records start in `stored`.
    pub(crate) first_stored: Vec<u32>,
    pub(crate) claimed_counters: u64,
    pub(crate) end: usize,
    pub(crate) terminated: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredRecord {
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) size: u32,
    pub(crate) kind: CounterKind,
    /// The position of its function in the file, and the index of its kind in the layout.
    pub(crate) function: u32,
    pub(crate) place: u8,
}

impl ParsedFile {
    #[inline]
    fn counters(&self, record: &StoredRecord) -> Counters<'_> {
        let bytes = &self.bytes[record.start as usize..record.end as usize];
        Counters { kind: record.kind, layout: self.site_layout, len: record.size, bytes }
    }
}

impl DataFile {
    /// This mark follows the end of a file that was read out of a running process. Such a file's
    /// counts need not add up, since a function may have been half way through.
    pub const READ_LIVE: &[u8; 16] = b"arcsum: running\n";

    pub fn header(&self) -> Header {
        self.0.header
    }

    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }

    /// The counter kinds, which every function of a file has alike.
    pub fn kinds(&self) -> &[CounterKind] {
        &self.0.layout.kinds
    }

    pub fn layout(&self) -> &DataLayout {
        &self.0.layout
    }

    /// The layout, in a form that can outlive the file's bytes.
    pub fn shared_layout(&self) -> Arc<DataLayout> {
        self.0.layout.clone()
    }

    /// The counters that the file stands for, counting those of folded all-zero records.
    pub fn claimed_counters(&self) -> u64 {
        self.0.claimed_counters
    }

    /// Only a file without a summary can lack its terminator and still parse.
    pub fn is_terminated(&self) -> bool {
        self.0.terminated
    }

    /// The file's length up to and including the terminator.
    pub fn end(&self) -> usize {
        self.0.end
    }

    /// What follows the terminator. The runtime never truncates a file that it rewrites.
    pub fn leftovers(&self) -> &[u8] {
        &self.0.bytes[self.0.end..]
    }

    /// The records of all its functions that [store](Counters::stored) anything.
    #[inline]
    pub fn stored_records(&self) -> impl Iterator<Item = FileRecord<'_>> {
        let file = &*self.0;
        file.stored.iter().map(|record| FileRecord {
            function: record.function as usize,
            place: record.place.into(),
            counters: file.counters(record),
        })
    }

    /// The functions in file order; `None` is a record that says "no data for this position".
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Option<FunctionData<'_>>> + Clone {
        let (file, ids) = (&*self.0, self.0.layout.ids.iter().enumerate());
        ids.map(move |(position, id)| id.map(|id| FunctionData { file, position, id }))
    }
}

/// One function of a [`DataFile`].
#[derive(Clone, Copy)]
pub struct FunctionData<'a> {
    file: &'a ParsedFile,
    position: usize,
    id: FunctionId,
}

impl<'a> FunctionData<'a> {
    #[inline]
    pub fn id(self) -> FunctionId {
        self.id
    }

    /// The rest of the function record: old clang puts the name there.
    pub fn extra(self) -> &'a [u8] {
        self.file.layout.extra(self.position)
    }

    /// One record for each of the file's kinds.
    #[inline]
    pub fn records(self) -> impl Iterator<Item = Counters<'a>> + Clone {
        let (layout, mut stored) = (self.file.site_layout, self.stored_records().peekable());
        let sizes = self.file.layout.sizes(self.position);
        self.file.layout.kinds.iter().zip(sizes).map(move |(&kind, &len)| {
            let zeros = Counters { kind, layout, len, bytes: &[] };
            stored.next_if(|record| record.kind == kind).unwrap_or(zeros)
        })
    }

    /// Only the records that [store](Counters::stored) anything.
    #[inline]
    pub fn stored_records(self) -> impl Iterator<Item = Counters<'a>> + Clone {
        let [start, end] = [0, 1].map(|step| self.file.first_stored[self.position + step] as usize);
        let records = &self.file.stored[start..end];
        records.iter().map(move |record| self.file.counters(record))
    }

    /// The arc counters, unless the file has none.
    #[inline]
    pub fn arcs(self) -> Option<Counters<'a>> {
        self.records().next().filter(|record| record.kind == CounterKind::Arcs)
    }
}

/// A record that has bytes in the file. `function` is the position of its function, and `place` is
/// the index of its kind in [`DataFile::kinds`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct FileRecord<'a> {
    pub function: usize,
    pub place: usize,
    pub counters: Counters<'a>,
}

/// One counter record.
#[derive(Clone, Copy)]
pub struct Counters<'a> {
    pub(crate) kind: CounterKind,
    pub(crate) layout: SiteLayout,
    pub(crate) len: u32,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Counters<'a> {
    #[inline]
    pub fn kind(self) -> CounterKind {
        self.kind
    }

    /// The number of sites for a kind that tracks values, otherwise of counters.
    #[inline]
    pub fn size(self) -> u32 {
        self.len
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.bytes.as_chunks::<8>().0.iter().all(|counter| *counter == [0; 8])
    }

    /// The counters as stored: none at all for a folded all-zero record.
    #[inline]
    pub fn stored(self) -> impl ExactSizeIterator<Item = i64> + Clone + 'a {
        self.bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes)
    }

    /// The sites of a kind that tracks values.
    #[inline]
    pub fn sites(self) -> impl Iterator<Item = SiteView<'a>> + Clone {
        let mut rest = self.bytes.as_chunks::<8>().0;
        std::iter::from_fn(move || {
            let (total, pairs);
            match self.layout {
                SiteLayout::Single => {
                    (pairs, rest) = rest.split_at_checked(2)?;
                    (total, rest) = rest.split_first()?;
                }
                SiteLayout::FourSlots => {
                    (total, rest) = rest.split_first()?;
                    (pairs, rest) = rest.split_at_checked(8)?;
                }
                SiteLayout::List => {
                    let count;
                    (total, rest) = rest.split_first()?;
                    (count, rest) = rest.split_first()?;
                    let count = usize::try_from(i64::from_le_bytes(*count)).ok()?;
                    (pairs, rest) = rest.split_at_checked(count.checked_mul(2)?)?;
                }
            }
            Some(SiteView { total: i64::from_le_bytes(*total), pairs: pairs.as_chunks().0 })
        })
    }
}

/// A top-N or indirect-call site. Up to GCC 9 its one pair is the value and its lead.
#[derive(Clone, Copy)]
pub struct SiteView<'a> {
    total: i64,
    pairs: &'a [[[u8; 8]; 2]],
}

impl<'a> SiteView<'a> {
    /// How often the site ran. The runtime negates this once a merge has lost values.
    #[inline]
    pub fn total(self) -> i64 {
        self.total
    }

    #[inline]
    pub fn pairs(self) -> impl ExactSizeIterator<Item = (i64, i64)> + Clone + 'a {
        self.pairs
            .iter()
            .map(|&[value, count]| (i64::from_le_bytes(value), i64::from_le_bytes(count)))
    }
}
