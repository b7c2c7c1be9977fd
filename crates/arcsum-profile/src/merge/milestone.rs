//! A small copy of a profile, kept to tell later how far the profile has moved since.

use serde::{Deserialize, Serialize};

use super::Profile;

/// The share of each arc counter that is not zero. Counters are known by their place in the
/// total, which never changes, so a milestone compares only with the profile it was taken from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Milestone {
    pub(super) objects: Vec<Vec<(u32, f32)>>,
}

impl Milestone {
    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        self.objects.iter().map(|shares| 40 + 8 * shares.capacity() as u64).sum()
    }
}

impl Profile {
    /// The sum of all arc counters, as far as 64 bits go.
    pub fn counts(&self) -> u64 {
        self.exact_counts().try_into().unwrap_or(u64::MAX)
    }

    /// The same in full, to work out shares from.
    pub fn exact_counts(&self) -> u128 {
        self.objects.iter().flatten().map(|total| total.exact_counts()).sum()
    }

    pub fn milestone(&self) -> Milestone {
        let whole = self.exact_counts() as f64;
        let objects = self.objects.iter().map(|total| {
            let (functions, mut shares) =
                (total.iter().flat_map(|total| total.functions().flatten()), Vec::new());
            for arcs in functions.filter_map(|function| function.arcs()) {
                let counted =
                    (arcs.start as u32..).zip(arcs.counters).filter(|(_, count)| **count > 0);
                shares
                    .extend(counted.map(|(place, &count)| (place, (count as f64 / whole) as f32)));
            }
            shares.shrink_to_fit();
            shares
        });
        Milestone { objects: objects.collect() }
    }

    /// The overlap with each of `milestones`, from 0 to 1.
    pub fn overlaps<'a>(&self, milestones: impl Iterator<Item = &'a Milestone>) -> Vec<f64> {
        let per_count = 1.0 / self.exact_counts().max(1) as f64;
        let overlap = |milestone: &Milestone| {
            let mut sum = 0.0;
            for (total, shares) in self.objects.iter().zip(&milestone.objects) {
                let Some(total) = total else { continue };
                for &(place, then) in shares {
                    let now = total
                        .counters
                        .get(place as usize)
                        .map_or(0.0, |&count| count.max(0) as f64 * per_count);
                    sum += if now < then.into() { now } else { then.into() };
                }
            }
            // Shares are kept in single precision, which holds no more digits than these.
            ((sum * 1e6_f64).round() / 1e6).min(1.0)
        };
        milestones.map(overlap).collect()
    }
}
