//! Comparing a build with another.

use std::sync::Arc;

use arcsum_api::{BuildName, CheckReport, DiffParams, DiffReport, File, Selection};
use arcsum_profile::Catalog;

use crate::build::{Build, LoadedBuilds};
use crate::error::Result;
use crate::index::History;

/// The compilation that a profile is meant for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    Build(&'a BuildName),
    Notes(&'a [File]),
}

/// What is known of a target. Bare notes have an empty history.
pub(super) struct Destination {
    pub(super) catalog: Arc<Catalog>,
    pub(super) history: History,
}

pub(super) fn destination(builds: &LoadedBuilds, target: Target<'_>) -> Result<Destination> {
    match target {
        Target::Notes(files) => Ok(Destination {
            catalog: Arc::new(Catalog::from_files(files)?.0),
            history: History::default(),
        }),
        Target::Build(name) => builds.with(name, |build: &Arc<Build>| {
            build.catch_up()?;
            let index = build.index.read();
            Ok(Destination { catalog: index.catalog.clone(), history: index.history.clone() })
        }),
    }
}

pub(crate) fn check(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
    target: Target<'_>,
) -> Result<CheckReport> {
    let view = builds.with(name, |build| build.view(selection))?;
    Ok(arcsum_profile::check(&view.entries(), &destination(builds, target)?.catalog)?)
}

pub(crate) fn diff(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &DiffParams,
) -> Result<DiffReport> {
    let a = builds.with(name, |build| build.view(&params.a_selection))?;
    let b = builds.with(&params.b, |build| build.view(&params.b_selection))?;
    Ok(arcsum_profile::diff(&a.entries(), &b.entries(), params.limit))
}
