//! Lists functions by heat.

use std::collections::HashSet;

use arcsum_api::{FunctionInfo, FunctionName, ObjectPath, printable};
use arcsum_format::FunctionNotes;

use crate::flow::Solution;
use crate::health::Record;
use crate::{Entry, ObjectTotal};

/// A symbol as people read it; one that is not C++ stays as it is.
pub fn demangle(symbol: &[u8]) -> String {
    let parsed =
        symbol.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle().ok()).map_or_else(|| printable(symbol), printable)
}

pub(crate) fn function_name(function: &FunctionNotes, object: &ObjectPath) -> FunctionName {
    FunctionName {
        name: demangle(&function.name),
        symbol: printable(&function.name),
        object: object.to_string(),
        source: printable(&function.source),
        line: function.line,
    }
}

pub(crate) fn share(counts: u64, whole: u64) -> f64 {
    counts as f64 / whole.max(1) as f64
}

pub(crate) fn counts_of(entries: &[Entry<'_>]) -> u64 {
    entries
        .iter()
        .filter_map(|entry| entry.total)
        .map(ObjectTotal::counts)
        .fold(0, u64::saturating_add)
}

/// The C++ functions that ran in some object. The linker keeps one copy of an inline function or
/// a template, and the other copies stay at zero although their code ran.
pub(crate) struct RanElsewhere<'a>(HashSet<(&'a [u8], u32)>);

impl<'a> RanElsewhere<'a> {
    pub(crate) fn among(entries: &[Entry<'a>]) -> Self {
        let mut ran = HashSet::new();
        for entry in entries {
            let Some(notes) = entry.object.map(|object| object.notes()) else { continue };
            for (function, total) in
                notes.functions.iter().zip(ObjectTotal::along(entry.total, notes))
            {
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

/// Every function, hottest first. Discarded copies of a function that ran are left out.
pub fn functions(entries: &[Entry<'_>]) -> Vec<FunctionInfo> {
    let (whole, elsewhere) = (counts_of(entries), RanElsewhere::among(entries));
    let (mut list, mut solution) = (Vec::new(), Solution::default());
    for entry in entries {
        let Some(object) = entry.object else { continue };
        let notes = object.notes();
        for (number, (function, total)) in
            notes.functions.iter().zip(ObjectTotal::along(entry.total, notes)).enumerate()
        {
            let executed = total.is_some_and(|total| total.ran());
            if !executed && elsewhere.contains(function) {
                continue;
            }
            let arcs = total.filter(|_| executed).and_then(|total| total.arcs());
            let entry_count = arcs.map_or(0, |arcs| match object.flow(number) {
                // Old clang counts every arc, the entry's first, and numbers its blocks otherwise.
                _ if function.arcs.first().is_some_and(|arc| !arc.on_tree)
                    && !notes.dialect.has_balanced_flow() =>
                {
                    arcs.counters().next().unwrap_or(0)
                }
                Some(flow) => {
                    flow.solve(arcs.counters(), &mut solution);
                    solution.entry_count()
                }
                None => 0,
            });
            let counts = arcs.map_or(0, Record::counts);
            let (function, entry_count) =
                (function_name(function, entry.path), entry_count.max(0).cast_unsigned());
            list.push(FunctionInfo {
                function,
                entry_count,
                executed,
                counts,
                share: share(counts, whole),
            });
        }
    }
    list.sort_by_key(|function| std::cmp::Reverse((function.counts, function.executed)));
    list
}
