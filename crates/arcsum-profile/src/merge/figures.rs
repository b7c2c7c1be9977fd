//! What reads want to know of a whole object. It is worked out once, and kept until the object changes.

use super::cached::{Figures, Health};
use super::object::ObjectTotal;
use crate::catalog::Object;
use crate::flow::Solution;
use crate::health::is_consistent;

impl ObjectTotal {
    pub(crate) fn figures(&self) -> &Figures {
        self.cached.figures.get_or_init(|| {
            let mut figures = Figures::default();
            for function in self.functions().flatten() {
                let (counts, arcs) = (
                    function.exact_counts(),
                    function.arcs().map_or(&[][..], |arcs| arcs.counters),
                );
                figures.counts += counts;
                figures.hottest_function = figures.hottest_function.max(counts);
                figures.highest_arc = arcs
                    .iter()
                    .map(|&count| count.max(0).cast_unsigned())
                    .fold(figures.highest_arc, u64::max);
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
        for (number, function) in Self::along(Some(self), object.notes()).enumerate() {
            let Some(function) = function else { continue };
            health.misplaced -= 1;
            let too_high = function.arcs().is_some_and(|arcs| {
                arcs.counters.iter().any(|&count| count.unsigned_abs() > ceiling)
            });
            if too_high || !is_consistent(object, number, function.records(), solution) {
                health.inconsistent += 1;
                health.inconsistent_in_arcs += usize::from(
                    too_high
                        || !is_consistent(object, number, function.records().take(1), solution),
                );
            }
        }
        health
    }
}
