//! Notices uploads that would make runs count twice.

use std::collections::HashSet;

use arcsum_api::{UploadParams, Warning, WarningCode};
use arcsum_profile::Counts;

use crate::build::Build;
use crate::error::Result;
use crate::index::LoadedUpload;
use crate::schema::short_hash;

/// A host and directory. Pushes that clear its files are remembered apart from those that do not.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    place: u64,
    is_cleared: bool,
}

impl Origin {
    pub(super) fn new(text: &str) -> Self {
        let cleared = text.strip_prefix(UploadParams::CLEARED_ORIGIN);
        let hash = short_hash(blake3::hash(cleared.unwrap_or(text).as_bytes()));
        Self { place: u128::from_le_bytes(hash) as u64, is_cleared: cleared.is_some() }
    }

    pub(super) fn stored(self) -> u64 {
        if self.is_cleared { !self.place } else { self.place }
    }
}

pub(super) fn cumulative_warning(
    build: &Build,
    origin: Origin,
    is_snapshot: bool,
    counts: &Counts,
) -> Result<Option<Warning>> {
    let index = build.index.read();
    let last_push =
        |is_cleared| index.history.origins.get(&Origin { is_cleared, ..origin }.stored());
    let cleared_at = last_push(true).map_or(0, |last| last.position);
    let Some(last) = last_push(false).cloned() else { return Ok(None) };
    let first_comparable = index.history.compacted_through().max(cleared_at) + 1;
    // The last push may have been dropped while one that it contained still counts.
    let mut latest_first = last.contained.iter().copied().chain([last.position]).rev();
    let counting = latest_first.find(|position| !index.history.dropped.contains(position));
    let layouts = index.history.layouts.clone();
    drop(index);
    let Some(position) = counting.filter(|&position| position >= first_comparable) else {
        return Ok(None);
    };
    // An upload that contains the last has more runs or more files, as a rule. This test spares most
    // uploads from reading the last one.
    let is_no_larger = counts.runs() <= last.runs
        && counts.files().len() <= last.files
        && !counts.has_bare_files();
    if is_no_larger && position == last.position && !is_snapshot {
        return Ok(None);
    }
    let LoadedUpload { upload: earlier, counts: earlier_counts } =
        layouts.load(&*build.journal, position, &build.budget)?;
    let detail = format!(
        "this upload appears to contain upload {} from the same host and directory, whose runs now count \
         twice. Push with --remove to clear the files each time, or with --cumulative SENDER to replace \
         the last push; `arcsum drop {} {0}` undoes the double count",
        earlier.meta.id, build.name,
    );
    let objects: HashSet<_> = counts.objects().collect();
    let has_grown = earlier.meta.objects().all(|object| objects.contains(&object))
        && counts.has_grown_from(&earlier_counts) == Some(true);
    Ok(has_grown.then(|| Warning::new(WarningCode::LooksCumulative, detail)))
}
