//! A build's coverage.

use std::sync::Arc;

use arcsum_api::{
    ArchiveFormat, BuildName, CoverageParams, CoverageReport, File, FilePath, Selection, pack,
};
use arcsum_coverage::{
    Base, Comparison, Format, Patch, SourceFile, Sources, count_with, memory_of_report,
    memory_to_count,
};
use bytes::Bytes;

use super::covering::tests_of_lines;
use super::labels::check_labels;
use crate::budget::Reservation;
use crate::build::{Build, Coverage, LoadedBuilds, View};
use crate::error::{Result, unavailable};

/// A report, and what has changed since its bases if it has any.
#[non_exhaustive]
pub struct ComparedCoverage {
    pub coverage: Arc<Coverage>,
    pub comparison: Option<Comparison>,
    _memory: Reservation,
}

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

    /// A base is selected as the build is, but for its position.
    pub(crate) fn compared(&self) -> Result<ComparedCoverage> {
        let Self { builds, name, params, patch } = *self;
        let mut alone = params.clone();
        alone.bases.clear();
        let coverage = CoverageRequest { params: &alone, ..*self }.shared()?;
        let (report, budget) = (&coverage.report, builds.budget_of(name));
        let Some(first) = params.bases.first() else {
            return Ok(ComparedCoverage { coverage, comparison: None, _memory: budget.empty() });
        };
        let mut of_base = CoverageParams::for_base(&report.settings);
        (of_base.selection, of_base.without_sources) =
            (params.selection.clone(), params.without_sources);
        of_base.selection.at = None;
        let mut counted = Vec::new();
        for name in &params.bases {
            counted.push(CoverageRequest { builds, name, params: &of_base, patch: None }.shared()?);
        }
        let largest_base = counted.iter().map(|base| memory_of_report(&base.report)).max();
        let memory =
            builds.reserve(&budget, 2 * (memory_of_report(report) + largest_base.unwrap_or(0)))?;
        let named = params.bases.iter().zip(&counted);
        let bases: Vec<_> =
            named.map(|(name, base)| Base { name: name.as_str(), report: &base.report }).collect();
        let mut comparison = Comparison::new(report, &bases, patch)?;
        let lost = comparison.lost_in_base();
        match tests_of_lines(builds, first, &of_base.selection, params.by.as_deref(), &lost) {
            Ok(tests) => comparison.name_tests(tests),
            Err(error) => comparison.lack_tests(error.into())?,
        }
        Ok(ComparedCoverage { coverage, comparison: Some(comparison), _memory: memory })
    }

    /// As JSON, unless a format is given.
    pub(crate) fn file(&self, format: Option<Format>) -> Result<Bytes> {
        if !self.params.bases.is_empty() {
            let ComparedCoverage { coverage, comparison, _memory } = self.compared()?;
            return self
                .with_view(|_, view| write(&coverage.report, comparison.as_ref(), format, view));
        }
        self.with_view(|build, view| {
            let make = || write(&self.find_or_count(build, view)?.report, None, format, view);
            match self.patch {
                Some(_) => make(),
                None => view.downloads.report.get_or_make((self.params.clone(), format), make),
            }
        })
    }

    pub(super) fn find_or_count(&self, build: &Build, view: &View) -> Result<Arc<Coverage>> {
        let make = || self.count(build, view).map(Arc::new);
        match self.patch {
            Some(_) => make(),
            None => view.downloads.coverage.get_or_make(self.params.clone(), make),
        }
    }

    fn count(&self, build: &Build, view: &View) -> Result<Coverage> {
        let Self { builds, name, params, patch } = *self;
        let mut info = view.info(name);
        info.warnings.extend(check_labels(builds, name, view, &params.selection, &params.expect)?);
        let mut memory = view.budget.empty();
        let mut sources = Sources::of_stored(if params.without_sources {
            Vec::new()
        } else {
            build.sources(view, &mut memory)?
        })?;
        if params.without_settings {
            sources.settings = Default::default();
        }
        sources.settings = params.settings().over(&sources.settings);

        let (entries, notes) = (view.entries(), build.notes_files(view, |_| true)?);
        let of_sources = memory.bytes();
        memory.add(memory_to_count(&entries, &notes))?;
        let mut report =
            count_with(&entries, &notes, sources.settings.branches.unwrap_or_default());
        drop(notes);
        memory.set(of_sources + memory_of_report(&report));
        if patch.is_some() {
            memory.add(sources.files.iter().map(SourceFile::memory_to_index).sum())?;
        }
        sources.narrow(&mut report, patch)?;
        (report.position, report.runs) = (info.position, info.runs);
        report.warnings.splice(..0, info.warnings);
        Ok(Coverage { report, sources: sources.files, memory })
    }
}

fn write(
    report: &CoverageReport,
    comparison: Option<&Comparison>,
    format: Option<Format>,
    view: &View,
) -> Result<Bytes> {
    let _names = (format == Some(Format::Cobertura))
        .then(|| view.reserve_for_names(usize::MAX))
        .transpose()?;
    let memory = view.budget.reserve(2 * memory_of_report(report))?;
    let bytes = match (format, comparison) {
        (Some(format), _) => format.write_file(report, comparison),
        (None, None) => serde_json::to_vec(report).map_err(unavailable)?,
        (None, Some(comparison)) => {
            let mut report = report.clone();
            comparison.clone().add_to(&mut report);
            serde_json::to_vec(&report).map_err(unavailable)?
        }
    };
    Ok(memory.hold(bytes.into_boxed_slice().into()))
}

/// A tar.zst of a build's source files, under their names in a report.
pub(crate) fn sources_archive(
    builds: &LoadedBuilds,
    name: &BuildName,
    selection: &Selection,
) -> Result<Bytes> {
    builds.with(name, |build| {
        let mut memory = build.budget.empty();
        let mut sources =
            Sources::of_stored(build.sources(&*build.view(selection)?, &mut memory)?)?.files;
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        sources.dedup_by(|a, b| a.name == b.name);
        memory.add(2 * memory.bytes() + 1024 * sources.len() as u64)?;
        let entry = |source: SourceFile| File {
            path: FilePath::new(&source.name),
            bytes: source.text.into(),
        };
        let packed = pack(&Vec::from_iter(sources.into_iter().map(entry)), ArchiveFormat::TarZst);
        Ok(memory.hold(packed.map_err(unavailable)?.into()))
    })
}
