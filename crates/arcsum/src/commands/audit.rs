use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{
    Code, Problem, Warning, WarningCode, counted, failed_at, grouped, percent, printable,
};
use arcsum_live::entries_under;
use arcsum_profile::{CountsUsed, DumpedFunction, demangle};
use arcsum_runner::files::name_of;
use clap::Args;
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;
use crate::args::min_match::{falls_short, percentage};
use crate::input::dumps::{DataPlace, Dump, Undumped, read_dump, unit_of};
use crate::ui::console::{Console, table};

const MOST_ROWS: usize = 20;

#[derive(Args)]
#[command(after_help = "Compile with the pulled flags and -fdump-ipa-profile first.")]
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

#[derive(Serialize)]
struct Row {
    name: String,
    symbol: String,
    /// Relative to the directory. Null if the function is known only from its notes.
    dump: Option<String>,
    has_profile: bool,
    counts: Counts,
    /// How often code with counts calls it directly.
    calls: u64,
    /// 0 if it has no dump.
    blocks: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Counts {
    Guessed,
    Inferred,
    Measured,
    NeverRan,
}

impl Counts {
    fn of(function: &DumpedFunction, dump: &Dump) -> Self {
        match function.counts {
            CountsUsed::Guessed => Self::Guessed,
            _ if function.ident.is_some_and(|ident| dump.inferred.contains(&ident)) => {
                Self::Inferred
            }
            _ if function.ran => Self::Measured,
            _ => Self::NeverRan,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Guessed => "guessed",
            Self::Inferred => "inferred",
            Self::Measured => "measured",
            Self::NeverRan => "never ran",
        }
    }
}

/// By symbol, the calls of functions that the caller's own unit does not have.
fn calls_between(dumps: &[Dump]) -> HashMap<&str, u64> {
    let mut between = HashMap::<_, u64>::new();
    for dump in dumps {
        for (symbol, &calls) in &dump.unit.calls_of_others {
            let sum = between.entry(symbol.as_str()).or_default();
            *sum = sum.saturating_add(calls);
        }
    }
    between
}

fn unsure_warning(functions: usize) -> Option<Warning> {
    let detail = format!(
        "{} with only zeros counted as measured, but this GCC's dumps look the same for a function that the profile lacks; `arcsum check --for` tells the two apart",
        counted(functions, "function")
    );
    (functions > 0).then(|| Warning::new(WarningCode::UnclearDump, detail))
}

fn hidden_zeros_warning(dumps: &[Dump]) -> Option<Warning> {
    let detail = "value profiles were off, and the .gcda files were not found. If the build had -fprofile-partial-training, functions that never ran count as guessed here; give --profile with the directory of a flat layout";
    dumps
        .iter()
        .any(|dump| dump.may_hide_zeros)
        .then(|| Warning::new(WarningCode::UnclearDump, detail))
}

impl Audit {
    pub(crate) fn run(self, console: Console) -> Result<ExitCode> {
        let report = self.read()?;
        console.warnings(&report.warnings);
        console.result_lines(&report, || self.describe(&report))?;
        let hint = if report.measured == 0 {
            "GCC found no profile. Compile with the flags that `arcsum pull` printed, and see that the build does not delete the pulled .gcda files: --layout flat keeps them out of its way"
        } else {
            "`arcsum objects BUILD --without-data` lists what never ran; for other source or paths, pull with --for. Inline code of the C++ library's own templates, such as std::string, never has a profile"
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
        let relative = |path: &Path| name_of(path.strip_prefix(&self.directory).unwrap_or(path));
        let paths = entries_under(&self.directory)?.into_iter().map(|entry| entry.into_path());
        let dumps: Vec<_> = paths
            .filter(|path| {
                unit_of(path).is_some() && path.is_file() && !relative(path).is_compiler_probe()
            })
            .collect();
        if let Some(flat) = &self.profile {
            flat.read_dir().map_err(failed_at("read", flat))?;
        }
        let place = DataPlace { build: &self.directory, flat: self.profile.as_deref() };
        let read =
            dumps.par_iter().map(|path| read_dump(path, place).map_err(failed_at("read", path)));
        let read = read.collect::<Result<Vec<_>>>()?;
        let between = calls_between(&read);
        let calls_from_others = |symbol: &str| between.get(symbol).copied().unwrap_or(0);
        let (mut functions, mut unsure) = (Vec::new(), 0);
        for (path, dump) in dumps.iter().zip(&read) {
            for function in &dump.unit.functions {
                unsure += usize::from(function.counts == CountsUsed::ZerosOrGuessed);
                let from_others =
                    function.public_symbols.iter().map(|symbol| calls_from_others(symbol));
                functions.push(Row {
                    name: function.name.clone(),
                    symbol: function.symbol.clone(),
                    dump: Some(relative(path).to_string()),
                    has_profile: function.counts != CountsUsed::Guessed,
                    counts: Counts::of(function, dump),
                    calls: from_others.fold(function.calls, u64::saturating_add),
                    blocks: function.blocks,
                });
            }
        }
        if functions.is_empty() {
            let which = if dumps.is_empty() { "no dump of" } else { "no function in the dumps of" };
            return Err(Problem::new(
                Code::NoData,
                format!("{} holds {which} -fdump-ipa-profile", self.directory.display()),
                "compile again with -fdump-ipa-profile and the flags that `arcsum pull` printed; without -fprofile-use GCC writes no such dump",
            ));
        }
        let undumped = Undumped::find(&self.directory, &dumps);
        functions.extend(undumped.functions.iter().map(|symbol| Row {
            name: demangle(symbol),
            symbol: printable(symbol),
            dump: None,
            has_profile: false,
            counts: Counts::Guessed,
            calls: calls_from_others(&printable(symbol)),
            blocks: 0,
        }));
        functions.sort_by_key(|row| (row.counts, Reverse(row.calls), Reverse(row.blocks)));
        let number = |counts| functions.iter().filter(|row| row.counts == counts).count() as u64;
        let measured = functions.len() as u64 - number(Counts::Guessed);
        Ok(Report {
            matched_share: measured as f64 / functions.len() as f64,
            measured,
            inferred: number(Counts::Inferred),
            never_ran: number(Counts::NeverRan),
            guessed: number(Counts::Guessed),
            dumps: dumps.len() as u64,
            functions,
            warnings: [undumped.warning(), unsure_warning(unsure), hidden_zeros_warning(&read)]
                .into_iter()
                .flatten()
                .collect(),
        })
    }

    fn describe(&self, report: &Report) -> Vec<String> {
        let mut lines = vec![format!(
            "{} of {} ({}) were compiled from measured counts, and {} from guesses.",
            grouped(report.measured),
            counted(report.functions.len(), "function"),
            percent(report.matched_share),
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
                    row.counts.word().into(),
                    grouped(row.calls),
                    grouped(row.blocks.into()),
                    row.dump.clone().unwrap_or("(none)".into()),
                    name.into(),
                ]
            });
            lines.push(String::new());
            lines.extend(table(["COUNTS", ">CALLS", ">BLOCKS", "DUMP", "FUNCTION"], rows));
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
