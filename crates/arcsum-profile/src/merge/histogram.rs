//! The histograms of arc counters in the summaries of GCC 8 and older.

use arcsum_format::{Bucket, Histogram};

/// Four buckets for each power of two.
fn bucket_of(value: i64) -> u8 {
    if value < 4 {
        return value.max(0) as u8;
    }
    let top = value.ilog2();
    (4 * (top - 1) + (value >> (top - 2) & 3) as u32) as u8
}

pub(super) fn insert(histogram: &mut Histogram, new: Bucket) {
    let bucket = histogram
        .entry(bucket_of(new.minimum))
        .or_insert(Bucket { minimum: new.minimum, ..Bucket::default() });
    bucket.population = bucket.population.saturating_add(new.population);
    bucket.minimum = bucket.minimum.min(new.minimum);
    bucket.total = bucket.total.saturating_add(new.total);
}

pub(super) fn weighted(histogram: &Histogram, mut weigh: impl FnMut(i64) -> i64) -> Histogram {
    let mut result = Histogram::new();
    for bucket in histogram.values() {
        let (minimum, total) = (weigh(bucket.minimum), weigh(bucket.total));
        insert(&mut result, Bucket { minimum, total, ..*bucket });
    }
    result
}

/// Takes `population` counters out of `bucket`, with their part of its total.
fn take(bucket: &mut Bucket, population: u32) -> i64 {
    let share =
        (i128::from(population) * i128::from(bucket.total) / i128::from(bucket.population)) as i64;
    bucket.population -= population;
    bucket.total -= share;
    share
}

/// Assumes, as the runtime does, that the counters rank alike on both sides.
pub(super) fn merged(a: &Histogram, b: &Histogram) -> Histogram {
    let rising = |histogram: &Histogram| {
        histogram.values().copied().filter(|b| b.population > 0).collect::<Vec<_>>()
    };
    let (mut a, mut b, mut result) = (rising(a), rising(b), Histogram::new());
    while let (Some(top_a), Some(top_b)) = (a.last_mut(), b.last_mut()) {
        let population = top_a.population.min(top_b.population);
        let minimum = top_a.minimum.saturating_add(top_b.minimum);
        let total = take(top_a, population).saturating_add(take(top_b, population));
        insert(&mut result, Bucket { population, minimum, total });
        for side in [&mut a, &mut b] {
            side.pop_if(|top| top.population == 0);
        }
    }
    a.into_iter().chain(b).for_each(|rest| insert(&mut result, rest));
    result
}
