//! What must be known of all the selected uploads before one can be weighed.

use std::collections::{BTreeMap, HashMap};

use arcsum_api::{Selection, SourceName, Warning, WarningCode, Weight};

use super::filter::{Filter, Group};
use crate::index::LiveSnapshots;
use crate::journal::Placed;

pub(super) struct Survey {
    unused_weights: Vec<Weight>,
    /// The counts that no later snapshot can replace.
    settled: BTreeMap<Group, u128>,
    sources: HashMap<SourceName, SurveyedSource>,
}

/// Its newest snapshot stands for it.
#[derive(Default)]
struct SurveyedSource {
    live: LiveSnapshots,
    group: Group,
    counts: u128,
}

impl Survey {
    /// `None` if the selection needs none.
    pub(super) fn of(selection: &Selection) -> Option<Self> {
        (!selection.weights.is_empty() || selection.balance.is_some()).then(|| Self {
            unused_weights: selection.weights.clone(),
            settled: BTreeMap::new(),
            sources: HashMap::new(),
        })
    }

    pub(super) fn take_in(&mut self, placed: Placed<'_>, filter: &Filter) {
        if !filter.admits(placed) {
            return;
        }
        let (upload, group) = (placed.upload, filter.group(placed));
        self.unused_weights.retain(|weight| !weight.label.is_in(&upload.labels));
        let Some(snapshot) = &upload.snapshot else {
            *self.settled.entry(group).or_default() += u128::from(upload.counts);
            return;
        };
        let source = self.sources.entry(snapshot.source.clone()).or_default();
        if source.live.advance(placed.position, snapshot.reset, upload.objects()).is_some() {
            *self.settled.entry(source.group.take()).or_default() += source.counts;
        }
        (source.group, source.counts) = (group, upload.counts.into());
    }

    /// For each group, the whole number that brings its counts nearest to the largest group's.
    pub(super) fn multipliers(&self) -> BTreeMap<Group, u64> {
        let mut groups = self.settled.clone();
        for source in self.sources.values() {
            *groups.entry(source.group.clone()).or_default() += source.counts;
        }
        let largest = groups.values().copied().max().unwrap_or(0);
        let nearest_multiple = |counts: u128| {
            (largest + counts / 2)
                .checked_div(counts)
                .map_or(1, |times| times.try_into().unwrap_or(u64::MAX))
        };
        groups.into_iter().map(|(group, counts)| (group, nearest_multiple(counts))).collect()
    }

    pub(super) fn warnings(&self, filter: &Filter) -> Vec<Warning> {
        let weights = self.unused_weights.iter().map(|weight| {
            format!("no selected upload has the label {}, so its weight does nothing", weight.label)
        });
        let key = filter
            .selection
            .balance
            .as_ref()
            .filter(|_| filter.balance.keys().all(Option::is_none));
        let balance = key.map(|key| {
            format!("no selected upload has the label {key}, so there is nothing to balance")
        });
        weights
            .chain(balance)
            .map(|detail| Warning::new(WarningCode::UnusedWeight, detail))
            .collect()
    }
}
