//! Several batches in a form that is quick to add to a profile, with the bytes of adding each in turn.
//!
//! Plain counters are added up beforehand. Top-N counters depend on what they are
//! added to, so each batch's are kept.

use std::collections::BTreeMap;

use arcsum_format::{CounterKind, Summary};
use arcsum_model::Problem;

use super::arithmetic::Arithmetic;
use super::object::{ObjectTotal, merge_counters};
use super::profile::Profile;
use super::summary::SummaryTotal;
use crate::batch::BatchFile;
use crate::{Batch, ObjectId};

#[derive(Debug)]
pub struct Stack {
    objects: BTreeMap<ObjectId, StackedObject>,
    /// No sum of counters, after any number of its batches, is further from zero.
    reach: u128,
    memory: u64,
}

#[derive(Debug, Default)]
struct StackedObject {
    /// The positions of the functions that no file has.
    absent: Vec<usize>,
    /// The records of plain counters that are not all zero. `counters` has theirs, end to end.
    records: Vec<PlainRecord>,
    counters: Vec<i64>,
    summary: SummaryTotal,
    /// Those of GCC 8 and earlier, with their weights. Their histograms depend on the order.
    program_summaries: Vec<(Summary, u64)>,
    /// In merge order. For each of their sites, `sites` has a total, a number of pairs, and those pairs.
    value_records: Vec<ValueRecord>,
    sites: Vec<i64>,
}

/// A record, by its function's position and its kind's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    function: u32,
    kind: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct PlainRecord {
    place: Place,
    kind: CounterKind,
    size: u32,
}

#[derive(Debug)]
struct ValueRecord {
    place: Place,
    weight: u64,
    is_zero: bool,
}

#[derive(Debug, Default)]
pub struct StackBuilder {
    sum: Profile,
    objects: BTreeMap<ObjectId, StackedObject>,
    reach: u128,
}

/// The others are masks or minima, whose order never matters.
fn is_sum(kind: CounterKind) -> bool {
    use CounterKind::{Conditions, Ior, PrimePaths, TimeProfiler};
    !matches!(kind, Ior | Conditions | PrimePaths | TimeProfiler)
}

impl StackBuilder {
    /// As [`Profile::add`].
    pub fn add(&mut self, batch: &Batch, weight: u64) -> Result<(), Problem> {
        for file in &batch.files {
            let highest = self.objects.entry(file.object).or_default().take_in(file, weight);
            self.reach = self.reach.saturating_add(u128::from(highest) * u128::from(weight));
        }
        self.sum.add(batch, weight)
    }

    pub fn finish(mut self) -> Stack {
        let mut memory = 0;
        for (id, object) in &mut self.objects {
            let Some(total) = self.sum.get(*id) else { continue };
            object.take_sums(total);
            memory += object.shrink();
            if total.has_a_function_twice() {
                self.reach = u128::MAX;
            }
        }
        Stack { objects: self.objects, reach: self.reach, memory: memory as u64 }
    }
}

impl StackedObject {
    /// Returns the file's largest counter that is a sum.
    fn take_in(&mut self, file: &BatchFile, weight: u64) -> u64 {
        match &file.summary {
            Summary::Programs(_) => self.program_summaries.push((file.summary.clone(), weight)),
            summary => self.summary.add(summary, weight, &mut Arithmetic::new(weight)),
        }
        let mut highest = 0;
        for (function, position) in file.data.functions().zip(0..) {
            for (record, kind) in
                function.into_iter().flat_map(|function| function.records()).zip(0..)
            {
                if record.kind().tracks_values() && record.stored().len() > 0 {
                    let place = Place { function: position, kind };
                    self.value_records.push(ValueRecord {
                        place,
                        weight,
                        is_zero: record.is_zero(),
                    });
                    for site in record.sites() {
                        self.sites.extend([site.total(), site.pairs().count() as i64]);
                        self.sites.extend(site.pairs().flat_map(<[i64; 2]>::from));
                    }
                } else if is_sum(record.kind()) {
                    highest = record.stored().map(i64::unsigned_abs).fold(highest, u64::max);
                }
            }
        }
        highest
    }

    fn take_sums(&mut self, total: &ObjectTotal) {
        for (position, function) in total.functions().enumerate() {
            let Some(function) = function else {
                self.absent.push(position);
                continue;
            };
            for (record, kind) in
                function.records().zip(0..).filter(|(record, _)| !record.counters.is_empty())
            {
                let place = Place { function: position as u32, kind };
                self.records.push(PlainRecord { place, kind: record.kind, size: record.size });
                self.counters.extend(record.counters);
            }
        }
    }

    /// Returns the bytes that it then takes.
    fn shrink(&mut self) -> usize {
        fn shrunk<T>(list: &mut Vec<T>) -> usize {
            list.shrink_to_fit();
            size_of_val(&list[..]) + 16
        }
        2 * size_of::<Self>()
            + shrunk(&mut self.records)
            + shrunk(&mut self.counters)
            + shrunk(&mut self.program_summaries)
            + shrunk(&mut self.value_records)
            + shrunk(&mut self.sites)
    }

    fn plain_records(&self) -> impl Iterator<Item = (PlainRecord, &[i64])> {
        let mut rest = &self.counters[..];
        self.records
            .iter()
            .map_while(move |&record| Some((record, rest.split_off(..record.size as usize)?)))
    }

    /// Takes in all but the top-N counters of `later`.
    fn join(&mut self, later: &Self) {
        self.absent.retain(|position| later.absent.binary_search(position).is_ok());
        self.summary.join(&later.summary, 1);
        self.program_summaries.extend_from_slice(&later.program_summaries);
        let mut all: Vec<_> = self.plain_records().chain(later.plain_records()).collect();
        all.sort_by_key(|(record, _)| *record);
        let (mut records, mut counters) =
            (Vec::with_capacity(all.len()), Vec::with_capacity(self.counters.len()));
        for (record, values) in all {
            if records.last() == Some(&record) {
                let start = counters.len() - values.len();
                merge_counters(
                    &mut counters[start..],
                    record.kind,
                    values.iter().copied(),
                    &mut Arithmetic::new(1),
                );
            } else {
                records.push(record);
                counters.extend(values);
            }
        }
        (self.records, self.counters) = (records, counters);
    }

    fn add_counts_to(&self, total: &mut ObjectTotal) -> Option<()> {
        for (record, counters) in self.plain_records() {
            let span = total.span_at(record.place)?;
            let totals = total
                .spans
                .get_mut(span)
                .filter(|span| span.size == record.size)?
                .place(&mut total.counters)?;
            merge_counters(totals, record.kind, counters.iter().copied(), &mut Arithmetic::new(1));
        }
        total.summary.join(&self.summary, 1);
        for (summary, weight) in &self.program_summaries {
            let mut math = Arithmetic::new(*weight);
            total.summary.add(summary, *weight, &mut math);
            total.saturated |= math.saturated;
        }
        Some(())
    }

    fn add_values_to(&self, total: &mut ObjectTotal, scratch: &mut Vec<(i64, i64)>) -> Option<()> {
        let (mut rest, layout) = (&self.sites[..], total.header.dialect.site_layout());
        for record in &self.value_records {
            let span = total.span_at(record.place)?;
            let span = total.spans.get_mut(span)?;
            let (size, mut math) = (span.size as usize, Arithmetic::new(record.weight));
            let is_needed = span.start.is_some() || !record.is_zero;
            let sites = if is_needed { span.place(&mut total.sites)? } else { &mut [] };
            for number in 0..size {
                let (&count, &pairs) = rest.split_off_first().zip(rest.split_off_first())?;
                let pairs = rest.split_off(..2 * pairs as usize)?.as_chunks().0.iter();
                if let Some(site) = sites.get_mut(number) {
                    site.merge(count, pairs.map(|&pair| pair.into()), layout, &mut math, scratch);
                }
            }
            total.saturated |= math.saturated;
        }
        Some(())
    }
}

impl ObjectTotal {
    fn span_at(&self, place: Place) -> Option<usize> {
        let (slot, kind) =
            (self.functions.get(place.function as usize)?.as_ref()?, usize::from(place.kind));
        (kind < self.kinds.len()).then_some(slot.first_span as usize + kind)
    }

    fn highest_sum(&self) -> u64 {
        let records = self.functions().flatten().flat_map(|function| function.records());
        let counters =
            records.filter(|record| is_sum(record.kind)).flat_map(|record| record.counters);
        counters.map(|count| count.unsigned_abs()).max().unwrap_or(0)
    }
}

impl Stack {
    /// What [`Profile::add_counts`] takes of `stacks`, as one. It has no top-N counters.
    pub fn counts_of<'a>(stacks: impl Iterator<Item = &'a Self>) -> Self {
        let mut joined = Self { objects: BTreeMap::new(), reach: 0, memory: 0 };
        for stack in stacks {
            joined.reach = joined.reach.saturating_add(stack.reach);
            for (id, later) in &stack.objects {
                let empty =
                    || StackedObject { absent: later.absent.clone(), ..StackedObject::default() };
                joined.objects.entry(*id).or_insert_with(empty).join(later);
            }
        }
        joined.memory = joined.objects.values_mut().map(|object| object.shrink() as u64).sum();
        joined
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        self.memory
    }
}

impl Profile {
    /// Whether it has every object and function that `stack` has. See [`Self::make_room_for`].
    pub fn has_room_for(&self, stack: &Stack) -> bool {
        stack.objects.iter().all(|(id, object)| {
            self.get(*id).is_some_and(|total| total.has_all_but(&object.absent))
        })
    }

    /// Adds all but the top-N counters. `None`, part way, if the shapes differ.
    pub fn add_counts(&mut self, stack: &Stack) -> Option<()> {
        stack.objects.iter().try_for_each(|(id, object)| {
            object.add_counts_to(ObjectTotal::change(self.objects.get_mut(id.index())?.as_mut()?))
        })
    }

    /// Adds the top-N counters of `stacks`, whose other counters have been added.
    pub fn add_values<'a>(&mut self, stacks: impl Iterator<Item = &'a Stack>) {
        let mut scratch = Vec::new();
        for (id, object) in stacks.flat_map(|stack| &stack.objects) {
            if let Some(Some(total)) = self.objects.get_mut(id.index())
                && !object.value_records.is_empty()
            {
                object.add_values_to(ObjectTotal::change(total), &mut scratch);
            }
        }
    }

    /// Whether adding `stacks` to `before`, which gave this profile, is sure to equal adding each
    /// of their batches. It is not where a sum may have stopped at 63 bits on the way, nor with the
    /// misplaced functions that the first release admitted.
    pub fn is_exact_sum_of<'a>(
        &self,
        before: &Self,
        stacks: impl Iterator<Item = &'a Stack>,
    ) -> bool {
        let highest = before.objects.iter().flatten().map(|total| total.highest_sum()).max();
        let reach = stacks
            .fold(u128::from(highest.unwrap_or(0)), |sum, stack| sum.saturating_add(stack.reach));
        reach <= i64::MAX as u128
            && !self.objects.iter().flatten().any(|total| total.has_a_function_twice())
    }
}
