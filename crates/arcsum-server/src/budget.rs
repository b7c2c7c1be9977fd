use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arcsum_api::{Code, Problem};

/// The memory that bodies, packed and unpacked, may hold at one time.
pub(crate) struct Budget {
    limit: u64,
    used: AtomicU64,
}

/// One request's part of the budget, given back when it is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Budget {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }
}

pub(crate) fn busy() -> Problem {
    Problem::new(Code::Busy, "the server is holding as many bytes as it may", "try again shortly")
}

impl Reservation {
    pub(crate) fn empty(budget: Arc<Budget>) -> Self {
        Self { budget, bytes: 0 }
    }

    pub(crate) fn grow_to(&mut self, bytes: u64) -> Result<(), Problem> {
        self.grow(bytes.saturating_sub(self.bytes))
    }

    pub(crate) fn grow(&mut self, bytes: u64) -> Result<(), Problem> {
        let Budget { limit, used } = &*self.budget;
        if self.bytes.saturating_add(bytes) > *limit {
            return Err(Problem::over_limit(
                "the size of this body in bytes, packed and unpacked together,",
                *limit,
                "max-in-flight",
            ));
        }
        let fits = |used: u64| used.checked_add(bytes).filter(|sum| sum <= limit);
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).map_err(|_| busy())?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
