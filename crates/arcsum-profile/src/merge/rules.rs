//! The rule for each kind of plain counter. That for top-N sites is in `site.rs`.

use arcsum_format::CounterKind;

/// How a counter of a newer execution joins the total. Under each, a 0 changes nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Sum,
    Mask,
    /// The rank of the first call, where 0 means never called.
    Earliest,
}

impl Rule {
    pub(super) fn of(kind: CounterKind) -> Self {
        match kind {
            CounterKind::Ior | CounterKind::Conditions | CounterKind::PrimePaths => Self::Mask,
            CounterKind::TimeProfiler => Self::Earliest,
            _ => Self::Sum,
        }
    }

    #[inline]
    pub(super) fn merge(self, total: &mut i64, newer: i64, math: &mut Arithmetic) {
        match self {
            Self::Sum => {
                let count = math.weigh(newer);
                *total = math.add(*total, count);
            }
            Self::Mask => *total |= newer,
            Self::Earliest if newer != 0 && (*total == 0 || newer < *total) => *total = newer,
            Self::Earliest => {}
        }
    }

    pub(super) fn merge_all(self, totals: &mut [i64], newer: &[i64], math: &mut Arithmetic) {
        totals.iter_mut().zip(newer).for_each(|(total, &newer)| self.merge(total, newer, math));
    }
}

/// Sums that stop at the limit instead of wrapping, and remember having done so.
pub(super) struct Arithmetic {
    /// How many times over the newer execution counts.
    pub(super) weight: u64,
    /// The same, limited to what a counter can be multiplied by.
    factor: i64,
    pub(super) saturated: bool,
    /// Whether it has added a number below 0. Only then can the order of additions matter.
    pub(super) has_subtracted: bool,
}

impl Arithmetic {
    pub(super) fn new(weight: u64) -> Self {
        let factor = i64::try_from(weight).unwrap_or(i64::MAX);
        Self { weight, factor, saturated: false, has_subtracted: false }
    }

    #[inline]
    pub(super) fn add(&mut self, a: i64, b: i64) -> i64 {
        self.has_subtracted |= b < 0;
        a.checked_add(b).unwrap_or_else(|| self.saturate(b < 0))
    }

    #[inline]
    pub(super) fn weigh(&mut self, count: i64) -> i64 {
        count.checked_mul(self.factor).unwrap_or_else(|| self.saturate(count < 0))
    }

    #[inline]
    fn saturate(&mut self, downwards: bool) -> i64 {
        self.saturated = true;
        if downwards { i64::MIN } else { i64::MAX }
    }
}
