mod rows;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{Code, Problem, Warning, counted, failed_at, grouped, percent};
use arcsum_profile::UnitCounts;
use clap::Args;
use serde::Serialize;

use self::rows::{Row, Rows};
use crate::Result;
use crate::args::min_match::{falls_short, percentage};
use crate::input::dumps::DataPlace;
use crate::input::receipts::RECEIPT_EXTENSION;
use crate::ui::console::{Console, table};

const MOST_ROWS: usize = 20;

#[derive(Args)]
#[command(
    after_help = "First compile through `arcsum cc --profile`, or with the pulled flags and -fdump-ipa-profile."
)]
pub(crate) struct Audit {
    /// The build directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Exit with 1 if less than this share of the functions had measured counts
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_match: Option<f64>,
    /// For the flat layout, the directory of the .gcda files, which tell what was inferred
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// List every function, not only the first few that had guesses
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Report {
    /// The share of the functions that had measured counts.
    matched_share: f64,
    /// This includes the inferred functions and those that never ran.
    measured: u64,
    inferred: u64,
    never_ran: u64,
    guessed: u64,
    dumps: u64,
    /// Those with guesses first, and among each kind the most called and then the largest.
    functions: Vec<Row>,
    warnings: Vec<Warning>,
}

fn word_for(counts: UnitCounts) -> &'static str {
    match counts {
        UnitCounts::Guessed => "guessed",
        UnitCounts::Inferred => "inferred",
        UnitCounts::Measured => "measured",
        UnitCounts::NeverRan => "never ran",
    }
}

impl Audit {
    pub(crate) fn run(self, console: Console) -> Result<ExitCode> {
        let report = self.read()?;
        console.warnings(&report.warnings);
        console.result_lines(&report, || self.describe(&report))?;
        let has_receipt =
            |row: &Row| row.dump.as_ref().is_some_and(|file| file.ends_with(RECEIPT_EXTENSION));
        let hint = if report.measured == 0 && report.functions.iter().any(has_receipt) {
            "give `arcsum cc` a bundle of this program, trained with the same options, such as -O2"
        } else if report.measured == 0 {
            "GCC found no profile. Compile with the flags that `arcsum pull` printed, and see that the build does not delete the pulled .gcda files: --layout flat keeps them out of its way"
        } else {
            "these are new, changed or untrained: train this commit, and make a new bundle or pull with --for. Inline code of the C++ library's own templates, such as std::string, never has a profile"
        };
        let what = "of the functions were compiled from measured counts";
        if let Some(problem) = falls_short(report.matched_share, self.min_match, what, hint) {
            console.error(&problem);
            return Ok(ExitCode::FAILURE);
        }
        if report.guessed > 0 {
            console.hint(format_args!("hint: {hint}"));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self) -> Result<Report> {
        if let Some(flat) = &self.profile {
            flat.read_dir().map_err(failed_at("read", flat))?;
        }
        let place = DataPlace { build: &self.directory, flat: self.profile.as_deref() };
        let Rows { mut functions, files, warnings } = Rows::read(place)?;
        if functions.is_empty() {
            let which = if files == 0 { "no dump of" } else { "no function in the dumps of" };
            return Err(Problem::new(
                Code::NoData,
                format!(
                    "{} holds {which} -fdump-ipa-profile or `arcsum cc`",
                    self.directory.display()
                ),
                "compile again through `arcsum cc --profile`, or with -fdump-ipa-profile and the flags that `arcsum pull` printed; without -fprofile-use GCC writes no such dump",
            ));
        }
        functions.sort_by_key(|row| (row.counts, Reverse(row.calls), Reverse(row.blocks)));
        let number = |counts| functions.iter().filter(|row| row.counts == counts).count() as u64;
        let measured = functions.len() as u64 - number(UnitCounts::Guessed);
        Ok(Report {
            matched_share: measured as f64 / functions.len() as f64,
            measured,
            inferred: number(UnitCounts::Inferred),
            never_ran: number(UnitCounts::NeverRan),
            guessed: number(UnitCounts::Guessed),
            dumps: files,
            functions,
            warnings,
        })
    }

    fn describe(&self, report: &Report) -> Vec<String> {
        let mut lines = vec![format!(
            "{} of {} ({}) {} compiled from measured counts, and {} from guesses.",
            grouped(report.measured),
            counted(report.functions.len(), "function"),
            percent(report.matched_share),
            if report.measured == 1 { "was" } else { "were" },
            grouped(report.guessed),
        )];
        if report.measured > 0 {
            lines.push(format!(
                "With counts: {} from training, {} inferred from an earlier version, {} never run.",
                grouped(report.measured - report.inferred - report.never_ran),
                grouped(report.inferred),
                grouped(report.never_ran),
            ));
        }
        let guessed = report.guessed as usize;
        let shown = if self.all { report.functions.len() } else { guessed.min(MOST_ROWS) };
        if shown > 0 {
            let rows = report.functions[..shown].iter().map(|row| {
                let name = if row.name.is_empty() { "(not named by this GCC)" } else { &row.name };
                [
                    word_for(row.counts).into(),
                    // Not every dump shows calls, so none seen is not none made.
                    if row.calls == 0 { "-".into() } else { grouped(row.calls) },
                    grouped(row.blocks.into()),
                    row.dump.clone().unwrap_or("(none)".into()),
                    name.into(),
                ]
            });
            lines.push(String::new());
            lines.extend(table(["COUNTS", ">CALLS", ">BLOCKS", "FROM", "FUNCTION"], rows));
        }
        if shown < guessed {
            lines.push(format!(
                "and {} more with guesses; --all lists them",
                grouped((guessed - shown) as u64)
            ));
        }
        lines
    }
}
