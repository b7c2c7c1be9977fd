//! A small copy of a profile, which later shows how far the profile has moved since.

use serde::{Deserialize, Serialize};

use super::Profile;

/// The share of each arc counter that is not zero. Counters are known by their place in the
/// total, which never changes, so a milestone compares only with the profile it was taken from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Milestone {
    /// The shares of all objects, end to end.
    shares: Vec<Share>,
    /// How many of them each object has.
    lengths: Vec<u32>,
}

/// A counter's place, and its share.
type Share = (u32, f32);

impl Milestone {
    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        (size_of_val(&self.shares[..]) + size_of_val(&self.lengths[..])) as u64
    }

    pub(super) fn of_objects(
        objects: impl Iterator<Item = impl IntoIterator<Item = Share>>,
    ) -> Self {
        let (mut shares, mut lengths) = (Vec::new(), Vec::new());
        for of_object in objects {
            let before = shares.len();
            shares.extend(of_object);
            lengths.push((shares.len() - before) as u32);
        }
        shares.shrink_to_fit();
        Self { shares, lengths }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &[Share]> {
        let mut rest = &self.shares[..];
        self.lengths.iter().map_while(move |&length| rest.split_off(..length as usize))
    }
}

impl Profile {
    /// The sum of all arc counters, as far as 64 bits go.
    pub fn counts(&self) -> u64 {
        self.exact_counts().try_into().unwrap_or(u64::MAX)
    }

    /// The sum of all arc counters without that limit, to work out shares from.
    pub fn exact_counts(&self) -> u128 {
        self.objects.iter().flatten().map(|total| total.exact_counts()).sum()
    }

    pub fn milestone(&self) -> Milestone {
        let whole = self.exact_counts() as f64;
        Milestone::of_objects(self.objects.iter().map(|total| {
            let functions = total.iter().flat_map(|total| total.functions().flatten());
            let records = functions.filter_map(|function| function.arcs());
            let counters = records.flat_map(|arcs| (arcs.start as u32..).zip(arcs.counters));
            counters
                .filter(|(_, count)| **count > 0)
                .map(move |(place, &count)| (place, (count as f64 / whole) as f32))
        }))
    }

    /// The overlap with each of `milestones`, from 0 to 1.
    pub fn overlaps<'a>(&self, milestones: impl Iterator<Item = &'a Milestone>) -> Vec<f64> {
        let per_count = 1.0 / self.exact_counts().max(1) as f64;
        let overlap = |milestone: &Milestone| {
            let mut sum = 0.0;
            for (total, shares) in self.objects.iter().zip(milestone.objects()) {
                let Some(total) = total else { continue };
                let mut of_object = 0.0;
                for &(place, then) in shares {
                    let count = total.counters.get(place as usize).copied().unwrap_or(0);
                    let now = count.max(0) as f64 * per_count;
                    of_object += if now < then.into() { now } else { then.into() };
                }
                sum += of_object;
            }
            // Shares are stored in single precision, which holds no more digits than these.
            ((sum * 1e6_f64).round() / 1e6).min(1.0)
        };
        milestones.map(overlap).collect()
    }
}
