//! The result of a fold up to some position.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arcsum_api::{SenderName, Warning};
use arcsum_profile::{Milestone, Profile};
use serde::{Deserialize, Serialize};

use super::statistics::Statistics;
use crate::error::{Result, damaged};
use crate::index::LatestSnapshots;
use crate::schema::{compress, decode, decompress_whole, encode, v1};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) position: u64,
    pub(crate) profile: Profile,
    pub(crate) statistics: Statistics,
    /// The latest snapshots are not in `profile`, since top-N counters cannot be subtracted when a
    /// snapshot is replaced.
    pub(super) senders: BTreeMap<SenderName, LatestSnapshots>,
    /// The positions of the snapshots that are in `profile`.
    pub(crate) folded_snapshots: BTreeSet<u64>,
    /// The profile after 1, 2, 4… uploads.
    pub(crate) milestones: Vec<Arc<Milestone>>,
}

impl Totals {
    pub(crate) fn latest_snapshots(&self) -> impl Iterator<Item = u64> {
        self.senders.values().flat_map(LatestSnapshots::positions)
    }

    /// The position of an upload that dominates, if one does, and the warning about it.
    pub(crate) fn dominant(&self) -> Option<(u64, Warning)> {
        self.statistics.dominant(&self.folded_snapshots)
    }

    pub(crate) fn has_senders(&self) -> bool {
        !self.senders.is_empty()
    }

    pub(crate) fn memory(&self) -> u64 {
        self.profile.memory()
            + self.milestones.iter().map(|milestone| milestone.memory()).sum::<u64>()
    }

    /// Encodes the totals as the payload of a compaction's record.
    pub(crate) fn to_payload(&self) -> Result<Vec<u8>> {
        let senders = self.senders.iter().map(|(name, latest)| (name.to_string(), latest.to_v1()));
        let stored = v1::Totals {
            position: self.position,
            profile: self.profile.to_v1(),
            statistics: self.statistics.to_v1(),
            senders: senders.collect(),
            folded_snapshots: self.folded_snapshots.clone(),
            milestones: self.milestones.iter().map(|milestone| milestone.to_v1()).collect(),
        };
        compress(&[&encode(v1::VERSION, &stored)?])
    }

    pub(crate) fn from_payload(payload: &[u8], position: u64) -> Result<Self> {
        let stored: v1::Totals = decode(v1::VERSION, &decompress_whole(payload)?)?;
        let profile = Profile::from_v1(stored.profile).filter(|_| stored.position == position);
        let mut senders = BTreeMap::new();
        for (sender, parts) in stored.senders {
            senders.insert(sender.try_into().map_err(damaged)?, LatestSnapshots::from_v1(parts));
        }
        let milestones = stored.milestones.into_iter().map(Milestone::from_v1).map(Arc::new);
        Ok(Self {
            position,
            profile: profile
                .ok_or_else(|| damaged("the compacted total does not hold together"))?,
            statistics: Statistics::from_v1(stored.statistics),
            senders,
            folded_snapshots: stored.folded_snapshots,
            milestones: milestones.collect(),
        })
    }
}
