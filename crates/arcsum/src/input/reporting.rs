//! Makes one report of all that `coverage` names, and compares it with its bases.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use arcsum_api::{
    BuildName, Code, CoverageParams, CoverageReport, CoverageSettings, FilePath, Limits, Problem,
    Query, Unpacker, Wanted, WarningCode, failed,
};
use arcsum_coverage::{
    Base, Comparison, Globs, NamedReport, Patch, Roots, SourceFile, Sources, combine,
};
use arcsum_runner::client::{Client, Request, build_route};
use bytes::Bytes;

use super::counted::{CompileTime, Countable, ask, count_files, read_saved};
use super::source_tree::{read_sources, resolve};
use crate::Result;
use crate::args::connection::Connection;
use crate::ui::console::Console;

pub(crate) struct Reporter<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) console: Console,
    pub(crate) client: OnceCell<Client>,
    /// For builds. Their settings are filled in from those below.
    pub(crate) params: CoverageParams,
    pub(crate) settings: CoverageSettings,
    pub(crate) sources: Option<PathBuf>,
    pub(crate) patch: Option<(Patch, Bytes)>,
    /// Whether its lines are to be found in another report, now or later.
    pub(crate) is_compared: bool,
    pub(crate) shows_text: bool,
}

pub(crate) struct Reported {
    pub(crate) report: CoverageReport,
    /// If they are to be shown.
    pub(crate) texts: Vec<SourceFile>,
}

impl Reporter<'_> {
    fn client(&self) -> Result<&Client> {
        match self.client.get() {
            Some(client) => Ok(client),
            None => self
                .connection
                .client(self.console)
                .map(|client| self.client.get_or_init(|| client)),
        }
    }

    pub(crate) fn report(&mut self, subjects: &[Countable<'_>]) -> Result<Reported> {
        let (mut parts, mut texts) = (Vec::new(), Vec::new());
        // Directories come last, since they are counted by the settings that the others bring.
        let mut in_order: Vec<_> = subjects.iter().collect();
        in_order.sort_by_key(|subject| subject.directory().is_some());
        for subject in in_order {
            let report = match subject {
                Countable::Build(build) => self.of_build(build, &mut texts)?,
                Countable::Report(path) => self.of_saved(path)?,
                Countable::Files(path) => {
                    let mut report = count_files(path, self.settings.branches)?;
                    if subjects.len() > 1
                        || (self.sources.is_none() && (self.is_compared || self.shows_text))
                    {
                        let here = std::env::current_dir().ok().filter(|_| self.shows_text);
                        texts
                            .extend(CompileTime::of(path).hash_texts(&mut report, here.as_deref()));
                    }
                    report
                }
            };
            parts.push(NamedReport { name: subject.name(), report });
        }
        if matches!(subjects, [Countable::Build(_)]) && self.sources.is_none() {
            let report =
                CoverageReport { settings: self.settings.clone(), ..parts.remove(0).report };
            return Ok(Reported { report, texts });
        }
        // The patch is placed again, in all the builds together.
        parts.iter_mut().for_each(|part| {
            part.report.warnings.retain(|it| it.code != WarningCode::LinesWithoutCode)
        });
        let globs = Globs::new(&self.settings.include, &self.settings.exclude)?;
        let mut report = combine(parts, |name| globs.keeps(name))?;
        let mut sources = match &self.sources {
            Some(directory) => {
                let tree = read_sources(directory, &paths_of(&report), &mut report.warnings)?;
                let directories = subjects.iter().filter_map(Countable::directory);
                report.warnings.extend(CompileTime::of_all(directories).warn_of_later_edits(&tree));
                tree.into_sources()
            }
            None => Sources::default(),
        };
        (sources.settings, sources.is_unhashed) = (self.settings.clone(), !self.is_compared);
        sources.narrow(&mut report, self.patch.as_ref().map(|(patch, _)| patch))?;
        Ok(Reported { report, texts: if self.sources.is_some() { sources.files } else { texts } })
    }

    fn of_saved(&mut self, path: &Path) -> Result<CoverageReport> {
        let report = read_saved(path)?;
        let saved = report.settings.branches.unwrap_or_default();
        if self.settings.branches.is_some_and(|wanted| wanted != saved) {
            let detail = format!(
                "{} was made with --branches {saved}, and has no other kind",
                path.display()
            );
            return Err(Problem::new(
                Code::BadRequest,
                detail,
                "make it again with the kind that you want",
            ));
        }
        self.settings = self.settings.clone().over(&report.settings);
        Ok(report)
    }

    /// The first build's stored settings hold for all that follow it.
    fn of_build(
        &mut self,
        build: &BuildName,
        texts: &mut Vec<SourceFile>,
    ) -> Result<CoverageReport> {
        let mut params = self.params.clone();
        params.branches = self.settings.branches;
        if self.sources.is_some() {
            params.without_sources = true;
            return ask(self.client()?, build, &params, None);
        }
        let CoverageSettings { include, exclude, exclude_lines, .. } = self.settings.clone();
        (params.include, params.exclude, params.exclude_lines) = (include, exclude, exclude_lines);
        let report =
            ask(self.client()?, build, &params, self.patch.as_ref().map(|(_, text)| text.clone()))?;
        self.settings = self.settings.clone().over(&report.settings);
        self.params.without_settings = true;
        if self.shows_text {
            let route = build_route(build, format_args!("/sources?at={}", report.position));
            let archive = self.client()?.send(Request::get(&route))?.body.into();
            let unpacked = Unpacker::new(Wanted::Sources, &Limits::NONE, &mut |_| Ok(()))
                .unpack(archive, &FilePath::default())?;
            for file in unpacked.files {
                let name = file.path.to_string();
                texts.push(SourceFile { path: name.clone(), name, text: file.bytes.into() });
            }
        }
        Ok(report)
    }

    pub(crate) fn compare(
        &self,
        report: &CoverageReport,
        bases: &[Countable<'_>],
        by: Option<&str>,
    ) -> Result<Comparison> {
        let mut params = CoverageParams::for_base(&report.settings);
        params.selection = self.params.selection.clone();
        params.selection.at = None;
        let mut named = Vec::new();
        for base in bases {
            let report = match base {
                Countable::Build(build) => ask(self.client()?, build, &params, None)?,
                Countable::Report(path) => read_saved(path)?,
                Countable::Files(path) => base_of_files(path, report)?,
            };
            named.push(NamedReport { name: base.name(), report });
        }
        let all: Vec<_> =
            named.iter().map(|NamedReport { name, report }| Base { name, report }).collect();
        let mut comparison =
            Comparison::new(report, &all, self.patch.as_ref().map(|(patch, _)| patch))?;
        if let Some(build) =
            bases.first().and_then(Countable::build).filter(|_| !comparison.lost.is_empty())
        {
            params.selection.at = Some(named[0].report.position);
            let query = params.selection.add_to(Query::default(), "").with("by", by);
            let lines = serde_json::to_vec(&comparison.lost_in_base())
                .map_err(failed("encode the lost lines"))?;
            match self
                .client()?
                .post(&build_route(build, format_args!("/tests{query}")), lines.into())
            {
                Ok(tests) => comparison.name_tests(tests),
                Err(problem) => comparison.lack_tests(problem)?,
            }
        }
        Ok(comparison)
    }
}

fn paths_of(report: &CoverageReport) -> BTreeSet<String> {
    report.files.iter().map(|file| file.path.clone()).collect()
}

/// A base has its text only if it was compiled in a checkout of its own, which has not changed since.
fn base_of_files(path: &Path, newer: &CoverageReport) -> Result<CoverageReport> {
    let mut base = count_files(path, newer.settings.branches)?;
    let (roots, compiled) = (Roots::between(&newer.files, &base.files), CompileTime::of(path));
    let top =
        newer.files.first().and_then(|file| file.path.strip_suffix(&file.name)).unwrap_or_default();
    let [own, other] = [format!("{top}{}", roots.own), roots.other]
        .map(|root| resolve(Path::new("/"), &root).filter(|_| !root.is_empty()));
    let Some(checkout) = other.filter(|other| Some(other) != own.as_ref()) else { return Ok(base) };
    let tree = (!top.is_empty() && roots.own.is_empty())
        .then(|| read_sources(&checkout, &paths_of(&base), &mut Vec::new()).ok());
    match tree
        .flatten()
        .filter(|tree| tree.found.iter().all(|found| compiled.is_after(&found.place)))
    {
        Some(tree) => {
            let mut sources = tree.into_sources();
            sources.settings = CoverageParams::for_base(&newer.settings).settings();
            sources.narrow(&mut base, None)?;
        }
        None => drop(compiled.hash_texts(&mut base, None)),
    }
    Ok(base)
}
