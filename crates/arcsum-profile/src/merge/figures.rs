//! Figures of a whole object. They are worked out once, and cached until the object changes.

use arcsum_format::CounterKind::Arcs;

use super::cached::{Figures, Health};
use super::object::ObjectTotal;
use crate::catalog::Object;
use crate::flow::Solution;
use crate::health::is_consistent;

/// The highest of `counters`, and at least 0.
pub(super) fn highest(counters: &[i64]) -> u64 {
    counters.iter().copied().fold(0, i64::max).cast_unsigned()
}

impl ObjectTotal {
    pub(crate) fn figures(&self) -> &Figures {
        self.cached.figures.get_or_init(|| {
            let mut figures = Figures::default();
            for function in self.functions().flatten() {
                let counts = function.exact_counts();
                figures.counts += counts;
                figures.hottest_function = figures.hottest_function.max(counts);
                figures.highest_arc = figures.highest_arc.max(highest(function.counters(Arcs)));
                figures.functions_with_data += 1;
                figures.functions_with_counts += usize::from(counts > 0);
            }
            figures
        })
    }

    pub(crate) fn health(&self, object: &Object, solution: &mut Solution) -> Health {
        match self.cached.health.get_or_init(|| (object.digest, self.examine(object, solution))) {
            (digest, health) if digest.as_bytes() == object.digest.as_bytes() => *health,
            _ => self.examine(object, solution),
        }
    }

    fn examine(&self, object: &Object, solution: &mut Solution) -> Health {
        let mut health =
            Health { misplaced: self.figures().functions_with_data, ..Health::default() };
        // Up to GCC 8 the compiler also refuses an arc above sum_max.
        let ceiling =
            if self.header.dialect.has_object_summary() { u64::MAX } else { self.sum_max() };
        for (number, function) in
            Self::in_notes_order(Some(self), &object.notes().functions).enumerate()
        {
            let Some(function) = function else { continue };
            health.misplaced -= 1;
            let too_high = function.counters(Arcs).iter().any(|arc| arc.unsigned_abs() > ceiling);
            if too_high || !is_consistent(object, number, function.records(), solution) {
                let arcs = function.records().take(1);
                let is_in_arcs = too_high || !is_consistent(object, number, arcs, solution);
                health.inconsistent += 1;
                health.inconsistent_in_arcs += usize::from(is_in_arcs);
            }
        }
        health
    }
}
