//! Figures about the uploads in a fold. Each part is bounded, so none grows with history.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arcsum_api::{
    Label, LabelGroup, LabelShare, Labels, TimeBucket, Timeline, Timestamp, Warning, WarningCode,
};
use serde::{Deserialize, Serialize};

use super::concerns::{Concerns, UploadFacts};
use crate::journal::RecordedUpload;
use crate::schema::v1;

const MOST_KEYS: usize = 64;
const MOST_VALUES: usize = 1000;
const MOST_BUCKETS: u64 = 60;
const MOST_FLAGGED: usize = 10;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Each width is a multiple of the one before, so buckets merge exactly. Beyond the last, widths
/// double.
const BUCKET_SECONDS: [u64; 9] = [1, 5, 15, 60, 300, 900, 3600, 21_600, 86_400];

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sum {
    pub(crate) uploads: u64,
    pub(crate) runs: u64,
    pub(crate) counts: u64,
}

impl Sum {
    fn add(&mut self, other: Self) {
        self.uploads += other.uploads;
        self.runs = self.runs.saturating_add(other.runs);
        self.counts = self.counts.saturating_add(other.counts);
    }
}

/// What the statistics need to know of an upload.
pub(super) struct CountedUpload<'a> {
    time: u64,
    labels: Cow<'a, Labels>,
    sum: Sum,
    facts: UploadFacts,
}

impl<'a> CountedUpload<'a> {
    pub(super) fn of(recorded: RecordedUpload<'a>, sum: Sum) -> Self {
        let (labels, facts) = (Cow::Borrowed(&recorded.upload.labels), UploadFacts::of(recorded));
        Self { time: recorded.time, labels, sum, facts }
    }

    pub(super) fn into_owned(self) -> CountedUpload<'static> {
        CountedUpload { labels: Cow::Owned(self.labels.into_owned()), ..self }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub(crate) all: Sum,
    pub(crate) inconsistent: u64,
    /// The positions of the latest inconsistent uploads, oldest first.
    pub(crate) flagged: VecDeque<u64>,
    pub(crate) concerns: Concerns,
    heaviest: Heaviest,
    pub(crate) last_upload: Option<u64>,
    labels: BTreeMap<String, KeySums>,
    bucket_seconds: u64,
    /// Runs, by the bucket's first second.
    buckets: BTreeMap<u64, u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct KeySums {
    values: BTreeMap<String, Sum>,
    beyond_limit: Sum,
}

/// The largest upload. Of equals, the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Heaviest {
    counts: u64,
    position: u64,
}

/// Warns of an upload that outweighs all the others together, and is ten times their average. A
/// snapshot stands for many uploads, so it must be ten times their sum.
pub(crate) fn dominance_warning(
    counts: u64,
    is_snapshot: bool,
    other_uploads: u64,
    other_counts: u128,
) -> Option<Warning> {
    let (counts, parts) = (u128::from(counts), if is_snapshot { 1 } else { other_uploads.into() });
    if other_uploads < 3 || counts <= other_counts || counts * parts <= 10 * other_counts {
        return None;
    }
    let detail = format!(
        "one upload holds {:.1}% of all counts, so the compiler will optimise mostly for it. If that is not \
         intended, drop it, or label the uploads and select with --balance",
        100.0 * (counts as f64 / (counts + other_counts) as f64),
    );
    Some(Warning::new(WarningCode::DominantUpload, detail))
}

/// The entry for `key`, unless it is new and the map is full.
fn bounded_entry<'a, V: Default>(
    map: &'a mut BTreeMap<String, V>,
    key: &str,
    most: usize,
) -> Option<&'a mut V> {
    if map.len() < most && !map.contains_key(key) {
        map.insert(key.to_owned(), V::default());
    }
    map.get_mut(key)
}

impl Statistics {
    pub(super) fn count(&mut self, upload: &CountedUpload<'_>) {
        let &CountedUpload {
            time, sum, facts: UploadFacts { position, is_consistent, .. }, ..
        } = upload;
        self.all.add(sum);
        self.concerns.count(upload.facts);
        self.heaviest = self.heaviest.max(Heaviest { counts: sum.counts, position });
        self.last_upload = self.last_upload.max(Some(time));
        if !is_consistent {
            self.inconsistent += 1;
            self.flagged.push_back(position);
            self.flagged.drain(..self.flagged.len().saturating_sub(MOST_FLAGGED));
        }
        for (key, value) in upload.labels.iter() {
            if let Some(KeySums { values, beyond_limit }) =
                bounded_entry(&mut self.labels, key, MOST_KEYS)
            {
                bounded_entry(values, value, MOST_VALUES).unwrap_or(beyond_limit).add(sum);
            }
        }
        self.count_in_time(time / NANOS_PER_SECOND, sum.runs);
    }

    fn count_in_time(&mut self, second: u64, runs: u64) {
        let put = |buckets: &mut BTreeMap<u64, u64>, width: u64, second: u64, runs: u64| {
            let bucket = buckets.entry(second - second % width).or_default();
            *bucket = bucket.saturating_add(runs);
        };
        self.bucket_seconds = self.bucket_seconds.max(1);
        put(&mut self.buckets, self.bucket_seconds, second, runs);
        while let Some((first, last)) =
            self.buckets.keys().next().zip(self.buckets.keys().next_back())
            && (last - first) / self.bucket_seconds >= MOST_BUCKETS
        {
            let wider = BUCKET_SECONDS.into_iter().find(|&width| width > self.bucket_seconds);
            self.bucket_seconds = wider.unwrap_or(2 * self.bucket_seconds);
            for (second, runs) in std::mem::take(&mut self.buckets) {
                put(&mut self.buckets, self.bucket_seconds, second, runs);
            }
        }
    }

    /// Whether an upload that counts has `label`. `None` if there are too many labels to tell.
    pub(crate) fn has_label(&self, label: &Label) -> Option<bool> {
        match self.labels.get(label.key()) {
            Some(sums) if sums.values.contains_key(label.value()) => Some(true),
            Some(sums) => (sums.beyond_limit.uploads == 0).then_some(false),
            None => (self.labels.len() < MOST_KEYS).then_some(false),
        }
    }

    /// The position of an upload that dominates, if one does, and the warning about it.
    pub(super) fn dominant(&self, snapshots: &BTreeSet<u64>) -> Option<(u64, Warning)> {
        let Heaviest { counts, position } = self.heaviest;
        let other_counts = self.all.counts.saturating_sub(counts).into();
        let (is_snapshot, others) =
            (snapshots.contains(&position), self.all.uploads.saturating_sub(1));
        Some((position, dominance_warning(counts, is_snapshot, others, other_counts)?))
    }

    /// The counts of the largest upload.
    pub(crate) fn most_counts(&self) -> u64 {
        self.heaviest.counts
    }

    /// For each key, the `most` values with the largest share, and then the rest as one.
    pub(crate) fn by_label(&self, most: usize) -> Vec<LabelGroup> {
        let group = |(key, statistics): (&String, &KeySums)| {
            // Sums stop at 64 bits, so the parts may come to more than the whole.
            let parts = statistics.values.values().chain([&statistics.beyond_limit]);
            let whole =
                parts.map(|sum| u128::from(sum.counts)).sum::<u128>().max(self.all.counts.into());
            let row = |value: Option<&String>, sum: Sum| LabelShare {
                value: value.cloned(),
                uploads: sum.uploads,
                runs: sum.runs,
                share: sum.counts as f64 / whole.max(1) as f64,
            };
            let mut ranked: Vec<_> = statistics.values.iter().collect();
            ranked.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.counts));
            let mut rest = statistics.beyond_limit;
            ranked.iter().skip(most).for_each(|(_, sum)| rest.add(**sum));
            let listed = ranked.into_iter().take(most).map(|(value, sum)| row(Some(value), *sum));
            LabelGroup {
                key: key.clone(),
                values: listed.chain((rest.uploads > 0).then(|| row(None, rest))).collect(),
            }
        };
        self.labels.iter().map(group).collect()
    }

    pub(crate) fn timeline(&self) -> Timeline {
        let bucket = |(&second, &runs): (&u64, &u64)| TimeBucket {
            start: Timestamp::from_nanos(second.saturating_mul(NANOS_PER_SECOND)),
            runs,
        };
        Timeline {
            bucket_seconds: self.bucket_seconds.max(1),
            buckets: self.buckets.iter().map(bucket).collect(),
        }
    }
}

impl Statistics {
    pub(super) fn to_v1(&self) -> v1::Statistics {
        let sum = |Sum { uploads, runs, counts }| v1::Sum { uploads, runs, counts };
        let mut labels = BTreeMap::new();
        for (key, sums) in &self.labels {
            let values =
                sums.values.iter().map(|(value, part)| (value.clone(), sum(*part))).collect();
            labels
                .insert(key.clone(), v1::KeySums { values, beyond_limit: sum(sums.beyond_limit) });
        }
        v1::Statistics {
            all: sum(self.all),
            inconsistent: self.inconsistent,
            flagged: self.flagged.clone().into(),
            heaviest_counts: self.heaviest.counts,
            heaviest_position: self.heaviest.position,
            last_upload: self.last_upload,
            labels,
            bucket_seconds: self.bucket_seconds,
            buckets: self.buckets.clone(),
        }
    }

    pub(super) fn from_v1(stored: v1::Statistics) -> Self {
        let sum = |v1::Sum { uploads, runs, counts }| Sum { uploads, runs, counts };
        let mut labels = BTreeMap::new();
        for (key, sums) in stored.labels {
            let values = sums.values.into_iter().map(|(value, part)| (value, sum(part))).collect();
            labels.insert(key, KeySums { values, beyond_limit: sum(sums.beyond_limit) });
        }
        Self {
            all: sum(stored.all),
            inconsistent: stored.inconsistent,
            flagged: stored.flagged.into(),
            concerns: Concerns::default(),
            heaviest: Heaviest {
                counts: stored.heaviest_counts,
                position: stored.heaviest_position,
            },
            last_upload: stored.last_upload,
            labels,
            bucket_seconds: stored.bucket_seconds,
            buckets: stored.buckets,
        }
    }
}
