//! Compares an upload with those whose files it may have grown from.

use std::collections::BTreeSet;

use arcsum_api::{UploadParams, Warning};
use arcsum_profile::Counts;

use crate::build::{Build, Compared, PreparedUpload};
use crate::error::Result;
use crate::fault::doubling_warning;
use crate::index::LoadedUpload;
use crate::index::pushes::{Push, Pushes, host_of, is_fresh, stored_origin};
use crate::journal::StoredUpload;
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
    /// Those from its own directory, each with whether it was fully checked itself.
    from_there: Vec<(u64, bool)>,
    /// If there is none, its host's last, if that has fewer runs.
    from_host: Option<Push>,
    /// That one is known or thought to contain another.
    is_in_chain: bool,
    /// The host has other pushes with fewer runs, which would be too many to judge by.
    has_others: bool,
}

fn earlier(build: &Build, params: &UploadParams, counts: &Counts) -> Earlier {
    let place = place_of(params);
    let (host, objects) = (host_of(&params.labels), BTreeSet::from_iter(counts.objects()));
    let (runs, sum, mut earlier) = (counts.runs(), counts.counts(), Earlier::default());
    let index = build.index.read();
    let pushes = &index.history.pushes;
    let is_from_there = |push: &&Push| {
        place.is_some_and(|place| [Some(place), Some(!place)].contains(&push.origin))
    };
    let latest = pushes.latest.iter().rev();
    let of_program = |push: &&Push| objects.contains(&push.first_object);
    let from_there =
        Vec::from_iter(latest.clone().filter(is_from_there).filter(of_program).take(MOST_COMPARED));
    for push in from_there.iter().filter(|push| push.origin == place) {
        if push.sender.is_some() && push.sender == params.cumulative {
            // A snapshot replaces its sender's last, but still has what that contained.
            earlier.from_there.extend(pushes.contained_in(push.position).map(|at| (at, true)));
        } else if push.counts <= sum || push.runs < runs {
            earlier.from_there.push((push.position, !push.was_not_compared));
        }
    }
    if from_there.is_empty() && params.cumulative.is_none() && runs > 1 {
        let is_smaller = |push: &&Push| push.sender.is_none() && push.runs < runs;
        let of_host = Vec::from_iter(latest.filter(|push| push.host == host).filter(of_program));
        earlier.from_host = of_host.first().copied().filter(is_smaller).cloned();
        let grown = of_host.first().filter(|last| {
            last.may_contain.is_some() || pushes.contained_in(last.position).next().is_some()
        });
        earlier.has_others =
            of_host.iter().skip(1).any(is_smaller) || grown.is_some_and(|last| last.runs == runs);
        earlier.is_in_chain =
            grown.is_some() && !of_host.iter().any(|push| push.is_shard && push.is_like(runs, sum));
    }
    earlier
}

/// Without a lock, so that others may arrive meanwhile: [`has_missed_a_push`] tells.
pub(super) fn compare(build: &Build, params: &UploadParams, counts: &Counts) -> Result<Compared> {
    let origin = params.origin.as_deref();
    let is_one_run_from_anywhere = origin.is_none() && counts.runs() <= 1;
    if is_one_run_from_anywhere || is_fresh(origin.map(stored_origin), &params.labels) {
        return Ok(Compared::default());
    }
    // Another daemon may have taken the push before this one.
    build.catch_up()?;
    let position = build.position();
    Ok(Compared { place: place_of(params), position, growth: find_growth(build, params, counts)? })
}

/// Whether files that were left in the upload's directory have come since it was compared.
pub(super) fn has_missed_a_push(upload: &PreparedUpload, pushes: &Pushes) -> bool {
    let Compared { place: Some(place), position, .. } = upload.compared else { return false };
    let mut since = pushes.latest.iter().rev().take_while(|push| push.position > position);
    let is_replaced =
        |push: &Push| push.sender.is_some() && push.sender == upload.params.cumulative;
    since.any(|push| push.origin == Some(place) && !is_replaced(push))
}

/// The origin as it is stored for files that are not cleared.
fn place_of(params: &UploadParams) -> Option<u64> {
    Some(stored_origin(params.origin.as_deref()?.trim_start_matches(UploadParams::CLEARED_ORIGIN)))
}

fn find_growth(build: &Build, params: &UploadParams, counts: &Counts) -> Result<Growth> {
    let origin = params.origin.as_deref();
    let mut comparison = Comparison { build, counts, growth: Growth::default() };
    let Earlier { from_there, from_host, is_in_chain, has_others } = earlier(build, params, counts);
    for (position, was_checked) in from_there {
        if let Some(contained) = comparison.grown_from(position)? {
            comparison.growth.contains.push(position);
            comparison.growth.was_not_compared |= !was_checked;
            comparison.add_earlier_snapshots(contained)?;
        }
    }
    // Under other paths, it takes two steps in a row to tell copies from runs that happen to be
    // larger. A sender that clears its files is given the benefit of the doubt.
    if let Some(last) = from_host
        && comparison.grown_from(last.position)?.is_some()
    {
        comparison.growth.was_not_compared |= last.was_not_compared;
        if is_in_chain && !last.is_cleared {
            comparison.growth.contains.extend([last.position].into_iter().chain(last.may_contain));
        } else {
            comparison.growth.may_contain = Some(last.position);
        }
    }
    let mut growth = comparison.growth;
    growth.was_not_compared |= has_others && growth.contains.is_empty();
    growth.is_cleared = origin.is_some_and(|text| text.starts_with(UploadParams::CLEARED_ORIGIN));
    Ok(growth)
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
        let LoadedUpload { upload, mut counts } =
            layouts.load(&*self.build.journal, position, &self.build.budget)?;
        if self.counts.has_more_runs_on_top_of(&counts) {
            return Ok(Some(upload.meta));
        }
        // If only some of its files have come again, to drop it would lose the others.
        let objects = BTreeSet::from_iter(self.counts.objects());
        counts.retain(|object| objects.contains(&object));
        self.growth.was_not_compared |= self.counts.has_more_runs_on_top_of(&counts);
        Ok(None)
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
