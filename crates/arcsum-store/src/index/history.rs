//! What must be known to accept a write. It follows from the records' metas alone, so it is always
//! current, even while the totals are being folded afresh.

use std::collections::{BTreeMap, BTreeSet};

use arcsum_api::{Labels, SenderName};
use arcsum_profile::{ObjectId, Shape};
use serde::{Deserialize, Serialize};

use super::layouts::Layouts;
use super::pushes::Pushes;
use super::snapshots::LatestSnapshots;
use crate::error::{Error, Result, damaged};
use crate::schema::{Content, Event, Meta, ToggleMeta, UploadMeta};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) position: u64,
    /// The time of the first record.
    pub(crate) registered: u64,
    pub(crate) notes_records: Vec<u64>,
    pub(crate) labels: Labels,
    pub(crate) prefix_path: Option<String>,
    objects: Vec<ObjectUse>,
    pub(crate) layouts: Layouts,
    toggles: Vec<Toggle>,
    pub(crate) dropped: BTreeSet<u64>,
    pub(crate) senders: BTreeMap<SenderName, SenderState>,
    pub(crate) pushes: Pushes,
    pub(crate) uploads: u64,
    pub(crate) undropped_counts: u128,
    pub(crate) base: Option<Base>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ObjectUse {
    shape: Option<Shape>,
    /// The object's files in uploads that are not dropped. At 0 an upload may fix another shape.
    files: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Toggle {
    at: u64,
    upload: u64,
    dropped: bool,
}

/// A sender's latest snapshots, dropped or not, with which its next one is compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SenderState {
    pub(crate) read_at: u64,
    pub(crate) latest: LatestSnapshots,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Base {
    pub(crate) position: u64,
    pub(crate) through: u64,
}

fn unknown_object() -> Error {
    damaged("a record names an object that was never registered")
}

impl History {
    /// Takes in the next record.
    pub(crate) fn apply(&mut self, meta: &Meta) -> Result<()> {
        let position = self.position + 1;
        if position == 1 {
            self.registered = meta.time;
        }
        match &meta.event {
            Event::Notes(notes) => {
                self.notes_records.push(position);
                self.objects.resize(self.objects.len() + notes.added.len(), ObjectUse::default());
                self.labels.extend(notes.labels.clone());
                self.prefix_path = self.prefix_path.take().or_else(|| notes.prefix_path.clone());
            }
            Event::WholeNotes(_) => self.notes_records.push(position),
            Event::Upload(upload) => self.apply_upload(position, upload)?,
            Event::Toggle(toggle) => self.apply_toggle(position, toggle)?,
            &Event::Keep { upload } => self.pushes.keep(upload, position),
            &Event::Base { through } if through < position => {
                self.base = Some(Base { position, through })
            }
            Event::Base { .. } => {
                return Err(damaged(format!("record {position} folds records that come after it")));
            }
        }
        self.position = position;
        Ok(())
    }

    fn apply_upload(&mut self, position: u64, upload: &UploadMeta) -> Result<()> {
        self.count_files(upload.objects(), 1, &upload.shapes)?;
        if let Content::Counts(layouts) = &upload.content {
            for new in layouts {
                self.objects.get(new.object.index()).ok_or_else(unknown_object)?;
                self.layouts.take_in(position, new);
            }
        }
        self.uploads += 1;
        self.undropped_counts += u128::from(upload.counts);
        if let Some(snapshot) = &upload.snapshot {
            let sender = self.senders.entry(snapshot.sender.clone()).or_default();
            sender.read_at = snapshot.read_at;
            sender.latest.advance(position, snapshot.reset, upload.objects());
        }
        self.pushes.take_in(position, upload);
        Ok(())
    }

    fn apply_toggle(&mut self, at: u64, toggle: &ToggleMeta) -> Result<()> {
        let &ToggleMeta { upload, dropped, .. } = toggle;
        self.count_files(
            toggle.objects.iter().copied(),
            if dropped { -1 } else { 1 },
            &toggle.shapes,
        )?;
        self.toggles.push(Toggle { at, upload, dropped });
        if dropped {
            self.dropped.insert(upload);
            self.undropped_counts = self.undropped_counts.saturating_sub(toggle.counts.into());
        } else {
            self.dropped.remove(&upload);
            self.undropped_counts += u128::from(toggle.counts);
        }
        Ok(())
    }

    fn count_files(
        &mut self,
        objects: impl Iterator<Item = ObjectId>,
        change: i64,
        shapes: &[(ObjectId, Shape)],
    ) -> Result<()> {
        for object in objects {
            let entry = self.objects.get_mut(object.index()).ok_or_else(unknown_object)?;
            entry.files = entry.files.saturating_add_signed(change);
        }
        for (object, shape) in shapes {
            self.objects.get_mut(object.index()).ok_or_else(unknown_object)?.shape =
                Some(shape.clone());
        }
        Ok(())
    }

    pub(crate) fn shape(&self, object: ObjectId) -> Option<&Shape> {
        self.objects.get(object.index()).filter(|entry| entry.files > 0)?.shape.as_ref()
    }

    /// The position of the last drop or restore. Totals folded before it are of no use.
    pub(crate) fn last_toggle(&self) -> u64 {
        self.toggles.last().map_or(0, |toggle| toggle.at)
    }

    /// The position of the last drop or restore that concerns an upload at or before `through`.
    pub(crate) fn last_toggle_within(&self, through: u64) -> u64 {
        self.toggles
            .iter()
            .rev()
            .find(|toggle| toggle.upload <= through)
            .map_or(0, |toggle| toggle.at)
    }

    pub(crate) fn notes_records_through(&self, position: u64) -> Vec<u64> {
        self.notes_records.iter().copied().filter(|&at| at <= position).collect()
    }

    pub(crate) fn dropped_at(&self, position: u64) -> BTreeSet<u64> {
        let then: BTreeMap<_, _> = self
            .toggles
            .iter()
            .take_while(|t| t.at <= position)
            .map(|t| (t.upload, t.dropped))
            .collect();
        then.into_iter().filter_map(|(upload, dropped)| dropped.then_some(upload)).collect()
    }

    /// Uploads up to this position have been folded for good.
    pub(crate) fn compacted_through(&self) -> u64 {
        self.base.map_or(0, |base| base.through)
    }
}
