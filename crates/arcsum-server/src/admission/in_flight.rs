//! The memory of bodies, packed and unpacked: a part of the store's budget, with a limit of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arcsum_api::{Code, Problem};
use arcsum_store::Reservation;

pub(crate) struct InFlight {
    limit: u64,
    used: AtomicU64,
}

impl InFlight {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, used: AtomicU64::new(0) }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub(crate) fn check_possible(&self, bytes: u64) -> Result<(), Problem> {
        if bytes <= self.limit {
            return Ok(());
        }
        let what = "the size of this body in bytes, packed and unpacked together,";
        Err(Problem::over_limit(what, self.limit, "max-in-flight"))
    }
}

pub(crate) fn busy() -> Problem {
    Problem::new(Code::Busy, "the server is holding as many bytes as it may", "try again shortly")
}

/// The memory of one body, which is given back when this is dropped.
pub(crate) struct BodyMemory {
    in_flight: Arc<InFlight>,
    reservation: Reservation,
    bytes: u64,
}

impl BodyMemory {
    pub(crate) fn new(in_flight: Arc<InFlight>, reservation: Reservation) -> Self {
        Self { in_flight, reservation, bytes: 0 }
    }

    pub(crate) fn grow(&mut self, bytes: u64) -> Result<(), Problem> {
        let InFlight { limit, used } = &*self.in_flight;
        self.in_flight.check_possible(self.bytes.saturating_add(bytes))?;
        self.reservation.grow(bytes)?;
        let fits = |used: u64| used.checked_add(bytes).filter(|sum| sum <= limit);
        if used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).is_err() {
            self.reservation.shrink(bytes);
            return Err(busy());
        }
        self.bytes += bytes;
        Ok(())
    }

    pub(crate) fn shrink(&mut self, bytes: u64) {
        self.bytes -= bytes;
        self.in_flight.used.fetch_sub(bytes, Ordering::Relaxed);
        self.reservation.shrink(bytes);
    }
}

impl Drop for BodyMemory {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
