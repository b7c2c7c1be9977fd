use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{
    BranchKind, Code, CoverageParams, CoverageSettings, Label, Problem, SETTINGS_FILE, Selection,
    failed, failed_at,
};
use arcsum_coverage::{Comparison, Format, Globs, Patch, failed_gates};
use arcsum_runner::files::is_stdin;
use bytes::Bytes;
use clap::{Args, ValueEnum};

use crate::Result;
use crate::args::connection::Connection;
use crate::args::min_match::percentage;
use crate::args::selecting::Selecting;
use crate::input::counted::Countable;
use crate::input::git_diff::diff_since;
use crate::input::named::{parse_patch, read_patch};
use crate::input::reporting::{Reported, Reporter};
use crate::input::settings::{find_top_of_sources, read_settings_file};
use crate::output::files::write_named;
use crate::output::site::write_pages;
use crate::ui::console::Console;
use crate::ui::coverage_table::{summary, whole_text};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Form {
    Text,
    Lcov,
    Lcov2,
    Cobertura,
    Html,
    Markdown,
    Badge,
}

#[derive(Args)]
#[command(
    after_help = "The table [coverage] of .arcsum.toml, at the top of the sources, takes the options that choose and gate."
)]
pub(crate) struct Coverage {
    /// PROJECT/NAME, or a directory or archive of .gcno and .gcda files, which needs no server; several are added up
    #[arg(required = true, value_name = "BUILD|DIR")]
    subjects: Vec<PathBuf>,
    /// What to write; --json has everything
    #[arg(long, value_enum, default_value = "text")]
    format: Form,
    /// Write the report here, and only its summary to standard output; for html, a directory
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Report only the files under this directory, and honour their markers and settings
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
    /// Take the settings from here, and not from .arcsum.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// List the unchanged lines that ran in each such base and no longer do
    #[arg(long = "base", value_name = "BUILD|DIR|REPORT.json", help_heading = "Changes")]
    bases: Vec<PathBuf>,
    /// The label that names the tests of a lost line [default: test]
    #[arg(long, value_name = "KEY", requires = "bases", help_heading = "Changes")]
    by: Option<String>,
    /// Report the lines that this unified diff changes; - is standard input
    #[arg(long, value_name = "FILE", help_heading = "Changes")]
    patch: Option<PathBuf>,
    /// The same, for what git says has changed since the merge base with this revision
    #[arg(long, value_name = "REVISION", conflicts_with = "patch", help_heading = "Changes")]
    diff: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// Fail unless a selected upload has this label
    #[arg(long, value_name = "K=V", help_heading = "Gates")]
    expect: Vec<Label>,
    #[command(flatten)]
    selection: Selecting,
}

#[derive(Args, Clone)]
struct Settings {
    /// Only the files that match, such as src or '*.c'
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// None of the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// None of the lines that match, such as '^\s*assert\('
    #[arg(long, value_name = "REGEX")]
    exclude_lines: Vec<String>,
    /// All that gcov counts, or without those for exceptions and their cleanup [default: all]
    #[arg(long, value_name = "all|source")]
    branches: Option<BranchKind>,
    /// Exit with 1 if less than this share of the lines ran, or of the patch's lines
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = "Gates")]
    fail_under: Option<f64>,
    /// The same for branches
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = "Gates")]
    fail_under_branches: Option<f64>,
    /// The same for functions
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = "Gates")]
    fail_under_functions: Option<f64>,
    /// Exit with 1 if more lines than this are lost against the base
    #[arg(long, value_name = "N", requires = "bases", help_heading = "Gates")]
    max_lost: Option<u64>,
    /// Exit with 1 if the patch is empty, or adds code that no object has
    #[arg(long, help_heading = "Gates")]
    strict: bool,
}

impl From<Settings> for CoverageSettings {
    fn from(given: Settings) -> Self {
        let mut settings = Self::default();
        (settings.include, settings.exclude) = (given.include, given.exclude);
        (settings.exclude_lines, settings.branches) = (given.exclude_lines, given.branches);
        settings.fail_under = given.fail_under;
        settings.fail_under_branches = given.fail_under_branches;
        settings.fail_under_functions = given.fail_under_functions;
        (settings.max_lost, settings.strict) = (given.max_lost, given.strict);
        settings
    }
}

fn misuse(detail: impl Into<String>, hint: &str) -> Result<()> {
    Err(Problem::new(Code::BadRequest, detail, hint))
}

impl Coverage {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let subjects =
            self.subjects.iter().map(|it| Countable::of(it)).collect::<Result<Vec<_>>>()?;
        let bases = self.bases.iter().map(|it| Countable::of(it)).collect::<Result<Vec<_>>>()?;
        self.check_options(&subjects, &bases, console)?;
        let mut reporter = self.reporter(&subjects, connection, console)?;
        let reported = reporter.report(&subjects)?;
        let comparison = (!bases.is_empty())
            .then(|| reporter.compare(&reported.report, &bases, self.by.as_deref()));
        let comparison = comparison.transpose()?;
        console.warnings(&reported.report.warnings);
        comparison.iter().for_each(|comparison| console.warnings(&comparison.warnings));
        let failed = failed_gates(&reported.report, comparison.as_ref());
        self.write(&subjects, reported, comparison, console)?;
        failed.iter().for_each(|problem| console.error(problem));
        Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn output_path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| !is_stdin(path))
    }

    fn check_options(
        &self,
        subjects: &[Countable<'_>],
        bases: &[Countable<'_>],
        console: Console,
    ) -> Result<()> {
        let has_build = |all: &[Countable<'_>]| all.iter().any(|it| it.build().is_some());
        let selects = Selection::from(self.selection.clone()) != Selection::default();
        let mut places: Vec<_> =
            self.subjects.iter().map(|it| it.canonicalize().unwrap_or(it.clone())).collect();
        places.sort();
        if self.format == Form::Html && self.output_path().is_none() {
            misuse("--format html writes several files", "name a directory for them with --output")
        } else if console.json && self.format != Form::Text && self.output_path().is_none() {
            misuse(
                "--json and --format both want standard output",
                "give --output for the report, or leave one out",
            )
        } else if !has_build(subjects)
            && (!self.expect.is_empty() || (selects && !has_build(bases)))
        {
            misuse(
                "a directory has no uploads to select or expect",
                "name a build, or leave those options out",
            )
        } else if let Some(pair) = places.windows(2).find(|pair| pair[1].starts_with(&pair[0])) {
            misuse(
                format!("{} is named twice, so its runs would count twice", pair[1].display()),
                "name each build or directory once",
            )
        } else {
            Globs::new(&self.settings.include, &self.settings.exclude).map(drop)
        }
    }

    fn reporter<'a>(
        &self,
        subjects: &[Countable<'_>],
        connection: &'a Connection,
        console: Console,
    ) -> Result<Reporter<'a>> {
        let sources = self.sources.clone().or_else(|| {
            subjects.iter().find_map(|subject| match subject {
                Countable::Files(path) => find_top_of_sources(path),
                _ => None,
            })
        });
        let of_sources =
            sources.as_ref().map(|top| top.join(SETTINGS_FILE)).filter(|file| file.exists());
        let from_file =
            self.config.clone().or(of_sources).map(|file| read_settings_file(&file)).transpose()?;
        let mut params = CoverageParams::default();
        (params.selection, params.expect) = (self.selection.clone().into(), self.expect.clone());
        params.without_settings = self.config.is_some();
        Ok(Reporter {
            connection,
            console,
            client: Default::default(),
            params,
            settings: CoverageSettings::from(self.settings.clone())
                .over(&from_file.unwrap_or_default()),
            patch: self.read_patch(sources.as_deref())?,
            sources,
            is_compared: !self.bases.is_empty() || (console.json && self.format == Form::Text),
            shows_text: self.format == Form::Html,
        })
    }

    fn read_patch(&self, sources: Option<&Path>) -> Result<Option<(Patch, Bytes)>> {
        let Some(revision) = &self.diff else {
            return self.patch.as_deref().map(read_patch).transpose();
        };
        parse_patch(diff_since(revision, sources.unwrap_or(Path::new(".")))?, "git's diff")
            .map(Some)
    }

    fn write(
        &self,
        subjects: &[Countable<'_>],
        mut reported: Reported,
        comparison: Option<Comparison>,
        console: Console,
    ) -> Result<()> {
        let summary = summary(&reported.report, comparison.as_ref());
        let format = match self.format {
            Form::Lcov => Some(Format::Lcov),
            Form::Lcov2 => Some(Format::Lcov2),
            Form::Cobertura => Some(Format::Cobertura),
            Form::Markdown => Some(Format::Markdown),
            Form::Badge => Some(Format::Badge),
            Form::Text | Form::Html => None,
        };
        let mut bytes = match (format, self.output_path()) {
            (Some(format), _) => {
                if subjects.iter().any(|subject| subject.build().is_some()) {
                    name_for_this_machine(&mut reported);
                }
                Some(format.write_file(&reported.report, comparison.as_ref()))
            }
            (None, Some(directory)) if self.format == Form::Html => {
                let title = Vec::from_iter(subjects.iter().map(Countable::name)).join(", ");
                write_pages(directory, &title, &reported, comparison.as_ref()).map(|()| None)?
            }
            _ if console.json => None,
            _ => Some((whole_text(&reported.report, comparison.as_ref()).join("\n") + "\n").into()),
        };
        let mut report = reported.report;
        comparison.into_iter().for_each(|comparison| comparison.add_to(&mut report));
        if console.json && self.format == Form::Text {
            bytes = Some(
                (serde_json::to_string(&report).map_err(failed("encode the report"))? + "\n")
                    .into(),
            );
        }
        let Some(path) = self.output_path() else {
            summary
                .iter()
                .filter(|_| self.format != Form::Text)
                .for_each(|line| console.hint(line));
            return console.raw(&bytes.unwrap_or_default());
        };
        if let Some(bytes) = bytes {
            write_named(path, |mut file| file.write_all(&bytes).map_err(failed_at("write", path)))?;
        }
        let mut brief = serde_json::json!({ "totals": report.totals, "patch": report.patch, "warnings": report.warnings });
        if report.base.is_some() {
            (brief["lost"], brief["gained"]) =
                (serde_json::json!(report.lost), serde_json::json!(report.gained));
        }
        console.result_lines(&brief, || summary)
    }
}

/// Sources that were registered on another machine go by their names, which a tool finds from the
/// top of a checkout.
fn name_for_this_machine(Reported { report, .. }: &mut Reported) {
    for file in &mut report.files {
        if file.path.strip_suffix(&file.name).is_some_and(|root| !Path::new(root).is_dir()) {
            file.path.clone_from(&file.name);
        }
    }
}
