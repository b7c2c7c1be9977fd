//! Which snapshots of a cumulative sender count.

use std::collections::BTreeSet;
use std::sync::Arc;

use arcsum_profile::{Counts, ObjectId};
use serde::{Deserialize, Serialize};

use super::layouts::{Layouts, LoadedUpload};
use crate::budget::BuildBudget;
use crate::error::Result;
use crate::journal::Records;
use crate::schema::v1;

/// A sender's latest counts: for each object, the latest snapshot since a reset that has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LatestSnapshots {
    /// Oldest first. Shared, since every read copies the senders.
    pub(crate) parts: Arc<Vec<SnapshotPart>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SnapshotPart {
    pub(crate) position: u64,
    objects: BTreeSet<ObjectId>,
}

impl LatestSnapshots {
    pub(crate) fn to_v1(&self) -> Vec<v1::SnapshotPart> {
        let part = |part: &SnapshotPart| v1::SnapshotPart {
            position: part.position,
            objects: part.objects.iter().map(|object| object.index() as u32).collect(),
        };
        self.parts.iter().map(part).collect()
    }

    pub(crate) fn from_v1(stored: Vec<v1::SnapshotPart>) -> Self {
        let part = |part: v1::SnapshotPart| SnapshotPart {
            position: part.position,
            objects: part
                .objects
                .iter()
                .map(|&number| ObjectId::from_index(number as usize))
                .collect(),
        };
        Self { parts: Arc::new(stored.into_iter().map(part).collect()) }
    }

    /// Takes in the next snapshot. After a reset it returns the earlier ones, which count for good.
    pub(crate) fn advance(
        &mut self,
        position: u64,
        reset: bool,
        objects: impl Iterator<Item = ObjectId>,
    ) -> Option<Self> {
        let before_reset = reset.then(|| std::mem::take(self));
        let objects: BTreeSet<_> = objects.collect();
        let parts = Arc::make_mut(&mut self.parts);
        parts.retain_mut(|part| {
            part.objects.retain(|object| !objects.contains(object));
            !part.objects.is_empty()
        });
        parts.push(SnapshotPart { position, objects });
        before_reset.filter(|before_reset| !before_reset.parts.is_empty())
    }

    /// Counters only grow, so one that has fallen in `next` shows a reset.
    pub(crate) fn were_reset_before(
        &self,
        next: &Counts,
        records: &dyn Records,
        layouts: &Layouts,
        budget: &BuildBudget,
    ) -> Result<bool> {
        for part in self.parts.iter() {
            if next.has_grown_from(&part.load(records, layouts, budget)?.counts) == Some(false) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The position of the snapshot whose labels stand for all.
    pub(crate) fn newest(&self) -> Option<u64> {
        self.parts.last().map(|part| part.position)
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = u64> {
        self.parts.iter().map(|part| part.position)
    }
}

impl SnapshotPart {
    /// Leaves out the files that later snapshots have replaced.
    pub(crate) fn load(
        &self,
        records: &dyn Records,
        layouts: &Layouts,
        budget: &BuildBudget,
    ) -> Result<LoadedUpload> {
        let mut loaded = layouts.load(records, self.position, budget)?;
        loaded.counts.retain(|object| self.objects.contains(&object));
        Ok(loaded)
    }
}
