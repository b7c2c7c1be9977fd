//! What a child that was forked unseen has from before the fork.
//!
//! GCC's own `fork` clears the child's counters, and any other way to fork does not. The counters
//! that the process made at its very start tell which it was.

use arcsum_format::CounterKind;

use super::Ledger;
use crate::counts::{Counts, Function, Record};
use crate::reading::Reading;

/// GCC derives a function's ident from its name.
const MAIN: u32 = 108_032_747;

/// Another process that has the child's program from the same `exec`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relative {
    Parent,
    /// Siblings that were cleared do the same things in the same order, and so can look alike.
    Sibling,
}

/// One function, in the child and in its relative.
struct Twins<'a> {
    child: &'a Function,
    relative: &'a Function,
}

fn counters(function: &Function, kind: CounterKind) -> &[i64] {
    let record = function.records.iter().find(|record| record.kind == kind);
    record.map_or(&[], |record| &record.counters)
}

/// The number of the function's first call among all first calls, or 0.
fn first_call(function: &Function) -> i64 {
    counters(function, CounterKind::TimeProfiler).first().copied().unwrap_or(0)
}

fn same_object<'a>(reading: &'a Reading, object: &Counts) -> Option<&'a Counts> {
    let mut all = reading.modules.iter().flat_map(|module| module.counts());
    all.find(|other| other.header == object.header)
}

fn has_start_of(child: &Reading, other: &Reading, relative: Relative) -> bool {
    let mut twins = Vec::new();
    for own in child.modules.iter().flat_map(|module| module.counts()) {
        let others =
            same_object(other, own).into_iter().flat_map(|it| it.functions.iter().flatten());
        twins.extend(
            own.functions
                .iter()
                .flatten()
                .zip(others)
                .map(|(child, relative)| Twins { child, relative }),
        );
    }
    let called = twins.iter().filter(|twins| first_call(twins.relative) != 0);
    if let Some(earliest) = called.min_by_key(|twins| first_call(twins.relative)) {
        let number = first_call(earliest.relative);
        return first_call(earliest.child) == number
            && (relative == Relative::Parent || number == 1);
    }
    // With --coverage there are no first calls, but the first arc that `main` took will do.
    let Some(main) = twins.iter().find(|twins| twins.child.id.ident == MAIN) else { return false };
    let mut arcs = counters(main.relative, CounterKind::Arcs)
        .iter()
        .zip(counters(main.child, CounterKind::Arcs));
    relative == Relative::Parent
        && arcs.find(|(other, _)| **other != 0).is_some_and(|(_, own)| *own != 0)
}

/// Leaves the most that can be from before the fork.
fn keep_shared(own: &mut Record, other: &Record, was_called_before: bool) {
    let shared = |own: i64, other: i64| if was_called_before { own.min(other) } else { 0 };
    own.counters
        .iter_mut()
        .zip(&other.counters)
        .for_each(|(own, &other)| *own = shared(*own, other));
    for (site, other) in own.sites.iter_mut().zip(&other.sites) {
        site.total = shared(site.total, other.total);
        for (value, count) in &mut site.pairs {
            let same = other.pairs.iter().find(|(other, _)| other == value);
            *count = shared(*count, same.map_or(0, |&(_, count)| count));
        }
    }
}

impl Ledger {
    /// `None` if the child's counters were cleared at the fork. Otherwise, what it shares with `other`
    /// is taken to be from before the fork. That counts nothing twice, and loses what both have done since.
    pub(crate) fn of_forked(
        mut child: Reading,
        other: &Reading,
        relative: Relative,
    ) -> Option<Self> {
        if !has_start_of(&child, other, relative) {
            return None;
        }
        for module in &mut child.modules {
            module.objects.retain_mut(|object| {
                let Some(others) = same_object(other, &object.counts) else { return false };
                let functions = object.counts.functions.iter_mut().flatten();
                for (own, other) in functions.zip(others.functions.iter().flatten()) {
                    let was_called_before = first_call(own) == first_call(other);
                    for (own, other) in own.records.iter_mut().zip(&other.records) {
                        keep_shared(own, other, was_called_before);
                    }
                }
                true
            });
        }
        Some(Self::inheriting(child))
    }
}
