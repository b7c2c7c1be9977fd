//! What has been counted of one process so far, and what is new.
//!
//! An object's counts are the files that the runtime has written, and then its memory unless that
//! was written too. The first of these goes on from the counters as they were last seen. Where a
//! reading has a running total, that alone counts.

mod forked;
mod row;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use arcsum_format::{DataFile, Version};
use bytes::Bytes;

pub(crate) use self::forked::Relative;
use self::row::{Dump, Found, Row};
pub use self::stored::StoredLedger;
use crate::counts::{Counts, Movement};
use crate::reading::{Reading, base_name};

/// A file that the process's runtime wrote.
pub struct Written {
    pub name: Vec<u8>,
    pub bytes: Bytes,
    pub modified: SystemTime,
}

pub struct NewFile {
    pub name: Vec<u8>,
    pub bytes: Bytes,
}

/// Why some counts are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The counters were reset, and no file of them was seen.
    Reset,
    /// Likewise, a library was unloaded.
    Unloaded,
    /// They were written to a file that was not seen, and what it held before is mixed in with them.
    Merged,
    /// A file was left half written.
    CutFile,
}

#[derive(Default)]
#[non_exhaustive]
pub struct NewCounts {
    /// Data files, in the order in which to merge them.
    pub files: Vec<NewFile>,
    pub doubts: BTreeSet<Gap>,
    /// A compiler whose counters could not be read.
    pub unsupported: Option<Version>,
    /// Of all the program's objects, sorted.
    pub(crate) stamps: Vec<u32>,
}

#[derive(Clone, Default)]
pub struct Ledger {
    rows: Vec<Row>,
    /// How many of a reading's gaps have been passed on.
    known_gaps: usize,
}

/// An object is known by its stamp and its file's own name.
fn key(stamp: u32, name: &[u8]) -> (u32, Vec<u8>) {
    (stamp, base_name(name).into())
}

impl Ledger {
    /// For a forked child, whose counters start as a copy of its parent's.
    pub fn inheriting(reading: Reading) -> Self {
        let mut ledger = Self::default();
        let found = ledger.sort_out(reading, Vec::new(), &mut NewCounts::default());
        ledger.rows.iter_mut().zip(found).for_each(|(row, found)| row.inherit(found));
        ledger
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// `written` is all since the last call that had a result, oldest first. It is `None` if the
    /// runtime is half way through writing them.
    pub fn update(&mut self, reading: Reading, written: Vec<Written>) -> Option<NewCounts> {
        let (mut new, gaps) = (NewCounts::default(), reading.gaps.len());
        let found = self.sort_out(reading, written, &mut new);
        let is_half_way = found.iter().any(|found| found.is_in_unfinished_dump)
            || new.doubts.contains(&Gap::CutFile);
        if is_half_way {
            return None;
        }
        self.known_gaps = gaps;
        Some(self.take_new(found, true, new))
    }

    /// For the end of the program, whose memory may not have been seen then.
    pub fn close(mut self, reading: Option<Reading>, written: Vec<Written>) -> NewCounts {
        let (has_memory, mut new) = (reading.is_some(), NewCounts::default());
        let found = self.sort_out(reading.unwrap_or_default(), written, &mut new);
        self.take_new(found, has_memory, new)
    }

    /// What there is of each row. Files of objects that were never seen go straight into `new`.
    fn sort_out(
        &mut self,
        reading: Reading,
        written: Vec<Written>,
        new: &mut NewCounts,
    ) -> Vec<Found> {
        new.unsupported = reading.unsupported;
        // Until something has been counted, a reset discards what the program means it to.
        let has_counted = self.rows.iter().any(|row| row.is_counted);
        let gaps = reading.gaps.into_iter().skip(self.known_gaps);
        new.doubts.extend(gaps.filter(|&gap| has_counted || gap != Gap::Reset));
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (number, row) in self.rows.iter().enumerate() {
            by_key.entry(key(row.stamp, &row.name)).or_default().push(number);
        }
        let mut found: Vec<_> = self.rows.iter().map(|_| Found::default()).collect();
        let mut dump_orders = Vec::new();
        for module in reading.modules {
            let mut order = Vec::<usize>::new();
            for object in module.objects {
                let stamp = object.counts.header.stamp;
                let alike = by_key.entry(key(stamp, &object.name)).or_default();
                let number = alike
                    .iter()
                    .copied()
                    .find(|&number| self.rows[number].name == object.name)
                    .unwrap_or_else(|| {
                        let module =
                            order.first().map_or(self.rows.len(), |&first| self.rows[first].module);
                        self.rows.push(Row::new(object.name, stamp, module));
                        found.push(Found::default());
                        alike.push(self.rows.len() - 1);
                        self.rows.len() - 1
                    });
                found[number].add_memory(object.counts, module.is_dumped, object.content);
                order.push(number);
            }
            dump_orders.extend((!module.is_dumped).then_some(order));
        }
        for Written { name, bytes, modified } in written {
            let parsed = DataFile::parse(bytes.clone()).ok().filter(DataFile::is_terminated);
            let Some(counts) = parsed.as_ref().and_then(Counts::of_file) else {
                let has_total = |(row, found): (&Row, &Found)| {
                    found.is_total() && base_name(&row.name) == base_name(&name)
                };
                new.doubts
                    .extend((!self.rows.iter().zip(&found).any(has_total)).then_some(Gap::CutFile));
                continue;
            };
            let alike = by_key.get(&key(counts.header.stamp, &name)).into_iter().flatten();
            let common_ending = |number: &&usize| {
                self.rows[**number]
                    .name
                    .iter()
                    .rev()
                    .zip(name.iter().rev())
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            match alike.max_by_key(common_ending) {
                Some(&number) if found[number].is_total() => {}
                Some(&number) => found[number].dumps.push(Dump { counts, bytes, modified }),
                None => {
                    new.stamps.push(counts.header.stamp);
                    new.files.push(NewFile { name, bytes });
                }
            }
        }
        // A dump that has not reached the module's last object has left the others' files newer.
        for order in dump_orders {
            let last_whole = order.last().and_then(|&last| found[last].last_written());
            for number in order {
                found[number].is_in_unfinished_dump = found[number].last_written() > last_whole;
            }
        }
        found
    }

    fn take_new(&mut self, found: Vec<Found>, has_memory: bool, mut new: NewCounts) -> NewCounts {
        new.stamps.extend(self.rows.iter().map(|row| row.stamp));
        new.stamps.sort_unstable();
        let mut modules = BTreeMap::<_, Vec<_>>::new();
        for (row, found) in self.rows.iter_mut().zip(found) {
            modules.entry(row.module).or_default().push((row, found));
        }
        modules.into_values().for_each(|module| take_from_module(module, has_memory, &mut new));
        new
    }
}

/// The objects of a module are reset together, and share a summary.
fn take_from_module(mut module: Vec<(&mut Row, Found)>, has_memory: bool, new: &mut NewCounts) {
    let mut movement = Movement::default();
    for (row, found) in &mut module {
        found.drop_what_memory_has();
        if !row.can_trust_memory(found) {
            new.doubts.insert(Gap::Merged);
        }
        row.compare(found, &mut movement);
    }
    let is_counted = module.iter().any(|(row, _)| row.is_counted);
    let is_inherited = !is_counted && module.iter().any(|(row, _)| row.has_level());
    if movement.shows_reset() {
        module.iter_mut().for_each(|(row, _)| row.forget_level());
        new.doubts.extend(is_counted.then_some(Gap::Reset));
    }
    if has_memory
        && module.iter().any(|(row, found)| row.is_counted && row.has_level() && found.is_nothing())
    {
        new.doubts.insert(Gap::Unloaded);
    }
    let is_as_written =
        !is_counted && module.iter().all(|(row, found)| !row.has_level() && found.is_only_dumps());
    let highest = |module: &[(&mut Row, Found)]| {
        module.iter().map(|(row, _)| row.highest_arc()).max().unwrap_or(0)
    };
    let highest_before = highest(&module);
    let added: Vec<_> = module.iter_mut().map(|(row, found)| row.take_added(found)).collect();
    let sum_max = u32::try_from(highest(&module) - highest_before).unwrap_or(u32::MAX);
    if is_inherited && added.iter().flatten().all(Counts::is_zero) {
        return;
    }
    for ((row, found), added) in module.into_iter().zip(added) {
        let file = |bytes| NewFile { name: row.name.clone(), bytes };
        if is_as_written {
            new.files.extend(found.dumps.into_iter().map(|dump| file(dump.bytes)));
        } else {
            let mut summary = (u32::from(!is_counted), sum_max);
            for counts in &added {
                let (runs, sum_max) = std::mem::take(&mut summary);
                if runs > 0 || sum_max > 0 || !counts.is_zero() {
                    new.files.push(file(
                        [&counts.to_bytes(runs, sum_max)[..], DataFile::READ_LIVE].concat().into(),
                    ));
                }
            }
        }
        row.is_counted |= !added.is_empty();
    }
}
