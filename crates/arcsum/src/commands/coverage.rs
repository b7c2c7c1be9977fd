use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{
    Code, CoverageParams, CoverageReport, Label, Problem, Selection, Wanted, Warning, WarningCode,
    counted, percent,
};
use arcsum_coverage::{Format, Globs, count, keep_sources};
use arcsum_profile::{Catalog, LocalMerge, LocalUpload, refuse_upload, with_estimates};
use clap::{Args, ValueEnum};

use crate::Result;
use crate::client::{Connection, build_route};
use crate::console::{Console, failed, failed_at};
use crate::coverage_table::{coverage_table, patch_lines, share_of_lines};
use crate::inputs::{BuildOrPath, Listing, is_stdin, read_all, read_patch};
use crate::min_match::percentage;
use crate::output::Draft;
use crate::selecting::Selecting;
use crate::source_tree::read_sources;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Form {
    Text,
    Lcov,
    Cobertura,
}

#[derive(Args)]
pub(crate) struct Coverage {
    /// PROJECT/NAME, or a directory or archive of .gcno and .gcda files, which needs no server
    #[arg(value_name = "BUILD|DIR")]
    subject: PathBuf,
    /// What to write; --json is a fourth form
    #[arg(long, value_enum, default_value = "text")]
    format: Form,
    /// Write the report here, and only its summary to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Report only the files under this directory, and honour their exclusion markers
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
    /// Only the files that match, such as src or '*.c'
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// None of the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Report the lines that this unified diff changes; - is standard input
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Exit with 1 if less than this share of the lines ran, or of the patch's lines
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under: Option<f64>,
    /// Fail unless a selected upload has this label
    #[arg(long, value_name = "K=V")]
    expect: Vec<Label>,
    #[command(flatten)]
    selection: Selecting,
}

impl Coverage {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let globs = Globs::new(&self.include, &self.exclude)?;
        let patch = self.patch.as_deref().map(read_patch).transpose()?;
        let mut params = CoverageParams::default();
        (params.selection, params.expect) =
            (Selection::from(self.selection.clone()), self.expect.clone());
        let mut report: CoverageReport = match BuildOrPath::of(&self.subject)? {
            BuildOrPath::Build(build) => connection
                .client(console)?
                .get(&build_route(&build, format_args!("/coverage.json{}", params.to_query())))?,
            BuildOrPath::Path(path) if params == CoverageParams::default() => {
                count_directory(path)?
            }
            BuildOrPath::Path(_) => {
                return Err(Problem::new(
                    Code::BadRequest,
                    "a directory has no uploads to select or expect",
                    "name a build, or leave those options out",
                ));
            }
        };
        if let Some(directory) = &self.sources {
            let sources =
                read_sources(directory, report.files.iter().map(|file| file.path.as_str()))?;
            keep_sources(&mut report, &sources);
        }
        let placed = patch.as_ref().map(|(patch, _)| patch.place(&report));
        globs.apply(&mut report);
        report.patch = placed.map(|placed| placed.coverage(&report));
        console.warnings(&report.warnings);
        // Nothing would count as all, and pass any gate.
        if report.totals.lines.total == 0 {
            return Err(Problem::new(
                Code::NoData,
                "no line with code is left to report",
                "see that --include and --exclude fit the paths that are shown without them",
            ));
        }
        self.write(&report, console)?;
        if let Some(first) = report.patch.as_ref().and_then(|patch| patch.other_files.first()) {
            let others =
                counted(report.patch.as_ref().map_or(0, |patch| patch.other_files.len()), "file");
            console.hint(format_args!(
                "note: the patch also changes {others} with no code in this report, such as {first}"
            ));
        }
        let (lines, what) = report
            .patch
            .as_ref()
            .map_or((report.totals.lines, "lines"), |patch| (patch.lines, "changed lines"));
        match self.fail_under.filter(|least| lines.share() < least / 100.0) {
            None => Ok(ExitCode::SUCCESS),
            Some(least) => {
                let detail = format!(
                    "only {} of the {what} ran, and --fail-under asks for {least}%",
                    percent(lines.share())
                );
                console.error(&Problem::new(
                    Code::Failed,
                    detail,
                    "test more of them, or see with --expect that every shard has arrived",
                ));
                Ok(ExitCode::FAILURE)
            }
        }
    }

    fn write(&self, report: &CoverageReport, console: Console) -> Result<()> {
        let summary = || {
            report.patch.as_ref().map_or_else(
                || vec![format!("{}.", share_of_lines(report.totals.lines, "line"))],
                patch_lines,
            )
        };
        let text = match self.format {
            Form::Lcov => Format::Lcov.write(report),
            Form::Cobertura => Format::Cobertura.write(report),
            Form::Text if console.json => {
                serde_json::to_string(report).map_err(failed("encode the report"))? + "\n"
            }
            Form::Text => {
                report.patch.as_ref().map_or_else(|| coverage_table(report), patch_lines).join("\n")
                    + "\n"
            }
        };
        let Some(path) = self.output.as_deref().filter(|path| !is_stdin(path)) else {
            if self.format != Form::Text {
                summary().iter().for_each(|line| console.hint(line));
            }
            return console.raw(text.as_bytes());
        };
        let draft = Draft::create(path)?;
        draft.file().write_all(text.as_bytes()).map_err(failed_at("write", path))?;
        draft.close().commit()?;
        console.result_lines(&serde_json::json!({ "totals": report.totals, "patch": report.patch, "warnings": report.warnings }), summary)
    }
}

fn count_directory(path: &Path) -> Result<CoverageReport> {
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
        warnings.extend(merge.add(LocalUpload::read(&data.files, Some(&catalog))?)?);
    }
    let mut report = count(&merge.entries(), &notes);
    report.runs = merge.runs();
    report.warnings.splice(..0, warnings.into_iter().chain(data.warnings));
    Ok(report)
}
