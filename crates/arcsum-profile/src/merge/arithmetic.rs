/// Sums that stop at the limit instead of wrapping, and remember having done so.
pub(super) struct Arithmetic {
    weight: i64,
    pub(super) saturated: bool,
}

impl Arithmetic {
    pub(super) fn new(weight: u64) -> Self {
        Self { weight: i64::try_from(weight).unwrap_or(i64::MAX), saturated: false }
    }

    #[inline]
    pub(super) fn add(&mut self, a: i64, b: i64) -> i64 {
        a.checked_add(b).unwrap_or_else(|| self.saturate(b < 0))
    }

    #[inline]
    pub(super) fn weigh(&mut self, count: i64) -> i64 {
        count.checked_mul(self.weight).unwrap_or_else(|| self.saturate(count < 0))
    }

    #[cold]
    fn saturate(&mut self, downwards: bool) -> i64 {
        self.saturated = true;
        if downwards { i64::MIN } else { i64::MAX }
    }
}
