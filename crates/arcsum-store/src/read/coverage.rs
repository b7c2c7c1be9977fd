//! A build's coverage.

use std::sync::Arc;

use arcsum_api::{BuildName, CoverageParams};
use arcsum_coverage::{
    Format, Globs, Patch, SourceFile, count, memory_of_report, memory_to_count, narrow,
};
use bytes::Bytes;

use super::labels::check_labels;
use crate::build::{Build, Coverage, LoadedBuilds, View};
use crate::error::{Result, unavailable};

/// A report that has been asked for. Without a patch, the last one stays with its view.
pub(crate) struct CoverageRequest<'a> {
    pub(crate) builds: &'a LoadedBuilds,
    pub(crate) name: &'a BuildName,
    pub(crate) params: &'a CoverageParams,
    pub(crate) patch: Option<&'a Patch>,
}

impl CoverageRequest<'_> {
    fn with_view<T>(&self, action: impl Fn(&Build, &View) -> Result<T>) -> Result<T> {
        self.builds.with(self.name, |build| action(build, &*build.view(&self.params.selection)?))
    }

    /// Counted anew, for a caller that wants to own it.
    pub(crate) fn owned(&self) -> Result<Coverage> {
        self.with_view(|build, view| {
            let mut coverage = self.count(build, view)?;
            coverage.memory.add(2 * memory_of_report(&coverage.report))?;
            Ok(coverage)
        })
    }

    pub(crate) fn shared(&self) -> Result<Arc<Coverage>> {
        self.with_view(|build, view| self.find_or_count(build, view))
    }

    /// As JSON, unless a format is given.
    pub(crate) fn file(&self, format: Option<Format>) -> Result<Bytes> {
        self.with_view(|build, view| {
            let make = || write(&*self.find_or_count(build, view)?, format, view);
            match self.patch {
                Some(_) => make(),
                None => view.downloads.report.get_or_make((self.params.clone(), format), make),
            }
        })
    }

    fn find_or_count(&self, build: &Build, view: &View) -> Result<Arc<Coverage>> {
        let make = || self.count(build, view).map(Arc::new);
        match self.patch {
            Some(_) => make(),
            None => view.downloads.coverage.get_or_make(self.params.clone(), make),
        }
    }

    fn count(&self, build: &Build, view: &View) -> Result<Coverage> {
        let Self { builds, name, params, patch } = *self;
        let globs = Globs::new(&params.include, &params.exclude)?;
        let mut info = view.info(name);
        info.warnings.extend(check_labels(builds, name, view, &params.selection, &params.expect)?);
        let (entries, notes) = (view.entries(), build.notes_files(view, |_| true)?);
        let mut memory = view.budget.reserve(memory_to_count(&entries, &notes))?;
        let mut report = count(&entries, &notes);
        drop(notes);
        memory.set(memory_of_report(&report));
        let sources =
            if params.without_sources { Vec::new() } else { build.sources(view, &mut memory)? };
        if patch.is_some() {
            memory.add(sources.iter().map(SourceFile::memory_to_index).sum())?;
        }
        narrow(&mut report, &sources, &globs, patch)?;
        (report.position, report.runs) = (info.position, info.runs);
        report.warnings.splice(..0, info.warnings);
        Ok(Coverage { report, sources, memory })
    }
}

fn write(Coverage { report, .. }: &Coverage, format: Option<Format>, view: &View) -> Result<Bytes> {
    let _names = (format == Some(Format::Cobertura))
        .then(|| view.reserve_for_names(usize::MAX))
        .transpose()?;
    let memory = view.budget.reserve(2 * memory_of_report(report))?;
    let text = match format {
        Some(format) => format.write(report),
        None => serde_json::to_string(report).map_err(unavailable)?,
    };
    Ok(memory.hold(text.into_bytes().into_boxed_slice().into()))
}
