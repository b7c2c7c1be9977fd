//! The uploads whose runs a later upload brings again.

use std::collections::BTreeMap;

use arcsum_api::Selection;

use super::loaded::Build;
use crate::error::Result;
use crate::journal::StoredUpload;

/// By the position of each, that of the upload to keep.
#[derive(Default)]
pub(crate) struct Doubled(pub(crate) BTreeMap<u64, u64>);

impl Doubled {
    /// Among the selected uploads that count at `position`.
    pub(crate) fn find(build: &Build, selection: &Selection, position: u64) -> Result<Self> {
        let index = build.index.read();
        let links = index.history.pushes.contents.range(..=position);
        let links = Vec::from_iter(links.map(|(&later, earlier)| (later, earlier.clone())));
        if links.is_empty() {
            return Ok(Self::default());
        }
        let dropped = index.history.dropped_at(position);
        drop(index);
        let takes_all = *selection == Selection::default();
        let counts = |at: u64| -> Result<bool> {
            Ok(!dropped.contains(&at)
                && (takes_all
                    || StoredUpload::read(&*build.journal, at)?.recorded().is_in(selection)))
        };
        // A dropped upload in the middle still links the two beside it.
        let mut keepers = BTreeMap::new();
        for (later, earlier) in links.into_iter().rev() {
            let keeper = match keepers.get(&later) {
                Some(&keeper) => keeper,
                None if counts(later)? => later,
                None => continue,
            };
            earlier.into_iter().for_each(|earlier| _ = keepers.entry(earlier).or_insert(keeper));
        }
        let mut doubled = Self::default();
        for (earlier, keeper) in keepers {
            doubled.0.extend(counts(earlier)?.then_some((earlier, keeper)));
        }
        Ok(doubled)
    }
}
