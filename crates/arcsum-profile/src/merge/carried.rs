//! A total for other notes, made of functions from this one.

use std::borrow::Cow;

use arcsum_format::{CounterKind, FunctionId, Header};

use super::object::{FunctionSlot, ObjectTotal, Span};
use super::view::FunctionTotal;

/// One function's counts, on their way into a total for other notes.
pub(crate) struct CarriedFunction<'a> {
    pub(crate) id: FunctionId,
    pub(crate) total: FunctionTotal<'a>,
    /// As many as `total` has, but for the arcs that the other notes count.
    pub(crate) arcs: Cow<'a, [i64]>,
}

impl ObjectTotal {
    /// The chosen functions under new ids, with `map_callee` applied to
    /// indirect-call targets. Conditions and paths describe the old source, and are left behind.
    pub(crate) fn carried<'a>(
        &'a self,
        header: Header,
        functions: impl Iterator<Item = CarriedFunction<'a>>,
        map_callee: impl Fn(i64) -> i64,
    ) -> Self {
        let carries = |kind: CounterKind| kind <= CounterKind::TimeProfiler;
        let mut new = Self::empty(header);
        (new.summary, new.saturated) = (self.summary.clone(), self.saturated);
        new.kinds = self.kinds.iter().copied().filter(|&kind| carries(kind)).collect();
        for CarriedFunction { id, total: function, arcs } in functions {
            let first_span = new.spans.len() as u32;
            new.functions.push(Some(FunctionSlot {
                id,
                extra: function.extra.to_vec(),
                first_span,
            }));
            for mut record in function.records().filter(|record| carries(record.kind)) {
                if record.kind == CounterKind::Arcs {
                    record.counters = &arcs;
                }
                let start =
                    if record.kind.tracks_values() { new.sites.len() } else { new.counters.len() };
                let is_zero = record.counters.is_empty() && record.sites.is_empty();
                new.spans
                    .push(Span { size: record.size, start: (!is_zero).then_some(start as u32) });
                new.counters.extend(record.counters);
                new.sites.extend(record.sites.iter().map(|site| match record.kind {
                    CounterKind::IndirectCall => site.with_values(&map_callee),
                    _ => site.clone(),
                }));
            }
        }
        new
    }
}
