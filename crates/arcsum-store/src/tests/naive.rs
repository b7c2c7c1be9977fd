//! A build as a plain list of what happened, folded from the start for every read.

use std::collections::{BTreeMap, BTreeSet};

use arcsum_api::{File, Labels, Limits, Selection, SenderName, Timestamp};
use arcsum_profile::{Batch, Catalog, Profile, RenderOptions, render, validate};

#[derive(Clone)]
pub(super) struct Upload {
    pub(super) position: u64,
    pub(super) time: Timestamp,
    pub(super) labels: Labels,
    pub(super) sender: Option<SenderName>,
    pub(super) batch: Batch,
}

#[derive(Clone, Copy)]
pub(super) struct Toggle {
    pub(super) position: u64,
    pub(super) upload: u64,
}

#[derive(Clone, Default)]
pub(super) struct NaiveBuild {
    pub(super) position: u64,
    pub(super) uploads: Vec<Upload>,
    pub(super) toggles: Vec<Toggle>,
    pub(super) compacted_through: u64,
}

pub(super) fn batch_of(files: &[File], catalog: &Catalog) -> Batch {
    let validation = validate(files, catalog, &Limits::NONE, &mut |_| None).unwrap();
    Batch::new(validation.accepted.into_iter().map(|file| (file.object, file.data)))
}

pub(super) fn files_of(profile: &Profile, catalog: &Catalog) -> Vec<File> {
    render(&profile.entries(catalog), &RenderOptions::default()).files
}

fn weight(upload: &Upload, selection: &Selection) -> Option<u64> {
    let weights = selection.weights.iter().filter(|weight| weight.label.is_in(&upload.labels));
    (selection.admits(&upload.labels) && selection.admits_time(upload.time))
        .then(|| weights.map(|weight| u64::from(weight.times.get())).product())
}

impl NaiveBuild {
    pub(super) fn is_dropped(&self, upload: u64, at: u64) -> bool {
        let toggles =
            self.toggles.iter().filter(|toggle| toggle.upload == upload && toggle.position <= at);
        toggles.count() % 2 == 1
    }

    /// `None` if the answer has been compacted away.
    pub(super) fn fold(&self, selection: &Selection) -> Option<Profile> {
        let (at, through) = (selection.at.unwrap_or(self.position), self.compacted_through);
        if at < through
            || self.toggles.iter().any(|toggle| toggle.upload <= through && toggle.position > at)
        {
            return None;
        }
        let counting = || {
            self.uploads
                .iter()
                .filter(|upload| upload.position <= at && !self.is_dropped(upload.position, at))
        };
        let compacted = counting().filter(|upload| upload.position <= through);
        let weights: BTreeSet<_> = compacted.map(|upload| weight(upload, selection)).collect();
        if weights.len() > 1 || weights.iter().flatten().any(|&weight| weight != 1) {
            return None;
        }

        let (mut profile, mut latest) = (Profile::default(), BTreeMap::<_, Vec<Upload>>::new());
        let mut add = |upload: &Upload| {
            profile.add(&upload.batch, weight(upload, selection).unwrap()).unwrap()
        };
        for upload in counting().filter(|upload| weight(upload, selection).is_some()) {
            let Some(sender) = &upload.sender else {
                add(upload);
                continue;
            };
            let earlier = latest.entry(sender).or_default();
            if earlier.iter().any(|part| upload.batch.has_grown_from(&part.batch) == Some(false)) {
                earlier.drain(..).for_each(|part| add(&part));
            }
            for part in earlier.iter_mut() {
                part.batch.retain(|object| upload.batch.objects().all(|newer| newer != object));
            }
            earlier.push(upload.clone());
        }
        let mut latest: Vec<_> = latest.into_values().collect();
        latest.sort_by_key(|parts| parts.last().map(|newest| newest.position));
        latest.iter().flatten().for_each(add);
        Some(profile)
    }
}
