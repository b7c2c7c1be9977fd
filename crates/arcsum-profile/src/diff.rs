//! How alike two profiles are.

use std::collections::BTreeMap;

use arcsum_format::FunctionNotes;
use arcsum_model::{DiffReport, FunctionMove, FunctionName, ObjectPath};

use crate::carry::pair_objects;
use crate::flow::recount;
use crate::functions::{counts_of, share};
use crate::merge::{Entry, FunctionTotal, ObjectTotal};
use crate::names::function_name;

#[derive(Clone, Copy)]
struct Function<'a> {
    total: FunctionTotal<'a>,
    notes: Option<&'a FunctionNotes>,
    object: &'a ObjectPath,
}

/// Names survive a move to another directory. Without notes there are only idents.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Name(&'a [u8]),
    Ident(u32),
}

fn functions<'a>(entry: &Entry<'a>, by_name: bool) -> BTreeMap<Key<'a>, Function<'a>> {
    let totals: Vec<_> = match entry.object {
        Some(_) => entry.function_totals().collect(),
        None => entry.total.into_iter().flat_map(ObjectTotal::functions).collect(),
    };
    let mut functions = BTreeMap::new();
    for (number, total) in totals.into_iter().enumerate() {
        let Some(total) = total else { continue };
        let notes = entry.functions().get(number);
        let name = notes.filter(|_| by_name).map(|notes| Key::Name(&notes.name));
        let key = name.unwrap_or(Key::Ident(total.id.ident));
        functions.insert(key, Function { total, notes, object: entry.path });
    }
    functions
}

/// The overlap of `a` and `b`, and the `limit` functions that moved most.
pub fn diff(a: &[Entry<'_>], b: &[Entry<'_>], limit: usize) -> DiffReport {
    let (whole_a, whole_b) = (counts_of(a), counts_of(b));
    let by_name = a.iter().chain(b).all(|entry| entry.object.is_some());
    let mut unpaired: Vec<_> = a.iter().map(|entry| functions(entry, by_name)).collect();
    let mut pairs = Vec::new();
    for (entry, partner) in b.iter().zip(pair_objects(a, b)) {
        for (key, function) in functions(entry, by_name) {
            pairs.push((partner.and_then(|index| unpaired[index].remove(&key)), Some(function)));
        }
    }
    pairs.extend(
        unpaired.into_iter().flat_map(BTreeMap::into_values).map(|function| (Some(function), None)),
    );

    let (mut overlap, mut moves) = (0.0, Vec::new());
    for (a, b) in pairs {
        let share_of = |side: Option<Function<'_>>, whole| {
            share(side.map_or(0, |function| function.total.exact_counts()), whole)
        };
        let (a_share, b_share) = (share_of(a, whole_a), share_of(b, whole_b));
        let common =
            a.zip(b).and_then(|(a, b)| common_share(a, whole_a, b, whole_b)).unwrap_or(0.0);
        overlap += common;
        let distance = (a_share + b_share) / 2.0 - common;
        // The function is shown with its line in the second profile if it ran there, else the
        // first.
        let prefers_b = b_share > 0.0 || a.is_none_or(|a| a.notes.is_none());
        let named = b.filter(|b| b.notes.is_some() && prefers_b).or(a).or(b);
        if let Some(function) = named.filter(|_| distance > ROUNDING) {
            moves.push((function, a_share, b_share, distance));
        }
    }
    moves.sort_by(|a, b| b.3.total_cmp(&a.3));
    let listed = moves.into_iter().take(limit);
    let functions = listed.map(|(function, a_share, b_share, distance)| FunctionMove {
        function: name(function),
        a_share,
        b_share,
        distance,
    });
    DiffReport {
        overlap: if overlap > 1.0 - ROUNDING { 1.0 } else { overlap },
        functions: functions.collect(),
    }
}

/// The sum, over a function's counters, of the smaller share. `None` if its graph has changed.
fn common_share(a: Function<'_>, whole_a: u128, b: Function<'_>, whole_b: u128) -> Option<f64> {
    let (in_a, in_b) = (a.total.arcs()?.counters, b.total.arcs()?.counters);
    let in_a = match a.notes.zip(b.notes) {
        Some((a, b)) => recount(in_a, a, b)?,
        None => (a.total.id.cfg_checksum == b.total.id.cfg_checksum).then_some(in_a.into())?,
    };
    let share_of = |count: i64, whole| share(count.max(0).cast_unsigned().into(), whole);
    Some(in_a.iter().zip(in_b).map(|(&a, &b)| share_of(a, whole_a).min(share_of(b, whole_b))).sum())
}

/// Differences below this come from adding up fractions.
const ROUNDING: f64 = 1e-11;

fn name(function: Function<'_>) -> FunctionName {
    match function.notes {
        Some(notes) => function_name(notes, function.object),
        None => FunctionName {
            name: format!("ident {}", function.total.id.ident),
            object: function.object.to_string(),
            ..FunctionName::default()
        },
    }
}
