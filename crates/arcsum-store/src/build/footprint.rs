//! The memory that a build takes for as long as it is loaded.

use crate::budget::{BuildBudget, Reservation};
use crate::fold::Totals;
use crate::index::Index;

pub(super) struct Footprint {
    pub(super) index: Reservation,
    totals: Reservation,
    catalog_bytes: u64,
    /// `None` while the totals are empty or lack the latest snapshots, and so say little of a
    /// profile's size.
    profile_bytes: Option<u64>,
    measured_at: u64,
}

impl Footprint {
    pub(super) fn new(budget: &BuildBudget) -> Self {
        Self {
            index: budget.empty(),
            totals: budget.empty(),
            catalog_bytes: 0,
            profile_bytes: None,
            measured_at: 0,
        }
    }

    pub(super) fn measure_index(&mut self, index: &Index) {
        self.catalog_bytes = index.catalog.memory();
        self.index.set(index.memory());
        self.declare();
    }

    fn declare(&self) {
        self.index.budget().set_resident(self.index.bytes() + self.totals.bytes());
    }

    /// This visits every object, so writers call [`Self::follow_totals`] instead.
    pub(super) fn measure_totals(&mut self, totals: &Totals) {
        self.totals.set(totals.memory());
        self.declare();
        self.measured_at = totals.position;
        self.profile_bytes =
            Some(totals.profile.memory()).filter(|&bytes| bytes > 0 && !totals.has_senders());
    }

    /// Totals grow fastest at first, so this measures them less and less often.
    pub(super) fn follow_totals(&mut self, totals: &Totals) {
        if totals.position >= self.measured_at + self.measured_at / 16 {
            self.measure_totals(totals);
        }
    }

    /// The bytes that one more copy of the profile is expected to take.
    pub(super) fn profile_bytes(&self) -> u64 {
        self.profile_bytes.unwrap_or(self.catalog_bytes / 2)
    }

    /// The bytes that it takes to fold the totals of all uploads, and to save them.
    pub(super) fn bytes_to_fold(&self) -> u64 {
        2 * if self.profile_bytes.is_some() { self.totals.bytes() } else { self.catalog_bytes / 2 }
    }
}
