//! Which uploads a fold takes, and how many times each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_api::{BalanceWeight, Code, Problem, Selection, Warning, WarningCode};

use crate::Result;
use crate::journal::{Parts, Records};
use crate::record::{Event, Meta, UploadMeta};

#[derive(Default)]
pub(crate) struct Choice {
    dropped: BTreeSet<u64>,
    selection: Selection,
    /// By the value of the label that is balanced.
    balance: BTreeMap<Option<String>, u64>,
    pub(crate) warnings: Vec<Warning>,
    /// The compacted uploads are all left out, so the fold does not start from their total.
    pub(super) skips_base: bool,
}

impl Choice {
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
        let mut choice = Self { dropped, selection: selection.clone(), ..Self::default() };
        if !selection.weights.is_empty() || selection.balance.is_some() {
            choice.survey(records, position)?;
        }
        let mut weights = BTreeSet::new();
        each_upload(records, compacted_through, |position, upload| {
            weights.extend(
                (!choice.dropped.contains(&position)).then(|| choice.weight(position, upload)),
            );
        })?;
        choice.skips_base = weights == BTreeSet::from([None]);
        if choice.skips_base || weights.iter().all(|&weight| weight == Some(1)) {
            return Ok(choice);
        }
        let detail = format!(
            "the uploads up to position {compacted_through} have been compacted into one total, which this selection would split or reweigh"
        );
        Err(Problem::new(
            Code::Compacted,
            detail,
            "select all of those uploads or none of them, or import a backup from before the compaction",
        ))
    }

    /// Finds the multipliers for `balance`, and weights that match nothing.
    fn survey(&mut self, records: &dyn Records, position: u64) -> Result<()> {
        let mut unused = self.selection.weights.clone();
        let (mut groups, mut snapshots) = (BTreeMap::<_, u128>::new(), HashMap::new());
        each_upload(records, position, |position, upload| {
            if !self.admits(position, upload) {
                return;
            }
            unused.retain(|weight| !weight.label.is_in(&upload.labels));
            let counted = (self.group(upload), upload.counts);
            let settled = match &upload.snapshot {
                Some(snapshot) => {
                    snapshots.insert(snapshot.source.clone(), counted).filter(|_| snapshot.reset)
                }
                None => Some(counted),
            };
            if let Some((group, counts)) = settled {
                *groups.entry(group).or_default() += u128::from(counts);
            }
        })?;
        for (group, counts) in snapshots.into_values() {
            *groups.entry(group).or_default() += u128::from(counts);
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

fn each_upload(
    records: &dyn Records,
    through: u64,
    mut visit: impl FnMut(u64, &UploadMeta),
) -> Result<()> {
    records.read(1..=through, Parts::Meta, &mut |position, record| {
        if let Event::Upload(upload) = Meta::decode(&record.meta)?.event {
            visit(position, &upload);
        }
        Ok(())
    })
}
