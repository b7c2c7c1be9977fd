//! The running total of one object, and the rule for each kind of plain counter.

use std::collections::HashSet;
use std::sync::Arc;

use arcsum_format::{
    CounterKind, DataFile, FunctionData, FunctionId, Header, PlacedRecord, Summary,
};
use serde::{Deserialize, Serialize};

use super::arithmetic::Arithmetic;
use super::known::Known;
use super::site::{MOST_PAIRS, Site};
use super::summary::SummaryTotal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectTotal {
    pub(crate) header: Header,
    pub(crate) summary: SummaryTotal,
    pub(crate) kinds: Vec<CounterKind>,
    pub(super) functions: Vec<Option<FunctionSlot>>,
    /// For each function, one for each of `kinds`.
    pub(super) spans: Vec<Span>,
    pub(super) counters: Vec<i64>,
    pub(super) sites: Vec<Site>,
    pub(crate) saturated: bool,
    #[serde(skip)]
    pub(super) known: Known,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FunctionSlot {
    pub(super) id: FunctionId,
    pub(super) extra: Vec<u8>,
    pub(super) first_span: u32,
}

impl FunctionSlot {
    fn new(function: FunctionData<'_>, spans: &mut Vec<Span>) -> Self {
        let first_span = spans.len() as u32;
        spans.extend(function.records().map(|record| Span { size: record.size(), start: None }));
        Self { id: function.id(), extra: function.extra().to_vec(), first_span }
    }
}

/// A record's place in `counters` or `sites`. Most records stay all zero, and never get one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Span {
    pub(super) size: u32,
    pub(super) start: Option<u32>,
}

impl Span {
    pub(super) fn range(self) -> std::ops::Range<usize> {
        self.start.map_or(0..0, |start| start as usize..start as usize + self.size as usize)
    }

    pub(super) fn place<'a, T: Clone + Default>(
        &mut self,
        store: &'a mut Vec<T>,
    ) -> Option<&'a mut [T]> {
        if self.start.is_none() {
            self.start = Some(u32::try_from(store.len()).ok()?);
            store.resize(store.len() + self.size as usize, T::default());
        }
        store.get_mut(self.range())
    }
}

impl ObjectTotal {
    pub(super) fn empty(header: Header) -> Self {
        Self {
            header,
            summary: SummaryTotal::default(),
            kinds: Vec::new(),
            functions: Vec::new(),
            spans: Vec::new(),
            counters: Vec::new(),
            sites: Vec::new(),
            saturated: false,
            known: Known::default(),
        }
    }

    /// The one way to change a total that may have been read.
    pub(super) fn change(total: &mut Arc<Self>) -> &mut Self {
        let total = Arc::make_mut(total);
        total.known = Known::default();
        total
    }

    /// An empty total with the shape of `data`.
    pub(crate) fn like(data: &DataFile) -> Self {
        let mut total = Self::empty(data.header());
        total.kinds = data.kinds().to_vec();
        total.functions = data
            .functions()
            .map(|function| Some(FunctionSlot::new(function?, &mut total.spans)))
            .collect();
        total
    }

    fn has_every_function(&self) -> bool {
        !self.kinds.is_empty() && self.spans.len() == self.functions.len() * self.kinds.len()
    }

    /// Whether it has every function but perhaps those at `absent`, which is sorted.
    pub(super) fn has_all_but(&self, absent: &[usize]) -> bool {
        let mut slots = self.functions.iter().enumerate();
        self.has_every_function()
            || slots
                .all(|(position, slot)| slot.is_some() || absent.binary_search(&position).is_ok())
    }

    /// Takes in the functions of `data`, without their counts.
    pub(super) fn make_room_for(&mut self, data: &DataFile) {
        if self.kinds.is_empty() {
            self.kinds = data.kinds().to_vec();
        } else if self.has_every_function() {
            return;
        }
        for (slot, function) in self.functions.iter_mut().zip(data.functions()) {
            if let (None, Some(function)) = (&slot, function) {
                *slot = Some(FunctionSlot::new(function, &mut self.spans));
            }
        }
    }

    /// Merges `data` as the newer execution. `None`, part way, if it has another shape.
    pub(crate) fn add(&mut self, data: &DataFile, summary: &Summary, weight: u64) -> Option<()> {
        self.make_room_for(data);
        let same_kinds = self.kinds == data.kinds() || data.kinds().is_empty();
        (same_kinds && self.functions.len() == data.functions().len()).then_some(())?;
        self.add_records(data.stored_records(), summary, weight)
    }

    /// As [`Self::add`], for a file of its kinds, for all of whose functions it has room.
    pub(super) fn add_records<'a>(
        &mut self,
        records: impl Iterator<Item = PlacedRecord<'a>>,
        summary: &Summary,
        weight: u64,
    ) -> Option<()> {
        let (mut math, layout) = (Arithmetic::new(weight), self.header.dialect.site_layout());
        let (mut scratch, mut all_fit) = (Vec::new(), true);
        for PlacedRecord { function, place, counters: record, .. } in records {
            let slot = self.functions.get(function)?.as_ref()?;
            let span = self.spans.get_mut(slot.first_span as usize + place)?;
            if span.size != record.size() {
                all_fit = false;
            } else if span.start.is_none() && record.is_zero() {
                continue;
            } else if record.kind().tracks_values() {
                scratch.reserve(MOST_PAIRS.saturating_sub(scratch.len()));
                for (site, newer) in span.place(&mut self.sites)?.iter_mut().zip(record.sites()) {
                    site.merge(newer.total(), newer.pairs(), layout, &mut math, &mut scratch);
                }
            } else {
                merge_counters(
                    span.place(&mut self.counters)?,
                    record.kind(),
                    record.stored(),
                    &mut math,
                );
            }
        }
        self.summary.add(summary, weight, &mut math);
        self.saturated |= math.saturated;
        // The first release admitted files that put one function at two positions, with value
        // sites that differ. Their builds must still open, and a download warns of them.
        (all_fit || self.has_a_function_twice()).then_some(())
    }

    pub(super) fn memory(&self) -> usize {
        fn held<T>(list: &Vec<T>) -> usize {
            list.capacity() * size_of::<T>() + 16
        }
        // A site's pairs are not counted one by one, since this is asked often.
        size_of::<Self>()
            + held(&self.functions)
            + held(&self.spans)
            + held(&self.counters)
            + held(&self.sites)
            + 80 * self.sites.len()
            + 4096 * self.summary.programs.len()
    }

    pub(super) fn has_a_function_twice(&self) -> bool {
        let mut seen = HashSet::new();
        !self.functions.iter().flatten().all(|slot| seen.insert(slot.id))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.functions.iter().flatten().all(|slot| {
            let spans = self
                .spans
                .get(slot.first_span as usize..)
                .and_then(|rest| rest.get(..self.kinds.len()));
            spans.is_some_and(|spans| {
                spans.iter().zip(&self.kinds).all(|(span, kind)| {
                    span.range().end
                        <= if kind.tracks_values() { self.sites.len() } else { self.counters.len() }
                })
            })
        })
    }
}

#[inline]
pub(super) fn merge_counters(
    totals: &mut [i64],
    kind: CounterKind,
    counters: impl Iterator<Item = i64>,
    math: &mut Arithmetic,
) {
    let pairs = totals.iter_mut().zip(counters);
    match kind {
        CounterKind::Ior | CounterKind::Conditions | CounterKind::PrimePaths => {
            pairs.for_each(|(total, mask)| *total |= mask);
        }
        // The rank of the first call, where 0 means never called.
        CounterKind::TimeProfiler => pairs.for_each(|(total, rank)| {
            if rank != 0 && (*total == 0 || rank < *total) {
                *total = rank;
            }
        }),
        _ => pairs.for_each(|(total, count)| {
            let count = math.weigh(count);
            *total = math.add(*total, count);
        }),
    }
}
