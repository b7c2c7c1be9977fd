//! Which uploads a fold takes, and how many times each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_api::{BalanceWeight, Code, Selection, Warning, WarningCode};

use crate::error::{Result, refused};
use crate::index::LiveSnapshots;
use crate::journal::{Records, each_upload};
use crate::schema::UploadMeta;

/// What one upload adds to the value that it has for the label that is balanced.
struct Share {
    group: Option<String>,
    counts: u64,
}

#[derive(Default)]
pub(crate) struct Filter {
    dropped: BTreeSet<u64>,
    selection: Selection,
    /// By the value of the label that is balanced.
    balance: BTreeMap<Option<String>, u64>,
    pub(crate) warnings: Vec<Warning>,
    /// The compacted uploads are all left out, so the fold does not start from their total.
    pub(super) skips_base: bool,
}

impl Filter {
    pub(crate) fn all_but(dropped: BTreeSet<u64>) -> Self {
        Self { dropped, ..Self::default() }
    }

    /// Reads the metas up to `position` if the selection depends on what is there.
    pub(crate) fn new(
        selection: &Selection,
        dropped: BTreeSet<u64>,
        records: &dyn Records,
        position: u64,
        compacted_through: u64,
    ) -> Result<Self> {
        let mut filter = Self { dropped, selection: selection.clone(), ..Self::default() };
        if !selection.weights.is_empty() || selection.balance.is_some() {
            filter.survey(records, position)?;
        }
        let mut weights = BTreeSet::new();
        each_upload(records, compacted_through, |position, upload| {
            weights.extend(
                (!filter.dropped.contains(&position)).then(|| filter.weight(position, upload)),
            );
        })?;
        filter.skips_base = weights == BTreeSet::from([None]);
        if filter.skips_base || weights.iter().all(|&weight| weight == Some(1)) {
            return Ok(filter);
        }
        let detail = format!(
            "the uploads up to position {compacted_through} have been compacted into one total, which this selection would split or reweigh"
        );
        Err(refused(
            Code::Compacted,
            detail,
            "select all of those uploads or none of them, or import a backup from before the compaction",
        ))
    }

    /// Finds the multipliers for `balance`, and weights that match nothing.
    fn survey(&mut self, records: &dyn Records, position: u64) -> Result<()> {
        let mut unused = self.selection.weights.clone();
        let mut groups = BTreeMap::<_, u128>::new();
        let mut add =
            |share: Share| *groups.entry(share.group).or_default() += u128::from(share.counts);
        let (mut sources, mut snapshots) = (HashMap::<_, LiveSnapshots>::new(), HashMap::new());
        let mut settled = Vec::new();
        each_upload(records, position, |position, upload| {
            if !self.admits(position, upload) {
                return;
            }
            unused.retain(|weight| !weight.label.is_in(&upload.labels));
            let share = Share { group: self.group(upload), counts: upload.counts };
            let Some(snapshot) = &upload.snapshot else { return add(share) };
            snapshots.insert(position, share);
            let live = sources.entry(snapshot.source.clone()).or_default();
            settled.extend(live.advance(position, snapshot.reset, upload.objects()));
        })?;
        for live in settled.into_iter().chain(sources.into_values()) {
            if let Some(share) = live.newest().and_then(|position| snapshots.remove(&position)) {
                add(share);
            }
        }
        let mut warn = |detail| self.warnings.push(Warning::new(WarningCode::UnusedWeight, detail));
        unused.iter().for_each(|weight| {
            warn(format!(
                "no selected upload has the label {}, so its weight does nothing",
                weight.label
            ))
        });
        let Some(key) = &self.selection.balance else { return Ok(()) };
        if groups.keys().all(Option::is_none) {
            warn(format!("no selected upload has the label {key}, so there is nothing to balance"));
        }
        let largest = groups.values().copied().max().unwrap_or(0);
        let nearest_multiple = |counts: u128| {
            (largest + counts / 2)
                .checked_div(counts)
                .map_or(1, |times| times.try_into().unwrap_or(u64::MAX))
        };
        self.balance =
            groups.into_iter().map(|(group, counts)| (group, nearest_multiple(counts))).collect();
        Ok(())
    }

    fn group(&self, upload: &UploadMeta) -> Option<String> {
        upload.labels.get(self.selection.balance.as_ref()?).cloned()
    }

    fn admits(&self, position: u64, upload: &UploadMeta) -> bool {
        !self.dropped.contains(&position)
            && self.selection.admits(&upload.labels)
            && (upload.consistent || !self.selection.consistent)
    }

    /// `None` leaves the upload out. Weights that all apply multiply.
    pub(super) fn weight(&self, position: u64, upload: &UploadMeta) -> Option<u64> {
        let balance = self.balance.get(&self.group(upload)).copied().unwrap_or(1);
        let weights =
            self.selection.weights.iter().filter(|weight| weight.label.is_in(&upload.labels));
        self.admits(position, upload).then(|| {
            weights
                .fold(balance, |product, weight| product.saturating_mul(weight.times.get().into()))
        })
    }

    pub(crate) fn balance(&self) -> Vec<BalanceWeight> {
        self.balance
            .iter()
            .map(|(value, &times)| BalanceWeight { value: value.clone(), times })
            .collect()
    }
}
