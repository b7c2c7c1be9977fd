//! Results go to stdout; progress, hints, warnings and errors go to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use arcsum_api::{FileProblem, Problem, Warning, counted, failed, printable};
use comfy_table::{CellAlignment, Table};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Problem>;

const EXIT_UNREACHABLE: u8 = 75;
const MOST_FILES_SHOWN: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct Console {
    pub(crate) json: bool,
    pub(crate) quiet: bool,
}

/// Text from a server or a file is escaped, so that it cannot steer the terminal.
fn say(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(text.to_string()));
}

impl Console {
    /// Prints `value` as JSON, or else the one line that `line` gives.
    pub(crate) fn result(
        self,
        value: &impl Serialize,
        line: impl FnOnce() -> String,
    ) -> Result<()> {
        self.result_lines(value, || vec![line()])
    }

    /// Each line is escaped, so that no name or id in it can steer the terminal or start another.
    pub(crate) fn result_lines(
        self,
        value: &impl Serialize,
        lines: impl FnOnce() -> Vec<String>,
    ) -> Result<()> {
        self.result_verbatim(value, || lines().iter().map(printable).collect::<Vec<_>>().join("\n"))
    }

    /// For text that is all our own.
    pub(crate) fn result_verbatim(
        self,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(value).map_err(failed("encode the result"))?
        } else {
            text()
        };
        self.raw((text + "\n").as_bytes())
    }

    /// A file's worth of output.
    pub(crate) fn raw(self, bytes: &[u8]) -> Result<()> {
        match io::stdout().write_all(bytes) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(failed("write the result")(error))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn hint(self, text: impl Display) {
        if !self.quiet {
            say(text);
        }
    }

    pub(crate) fn warn(self, text: impl Display) {
        say(format_args!("warning: {text}"));
    }

    pub(crate) fn warnings(self, warnings: &[Warning]) {
        warnings.iter().for_each(|warning| self.warn(&warning.detail));
    }

    pub(crate) fn files(self, files: &[FileProblem]) {
        for FileProblem { path, code, detail, .. } in files.iter().take(MOST_FILES_SHOWN) {
            say(format_args!("  {path} [{code}]: {detail}"));
        }
        if files.len() > MOST_FILES_SHOWN {
            say(format_args!(
                "  and {} more; --json lists all",
                counted(files.len() - MOST_FILES_SHOWN, "file")
            ));
        }
    }

    pub(crate) fn error(self, problem: &Problem) {
        say(format_args!("error: {}", problem.detail));
        self.files(&problem.files);
        say(format_args!("hint: {}", problem.hint));
    }

    pub(crate) fn fail(self, problem: &Problem) -> ExitCode {
        self.error(problem);
        if self.json {
            let _ = self.result(problem, String::new);
        }
        if problem.status == 503 { EXIT_UNREACHABLE.into() } else { ExitCode::FAILURE }
    }

    /// Shows only on a terminal. `template` is indicatif's.
    fn progress(self, doing: &'static str, length: u64, amount: &str) -> ProgressBar {
        let Some(style) = ProgressStyle::with_template(&format!("{{msg:12}} {{bar:30}} {amount}"))
            .ok()
            .filter(|_| !self.quiet)
        else {
            return ProgressBar::hidden();
        };
        ProgressBar::new(length)
            .with_style(style)
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear)
    }

    pub(crate) fn counting(self, doing: &'static str, items: usize) -> ProgressBar {
        self.progress(doing, items as u64, "{human_pos}/{human_len}")
    }

    pub(crate) fn transferring(self, doing: &'static str, bytes: u64) -> ProgressBar {
        self.progress(doing, bytes, "{bytes} at {bytes_per_sec}")
    }
}

/// Columns without borders. A heading that starts with `>` is aligned to the right.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let mut table = Table::new();
    table
        .load_preset(comfy_table::presets::NOTHING)
        .set_header(headings.map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.map(printable)));
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

pub(crate) fn label_list(labels: &arcsum_api::Labels) -> String {
    labels
        .iter()
        .map(|(key, value)| format!("{key}={}", printable(value)))
        .collect::<Vec<_>>()
        .join(" ")
}
