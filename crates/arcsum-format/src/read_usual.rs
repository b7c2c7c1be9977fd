//! Reads a run of sound functions quickly. It stops before anything else, which `read_data.rs` then
//! reads or explains. A test holds the two to the same results.

use crate::data::{FunctionEntry, ParsedFile, StoredRecord};
use crate::{ByteOrder, CounterKind, FunctionId, SiteLayout, tag};

/// The runtime keeps 32 for a site, but racing threads can each append to a list that is nearly
/// full. A bound keeps the quadratic merge cheap.
pub(crate) const MOST_PAIRS: usize = 32 * 32;

/// Far beyond any real object. An entry takes more memory than the record that it stands for.
pub(crate) const MOST_FUNCTIONS: usize = 1 << 20;

const MOST_KINDS: usize = CounterKind::ALL.len();

/// A function's tag, length and id.
const HEAD_BYTES: usize = 20;

/// What a record of one of the file's kinds must be like.
#[derive(Clone, Copy)]
struct Expected {
    tag: u32,
    kind: CounterKind,
    /// The bits that a length in bytes must not have.
    ragged: u64,
    may_fold: bool,
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// Of `bytes` in the file.
    offset: usize,
    /// Bytes for each unit of a length.
    unit: i64,
    records: &'a [Expected],
}

/// `bytes` are those after a function, from `offset` in the file. Returns how many it has read.
pub(crate) fn read_usual_functions(file: &mut ParsedFile, bytes: &[u8], offset: usize) -> usize {
    let (dialect, kinds) = (file.header.dialect, &file.layout.kinds);
    if dialect.order != ByteOrder::Little || !dialect.has_cfg_checksum() || kinds.is_empty() {
        return 0;
    }
    let records: [_; MOST_KINDS] = std::array::from_fn(|place| {
        let kind = kinds.get(place).copied().unwrap_or(CounterKind::Arcs);
        let may_fold = dialect.folds_zero_records() && !kind.tracks_values();
        Expected {
            tag: tag::of_counter(kind as u32),
            kind,
            ragged: 8 * u64::from(kind.site_width()) - 1,
            may_fold,
        }
    });
    let records = &records[..kinds.len().min(MOST_KINDS)];
    let (reader, mut read) =
        (Reader { bytes, offset, unit: dialect.length_unit() as i64, records }, 0);
    loop {
        let (words, stored) = (file.layout.words.len(), file.stored.len());
        match reader.function(file, read) {
            Some(end) => read = end,
            None => {
                file.layout.words.truncate(words);
                file.stored.truncate(stored);
                return read;
            }
        }
    }
}

impl Reader<'_> {
    /// Takes in the function at `start`, and returns its end. `None` may leave words and records behind.
    #[inline]
    fn function(&self, file: &mut ParsedFile, start: usize) -> Option<usize> {
        let (head, mut rest) = self.bytes.get(start..)?.split_first_chunk::<HEAD_BYTES>()?;
        let head: &[_; 5] = head.as_chunks().0.first_chunk()?;
        let [tag::FUNCTION, length, ident, lineno_checksum, cfg_checksum] =
            head.map(u32::from_le_bytes)
        else {
            return None;
        };
        (i64::from(length) * self.unit == 12 && file.functions.len() < MOST_FUNCTIONS)
            .then_some(())?;
        let (words, first_stored) = (&mut file.layout.words, file.stored.len() as u32);
        let first_size = words.len() + 4;
        // A copy of a fixed length needs no call.
        words.extend_from_slice(&[1, ident, lineno_checksum, cfg_checksum]);
        words.extend_from_slice(&[0; MOST_KINDS]);
        words.truncate(first_size + self.records.len());

        let (file_end, mut claimed) = (self.offset + self.bytes.len(), 0);
        for (place, (expected, size)) in
            self.records.iter().zip(words.get_mut(first_size..)?).enumerate()
        {
            let (tag_and_length, body);
            (tag_and_length, rest) = rest.split_first_chunk()?;
            let tag_and_length = u64::from_le_bytes(*tag_and_length);
            // Most functions have no sites of most kinds.
            if tag_and_length == u64::from(expected.tag) {
                continue;
            }
            let length = (tag_and_length.cast_signed() >> 32) * self.unit;
            (tag_and_length as u32 == expected.tag && length.unsigned_abs() & expected.ragged == 0)
                .then_some(())?;
            *size = (length.unsigned_abs() / 8) as u32;
            claimed += u64::from(*size);
            if length < 0 {
                expected.may_fold.then_some(())?;
                continue;
            }
            let start = (file_end - rest.len()) as u32;
            (body, rest) = rest.split_at_checked(usize::try_from(length).ok()?)?;
            if expected.kind.tracks_values() {
                *size = sites(body, file.site_layout)?;
            }
            file.stored.push(StoredRecord {
                start,
                end: start + body.len() as u32,
                size: *size,
                kind: expected.kind,
                function: file.functions.len() as u32,
                place: place as u8,
            });
        }
        matches!(u32::from_le_bytes(*rest.first_chunk()?), tag::FUNCTION | tag::END)
            .then_some(())?;

        let after_head = (self.offset + start + HEAD_BYTES) as u32;
        file.functions.push(FunctionEntry {
            id: Some(FunctionId { ident, lineno_checksum, cfg_checksum }),
            extra: after_head..after_head,
            first_size: first_size as u32,
            stored: first_stored..file.stored.len() as u32,
        });
        file.claimed_counters += claimed;
        Some(self.bytes.len() - rest.len())
    }
}

/// How many value sites a record holds.
#[inline]
fn sites(record: &[u8], layout: SiteLayout) -> Option<u32> {
    let mut counters = record.as_chunks::<8>().0;
    let width = match layout {
        SiteLayout::Single => 3,
        SiteLayout::FourSlots => 9,
        SiteLayout::List => {
            let mut sites = 0;
            while let [_total, pairs, rest @ ..] = counters {
                let pairs = usize::try_from(u64::from_le_bytes(*pairs))
                    .ok()
                    .filter(|&pairs| pairs <= MOST_PAIRS)?;
                (counters, sites) = (rest.get(2 * pairs..)?, sites + 1);
            }
            return counters.is_empty().then_some(sites);
        }
    };
    counters.len().is_multiple_of(width).then(|| (counters.len() / width) as u32)
}
