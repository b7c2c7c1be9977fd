//! What must be known of all the selected uploads before one can be weighed.

use std::collections::{BTreeMap, HashMap};

use arcsum_api::{Selection, SenderName, Warning, WarningCode, Weight};

use super::filter::{Filter, Group};
use crate::index::LatestSnapshots;
use crate::journal::RecordedUpload;

pub(super) struct Survey {
    unused_weights: Vec<Weight>,
    /// The counts that no later snapshot can replace.
    settled: BTreeMap<Group, u128>,
    senders: HashMap<SenderName, SurveyedSender>,
}

/// The group and counts of a sender, which are those of its newest snapshot.
#[derive(Default)]
struct SurveyedSender {
    latest: LatestSnapshots,
    group: Group,
    counts: u128,
}

impl Survey {
    /// `None` if the selection has neither weights nor a balance, and so needs no survey.
    pub(super) fn of(selection: &Selection) -> Option<Self> {
        (!selection.weights.is_empty() || selection.balance.is_some()).then(|| Self {
            unused_weights: selection.weights.clone(),
            settled: BTreeMap::new(),
            senders: HashMap::new(),
        })
    }

    pub(super) fn take_in(&mut self, recorded: RecordedUpload<'_>, filter: &Filter) {
        if !filter.admits(recorded) {
            return;
        }
        let (upload, group) = (recorded.upload, filter.group(recorded));
        self.unused_weights.retain(|weight| !weight.label.is_in(&upload.labels));
        let Some(snapshot) = &upload.snapshot else {
            *self.settled.entry(group).or_default() += u128::from(upload.counts);
            return;
        };
        let sender = self.senders.entry(snapshot.sender.clone()).or_default();
        if sender.latest.advance(recorded.position, snapshot.reset, upload.objects()).is_some() {
            *self.settled.entry(sender.group.take()).or_default() += sender.counts;
        }
        (sender.group, sender.counts) = (group, upload.counts.into());
    }

    /// For each group, the whole number that brings its counts nearest to the largest group's.
    pub(super) fn multipliers(&self) -> BTreeMap<Group, u64> {
        let mut groups = self.settled.clone();
        for sender in self.senders.values() {
            *groups.entry(sender.group.clone()).or_default() += sender.counts;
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
        let mut warnings = Vec::new();
        let mut warn = |detail| warnings.push(Warning::new(WarningCode::UnusedWeight, detail));
        for Weight { label, .. } in &self.unused_weights {
            warn(format!("no selected upload has the label {label}, so its weight does nothing"));
        }
        if let Some(key) = &filter.selection.balance
            && filter.balance.keys().all(Option::is_none)
        {
            warn(format!("no selected upload has the label {key}, so there is nothing to balance"));
        }
        warnings
    }
}
