//! The running total of one object.

use std::collections::HashSet;
use std::sync::Arc;

use arcsum_format::{CounterKind, FunctionId, FunctionLayout, Header};
use serde::{Deserialize, Serialize};

use super::cached::Cached;
use super::rules::{Arithmetic, Rule};
use super::site::Site;
use super::summary::SummaryTotal;
use crate::counts::{FileCounts, Numbers, Record};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectTotal {
    pub(crate) header: Header,
    pub(crate) summary: SummaryTotal,
    pub(crate) kinds: Vec<CounterKind>,
    pub(super) functions: Vec<Option<FunctionSlot>>,
    /// Each function has one span for each of `kinds`, starting at its `first_span`.
    pub(super) spans: Vec<Span>,
    pub(super) counters: Vec<i64>,
    pub(super) sites: Vec<Site>,
    pub(crate) saturated: bool,
    #[serde(skip)]
    pub(super) cached: Cached,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FunctionSlot {
    pub(super) id: FunctionId,
    pub(super) extra: Vec<u8>,
    pub(super) first_span: u32,
}

impl FunctionSlot {
    fn new(function: FunctionLayout<'_>, spans: &mut Vec<Span>) -> Self {
        let first_span = spans.len() as u32;
        spans.extend(function.sizes.iter().map(|&size| Span { size, start: None }));
        Self { id: function.id, extra: function.extra.to_vec(), first_span }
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

    /// The record's items in `store`, where room is made for them on first use.
    #[inline]
    fn place<'a, T: Clone + Default>(&mut self, store: &'a mut Vec<T>) -> Option<&'a mut [T]> {
        if self.start.is_none() {
            self.start = Some(u32::try_from(store.len()).ok()?);
            store.resize(store.len() + self.size as usize, T::default());
        }
        store.get_mut(self.range())
    }
}

impl ObjectTotal {
    pub(crate) fn empty(header: Header) -> Self {
        Self {
            header,
            summary: SummaryTotal::default(),
            kinds: Vec::new(),
            functions: Vec::new(),
            spans: Vec::new(),
            counters: Vec::new(),
            sites: Vec::new(),
            saturated: false,
            cached: Cached::default(),
        }
    }

    /// Gives a total to change. It is copied if a reader shares it, and its cached figures are
    /// cleared.
    pub(super) fn change(total: &mut Arc<Self>) -> &mut Self {
        let total = Arc::make_mut(total);
        total.cached = Cached::default();
        total
    }

    /// An empty total with the shape of `file`.
    pub(crate) fn shaped_like(file: &FileCounts) -> Self {
        let mut total = Self::empty(file.header);
        total.functions = vec![None; file.functions().len()];
        total.make_room_for(file);
        total
    }

    /// Takes in the functions of `file`, without their counts.
    pub(super) fn make_room_for(&mut self, file: &FileCounts) {
        if self.kinds.is_empty() {
            self.kinds = file.kinds().to_vec();
        } else if self.spans.len() == self.functions.len() * self.kinds.len() {
            return;
        }
        for (slot, function) in self.functions.iter_mut().zip(file.functions()) {
            if let (None, Some(function), true) = (&slot, function, self.kinds == file.kinds()) {
                *slot = Some(FunctionSlot::new(function, &mut self.spans));
            }
        }
    }

    /// Merges `file`, whose functions it has room for, as the newer execution. If the file has
    /// another shape or is damaged, this stops part way and returns `None`.
    pub(crate) fn add(&mut self, file: &FileCounts, weight: u64) -> Option<()> {
        let mut math = Arithmetic::new(weight);
        self.add_counters(file, &mut math)?;
        self.add_sites(file, &mut math)?;
        self.summary.add(&file.summary, &mut math);
        self.saturated |= math.saturated;
        Some(())
    }

    /// The number of the span that a record goes to.
    #[inline]
    fn span_of(&self, record: Record) -> Option<usize> {
        Some(self.functions.get(record.function)?.as_ref()?.first_span as usize + record.place)
    }

    /// The first release admitted files that put one function at two positions, with value sites
    /// that differ. Their builds must still open, so those records are passed over, and a download
    /// warns of it. Any other record of the wrong size is an error.
    #[cold]
    fn excuse_other_size(&self) -> Option<()> {
        self.has_a_function_twice().then_some(())
    }

    /// Adds the plain counters of `file`, whose functions it must have room for.
    pub(super) fn add_counters(&mut self, file: &FileCounts, math: &mut Arithmetic) -> Option<()> {
        let same_kinds = self.kinds == file.kinds() || file.kinds().is_empty();
        (same_kinds && self.functions.len() == file.functions().len()).then_some(())?;
        let mut numbers = Numbers::new(&file.counters, &file.layout);
        while let Some(record) = numbers.next_counters() {
            let (span, rule) = (self.span_of(record)?, Rule::of(record.kind));
            let span = self.spans.get_mut(span)?;
            if span.size as usize == record.size {
                let totals = span.place(&mut self.counters)?;
                numbers.merge_counters(totals, |total, newer| rule.merge(total, newer, math));
            } else {
                self.excuse_other_size()?;
                numbers.merge_counters(&mut vec![0; record.size], |_, _| {});
            }
        }
        numbers.finish()
    }

    /// Merges the top-N sites of `file`, after its plain counters have been added.
    pub(super) fn add_sites(&mut self, file: &FileCounts, math: &mut Arithmetic) -> Option<()> {
        let (layout, mut pairs) = (self.header.dialect.site_layout(), Vec::new());
        let mut numbers = Numbers::new(&file.sites, &file.layout);
        while let Some(record) = numbers.next_sites() {
            let span = self.span_of(record)?;
            let span = self.spans.get_mut(span)?;
            if span.size as usize != record.size {
                self.excuse_other_size()?;
                for _ in 0..if record.is_zero { 0 } else { record.size } {
                    numbers.site(record, layout, &mut pairs);
                }
            } else if span.start.is_some() || !record.is_zero {
                for site in span.place(&mut self.sites)? {
                    let total = numbers.site(record, layout, &mut pairs);
                    site.merge(total, &mut pairs, layout, math);
                }
            }
        }
        numbers.finish()
    }

    /// Adds the plain counters of `sum`, whose functions it must have room for.
    pub(super) fn add_counters_of(&mut self, sum: &Self) -> Option<()> {
        let mut math = Arithmetic::new(1);
        (self.kinds == sum.kinds || sum.kinds.is_empty()).then_some(())?;
        for (position, function) in sum.functions().enumerate() {
            let Some(function) = function else { continue };
            let first_span = self.functions.get(position)?.as_ref()?.first_span as usize;
            for (record, span) in function.records().zip(first_span..) {
                if record.counters.is_empty() {
                    continue;
                }
                let span = self.spans.get_mut(span)?;
                if span.size == record.size {
                    let totals = span.place(&mut self.counters)?;
                    Rule::of(record.kind).merge_all(totals, record.counters, &mut math);
                } else {
                    self.excuse_other_size()?;
                }
            }
        }
        self.saturated |= math.saturated;
        Some(())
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

    /// Whether every function's records lie within the total, so that reading it cannot panic.
    pub(super) fn is_sound(&self) -> bool {
        let is_within = |(span, kind): (&Span, &CounterKind)| {
            let stored = if kind.tracks_values() { self.sites.len() } else { self.counters.len() };
            span.range().end <= stored
        };
        self.functions.iter().flatten().all(|slot| {
            let spans = self.spans.get(slot.first_span as usize..).unwrap_or_default();
            slot.first_span as usize + self.kinds.len() <= self.spans.len()
                && spans.iter().zip(&self.kinds).all(is_within)
        })
    }
}
