//! The command that `cc` was given.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use arcsum_api::{Code, Problem};

use super::plan::Plan;
use super::response_files::expand;
use super::{INSTRUMENT, PROFILE};
use crate::Result;
use crate::commands::run::cannot_run;
use crate::ui::console::Console;

/// If the command has `arcsum cc` in it again, that one is only to run the compiler. And given a base
/// directory, ccache would respell the paths from which GCC makes its numbers for functions.
pub(super) fn variables() -> [(&'static str, &'static OsStr); 3] {
    [PROFILE, INSTRUMENT, "CCACHE_BASEDIR"].map(|name| (name, OsStr::new("")))
}

#[derive(Clone, Copy)]
pub(super) struct Compiler<'a> {
    /// It may begin with another launcher.
    pub(super) words: &'a [OsString],
    pub(super) console: Console,
}

fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1)).envs([(PROFILE, ""), (INSTRUMENT, "")]);
    command
}

/// What GCC's driver says that it would run. Its temporary files get names in `scratch`.
fn ask(words: &[OsString], flags: &[&str], scratch: &Path) -> io::Result<Option<Plan>> {
    // If the last word is an option that lacks its value, it takes the first of these.
    let answer = command(words)
        .args(["-###", "-###"])
        .args(flags)
        .envs([("LC_ALL", "C"), ("CCACHE_DISABLE", "1")])
        .env("TMPDIR", scratch)
        .stdin(Stdio::null())
        .output()?;
    Ok(Plan::read(&answer.stderr, answer.status.success()))
}

impl Compiler<'_> {
    pub(super) fn with(&self, flags: &[String]) -> Vec<OsString> {
        self.words.iter().cloned().chain(flags.iter().map(Into::into)).collect()
    }

    /// Becomes the compiler, and so returns only if that cannot be run.
    pub(super) fn exec(&self, flags: &[String]) -> ExitCode {
        self.cannot_run(command(&self.with(flags)).exec())
    }

    pub(super) fn cannot_run(&self, error: io::Error) -> ExitCode {
        cannot_run(self.words, error, self.console)
    }

    /// The inner error is that of starting the command.
    pub(super) fn plan(&self, flags: &[&str], scratch: &Path) -> Result<io::Result<Plan>> {
        let mut plan = ask(self.words, flags, scratch);
        // Given a response file, the driver passes options on in others, which it has deleted since.
        if plan.as_ref().is_ok_and(|plan| plan.as_ref().is_some_and(Plan::has_response_files)) {
            plan = ask(&expand(self.words), flags, scratch);
        }
        // GCC answers an option such as -dumpversion at once, and does not name itself then.
        let program: Vec<_> =
            self.words.iter().take_while(|word| !is_option(word)).cloned().collect();
        if matches!(plan, Ok(None)) && matches!(ask(&program, &[], scratch), Ok(Some(_))) {
            plan = Ok(Some(Plan::default()));
        }
        plan.transpose().ok_or_else(|| {
            let detail = format!(
                "{} is not GCC, or does not answer -### as GCC does",
                self.words.first().cloned().unwrap_or_default().display()
            );
            let hint = format!("`arcsum cc` needs GCC 7 or later. To build without a profile, unset {PROFILE} and {INSTRUMENT}");
            Problem::new(Code::VersionMismatch, detail, hint)
        })
    }
}

fn is_option(word: &OsStr) -> bool {
    matches!(word.as_encoded_bytes(), [b'-' | b'@', ..])
}
