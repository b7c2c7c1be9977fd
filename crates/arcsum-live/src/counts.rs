//! One object's counters, and the difference between two readings of them.

use arcsum_format::{CounterKind, DataFile, DataWriter, FunctionId, Header, SiteLayout, Summary};

/// As many values as GCC keeps for a site.
pub(crate) const MOST_PAIRS: usize = 32;

/// A sum of readings keeps more, so that the difference of two sums still has the new ones.
const MOST_SUMMED_PAIRS: usize = 8 * MOST_PAIRS;

#[derive(Clone, Debug)]
pub(crate) struct Counts {
    pub(crate) header: Header,
    /// `None` for a function that another object's copy stands for.
    pub(crate) functions: Vec<Option<Function>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) id: FunctionId,
    pub(crate) records: Vec<Record>,
}

/// It has counters or sites, as its kind says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub(crate) kind: CounterKind,
    pub(crate) counters: Vec<i64>,
    pub(crate) sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Site {
    pub(crate) total: i64,
    /// Each value, and its count.
    pub(crate) pairs: Vec<(i64, i64)>,
}

/// How arcs and first calls have moved since an earlier reading.
#[derive(Default)]
pub(crate) struct Movement {
    /// Of the arcs that had counts.
    arcs: usize,
    fallen: usize,
    has_lost_any: bool,
}

impl Movement {
    /// A race between threads can set a counter back, but not to zero, and not most of them.
    pub(crate) fn shows_reset(&self) -> bool {
        self.has_lost_any || 2 * self.fallen > self.arcs
    }

    pub(crate) fn has_fallen(&self) -> bool {
        self.fallen > 0
    }

    pub(crate) fn add(&mut self, before: &Counts, now: &Counts) {
        for (old, new) in before.records().zip(now.records()) {
            for (&was, &is) in old.counters.iter().zip(&new.counters).filter(|(was, _)| **was != 0)
            {
                if old.kind == CounterKind::Arcs {
                    self.arcs += 1;
                    self.fallen += usize::from(is < was);
                    self.has_lost_any |= is == 0;
                } else if old.kind == CounterKind::TimeProfiler {
                    // A function's first call is numbered once, and after a reset again.
                    self.has_lost_any |= is == 0 || is > was;
                }
            }
        }
    }
}

impl Counts {
    /// `None` if it claims more counters than a process could have had read.
    pub(crate) fn of_file(file: &DataFile) -> Option<Self> {
        const MOST_COUNTERS: u64 = 1 << 27;
        if file.claimed_counters() > MOST_COUNTERS {
            return None;
        }
        let mut functions = Vec::new();
        for function in file.functions() {
            functions.push(function.map(|function| Function {
                id: function.id(),
                records: function.records().map(Record::of_file).collect(),
            }));
        }
        Some(Self { header: file.header(), functions })
    }

    pub(crate) fn to_bytes(&self, runs: u32, sum_max: u32) -> Vec<u8> {
        let mut writer = DataWriter::new(self.header, &Summary::Object { runs, sum_max });
        let most_pairs = match self.header.dialect.site_layout() {
            SiteLayout::Single => 1,
            SiteLayout::FourSlots => 4,
            SiteLayout::List => MOST_PAIRS,
        };
        for function in &self.functions {
            let Some(function) = function else {
                writer.absent_function();
                continue;
            };
            writer.function(function.id, &[]);
            for Record { kind, counters, sites } in &function.records {
                if kind.tracks_values() {
                    writer.sites(
                        *kind,
                        sites
                            .iter()
                            .map(|site| (site.total, site.likeliest(most_pairs).into_iter())),
                    );
                } else {
                    writer.counters(*kind, counters.len() as u32, counters.iter().copied());
                }
            }
        }
        writer.finish()
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.functions.iter().flatten().flat_map(|function| &function.records)
    }

    fn records_mut(&mut self) -> impl Iterator<Item = &mut Record> {
        self.functions.iter_mut().flatten().flat_map(|function| &mut function.records)
    }

    pub(crate) fn arcs(&self) -> impl Iterator<Item = i64> {
        self.records()
            .filter(|record| record.kind == CounterKind::Arcs)
            .flat_map(|record| record.counters.iter().copied())
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.records().all(Record::is_zero)
    }

    /// Adds later counts of the object, or those of its copy in another library.
    pub(crate) fn add(&mut self, more: &Self) {
        for (own, other) in self.records_mut().zip(more.records()) {
            for (own_count, &count) in own.counters.iter_mut().zip(&other.counters) {
                *own_count = match own.kind {
                    kind if adds_up(kind) => own_count.wrapping_add(count),
                    CounterKind::TimeProfiler if *own_count != 0 => *own_count,
                    _ => *own_count | count,
                };
            }
            own.sites.iter_mut().zip(&other.sites).for_each(|(site, other)| site.add(other));
        }
    }

    /// What has been added since `before`.
    pub(crate) fn since(&self, before: &Self) -> Self {
        let (mut added, layout) = (self.clone(), self.header.dialect.site_layout());
        for (function, old) in
            added.functions.iter_mut().flatten().zip(before.functions.iter().flatten())
        {
            let has_run = function.records != old.records;
            for (record, old) in function.records.iter_mut().zip(&old.records) {
                record.subtract(old, has_run, layout);
            }
        }
        added
    }

    /// Raises counters that threads have set back to where they were, so that nothing counts twice.
    pub(crate) fn raise_to(&mut self, before: &Self) {
        for (own, old) in
            self.records_mut().zip(before.records()).filter(|(own, _)| adds_up(own.kind))
        {
            own.counters
                .iter_mut()
                .zip(&old.counters)
                .for_each(|(count, &was)| *count = was.max(*count));
        }
    }
}

/// The other plain kinds merge in a way that takes no harm from the same value twice.
fn adds_up(kind: CounterKind) -> bool {
    matches!(
        kind,
        CounterKind::Arcs | CounterKind::Interval | CounterKind::Pow2 | CounterKind::Average
    )
}

impl Record {
    fn of_file(record: arcsum_format::Counters<'_>) -> Self {
        let (kind, mut counters, mut sites) = (record.kind(), Vec::new(), Vec::new());
        if kind.tracks_values() {
            sites.extend(
                record
                    .sites()
                    .map(|site| Site { total: site.total(), pairs: site.pairs().collect() }),
            );
        } else {
            counters.extend(record.stored());
            counters.resize(record.size() as usize, 0);
        }
        Self { kind, counters, sites }
    }

    fn is_zero(&self) -> bool {
        self.counters
            .iter()
            .chain(self.sites.iter().map(|site| &site.total))
            .all(|&count| count == 0)
    }

    fn subtract(&mut self, old: &Self, has_run: bool, layout: SiteLayout) {
        for (count, &was) in self.counters.iter_mut().zip(&old.counters) {
            if adds_up(self.kind) {
                *count = count.saturating_sub(was).max(0);
            } else if !has_run {
                *count = 0;
            }
        }
        self.sites.iter_mut().zip(&old.sites).for_each(|(site, old)| site.subtract(old, layout));
    }
}

impl Site {
    /// In their own order if all fit.
    fn likeliest(&self, most: usize) -> Vec<(i64, i64)> {
        let mut pairs = self.pairs.clone();
        if pairs.len() > most {
            pairs.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            pairs.truncate(most);
        }
        pairs
    }

    fn add(&mut self, more: &Self) {
        self.total = self.total.saturating_add(more.total);
        for &(value, count) in more.pairs.iter().filter(|&&(_, count)| count > 0) {
            match self.pairs.iter_mut().find(|(known, _)| *known == value) {
                Some((_, sum)) => *sum = sum.saturating_add(count),
                None => self.pairs.push((value, count)),
            }
        }
        self.pairs = self.likeliest(MOST_SUMMED_PAIRS);
    }

    /// Exact unless the site has lost values meanwhile.
    fn subtract(&mut self, old: &Self, layout: SiteLayout) {
        self.total = self.total.saturating_sub(old.total).max(0);
        let most = self.total.saturating_mul(if layout == SiteLayout::FourSlots { 4 } else { 1 });
        for (value, count) in &mut self.pairs {
            let was = old.pairs.iter().find(|pair| pair.0 == *value).map_or(0, |pair| pair.1);
            *count = count.saturating_sub(was).clamp(0, most);
        }
        self.pairs.retain(|&(_, count)| count > 0);
    }
}
