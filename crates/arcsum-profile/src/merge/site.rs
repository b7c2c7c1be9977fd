//! Top-N and indirect-call sites. The direction is the runtime's: the result starts as the newer
//! execution, and the stored pairs are poured into it.
//!
//! For a value that is not there yet:
//!
//! - GCC 7 to 9: the side with the larger lead wins, the newer on a tie, and keeps the difference.
//! - GCC 10: it takes an empty slot. Failing that it replaces the weakest if it is larger, and is
//!   otherwise subtracted from it.
//! - From GCC 11: it is appended. If the list is full, the weakest loses 1, and is replaced if it
//!   is then smaller.

use arcsum_format::SiteLayout;
use serde::{Deserialize, Serialize};

use super::rules::Arithmetic;

/// A value and its count.
type Pair = (i64, i64);

const MOST_PAIRS: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Site {
    /// How often the site ran. It is negated once a merge has lost values.
    pub(crate) total: i64,
    pub(crate) pairs: Vec<Pair>,
    /// Whether the last merge was with an empty site. Another such merge would change nothing.
    #[serde(skip)]
    settled: bool,
}

impl Site {
    pub(crate) fn new(total: i64, pairs: Vec<Pair>) -> Self {
        Self { total, pairs, settled: false }
    }

    /// Merges the site of a newer execution. Its pairs come in `result`, which is overwritten.
    pub(super) fn merge(
        &mut self,
        total: i64,
        result: &mut Vec<Pair>,
        layout: SiteLayout,
        math: &mut Arithmetic,
    ) {
        let newer_is_empty = total == 0 && result.is_empty();
        if newer_is_empty && self.settled {
            return;
        }
        result.iter_mut().for_each(|(_, count)| *count = math.weigh(*count));
        let mut lossy = false;
        for &stored in &self.pairs {
            lossy |= match layout {
                SiteLayout::Single => pour_single(result, stored, math),
                SiteLayout::FourSlots => pour_into_slots(result, stored, math),
                SiteLayout::List => pour_into_list(result, stored, math),
            };
        }
        let total = math.weigh(total);
        self.total = if layout == SiteLayout::Single {
            math.add(self.total, total)
        } else {
            let sum = math.add(self.total.saturating_abs(), total.saturating_abs());
            if lossy || self.total < 0 || total < 0 { -sum } else { sum }
        };
        self.pairs.clone_from(result);
        self.settled = newer_is_empty;
    }

    pub(super) fn with_values(&self, map: impl Fn(i64) -> i64) -> Self {
        let pairs = self.pairs.iter().map(|&(value, count)| (map(value), count)).collect();
        Self::new(self.total, pairs)
    }
}

fn add_to_equal(result: &mut [Pair], (value, count): Pair, math: &mut Arithmetic) -> bool {
    result
        .iter_mut()
        .find(|pair| pair.0 == value)
        .map(|pair| pair.1 = math.add(pair.1, count))
        .is_some()
}

/// The first of the pairs with the lowest count.
fn weakest(result: &mut [Pair]) -> Option<&mut Pair> {
    result.iter_mut().min_by_key(|pair| pair.1)
}

/// Up to GCC 9: a majority vote, in which a tie goes to the newer side. Like the next two, it
/// returns whether the total must record a loss.
fn pour_single(result: &mut [Pair], stored: Pair, math: &mut Arithmetic) -> bool {
    if !add_to_equal(result, stored, math)
        && let Some(newer) = result.first_mut()
    {
        let (winner, loser) = if stored.1 > newer.1 { (stored, *newer) } else { (*newer, stored) };
        *newer = (winner.0, winner.1.saturating_sub(loser.1));
    }
    false
}

fn pour_into_slots(result: &mut [Pair], stored: Pair, math: &mut Arithmetic) -> bool {
    if stored.1 == 0 || add_to_equal(result, stored, math) {
        return false;
    }
    let Some(slot) = weakest(result) else { return false };
    let lossy = slot.1 != 0;
    if !lossy || stored.1 > slot.1 {
        *slot = stored;
    } else {
        slot.1 = slot.1.saturating_sub(stored.1);
    }
    lossy
}

fn pour_into_list(result: &mut Vec<Pair>, stored: Pair, math: &mut Arithmetic) -> bool {
    if add_to_equal(result, stored, math) {
        return false;
    }
    if result.len() < MOST_PAIRS {
        result.push(stored);
        return false;
    }
    if let Some(slot) = weakest(result) {
        slot.1 = slot.1.saturating_sub(1);
        if slot.1 < stored.1 {
            *slot = stored;
        }
    }
    true
}
