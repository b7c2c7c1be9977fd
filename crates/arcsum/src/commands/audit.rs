use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arcsum_api::{
    Code, Problem, Warning, WarningCode, counted, failed_at, grouped, percent, printable,
};
use arcsum_format::Notes;
use arcsum_live::entries_under;
use arcsum_profile::{CountsUsed, DumpReader, DumpedFunction, demangle};
use arcsum_runner::files::name_of;
use clap::Args;
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;
use crate::args::min_match::{falls_short, percentage};
use crate::input::build_tree::objects_under;
use crate::ui::console::{Console, table};

const MOST_ROWS: usize = 20;

/// Of a longer line, only so many bytes at each end are read. A C++ name in its middle can take
/// gigabytes.
const END_OF_LINE: usize = 1 << 20;

#[derive(Args)]
#[command(after_help = "Compile with the pulled flags and -fdump-ipa-profile first.")]
pub(crate) struct Audit {
    /// The build directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Exit with 1 if less than this share of the functions had measured counts
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_match: Option<f64>,
    /// List every function, not only the first few that had guesses
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Report {
    /// The share of the functions that had measured counts.
    matched_share: f64,
    measured: u64,
    guessed: u64,
    dumps: u64,
    /// Those with guesses first.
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
}

/// For `x.c.074i.profile`, the path of `x.c`. The number is the pass's, and varies with the version.
fn unit_of(dump: &Path) -> Option<PathBuf> {
    let numbered =
        dump.file_stem().filter(|_| dump.extension().is_some_and(|last| last == "profile"))?;
    let pass = Path::new(numbered).extension()?.to_str()?.strip_suffix('i')?;
    pass.parse::<u32>().is_ok().then(|| dump.with_extension("").with_extension(""))
}

fn read_dump(path: &Path) -> io::Result<Vec<DumpedFunction>> {
    let (mut file, mut line, mut reader) =
        (BufReader::new(File::open(path)?), Vec::new(), DumpReader::default());
    while file.by_ref().take(END_OF_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") {
            reader.read_line(&line);
            line.clear();
        } else if line.len() > 2 * END_OF_LINE {
            line.drain(END_OF_LINE..line.len() - END_OF_LINE);
        }
    }
    reader.read_line(&line);
    Ok(reader.finish())
}

fn unsure_warning(functions: usize) -> Option<Warning> {
    let detail = format!(
        "{} with only zeros counted as measured, but this GCC's dumps look the same for a function that the profile lacks; `arcsum check --for` tells the two apart",
        counted(functions, "function")
    );
    (functions > 0).then(|| Warning::new(WarningCode::UnclearDump, detail))
}

/// The objects that have no dump.
struct Undumped {
    objects: Vec<PathBuf>,
    /// The symbols of those that were trained, and so should have had one.
    functions: Vec<Vec<u8>>,
}

impl Undumped {
    /// The dump of `x.o` is named after `x`, with or without the source's extension.
    fn find(directory: &Path, dumps: &[PathBuf]) -> Self {
        let units = dumps.iter().filter_map(|dump| unit_of(dump));
        let dumped: HashSet<_> = units.flat_map(|unit| [unit.with_extension(""), unit]).collect();
        let mut objects = objects_under(directory);
        objects.retain(|object| !dumped.contains(&object.with_extension("")));
        // With -dumpdir, an object's functions are counted already from a dump in another place.
        let names_elsewhere: HashSet<_> = dumped
            .iter()
            .filter(|unit| {
                !unit.with_extension("o").exists() && !unit.with_added_extension("o").exists()
            })
            .filter_map(|unit| unit.file_name())
            .collect();
        let mut functions = Vec::new();
        for object in &objects {
            if !object.file_stem().is_some_and(|name| names_elsewhere.contains(name))
                && let Ok(bytes) = std::fs::read(object.with_extension("gcno"))
                && let Ok(notes) = Notes::parse(&bytes)
            {
                functions.extend(notes.functions.into_iter().map(|function| function.name));
            }
        }
        Self { objects, functions }
    }

    fn warning(&self) -> Option<Warning> {
        let counted_as = match self.functions.len() {
            0 => "so that code is not in these figures".into(),
            known => format!(
                "so the {} that their notes name count as guessed",
                counted(known, "function")
            ),
        };
        let detail = format!(
            "no dump is beside {}, such as {}, {counted_as}. They were assembled, or compiled without -fprofile-use or -fdump-ipa-profile",
            counted(self.objects.len(), "object"),
            self.objects.first()?.display(),
        );
        Some(Warning::new(WarningCode::ObjectsWithoutDump, detail))
    }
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
        let read = dumps.par_iter().map(|path| read_dump(path).map_err(failed_at("read", path)));
        let (mut functions, mut unsure) = (Vec::new(), 0);
        for (path, dumped) in dumps.iter().zip(read.collect::<Result<Vec<_>>>()?) {
            unsure += dumped
                .iter()
                .filter(|function| function.counts == CountsUsed::ZerosOrGuessed)
                .count();
            functions.extend(dumped.into_iter().map(|function| Row {
                name: function.name,
                symbol: function.symbol,
                dump: Some(relative(path).to_string()),
                has_profile: function.counts != CountsUsed::Guessed,
            }));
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
        }));
        functions.sort_by_key(|function| function.has_profile);
        let guessed = functions.partition_point(|function| !function.has_profile);
        let measured = functions.len() - guessed;
        Ok(Report {
            matched_share: measured as f64 / functions.len() as f64,
            measured: measured as u64,
            guessed: guessed as u64,
            dumps: dumps.len() as u64,
            functions,
            warnings: undumped.warning().into_iter().chain(unsure_warning(unsure)).collect(),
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
        let guessed = report.guessed as usize;
        let shown = if self.all { report.functions.len() } else { guessed.min(MOST_ROWS) };
        if shown > 0 {
            let rows = report.functions[..shown].iter().map(|row| {
                let name = if row.name.is_empty() { "(not named by this GCC)" } else { &row.name };
                [
                    if row.has_profile { "measured" } else { "guessed" }.into(),
                    row.dump.clone().unwrap_or("(none)".into()),
                    name.into(),
                ]
            });
            lines.push(String::new());
            lines.extend(table(["COUNTS", "DUMP", "FUNCTION"], rows));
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
