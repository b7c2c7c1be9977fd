//! What has been counted of one process so far, and what is new.
//!
//! An object's counts are the files that the runtime has written, and then its memory unless that
//! was written too. The first of these goes on from the counters as they were last seen.

mod row;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use arcsum_format::{DataFile, Version};
use bytes::Bytes;

use self::row::{Dump, Found, Row};
pub use self::stored::StoredLedger;
use crate::counts::{Counts, Movement};
use crate::snapshot::Snapshot;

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
pub enum Doubt {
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
pub struct News {
    /// Data files, in the order in which to merge them.
    pub files: Vec<NewFile>,
    pub doubts: BTreeSet<Doubt>,
    /// A compiler whose counters could not be read.
    pub unsupported: Option<Version>,
    /// Of all the program's objects, sorted.
    pub(crate) stamps: Vec<u32>,
}

#[derive(Clone, Default)]
pub struct Ledger {
    rows: Vec<Row>,
}

/// An object is known by its stamp and its file's own name.
fn key(stamp: u32, name: &[u8]) -> (u32, Vec<u8>) {
    (stamp, name.rsplit(|&byte| byte == b'/').next().unwrap_or_default().into())
}

impl Ledger {
    /// For a forked child, whose counters start as a copy of its parent's.
    pub fn inheriting(snapshot: Snapshot) -> Self {
        let mut ledger = Self::default();
        let found = ledger.sort_out(snapshot, Vec::new(), &mut News::default());
        ledger.rows.iter_mut().zip(found).for_each(|(row, found)| row.inherit(found));
        ledger
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// `written` is all since the last call that had a result, oldest first. It is `None` if the
    /// runtime is half way through writing them.
    pub fn update(&mut self, snapshot: Snapshot, written: Vec<Written>) -> Option<News> {
        let mut news = News::default();
        let found = self.sort_out(snapshot, written, &mut news);
        let is_half_way = found.iter().any(|found| found.is_in_unfinished_dump)
            || news.doubts.contains(&Doubt::CutFile);
        (!is_half_way).then(|| self.take_news(found, true, news))
    }

    /// For the end of the program, whose memory may not have been seen then.
    pub fn close(mut self, snapshot: Option<Snapshot>, written: Vec<Written>) -> News {
        let (has_memory, mut news) = (snapshot.is_some(), News::default());
        let found = self.sort_out(snapshot.unwrap_or_default(), written, &mut news);
        self.take_news(found, has_memory, news)
    }

    /// What there is of each row. Files of objects that were never seen go straight into `news`.
    fn sort_out(
        &mut self,
        snapshot: Snapshot,
        written: Vec<Written>,
        news: &mut News,
    ) -> Vec<Found> {
        news.unsupported = snapshot.unsupported;
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (number, row) in self.rows.iter().enumerate() {
            by_key.entry(key(row.stamp, &row.name)).or_default().push(number);
        }
        let mut found: Vec<_> = self.rows.iter().map(|_| Found::default()).collect();
        let mut dump_orders = Vec::new();
        for module in snapshot.modules {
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
                found[number].add_memory(object.counts, module.is_dumped, object.merged);
                order.push(number);
            }
            dump_orders.extend((!module.is_dumped).then_some(order));
        }
        for Written { name, bytes, modified } in written {
            let parsed = DataFile::parse(bytes.clone()).ok().filter(DataFile::is_terminated);
            let Some(counts) = parsed.as_ref().and_then(Counts::of_file) else {
                news.doubts.insert(Doubt::CutFile);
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
                Some(&number) => {
                    found[number].dumps.push(Dump { counts, bytes: Some(bytes), modified })
                }
                None => {
                    news.stamps.push(counts.header.stamp);
                    news.files.push(NewFile { name, bytes });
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

    fn take_news(&mut self, found: Vec<Found>, has_memory: bool, mut news: News) -> News {
        news.stamps.extend(self.rows.iter().map(|row| row.stamp));
        news.stamps.sort_unstable();
        let mut modules = BTreeMap::<_, Vec<_>>::new();
        for (row, found) in self.rows.iter_mut().zip(found) {
            modules.entry(row.module).or_default().push((row, found));
        }
        modules.into_values().for_each(|module| take_from_module(module, has_memory, &mut news));
        news
    }
}

/// The objects of a module are reset together, and share a summary.
fn take_from_module(mut module: Vec<(&mut Row, Found)>, has_memory: bool, news: &mut News) {
    let mut movement = Movement::default();
    for (row, found) in &mut module {
        found.drop_what_memory_has();
        if !row.discount_merged(found) {
            news.doubts.insert(Doubt::Merged);
        }
        row.compare(found, &mut movement);
    }
    let is_counted = module.iter().any(|(row, _)| row.is_counted);
    let is_inherited = !is_counted && module.iter().any(|(row, _)| row.has_level());
    if movement.shows_reset() {
        module.iter_mut().for_each(|(row, _)| row.forget_level());
        news.doubts.extend(is_counted.then_some(Doubt::Reset));
    }
    if has_memory
        && module.iter().any(|(row, found)| row.is_counted && row.has_level() && found.is_nothing())
    {
        news.doubts.insert(Doubt::Unloaded);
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
            news.files.extend(found.dumps.into_iter().filter_map(|dump| dump.bytes).map(file));
        } else {
            let mut summary = (u32::from(!is_counted), sum_max);
            for counts in &added {
                let (runs, sum_max) = std::mem::take(&mut summary);
                if runs > 0 || sum_max > 0 || !counts.is_zero() {
                    news.files.push(file(
                        [&counts.to_bytes(runs, sum_max)[..], DataFile::READ_LIVE].concat().into(),
                    ));
                }
            }
        }
        row.is_counted |= !added.is_empty();
    }
}
