//! Reading a total: its functions, its figures and its bytes.

use arcsum_format::{CounterKind, DataWriter, FunctionId, FunctionNotes, Header, Notes};

use super::ObjectTotal;
use super::object::Span;
use super::site::Site;
use crate::health::CounterRecord;

#[derive(Clone, Copy)]
pub(crate) struct FunctionTotal<'a> {
    pub(crate) id: FunctionId,
    pub(crate) extra: &'a [u8],
    spans: &'a [Span],
    total: &'a ObjectTotal,
}

/// `counters` and `sites` are empty while the record is all zero.
#[derive(Clone, Copy)]
pub(crate) struct RecordTotal<'a> {
    pub(crate) kind: CounterKind,
    pub(crate) size: u32,
    pub(crate) counters: &'a [i64],
    pub(crate) sites: &'a [Site],
    pub(super) start: usize,
}

impl<'a> FunctionTotal<'a> {
    pub(crate) fn records(self) -> impl Iterator<Item = RecordTotal<'a>> {
        self.total.kinds.iter().zip(self.spans).map(move |(&kind, span)| {
            let (counters, sites) =
                if kind.tracks_values() { (0..0, span.range()) } else { (span.range(), 0..0) };
            let start = counters.start;
            RecordTotal {
                kind,
                size: span.size,
                counters: &self.total.counters[counters],
                sites: &self.total.sites[sites],
                start,
            }
        })
    }

    pub(crate) fn record(self, kind: CounterKind) -> Option<RecordTotal<'a>> {
        self.records().find(|record| record.kind == kind)
    }

    /// Its plain counters of `kind`. They are empty if all are zero, or if it has no such record.
    pub(crate) fn counters(self, kind: CounterKind) -> &'a [i64] {
        self.record(kind).map_or(&[], |record| record.counters)
    }

    pub(crate) fn arcs(self) -> Option<RecordTotal<'a>> {
        self.records().next().filter(|record| record.kind == CounterKind::Arcs)
    }

    /// The sum of the arc counters, which can pass 64 bits.
    pub(crate) fn exact_counts(self) -> u128 {
        let counters = self.counters(CounterKind::Arcs);
        counters.iter().map(|&count| u128::from(count.max(0).cast_unsigned())).sum()
    }

    /// Whether any counter is not zero. The entry count is not enough, since it stays 0 for a call
    /// that never returned.
    pub(crate) fn ran(self) -> bool {
        self.records().any(|record| record.counters.iter().any(|&count| count != 0))
    }
}

impl CounterRecord for RecordTotal<'_> {
    fn kind(self) -> CounterKind {
        self.kind
    }

    fn counters(self) -> impl Iterator<Item = i64> + Clone {
        self.counters.iter().copied()
    }

    fn site_peaks(self) -> impl Iterator<Item = (i64, i64)> {
        let peak = |site: &Site| site.pairs.iter().map(|pair| pair.1).max().unwrap_or(0);
        self.sites.iter().map(move |site| (site.total, peak(site)))
    }
}

impl ObjectTotal {
    pub fn runs(&self) -> u64 {
        self.summary.runs
    }

    /// The true sum, which a file may have to scale down.
    pub fn sum_max(&self) -> u64 {
        self.summary.sum_max
    }

    /// Exact for single runs; a lower bound if GCC 9 or later put several runs in one file.
    pub fn run_max(&self) -> u64 {
        self.summary.run_max
    }

    /// The sum of the arc counters, as far as 64 bits go.
    pub fn counts(&self) -> u64 {
        self.exact_counts().try_into().unwrap_or(u64::MAX)
    }

    /// The sum of the arc counters without that limit, to work out shares from.
    pub fn exact_counts(&self) -> u128 {
        self.figures().counts
    }

    pub(crate) fn functions(
        &self,
    ) -> impl ExactSizeIterator<Item = Option<FunctionTotal<'_>>> + Clone {
        self.functions.iter().map(|slot| {
            let slot = slot.as_ref()?;
            Some(FunctionTotal {
                id: slot.id,
                extra: &slot.extra,
                spans: &self.spans[slot.first_span as usize..],
                total: self,
            })
        })
    }

    /// For each function of `notes`, its total if it has one.
    pub(crate) fn in_notes_order<'a>(
        total: Option<&'a Self>,
        notes: &'a [FunctionNotes],
    ) -> impl Iterator<Item = Option<FunctionTotal<'a>>> {
        let mut totals = total.into_iter().flat_map(|total| total.functions().flatten()).peekable();
        notes.iter().map(move |function| totals.next_if(|total| total.id == function.id))
    }

    /// Whether this total could have grown from `earlier`.
    pub(crate) fn contains(&self, earlier: &Self) -> bool {
        let has_grown = |(now, before): (RecordTotal<'_>, RecordTotal<'_>)| {
            let mut pairs = now.counters().chain(std::iter::repeat(0)).zip(before.counters());
            match now.kind {
                CounterKind::Arcs => pairs.all(|(now, before)| now >= before),
                CounterKind::Conditions | CounterKind::PrimePaths => {
                    pairs.all(|(now, before)| now & before == before)
                }
                _ => true,
            }
        };
        let mut both =
            self.functions().zip(earlier.functions()).filter_map(|(now, before)| now.zip(before));
        self.runs() >= earlier.runs()
            && both.all(|(now, before)| now.records().zip(before.records()).all(has_grown))
    }

    /// Whether its value profiles could have come from merging onto those of `earlier`. Unrelated
    /// runs seldom pass, since addresses and the order of first calls differ.
    pub(crate) fn has_values_of(&self, earlier: &Self) -> bool {
        let has_merged = |(now, before): (RecordTotal<'_>, RecordTotal<'_>)| {
            let mut pairs = now.counters().chain(std::iter::repeat(0)).zip(before.counters());
            match now.kind {
                CounterKind::Interval | CounterKind::Pow2 => {
                    pairs.all(|(now, before)| now >= before)
                }
                CounterKind::Ior => pairs.all(|(now, before)| now & before == before),
                CounterKind::TimeProfiler => {
                    pairs.all(|(now, before)| before == 0 || now <= before)
                }
                _ => true,
            }
        };
        let mut both =
            self.functions().zip(earlier.functions()).filter_map(|(now, before)| now.zip(before));
        both.all(|(now, before)| now.records().zip(before.records()).all(has_merged))
    }

    /// The total as a data file. From GCC 9 its summary gets `sum_max` rather than the true sum.
    pub(crate) fn to_bytes(&self, notes: Option<&Notes>, sum_max: u32) -> Vec<u8> {
        // Kernel files carry no checksum, and a carried total has other functions.
        let ids: Option<Vec<_>> = self.functions().map(|function| Some(function?.id)).collect();
        let checksum = ids.map_or(self.header.checksum, FunctionId::header_checksum);
        let mut header = Header { checksum, ..self.header };
        if let Some(notes) = notes {
            // gcov refuses another stamp, and a kernel's file does not show that it is clang's.
            (header.stamp, header.dialect.producer) = (notes.stamp, notes.dialect.producer);
        }
        let mut writer = DataWriter::new(header, &self.summary.to_record(header.dialect, sum_max));
        let unused = Site::default();
        for function in self.functions() {
            let Some(function) = function else {
                writer.absent_function();
                continue;
            };
            writer.function(function.id, function.extra);
            for record in function.records() {
                if record.kind.tracks_values() {
                    let padded = record.sites.iter().chain(std::iter::repeat(&unused));
                    let sites = padded.map(|site| (site.total, site.pairs.iter().copied()));
                    writer.sites(record.kind, sites.take(record.size as usize));
                } else {
                    writer.counters(record.kind, record.size, record.counters());
                }
            }
        }
        writer.finish()
    }
}
