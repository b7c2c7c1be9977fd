//! Lists functions by heat.

use std::cmp::Reverse;
use std::collections::HashSet;

use arcsum_format::FunctionNotes;
use arcsum_model::FunctionInfo;

use crate::catalog::Object;
use crate::flow::all_arcs;

use crate::merge::{Entry, FunctionTotal, ObjectTotal};
use crate::names::function_name;

pub(crate) fn share(counts: u128, whole: u128) -> f64 {
    counts as f64 / whole.max(1) as f64
}

pub(crate) fn counts_of(entries: &[Entry<'_>]) -> u128 {
    entries.iter().filter_map(|entry| entry.total).map(ObjectTotal::exact_counts).sum()
}

/// The C++ functions that ran in some object. The linker keeps one copy of an inline function or
/// a template, and the other copies stay at zero although their code ran.
pub(crate) struct RanElsewhere<'a>(HashSet<(&'a [u8], u32)>);

impl<'a> RanElsewhere<'a> {
    pub(crate) fn among(entries: &[Entry<'a>]) -> Self {
        let mut ran = HashSet::new();
        for entry in entries {
            for (function, total) in entry.functions().iter().zip(entry.function_totals()) {
                if function.name.starts_with(b"_Z") && total.is_some_and(|total| total.ran()) {
                    ran.insert((&function.name[..], function.id.ident));
                }
            }
        }
        Self(ran)
    }

    /// The ident tells static functions of one name apart.
    pub(crate) fn contains(&self, function: &FunctionNotes) -> bool {
        self.0.contains(&(&function.name[..], function.id.ident))
    }
}

/// The `limit` hottest functions. Discarded copies of a function that ran are left out.
pub fn functions(entries: &[Entry<'_>], limit: usize) -> Vec<FunctionInfo> {
    let (whole, hot) = (counts_of(entries), hottest_objects(entries, limit));
    // If that many objects have counts, no function that never ran can be among the hottest.
    let (entries, elsewhere) = match &hot {
        Some(hot) => (&hot[..], RanElsewhere::among(&[])),
        None => (entries, RanElsewhere::among(entries)),
    };
    let mut ranked = Vec::new();
    for entry in entries {
        let Some(object) = entry.object else { continue };
        for (number, total) in entry.function_totals().enumerate() {
            let total = total.filter(|total| total.ran());
            if total.is_some() || !elsewhere.contains(&entry.functions()[number]) {
                ranked.push((
                    total.map(FunctionTotal::exact_counts),
                    entry.path,
                    object,
                    number,
                    total,
                ));
            }
        }
    }
    ranked.sort_by_key(|function| Reverse(function.0));
    let described =
        ranked.into_iter().take(limit).map(|(counts, path, object, number, total)| FunctionInfo {
            function: function_name(&object.notes().functions[number], path),
            entry_count: total.and_then(|total| calls(object, number, total)).unwrap_or(0),
            executed: counts.is_some(),
            counts: counts.unwrap_or(0).try_into().unwrap_or(u64::MAX),
            share: share(counts.unwrap_or(0), whole),
        });
    described.collect()
}

/// The objects that hold the `limit` hottest functions, in order. `None` if too few have counts.
fn hottest_objects<'a>(entries: &[Entry<'a>], limit: usize) -> Option<Vec<Entry<'a>>> {
    let peak = |entry: &Entry<'_>| {
        entry.object.and(entry.total).map_or(0, |total| total.figures().hottest_function)
    };
    let mut ranked: Vec<_> =
        entries.iter().map(peak).map(Reverse).zip(0..).filter(|(peak, _)| peak.0 > 0).collect();
    ranked.get(limit)?;
    let mut places: Vec<usize> =
        ranked.select_nth_unstable(limit).0.iter().map(|(_, place)| *place).collect();
    places.sort_unstable();
    Some(places.into_iter().map(|place| entries[place]).collect())
}

fn calls(object: &Object, number: usize, total: FunctionTotal<'_>) -> Option<u64> {
    let (notes, counters) = (object.notes(), total.arcs()?.counters);
    let function = notes.functions.get(number)?;
    // Old clang counts every arc, the entry's first, and numbers its blocks otherwise.
    let calls = if !notes.dialect.has_balanced_flow() && !function.arcs.first()?.on_tree {
        *counters.first()?
    } else {
        let flow = object.flow(number)?;
        flow.calls(function, &all_arcs(flow, function, counters))
    };
    // Saturated counters can cancel each other out, but the function did run.
    calls.max(counters.contains(&i64::MAX).into()).try_into().ok()
}
