use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{
    BuildName, Code, CoverageParams, CoverageReport, Label, Problem, Selection, Wanted, Warning,
    WarningCode, failed, failed_at,
};
use arcsum_coverage::{Format, Globs, count, narrow};
use arcsum_profile::{Catalog, LocalMerge, LocalUpload, refuse_upload, with_estimates};
use arcsum_runner::client::{Client, build_route};
use arcsum_runner::files::{Listing, is_stdin, read_all};
use bytes::Bytes;
use clap::{Args, ValueEnum};

use crate::Result;
use crate::args::connection::Connection;
use crate::args::min_match::percentage;
use crate::args::selecting::Selecting;
use crate::input::named::{BuildOrPath, read_patch};
use crate::input::source_tree::read_sources;
use crate::output::files::write_named;
use crate::ui::console::Console;
use crate::ui::coverage_table::{coverage_table, patch_lines, share_of_lines};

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
        if console.json && self.format != Form::Text && self.output.is_none() {
            return Err(Problem::new(
                Code::BadRequest,
                "--json and --format both want standard output",
                "give --output for the report, or leave one out",
            ));
        }
        let report = self.report(connection, console)?;
        console.warnings(&report.warnings);
        self.write(&report, console)?;
        let (lines, what) = report
            .patch
            .as_ref()
            .map_or((report.totals.lines, "line"), |patch| (patch.lines, "changed line"));
        match self.fail_under.filter(|least| lines.share() < least / 100.0) {
            None => Ok(ExitCode::SUCCESS),
            Some(least) => {
                let detail = format!(
                    "only {}, and --fail-under asks for {least}%",
                    share_of_lines(lines, what)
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

    fn report(&self, connection: &Connection, console: Console) -> Result<CoverageReport> {
        let globs = Globs::new(&self.include, &self.exclude)?;
        let (patch, patch_text) = self.patch.as_deref().map(read_patch).transpose()?.unzip();
        let mut params = CoverageParams::default();
        (params.selection, params.expect) =
            (Selection::from(self.selection.clone()), self.expect.clone());
        let mut report = match BuildOrPath::of(&self.subject)? {
            BuildOrPath::Build(build) if self.sources.is_none() => {
                (params.include, params.exclude) = (self.include.clone(), self.exclude.clone());
                return ask(&connection.client(console)?, &build, &params, patch_text);
            }
            BuildOrPath::Build(build) => {
                params.without_sources = true;
                ask(&connection.client(console)?, &build, &params, None)?
            }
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
        let mut sources = Vec::new();
        if let Some(directory) = &self.sources {
            let paths = report.files.iter().map(|file| file.path.clone()).collect();
            sources = read_sources(directory, &paths, &mut report.warnings)?;
        }
        narrow(&mut report, &sources, &globs, patch.as_ref()).map(|()| report)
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
        write_named(path, |mut file| {
            file.write_all(text.as_bytes()).map_err(failed_at("write", path))
        })?;
        console.result_lines(&serde_json::json!({ "totals": report.totals, "patch": report.patch, "warnings": report.warnings }), summary)
    }
}

fn ask(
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
        let added = merge.add(LocalUpload::read(&data.files, Some(&catalog))?);
        warnings.extend(added.map_err(|mut problem| {
            problem.hint = "a .gcda file from before the last compilation counts for nothing: delete it, and run the tests again".into();
            problem
        })?);
    }
    let mut report = count(&merge.entries(), &notes);
    report.runs = merge.runs();
    report.warnings.splice(..0, warnings.into_iter().chain(data.warnings));
    Ok(report)
}
