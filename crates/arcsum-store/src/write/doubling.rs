//! Compares an upload with those whose files it may have grown from.

use std::collections::BTreeSet;

use arcsum_api::{UploadParams, Warning};
use arcsum_profile::Counts;

use crate::build::Build;
use crate::error::Result;
use crate::index::LoadedUpload;
use crate::index::pushes::{Push, host_of, is_fresh, stored_origin};
use crate::journal::StoredUpload;
use crate::readiness::doubling_warning;
use crate::schema::{Growth, UploadMeta};

/// Of the programs that are pushed from one directory, so many are compared.
const MOST_COMPARED: usize = 8;
const MOST_SNAPSHOTS: usize = 1000;

struct Comparison<'a> {
    build: &'a Build,
    counts: &'a Counts,
    growth: Growth,
}

/// The pushes that an upload is compared with.
#[derive(Default)]
struct Earlier {
    /// The positions of those from its own directory.
    from_there: Vec<u64>,
    /// If there is none, its host's last, and whether that contains another.
    from_host: Option<(Push, bool)>,
}

fn earlier(build: &Build, params: &UploadParams, counts: &Counts) -> Earlier {
    let origin = params.origin.as_deref();
    let place =
        origin.map(|text| stored_origin(text.trim_start_matches(UploadParams::CLEARED_ORIGIN)));
    let (host, objects) = (host_of(&params.labels), BTreeSet::from_iter(counts.objects()));
    let (index, mut earlier) = (build.index.read(), Earlier::default());
    let pushes = &index.history.pushes;
    let latest = pushes.latest.iter().rev();
    let mut from_there = (latest.clone())
        .filter(|push| {
            place.is_some() && push.origin == place && objects.contains(&push.first_object)
        })
        .take(MOST_COMPARED)
        .peekable();
    if from_there.peek().is_none() && params.cumulative.is_none() {
        let last =
            latest.clone().find(|push| push.host == host && objects.contains(&push.first_object));
        let smaller = last.filter(|last| last.sender.is_none() && last.runs < counts.runs());
        earlier.from_host =
            smaller.map(|last| (last.clone(), !pushes.contained_in(last.position).is_empty()));
    }
    for push in from_there {
        if push.sender.is_some() && push.sender == params.cumulative {
            // A snapshot replaces its sender's last, but still has what that contained.
            earlier.from_there.extend(pushes.contained_in(push.position));
        } else if push.counts <= counts.counts() {
            earlier.from_there.push(push.position);
        }
    }
    earlier
}

pub(super) fn find_growth(build: &Build, params: &UploadParams, counts: &Counts) -> Result<Growth> {
    let origin = params.origin.as_deref();
    if is_fresh(origin.map(stored_origin), &params.labels) {
        return Ok(Growth::default());
    }
    let mut comparison = Comparison { build, counts, growth: Growth::default() };
    let Earlier { from_there, from_host } = earlier(build, params, counts);
    for position in from_there {
        if let Some(contained) = comparison.grown_from(position)? {
            comparison.growth.contains.push(position);
            comparison.add_earlier_snapshots(contained)?;
        }
    }
    // Under other paths, it takes two steps in a row to tell copies from runs that happen to be larger.
    if let Some((last, contains_another)) = from_host
        && comparison.grown_from(last.position)?.is_some()
    {
        if contains_another || last.may_contain.is_some() {
            comparison.growth.contains.extend([last.position].into_iter().chain(last.may_contain));
        } else {
            comparison.growth.may_contain = Some(last.position);
        }
    }
    let is_cleared = origin.is_some_and(|text| text.starts_with(UploadParams::CLEARED_ORIGIN));
    Ok(Growth { is_cleared, ..comparison.growth })
}

impl Comparison<'_> {
    /// The upload at `position`, if this one has its runs too.
    fn grown_from(&mut self, position: u64) -> Result<Option<UploadMeta>> {
        let index = self.build.index.read();
        let (layouts, history) = (index.history.layouts.clone(), &index.history);
        if position <= history.compacted_through() {
            self.growth.was_not_compared |= !history.dropped.contains(&position);
            return Ok(None);
        }
        drop(index);
        let LoadedUpload { upload, counts } =
            layouts.load(&*self.build.journal, position, &self.build.budget)?;
        Ok(self.counts.has_more_runs_on_top_of(&counts).then_some(upload.meta))
    }

    /// To drop a snapshot brings back the one that it replaced, whose runs are here too.
    fn add_earlier_snapshots(&mut self, mut upload: UploadMeta) -> Result<()> {
        while let Some(snapshot) = upload.snapshot.filter(|snapshot| !snapshot.reset)
            && let Some(&replaced) = snapshot.after.iter().max()
            && self.growth.contains.len() < MOST_SNAPSHOTS
        {
            self.growth.contains.push(replaced);
            upload = StoredUpload::read(&*self.build.journal, replaced)?.meta;
        }
        Ok(())
    }
}

/// There is none if all that the upload contains has been dropped.
pub(super) fn warn_of(growth: &Growth, build: &Build) -> Result<Option<Warning>> {
    let (index, mut left) = (build.index.read(), growth.contains.clone());
    let (mut counting, mut seen) = (None, BTreeSet::new());
    while let Some(position) = left.pop() {
        if !index.history.dropped.contains(&position) {
            counting = counting.max(Some(position));
        } else if seen.insert(position) {
            left.extend(index.history.pushes.contained_in(position));
        }
    }
    drop(index);
    let Some(position) = counting else { return Ok(None) };
    Ok(Some(doubling_warning(&build.name, &StoredUpload::read(&*build.journal, position)?.meta.id)))
}
