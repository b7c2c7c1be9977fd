//! The memory that loaded builds and work in progress may take. Sizes are estimates.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arcsum_api::{BuildName, Problem};
use bytes::Bytes;
use parking_lot::Mutex;

use crate::error::{Error, Result};

/// Large work must leave this fraction of the budget free, so that small requests still fit.
const PART_FOR_OTHERS: u64 = 4;

pub(crate) struct Budget {
    limit: u64,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total: u64,
    by_build: HashMap<Option<BuildName>, u64>,
    /// The most bytes that a refused reservation lacked.
    shortfall: u64,
}

impl Usage {
    fn change(&mut self, build: &Option<BuildName>, from: u64, to: u64) {
        self.total = self.total - from + to;
        match self.by_build.get_mut(build) {
            Some(held) if *held - from + to > 0 => *held = *held - from + to,
            Some(_) => drop(self.by_build.remove(build)),
            None => drop(self.by_build.insert(build.clone(), to)),
        }
    }
}

impl Budget {
    pub(crate) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, usage: Mutex::default() })
    }

    pub(crate) fn limit(&self) -> u64 {
        self.limit
    }

    pub(crate) fn used(&self) -> u64 {
        self.usage.lock().total
    }

    pub(crate) fn free(&self) -> u64 {
        self.limit.saturating_sub(self.used())
    }

    /// Returns the most bytes that a reservation lacked since the last call.
    pub(crate) fn take_shortfall(&self) -> u64 {
        std::mem::take(&mut self.usage.lock().shortfall)
    }

    pub(crate) fn of_build(self: &Arc<Self>, build: Option<&BuildName>) -> BuildBudget {
        BuildBudget { budget: self.clone(), build: build.cloned(), resident: Arc::default() }
    }
}

/// One build's use of the budget.
#[derive(Clone)]
pub(crate) struct BuildBudget {
    budget: Arc<Budget>,
    build: Option<BuildName>,
    /// The bytes that the build takes just by being loaded. It is 0 unless a loaded build owns this
    /// value.
    resident: Arc<AtomicU64>,
}

impl BuildBudget {
    pub(crate) fn empty(&self) -> Reservation {
        Reservation { owner: self.clone(), bytes: 0 }
    }

    pub(crate) fn reserve(&self, bytes: u64) -> Result<Reservation> {
        let mut reservation = self.empty();
        reservation.add(bytes).map(|()| reservation)
    }

    /// Fails on work that would not fit even by itself, for which waiting is no help.
    pub(crate) fn check_possible(&self, bytes: u64) -> Result<()> {
        let most = self.budget.limit - self.budget.limit / PART_FOR_OTHERS;
        if bytes.saturating_add(self.resident.load(Ordering::Relaxed)) <= most {
            return Ok(());
        }
        let what = "the memory in bytes that this request and its build need";
        Err(Problem::over_limit(what, most, "max-memory").into())
    }

    pub(crate) fn set_resident(&self, bytes: u64) {
        self.resident.store(bytes, Ordering::Relaxed);
    }

    /// The most that one of the build's caches should take.
    pub(crate) fn room_for_cache(&self) -> u64 {
        self.budget.limit / PART_FOR_OTHERS
    }

    pub(crate) fn held(&self) -> u64 {
        self.budget.usage.lock().by_build.get(&self.build).copied().unwrap_or(0)
    }
}

/// A part of the store's memory budget, which is given back when it is dropped.
pub struct Reservation {
    owner: BuildBudget,
    bytes: u64,
}

impl Reservation {
    /// Fails with `busy` if there is no room now, and with `limit_exceeded` if there never will be.
    pub fn grow(&mut self, bytes: u64) -> Result<(), Problem> {
        Ok(self.add(bytes)?)
    }

    pub fn shrink(&mut self, bytes: u64) {
        self.set(self.bytes.saturating_sub(bytes));
    }

    /// Resizes this reservation to `bytes`, and holds it until their last copy is dropped.
    pub fn hold(mut self, bytes: Bytes) -> Bytes {
        self.set(bytes.len() as u64);
        self.attach_to(bytes)
    }

    /// Like [`Self::hold`], but the reservation is not resized.
    pub(crate) fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Held { bytes, _memory: self })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn budget(&self) -> &BuildBudget {
        &self.owner
    }

    /// The larger a reservation is, and the more its build holds, the more it must leave free. So
    /// whoever has taken the memory is refused first, with no need to tell one client from another.
    pub(crate) fn add(&mut self, more: u64) -> Result<()> {
        let (BuildBudget { budget, build, .. }, size) =
            (&self.owner, self.bytes.saturating_add(more));
        if more == 0 {
            return Ok(());
        }
        self.owner.check_possible(size)?;
        let mut usage = budget.usage.lock();
        let of_build = usage.by_build.get(build).copied().unwrap_or(0);
        let left_for_others =
            size.saturating_add(of_build / PART_FOR_OTHERS).min(budget.limit / PART_FOR_OTHERS);
        let wanted = more.saturating_add(left_for_others);
        let shortfall = usage.total.saturating_add(wanted).saturating_sub(budget.limit);
        if shortfall > 0 {
            usage.shortfall = usage.shortfall.max(shortfall);
            return Err(Error::OutOfBudget);
        }
        usage.change(build, self.bytes, size);
        self.bytes = size;
        Ok(())
    }

    /// Counts memory that is already in use, and so cannot be refused.
    pub(crate) fn charge(&mut self, more: u64) {
        self.set(self.bytes.saturating_add(more));
    }

    /// Replaces an estimate with the true size, which cannot be refused.
    pub(crate) fn set(&mut self, bytes: u64) {
        if bytes != self.bytes {
            self.owner.budget.usage.lock().change(&self.owner.build, self.bytes, bytes);
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Held {
    bytes: Bytes,
    _memory: Reservation,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
