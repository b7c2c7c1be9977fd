//! Keeps each thread's breakpoints as they are wanted. A thread can have four.

use std::collections::HashMap;
use std::io;

use rustix::io::Errno;

use super::breakpoint::{Breakpoint, Trigger};
use crate::tracee::Thread;

/// What a hit means. Hits that come together are dealt with in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hit {
    /// The program has come far enough for the others to be set.
    Loaded,
    /// The first root of the chain was read.
    ChainBegun,
    FileOpened,
    DumpEnded,
    /// The flags of its last root were written.
    ChainEnded,
    Exec,
}

#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub(super) hit: Hit,
    pub(super) trigger: Trigger,
}

struct Aimed {
    hit: Hit,
    breakpoint: Breakpoint,
}

impl Aimed {
    fn is(&self, aim: &Aim) -> bool {
        self.hit == aim.hit && self.breakpoint.trigger == aim.trigger
    }
}

#[derive(Default)]
pub(super) struct Threads(HashMap<Thread, Slots>);

#[derive(Default)]
struct Slots {
    set: Vec<Aimed>,
    is_traced: bool,
}

impl Threads {
    /// Its breakpoints are made ready, so that they hold from the moment that it is traced.
    pub(super) fn expect(&mut self, thread: Thread) {
        self.0.entry(thread).or_default();
    }

    pub(super) fn add(&mut self, thread: Thread) -> io::Result<()> {
        let slots = self.0.entry(thread).or_default();
        slots.is_traced = true;
        slots.set.iter_mut().try_for_each(|aimed| aimed.breakpoint.enable())
    }

    pub(super) fn remove(&mut self, thread: Thread) {
        self.0.remove(&thread);
    }

    pub(super) fn all(&self) -> Vec<Thread> {
        self.0.keys().copied().collect()
    }

    pub(super) fn aim(&mut self, thread: Thread, aims: &[Aim]) -> io::Result<()> {
        let Some(Slots { set, is_traced }) = self.0.get_mut(&thread) else { return Ok(()) };
        set.retain(|aimed| aims.iter().any(|aim| aimed.is(aim)));
        for aim in aims {
            if set.iter().any(|aimed| aimed.is(aim)) {
                continue;
            }
            match Breakpoint::prepare(thread, aim.trigger) {
                Ok(mut breakpoint) => {
                    if *is_traced {
                        breakpoint.enable()?;
                    }
                    set.push(Aimed { hit: aim.hit, breakpoint });
                }
                // It is ending.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// What has stopped the thread.
    pub(super) fn hits(&mut self, thread: Thread) -> Vec<Hit> {
        let set = self.0.get_mut(&thread).into_iter().flat_map(|slots| &mut slots.set);
        let mut hits: Vec<_> =
            set.filter_map(|aimed| aimed.breakpoint.was_hit().then_some(aimed.hit)).collect();
        hits.sort();
        hits
    }
}
