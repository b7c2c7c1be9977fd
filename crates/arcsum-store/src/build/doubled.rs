//! The uploads whose runs a later upload brings again.

use std::collections::{BTreeMap, BTreeSet};

use arcsum_api::Selection;

use super::loaded::Build;
use crate::error::Result;
use crate::index::pushes::Link;
use crate::journal::StoredUpload;

#[derive(Default)]
pub(crate) struct Doubled {
    /// By the position of each such upload, that of the one which has its runs too.
    pub(crate) within: BTreeMap<u64, u64>,
    /// The uploads that would be among those, but for `arcsum keep`.
    pub(crate) kept: u64,
}

impl Doubled {
    /// Among the selected uploads that count at `position`.
    pub(crate) fn find(build: &Build, selection: &Selection, position: u64) -> Result<Self> {
        let index = build.index.read();
        let links = index.history.pushes.links(position);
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
        let (mut containers, mut denied) = (BTreeMap::new(), BTreeSet::new());
        for Link { later, earlier, is_denied } in links.into_iter().rev() {
            let container = match containers.get(&later) {
                Some(&container) => container,
                None if counts(later)? => later,
                None => continue,
            };
            if is_denied {
                denied.insert(earlier);
            } else {
                containers.entry(earlier).or_insert(container);
            }
        }
        let mut doubled = Self::default();
        for (earlier, container) in containers {
            denied.remove(&earlier);
            doubled.within.extend(counts(earlier)?.then_some((earlier, container)));
        }
        for earlier in denied {
            doubled.kept += u64::from(counts(earlier)?);
        }
        Ok(doubled)
    }
}
