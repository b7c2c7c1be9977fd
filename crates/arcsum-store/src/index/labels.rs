//! A few bits that stand for an upload's labels, so that a selection can pass over most uploads
//! without reading their records.

use std::collections::BTreeMap;

use arcsum_api::{Label, Labels};
use serde::{Deserialize, Serialize};

const BITS_PER_LABEL: usize = 3;

/// A Bloom filter: it may claim a label that is not there, and never denies one that is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct LabelBits([u64; 2]);

impl LabelBits {
    pub(super) fn of(labels: &Labels) -> Self {
        labels.iter().fold(Self::default(), |bits, (key, value)| bits.with(key, value))
    }

    fn with(mut self, key: &str, value: &str) -> Self {
        let hash = blake3::Hasher::new()
            .update(key.as_bytes())
            .update(b"=")
            .update(value.as_bytes())
            .finalize();
        for byte in &hash.as_bytes()[..BITS_PER_LABEL] {
            self.0[usize::from(byte / 64 % 2)] |= 1 << (byte % 64);
        }
        self
    }

    fn contains(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(ours, theirs)| ours & theirs == theirs)
    }
}

/// For each key, the values of which an upload must have one.
pub(super) struct WantedLabels(Vec<Vec<LabelBits>>);

impl WantedLabels {
    pub(super) fn new(labels: &[Label]) -> Self {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for label in labels {
            let bits = LabelBits::default().with(label.key(), label.value());
            by_key.entry(label.key()).or_default().push(bits);
        }
        Self(by_key.into_values().collect())
    }

    pub(super) fn may_be_in(&self, upload: LabelBits) -> bool {
        self.0.iter().all(|values| values.iter().any(|&value| upload.contains(value)))
    }
}
