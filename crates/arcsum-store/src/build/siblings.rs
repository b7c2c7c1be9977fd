//! The stamps of a project's other builds.

use std::collections::HashSet;
use std::sync::Arc;

use arcsum_api::BuildName;

use super::{Build, LoadedBuilds};
use crate::cache::Key;
use crate::error::Result;

pub(crate) struct Sibling {
    pub(crate) name: BuildName,
    pub(crate) stamps: HashSet<u32>,
}

pub(crate) fn current_stamps(build: &Arc<Build>) -> Result<Vec<u32>> {
    build.catch_up().map(|()| build.stamps())
}

/// The project's other builds, in the order of their last change. One that cannot be read has no
/// stamps.
pub(crate) fn siblings(builds: &LoadedBuilds, name: &BuildName) -> Vec<Sibling> {
    let mut listed = builds.journals.list().unwrap_or_default();
    listed.retain(|other| other.build.project() == name.project() && other.build != *name);
    listed.sort_by_key(|other| other.modified);
    let mut siblings = Vec::new();
    for other in listed {
        let saved: Option<Vec<u32>> = builds
            .saved_summary(&other)
            .and(other.revision)
            .and_then(|at| builds.cache.get(at.id, Key::Stamps));
        let stamps = saved.or_else(|| builds.with(&other.build, current_stamps).ok());
        siblings
            .push(Sibling { name: other.build, stamps: stamps.into_iter().flatten().collect() });
    }
    siblings
}
