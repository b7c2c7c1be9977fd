//! Which uploads a fold takes, and how many times each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arcsum_api::{BalanceWeight, Code, Selection, Warning};

use crate::error::{Result, refused};
use crate::journal::{RecordedUpload, Records, each_upload};

/// A value of the label that is balanced. `None` is for the uploads without that label.
pub(super) type Group = Option<String>;

#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub(super) dropped: BTreeSet<u64>,
    pub(crate) selection: Selection,
    pub(super) balance: BTreeMap<Group, u64>,
    pub(crate) warnings: Vec<Warning>,
    /// The compacted uploads are all left out, so the fold does not start from their total.
    pub(super) skips_base: bool,
    /// The sorted positions of all uploads that may be admitted, if the index can tell them.
    pub(super) candidates: Option<Arc<[u64]>>,
}

impl Filter {
    pub(crate) fn all_but(dropped: BTreeSet<u64>) -> Self {
        Self { dropped, ..Self::default() }
    }

    pub(crate) fn selecting(
        selection: Selection,
        dropped: BTreeSet<u64>,
        candidates: Option<Vec<u64>>,
    ) -> Self {
        Self { selection, dropped, candidates: candidates.map(Arc::from), ..Self::default() }
    }

    /// A compacted total cannot be split, so this fails unless the filter takes each compacted upload
    /// exactly once, or none of them.
    pub(super) fn check_base(&mut self, records: &dyn Records, through: u64) -> Result<()> {
        let mut weights = BTreeSet::new();
        each_upload(records, 1..=through, |recorded| {
            if !self.dropped.contains(&recorded.position) {
                weights.insert(self.weight(recorded));
            }
        })?;
        self.skips_base = weights == BTreeSet::from([None]);
        if self.skips_base || weights.iter().all(|&weight| weight == Some(1)) {
            return Ok(());
        }
        Err(refused(
            Code::Compacted,
            format!(
                "the uploads up to position {through} have been compacted into one total, which this selection would split or reweigh"
            ),
            "select all of those uploads or none of them, or import a backup from before the compaction",
        ))
    }

    /// Whether the selection is of a kind that often leaves most uploads out.
    pub(super) fn is_narrow(&self) -> bool {
        let Selection { labels, not_labels, since, until, .. } = &self.selection;
        !labels.is_empty() || !not_labels.is_empty() || since.is_some() || until.is_some()
    }

    pub(super) fn candidates_within(&self, positions: &RangeInclusive<u64>) -> Option<&[u64]> {
        let all = self.candidates.as_ref()?;
        let later = &all[all.partition_point(|position| position < positions.start())..];
        Some(&later[..later.partition_point(|position| position <= positions.end())])
    }

    pub(super) fn group(&self, recorded: RecordedUpload<'_>) -> Group {
        recorded.upload.labels.get(self.selection.balance.as_ref()?).cloned()
    }

    pub(crate) fn admits(&self, recorded: RecordedUpload<'_>) -> bool {
        !self.dropped.contains(&recorded.position) && recorded.is_in(&self.selection)
    }

    /// How many times the upload counts, or `None` if it is left out. Several weights multiply.
    pub(super) fn weight(&self, recorded: RecordedUpload<'_>) -> Option<u64> {
        if !self.admits(recorded) {
            return None;
        }
        let mut product = self.balance.get(&self.group(recorded)).copied().unwrap_or(1);
        for weight in &self.selection.weights {
            if weight.label.is_in(&recorded.upload.labels) {
                product = product.saturating_mul(weight.times.get().into());
            }
        }
        Some(product)
    }

    pub(crate) fn balance(&self) -> Vec<BalanceWeight> {
        self.balance
            .iter()
            .map(|(value, &times)| BalanceWeight { value: value.clone(), times })
            .collect()
    }
}
