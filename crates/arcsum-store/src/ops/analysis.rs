//! Comparing a build with another.

use std::sync::Arc;

use arcsum_api::{BuildName, CheckReport, DiffParams, DiffReport, File, Selection};
use arcsum_profile::Catalog;

use crate::build::Build;
use crate::ledger::Ledger;
use crate::{Result, Store};

/// The compilation that a profile is meant for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    Build(&'a BuildName),
    Notes(&'a [File]),
}

/// What is known of a target. Bare notes have an empty ledger.
pub(super) struct Destination {
    pub(super) catalog: Arc<Catalog>,
    pub(super) ledger: Ledger,
}

impl Store {
    pub(super) fn destination(&self, target: Target<'_>) -> Result<Destination> {
        match target {
            Target::Notes(files) => Ok(Destination {
                catalog: Arc::new(Catalog::from_files(files)?.0),
                ledger: Ledger::default(),
            }),
            Target::Build(name) => self.with_build(name, |build: &Arc<Build>| {
                build.catch_up()?;
                let books = build.books.read();
                Ok(Destination { catalog: books.catalog.clone(), ledger: books.ledger.clone() })
            }),
        }
    }

    pub fn check(
        &self,
        name: &BuildName,
        selection: &Selection,
        target: Target<'_>,
    ) -> Result<CheckReport> {
        let view = self.with_build(name, |build| build.view(selection))?;
        arcsum_profile::check(&view.entries(), &self.destination(target)?.catalog)
    }

    pub fn diff(&self, name: &BuildName, params: &DiffParams) -> Result<DiffReport> {
        let a = self.with_build(name, |build| build.view(&params.a_selection))?;
        let b = self.with_build(&params.b, |build| build.view(&params.b_selection))?;
        Ok(arcsum_profile::diff(&a.entries(), &b.entries(), params.limit))
    }
}
