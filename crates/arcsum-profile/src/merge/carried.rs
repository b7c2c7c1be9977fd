//! Totals for other notes, put together from the functions of any number of totals.

use arcsum_format::{CounterKind, FunctionId, Header, SiteLayout};

use super::figures::highest;
use super::object::{FunctionSlot, ObjectTotal, Span};
use super::rules::{Arithmetic, Rule};
use super::site::Site;
use super::summary::SummaryTotal;
use super::view::FunctionTotal;
use crate::value_sites::{SITE_KINDS, SiteSizes};

/// One function's counters. Conditions and paths describe the old source, and are left behind.
#[derive(Clone, Default)]
pub(crate) struct FunctionSum {
    /// Each list of counters stays empty while it is all zero.
    arcs: Vec<i64>,
    values: [RecordSum; 6],
    first_call: Vec<i64>,
    /// The rest of old clang's function record.
    extra: Vec<u8>,
    saturated: bool,
}

#[derive(Clone, Default)]
struct RecordSum {
    counters: Vec<i64>,
    sites: Vec<Site>,
}

fn add_counters(sum: &mut Vec<i64>, kind: CounterKind, counters: &[i64], math: &mut Arithmetic) {
    sum.resize(sum.len().max(counters.len()), 0);
    Rule::of(kind).merge_all(sum, counters, math);
}

impl FunctionSum {
    /// Adds `arcs` and the time profile of `total`. [`Self::add_values`] adds its value sites.
    pub(crate) fn add_arcs(&mut self, arcs: &[i64], total: FunctionTotal<'_>) {
        let mut math = Arithmetic::new(1);
        add_counters(&mut self.arcs, CounterKind::Arcs, arcs, &mut math);
        let first_call = total.counters(CounterKind::TimeProfiler);
        add_counters(&mut self.first_call, CounterKind::TimeProfiler, first_call, &mut math);
        total.extra.clone_into(&mut self.extra);
        self.saturated |= math.saturated;
    }

    /// Merges the value sites of `total` as the newer execution. `callee` maps the targets of indirect calls.
    pub(crate) fn add_values(
        &mut self,
        total: FunctionTotal<'_>,
        layout: SiteLayout,
        callee: impl Fn(i64) -> i64,
    ) {
        let mut math = Arithmetic::new(1);
        for (sum, kind) in self.values.iter_mut().zip(SITE_KINDS) {
            let Some(record) = total.record(kind) else { continue };
            add_counters(&mut sum.counters, kind, record.counters, &mut math);
            for (number, site) in record.sites.iter().enumerate() {
                let mut newer = site.with_values(|value| {
                    if kind == CounterKind::IndirectCall { callee(value) } else { value }
                });
                match sum.sites.get_mut(number) {
                    Some(stored) => stored.merge(newer.total, &mut newer.pairs, layout, &mut math),
                    None => sum.sites.push(newer),
                }
            }
        }
        self.saturated |= math.saturated;
    }

    pub(crate) fn highest_arc(&self) -> u64 {
        highest(&self.arcs)
    }

    pub(crate) fn ran(&self) -> bool {
        self.arcs.iter().chain(&self.first_call).any(|&count| count != 0)
    }

    /// Multiplies the counts. The factors are whole numbers, because rounding would break the flow.
    pub(crate) fn multiply(&mut self, arcs_by: u64, values_by: u64) {
        let (mut of_arcs, mut of_values) = (Arithmetic::new(arcs_by), Arithmetic::new(values_by));
        self.arcs.iter_mut().for_each(|count| *count = of_arcs.weigh(*count));
        for (sum, kind) in self.values.iter_mut().zip(SITE_KINDS) {
            if Rule::of(kind) == Rule::Sum {
                sum.counters.iter_mut().for_each(|count| *count = of_values.weigh(*count));
            }
            for site in &mut sum.sites {
                site.total = of_values.weigh(site.total);
                site.pairs.iter_mut().for_each(|(_, count)| *count = of_values.weigh(*count));
            }
        }
        self.saturated |= of_arcs.saturated || of_values.saturated;
    }
}

/// A function as it goes into its object's total.
pub(crate) struct CarriedFunction {
    pub(crate) id: FunctionId,
    pub(crate) arcs: u32,
    pub(crate) sites: SiteSizes,
    pub(crate) sum: FunctionSum,
}

impl ObjectTotal {
    /// The total of these functions. It has only arc counters unless `has_values`.
    pub(crate) fn of_carried(
        header: Header,
        summary: SummaryTotal,
        has_values: bool,
        functions: Vec<CarriedFunction>,
    ) -> Self {
        let mut total = Self::empty(header);
        let is_used =
            |place: usize| has_values && functions.iter().any(|function| function.sites[place] > 0);
        let used: Vec<_> = (0..SITE_KINDS.len()).filter(|&place| is_used(place)).collect();
        total.summary = summary;
        total.kinds.push(CounterKind::Arcs);
        total.kinds.extend(used.iter().map(|&place| SITE_KINDS[place]));
        total.kinds.extend(has_values.then_some(CounterKind::TimeProfiler));
        for CarriedFunction { id, arcs, sites, sum } in functions {
            total.push_function(id, sum.extra);
            total.push_record(arcs, &sum.arcs, &[]);
            for &place in &used {
                let record = &sum.values[place];
                total.push_record(sites[place], &record.counters, &record.sites);
            }
            if has_values {
                total.push_record(1, &sum.first_call, &[]);
            }
            total.saturated |= sum.saturated;
        }
        total
    }

    /// The same counts, laid out in a way that does not depend on how they were added up.
    pub(super) fn canonical(&self) -> Self {
        let mut total = Self::empty(self.header);
        (total.summary, total.kinds, total.saturated) =
            (self.summary.clone(), self.kinds.clone(), self.saturated);
        for function in self.functions() {
            let first_span = total.spans.len() as u32;
            total.functions.push(function.map(|function| FunctionSlot {
                id: function.id,
                extra: function.extra.into(),
                first_span,
            }));
            for record in function.into_iter().flat_map(FunctionTotal::records) {
                total.push_record(record.size, record.counters, record.sites);
            }
        }
        total
    }

    /// Appends a function. A record for each of the kinds must follow.
    pub(crate) fn push_function(&mut self, id: FunctionId, extra: Vec<u8>) {
        let first_span = self.spans.len() as u32;
        self.functions.push(Some(FunctionSlot { id, extra, first_span }));
    }

    /// Appends a record, which is all zero unless `counters` or `sites` has `size` items.
    pub(crate) fn push_record(&mut self, size: u32, counters: &[i64], sites: &[Site]) {
        let mut start = None;
        if counters.len() == size as usize && counters.iter().any(|&count| count != 0) {
            start = Some(self.counters.len() as u32);
            self.counters.extend(counters);
        } else if sites.len() == size as usize && size > 0 {
            start = Some(self.sites.len() as u32);
            self.sites.extend_from_slice(sites);
        }
        self.spans.push(Span { size, start });
    }
}
