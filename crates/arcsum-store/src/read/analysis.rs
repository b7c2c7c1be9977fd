//! Comparing a build with another.

use std::sync::Arc;

use arcsum_api::{BuildName, CheckReport, DiffParams, DiffReport, File, Selection};
use arcsum_profile::Catalog;

use crate::budget::{Account, Reservation};
use crate::build::{Build, LoadedBuilds};
use crate::error::Result;
use crate::index::{History, reserve_to_parse_notes};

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
    /// For the catalog, and for what is made of it.
    _memory: Reservation,
}

pub(super) fn destination(
    builds: &LoadedBuilds,
    target: Target<'_>,
    account: &Account,
) -> Result<Destination> {
    match target {
        Target::Notes(files) => {
            let mut memory = reserve_to_parse_notes(files, account)?;
            let catalog = Arc::new(Catalog::from_files(files)?.0);
            memory.set(catalog.memory());
            memory.add(catalog.memory())?;
            Ok(Destination { catalog, history: History::default(), _memory: memory })
        }
        Target::Build(name) => builds.with(name, |build: &Arc<Build>| {
            build.catch_up()?;
            let index = build.index.read();
            let _memory = account.reserve(index.catalog.memory())?;
            Ok(Destination {
                catalog: index.catalog.clone(),
                history: index.history.clone(),
                _memory,
            })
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
    Ok(arcsum_profile::check(
        &view.entries(),
        &destination(builds, target, &view.account)?.catalog,
    )?)
}

pub(crate) fn diff(
    builds: &LoadedBuilds,
    name: &BuildName,
    params: &DiffParams,
) -> Result<DiffReport> {
    let a = builds.with(name, |build| build.view(&params.a_selection))?;
    let b = builds.with(&params.b, |build| build.view(&params.b_selection))?;
    let _comparing = [a.reserve_for_rows(usize::MAX)?, b.reserve_for_rows(usize::MAX)?];
    Ok(arcsum_profile::diff(&a.entries(), &b.entries(), params.limit))
}
