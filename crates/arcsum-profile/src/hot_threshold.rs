//! The `sum_max` to write. From GCC 9 the compiler calls a block hot from `sum_max` ÷ a fraction,
//! and there are two cases in which libgcov's own value would mislead it.

use std::collections::HashMap;

use arcsum_format::Producer;
use arcsum_model::{Warning, WarningCode, grouped};

use crate::merge::{Entry, ObjectTotal};

/// The default of `--param=hot-bb-count-fraction`.
const DEFAULT_FRACTION: u64 = 10_000;

/// A thread that still runs at exit takes a counter a little past `sum_max`, but not this far.
const MOST_EXCESS: u64 = 10;

/// The objects of one executable or library have the same summary.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Program {
    runs: u64,
    sum_max: u64,
}

impl Program {
    fn of(total: &ObjectTotal) -> Self {
        Self { runs: total.runs(), sum_max: total.sum_max() }
    }
}

pub(crate) struct HotThreshold {
    /// The highest counter of each program whose `sum_max` is far below that.
    raised: HashMap<Program, u64>,
    largest: u64,
    /// The fraction is lowered if `largest` passes 32 bits. Scaling both alike keeps the threshold.
    fraction: u64,
}

impl HotThreshold {
    pub(crate) fn of(entries: &[Entry<'_>]) -> Self {
        let (mut raised, mut largest) = (HashMap::new(), 0);
        for entry in entries {
            let Some((total, dialect)) = entry.total.zip(entry.dialect()) else { continue };
            if !dialect.has_object_summary() || dialect.producer == Producer::Clang {
                continue;
            }
            largest = largest.max(total.sum_max());
            // A program that dumps and resets adds to `sum_max` at its first dump only.
            let highest = total.figures().highest_arc;
            if highest > total.sum_max().saturating_mul(MOST_EXCESS) {
                let of_program = raised.entry(Program::of(total)).or_default();
                *of_program = highest.max(*of_program);
                largest = largest.max(highest);
            }
        }
        Self { raised, ..Self::up_to(largest) }
    }

    /// For totals whose `sum_max` is the true one already, and at most `largest`.
    pub(crate) fn up_to(largest: u64) -> Self {
        let fitting = DEFAULT_FRACTION * u64::from(u32::MAX) / largest.max(1);
        Self { raised: HashMap::new(), largest, fraction: fitting.clamp(1, DEFAULT_FRACTION) }
    }

    /// Before it is scaled to fit a file.
    pub(crate) fn true_sum_max(&self, total: &ObjectTotal) -> u64 {
        self.raised.get(&Program::of(total)).copied().unwrap_or(total.sum_max())
    }

    pub(crate) fn sum_max(&self, total: &ObjectTotal) -> u32 {
        let sum_max = self.true_sum_max(total);
        let scaled = u128::from(sum_max) * u128::from(self.fraction) / u128::from(DEFAULT_FRACTION);
        scaled.try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn flag(&self) -> Option<String> {
        (self.fraction != DEFAULT_FRACTION)
            .then(|| format!("--param=hot-bb-count-fraction={}", self.fraction))
    }

    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let worst = self.raised.iter().map(|(program, &highest)| (highest, program.sum_max)).max();
        if let Some((highest, sum_max)) = worst {
            let detail = format!(
                "sum_max is {} although a counter is at {}, as happens when a program dumps and resets its counters. GCC would take cold code for hot, so that counter is written as sum_max",
                grouped(sum_max),
                grouped(highest),
            );
            warnings.push(Warning::new(WarningCode::SumMaxRaised, detail));
        }
        if self.fraction != DEFAULT_FRACTION {
            let detail = format!(
                "sum_max is {}, too large for a data file, so it is written scaled down; the hot-bb-count-fraction flag makes up for that",
                grouped(self.largest)
            );
            warnings.push(Warning::new(WarningCode::SumMaxScaled, detail));
        }
        warnings
    }
}
