//! One function's counters, to and from their stored form.
//!
//! They are one series of numbers, which is empty if all are zero. Otherwise each record that has a
//! size is 0 if it is all zero, or else 1 and its counters or sites. A site is its total, how many
//! pairs it has, and those. After a pair of an indirect call comes 1 if its target is static.

use std::collections::HashSet;

use arcsum_format::{CounterKind, FunctionNotes};

use super::numbers::{NumberReader, NumberWriter};
use super::series::{pack_series, unpack_series};
use super::stored::FunctionCopy;
use crate::merge::{FunctionTotal, ObjectTotal, Site};
use crate::value_sites::SITE_KINDS;

/// No ident has this bit. It marks the static targets of indirect calls for a unit that is carried
/// alone, which cannot know the new idents of other units' static functions.
pub(crate) const OF_STATIC_FUNCTION: i64 = 1 << 31;

/// Conditions and paths describe the old source, and are left behind.
pub(super) fn is_carried(kind: CounterKind) -> bool {
    kind <= CounterKind::TimeProfiler
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// All is as it was measured.
    Whole,
    /// Static targets get [`OF_STATIC_FUNCTION`], and `sum_max` is the true one.
    ForUnit,
}

fn series_of(total: FunctionTotal<'_>, static_idents: &HashSet<i64>) -> Vec<i64> {
    let (mut series, mut has_any) = (Vec::new(), false);
    for record in total.records().filter(|record| is_carried(record.kind) && record.size > 0) {
        let has_counts =
            record.counters.iter().any(|&count| count != 0) || !record.sites.is_empty();
        has_any |= has_counts;
        series.push(has_counts.into());
        series.extend(record.counters.iter().filter(|_| has_counts));
        for site in record.sites {
            series.extend([site.total, site.pairs.len() as i64]);
            for &(value, count) in &site.pairs {
                series.extend([value, count]);
                if record.kind == CounterKind::IndirectCall {
                    series.push(static_idents.contains(&value).into());
                }
            }
        }
    }
    if has_any { series } else { Vec::new() }
}

impl FunctionCopy {
    /// Adds the counts of the next build.
    pub(super) fn push(&mut self, total: Option<FunctionTotal<'_>>, static_idents: &HashSet<i64>) {
        let series = total.map(|total| series_of(total, static_idents)).unwrap_or_default();
        let (codes, mut length) = (pack_series(&series), NumberWriter::default());
        length.put(codes.len() as u64);
        self.counts.extend(length.0.into_iter().chain(codes));
        self.builds += 1;
    }

    pub(super) fn is_in(&self, build: u32) -> bool {
        build.checked_sub(self.first_build).is_some_and(|earlier| earlier < self.builds)
    }

    /// Its packed series in `build`. `None` if it is not in that build, or is damaged.
    fn codes_in(&self, build: u32) -> Option<&[u8]> {
        let (mut numbers, mut codes) = (NumberReader(&self.counts), None);
        for _ in (self.first_build..=build).take_while(|_| self.is_in(build)) {
            let length = numbers.next()?;
            codes = Some(numbers.0.split_off(..length)?);
        }
        codes
    }

    pub(super) fn ran_in(&self, build: u32) -> bool {
        self.codes_in(build).is_some_and(|codes| !codes.is_empty())
    }

    /// Appends `function` as it was in `build` to `total`, whose kinds are set. `None` if it is damaged.
    pub(super) fn unpack_counts(
        &self,
        build: u32,
        function: &FunctionNotes,
        reading: Reading,
        total: &mut ObjectTotal,
    ) -> Option<()> {
        let shape = self.shape.as_ref()?;
        let series = unpack_series(self.codes_in(build)?)?;
        let (ran, mut numbers) = (!series.is_empty(), series.into_iter());
        total.push_function(function.id, shape.extra.to_vec());
        for kind in total.kinds.clone() {
            let of_sites = SITE_KINDS.iter().position(|&other| other == kind);
            let size =
                function.implied_counters(kind).or(of_sites.map(|at| shape.site_sizes[at]))?;
            let (mut counters, mut sites) = (Vec::new(), Vec::new());
            let has_counts = ran && size > 0 && numbers.next()? != 0;
            for _ in 0..if has_counts { size } else { 0 } {
                if kind.tracks_values() {
                    sites.push(next_site(&mut numbers, kind, reading)?);
                } else {
                    counters.push(numbers.next()?);
                }
            }
            total.push_record(size, &counters, &sites);
        }
        numbers.next().is_none().then_some(())
    }
}

fn next_site(
    numbers: &mut impl Iterator<Item = i64>,
    kind: CounterKind,
    reading: Reading,
) -> Option<Site> {
    let (total, mut pairs) = (numbers.next()?, Vec::new());
    for _ in 0..numbers.next()? {
        let (value, count) = (numbers.next()?, numbers.next()?);
        let is_static = kind == CounterKind::IndirectCall && numbers.next()? != 0;
        let is_marked = is_static && reading == Reading::ForUnit;
        pairs.push((if is_marked { value | OF_STATIC_FUNCTION } else { value }, count));
    }
    Some(Site::new(total, pairs))
}
