//! One object of a ledger.

use std::time::SystemTime;

use bytes::Bytes;

use crate::counts::{Counts, Movement};
use crate::reading::Content;

#[derive(Clone)]
pub(super) struct Row {
    pub(super) name: Vec<u8>,
    pub(super) stamp: u32,
    /// The same for all objects of one executable or library.
    pub(super) module: usize,
    /// Its run has been counted.
    pub(super) is_counted: bool,
    /// Its counters as they were last seen. All of that is counted, or was the parent's.
    pub(super) level: Option<Counts>,
    /// The runtime had written them then, so it cannot write again before a reset.
    pub(super) was_dumped: bool,
    /// The arcs that have been counted, which the next `sum_max` follows from.
    pub(super) counted_arcs: Vec<i64>,
    /// If `level` is a running total, what a later reader of the process must go on from instead.
    pub(super) in_memory: Option<InMemory>,
}

#[derive(Clone)]
pub(super) struct InMemory {
    pub(super) counts: Option<Counts>,
    pub(super) is_dumped: bool,
}

fn add_to(sum: &mut Option<Counts>, counts: Counts) {
    match sum {
        Some(first) => first.add(&counts),
        None => *sum = Some(counts),
    }
}

pub(super) struct Dump {
    pub(super) counts: Counts,
    pub(super) bytes: Bytes,
    pub(super) modified: SystemTime,
}

/// What a reading has of a row.
#[derive(Default)]
pub(super) struct Found {
    /// Oldest first.
    pub(super) dumps: Vec<Dump>,
    memory: Option<Counts>,
    is_dumped: bool,
    pub(super) is_in_unfinished_dump: bool,
    /// The last of `dumps` holds all that counts of `memory`.
    is_memory_in_dumps: bool,
    /// A dump may have added other runs' counts to `memory`.
    is_unwatched: bool,
    /// Set if `memory` is a running total.
    in_memory: Option<InMemory>,
    has_seen_file: bool,
}

impl Found {
    /// Is called for each module that has a copy of the object.
    pub(super) fn add_memory(&mut self, counts: Counts, is_dumped: bool, content: Content) {
        self.is_unwatched |= matches!(content, Content::Unwatched);
        if matches!(content, Content::Total { .. }) && !self.is_total() {
            let is_dumped = std::mem::take(&mut self.is_dumped);
            self.in_memory = Some(InMemory { counts: self.memory.clone(), is_dumped });
        }
        match &mut self.in_memory {
            Some(sum) => {
                let own = match content {
                    Content::Total { in_memory } => in_memory,
                    _ => Some(counts.clone()),
                };
                own.into_iter().for_each(|own| add_to(&mut sum.counts, own));
                sum.is_dumped |= is_dumped;
            }
            None => self.is_dumped |= is_dumped,
        }
        add_to(&mut self.memory, counts);
    }

    pub(super) fn is_total(&self) -> bool {
        self.in_memory.is_some()
    }

    pub(super) fn last_written(&self) -> Option<SystemTime> {
        self.dumps.last().map(|dump| dump.modified)
    }

    /// Memory that was dumped is in the last file too, and only one of the two may count. The memory
    /// is better if the program has gone on, unless the file has earlier dumps in it as well.
    pub(super) fn drop_what_memory_has(&mut self) {
        self.is_dumped |= self.is_in_unfinished_dump;
        self.has_seen_file = !self.dumps.is_empty();
        let (Some(memory), Some(last), true) = (&self.memory, self.dumps.last(), self.is_dumped)
        else {
            return;
        };
        let mut movement = Movement::default();
        movement.add(&last.counts, memory);
        self.is_memory_in_dumps =
            movement.has_fallen() || movement.shows_reset() || memory.arcs().eq(last.counts.arcs());
        if !self.is_memory_in_dumps {
            self.dumps.pop();
        }
    }

    pub(super) fn is_nothing(&self) -> bool {
        self.dumps.is_empty() && self.memory.is_none()
    }

    pub(super) fn is_only_dumps(&self) -> bool {
        self.memory.is_none() || (self.is_memory_in_dumps && self.has_seen_file)
    }
}

impl Row {
    pub(super) fn new(name: Vec<u8>, stamp: u32, module: usize) -> Self {
        Self {
            name,
            stamp,
            module,
            is_counted: false,
            level: None,
            was_dumped: false,
            counted_arcs: Vec::new(),
            in_memory: None,
        }
    }

    pub(super) fn inherit(&mut self, found: Found) {
        (self.level, self.was_dumped) = (found.memory, found.is_dumped);
    }

    pub(super) fn has_level(&self) -> bool {
        self.level.is_some()
    }

    pub(super) fn forget_level(&mut self) {
        self.level = None;
    }

    pub(super) fn highest_arc(&self) -> i64 {
        self.counted_arcs.iter().copied().max().unwrap_or(0)
    }

    /// A dump that was not watched, and whose file was not seen, may have merged other runs' counts
    /// into the memory. That is then of no use this time.
    pub(super) fn can_trust_memory(&self, found: &mut Found) -> bool {
        let is_new_dump = found.is_dumped && !(self.was_dumped && self.has_level());
        let is_suspect = is_new_dump && found.is_unwatched && !found.has_seen_file;
        found.is_memory_in_dumps |= is_suspect;
        !is_suspect
    }

    /// Adds to `movement` how the counters have moved, unless they are known to have been reset.
    pub(super) fn compare(&mut self, found: &Found, movement: &mut Movement) {
        if self.was_dumped && !found.is_total() && (!found.is_dumped || !found.dumps.is_empty()) {
            self.forget_level();
        }
        let first = found
            .dumps
            .first()
            .map(|dump| &dump.counts)
            .or(found.memory.as_ref().filter(|_| !found.is_memory_in_dumps));
        if let Some((level, first)) = self.level.as_ref().zip(first) {
            movement.add(level, first);
        }
    }

    /// The new counts, in the order in which they were made.
    pub(super) fn take_added(&mut self, found: &mut Found) -> Vec<Counts> {
        let (mut level, mut memory, mut added) =
            (self.level.take(), found.memory.take(), Vec::new());
        let dumps = found.dumps.iter_mut().map(|dump| &mut dump.counts);
        for counts in dumps.chain(memory.as_mut().filter(|_| !found.is_memory_in_dumps)) {
            added.push(match level.take() {
                Some(level) => {
                    let added = counts.since(&level);
                    counts.raise_to(&level);
                    added
                }
                None => counts.clone(),
            });
        }
        for (place, count) in added.iter().flat_map(|counts| counts.arcs().enumerate()) {
            match self.counted_arcs.get_mut(place) {
                Some(sum) => *sum = sum.saturating_add(count.max(0)),
                None => self.counted_arcs.push(count.max(0)),
            }
        }
        (self.level, self.was_dumped) = (memory, found.is_dumped);
        self.in_memory = found.in_memory.take();
        added
    }
}
