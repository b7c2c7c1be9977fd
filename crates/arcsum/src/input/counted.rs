//! The coverage of one thing that the command line names: a build, a directory or a saved report.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use arcsum_api::{
    BranchKind, BuildName, Code, CoverageParams, CoverageReport, Wanted, Warning, WarningCode,
    counted, failed_at,
};
use arcsum_coverage::{SourceFile, count_with, hash_text, is_report, read_report};
use arcsum_profile::{Catalog, LocalMerge, LocalUpload, refuse_upload, with_estimates};
use arcsum_runner::client::{Client, build_route};
use arcsum_runner::files::{Listing, name_of, read_all};
use bytes::Bytes;

use crate::Result;
use crate::input::named::BuildOrPath;
use crate::input::source_tree::{SourceTree, resolve};

pub(crate) enum Countable<'a> {
    Build(BuildName),
    /// A directory or an archive of notes and data.
    Files(&'a Path),
    Report(&'a Path),
}

impl<'a> Countable<'a> {
    pub(crate) fn of(argument: &'a Path) -> Result<Self> {
        let starts_as_report = |path: &Path| {
            let mut start = Vec::new();
            fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
                && is_report(&start)
        };
        let is_json = argument.extension().is_some_and(|extension| extension == "json");
        Ok(match BuildOrPath::of(argument) {
            // Even if it is missing, and looks like the name of a build.
            _ if is_json && !argument.is_dir() => Self::Report(argument),
            Ok(BuildOrPath::Path(path)) if path.is_file() && starts_as_report(path) => {
                Self::Report(path)
            }
            Ok(BuildOrPath::Path(path)) => Self::Files(path),
            Ok(BuildOrPath::Build(build)) => Self::Build(build),
            Err(problem) => return Err(problem),
        })
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Build(build) => build.to_string(),
            Self::Files(path) | Self::Report(path) => name_of(path).to_string(),
        }
    }

    pub(crate) fn directory(&self) -> Option<&'a Path> {
        if let Self::Files(path) = self { Some(path) } else { None }
    }

    pub(crate) fn build(&self) -> Option<&BuildName> {
        if let Self::Build(build) = self { Some(build) } else { None }
    }
}

pub(crate) fn ask(
    client: &Client,
    build: &BuildName,
    params: &CoverageParams,
    patch: Option<Bytes>,
) -> Result<CoverageReport> {
    let route = build_route(build, format_args!("/coverage.json{}", params.to_query()));
    let answer = match patch {
        Some(patch) => client.post(&route, patch),
        None => client.get(&route),
    };
    answer.map_err(|mut problem| {
        if problem.code == Code::BuildNotFound {
            problem.detail += ", and no such directory";
        }
        problem
    })
}

pub(crate) fn read_saved(path: &Path) -> Result<CoverageReport> {
    read_report(&fs::read(path).map_err(failed_at("read", path))?).map_err(|mut problem| {
        problem.detail = format!("{}: {problem}", path.display());
        problem
    })
}

pub(crate) fn count_files(path: &Path, branches: Option<BranchKind>) -> Result<CoverageReport> {
    let notes = read_all(path, Wanted::Notes)?.files;
    let (catalog, mut warnings) = Catalog::from_files(&notes)?;
    let data = Listing::of(path, Path::new(""), Wanted::Data)?.read(Wanted::Data)?.found;
    let estimates = with_estimates(Vec::new(), &data.files);
    if !estimates.is_empty() {
        return Err(refuse_upload(estimates, 0));
    }
    let mut merge = LocalMerge::new(Some(&catalog));
    if data.files.is_empty() {
        warnings.push(Warning::new(
            WarningCode::NoUploads,
            format!("{} has no .gcda files, so nothing has run", path.display()),
        ));
    } else {
        let added = merge.add(LocalUpload::read(&data.files, Some(&catalog))?);
        warnings.extend(added.map_err(|mut problem| {
            problem.hint = "a .gcda file from before the last compilation counts for nothing: delete it, and run the tests again".into();
            problem
        })?);
    }
    let mut report = count_with(&merge.entries(), &notes, branches.unwrap_or_default());
    (report.runs, report.settings.branches) = (merge.runs(), branches);
    report.warnings.splice(..0, warnings.into_iter().chain(data.warnings));
    Ok(report)
}

/// When the last notes in a directory were written.
pub(crate) struct CompileTime(Option<SystemTime>);

impl CompileTime {
    pub(crate) fn of(path: &Path) -> Self {
        let listed = Listing::of(path, Path::new(""), Wanted::Notes).ok().filter(|_| path.is_dir());
        let notes = listed.into_iter().flat_map(|listed| listed.files);
        Self(notes.filter_map(|file| file.path.metadata().ok()?.modified().ok()).max())
    }

    pub(crate) fn of_all<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        Self(paths.filter_map(|path| Self::of(path).0).max())
    }

    /// A checkout that was made after the notes, as in a later job of a pipeline, says nothing by its times.
    pub(crate) fn warn_of_later_edits(&self, tree: &SourceTree) -> Option<Warning> {
        let later: Vec<_> =
            tree.found.iter().filter(|found| !self.is_after(&found.place)).collect();
        let (first, compiled) = later.first().zip(self.0)?;
        let was_there = || {
            Path::new(&tree.directory)
                .metadata()
                .and_then(|it| it.created())
                .is_ok_and(|made| made < compiled)
        };
        let is_where_compiled =
            resolve(Path::new("/"), &first.file.path).as_ref() == Some(&first.place);
        let detail = format!(
            "{} changed after the last compilation, such as {}, so the counts may be on the wrong lines. Build and test again",
            counted(later.len(), "source file"),
            first.file.name
        );
        (is_where_compiled && (later.len() < tree.found.len() || (later.len() == 1 && was_there())))
            .then(|| Warning::new(WarningCode::SourcesDiffer, detail))
    }

    /// Whether a source file can still be as it was compiled.
    pub(crate) fn is_after(&self, source: &Path) -> bool {
        let modified =
            source.metadata().ok().filter(fs::Metadata::is_file).and_then(|it| it.modified().ok());
        modified.zip(self.0).is_some_and(|(modified, compiled)| modified <= compiled)
    }

    /// Notes the text of each file that lies unchanged where it was compiled. Returns those under `shown_under`.
    pub(crate) fn hash_texts(
        &self,
        report: &mut CoverageReport,
        shown_under: Option<&Path>,
    ) -> Vec<SourceFile> {
        let mut texts = Vec::new();
        for file in report.files.iter_mut().filter(|file| file.path.starts_with('/')) {
            let Some(place) =
                resolve(Path::new("/"), &file.path).filter(|place| self.is_after(place))
            else {
                continue;
            };
            let Ok(text) = fs::read(&place) else { continue };
            hash_text(file, &text);
            if shown_under.is_some_and(|directory| place.starts_with(directory)) {
                texts.push(SourceFile { path: file.path.clone(), name: file.name.clone(), text });
            }
        }
        texts
    }
}
