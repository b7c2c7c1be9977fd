//! `cc`: a launcher that instruments a compilation, or gives it a profile.

mod compiler;
mod dependencies;
mod optimise;
mod plan;
mod probe;
mod response_files;
mod unit_files;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::{Code, Problem, failed};
use clap::Args;
use tempfile::TempDir;

use self::compiler::Compiler;
use self::optimise::Optimising;
use self::plan::{Plan, Unit};
use self::unit_files::UnitFiles;
use crate::Result;
use crate::ui::console::Console;

const PROFILE: &str = "ARCSUM_PROFILE";
const INSTRUMENT: &str = "ARCSUM_INSTRUMENT";
const PARTIAL_TRAINING: &str = "ARCSUM_PARTIAL_TRAINING";

const AFTER_HELP: &str = "\
With neither option it only runs the compiler, so one configured tree can do all three:
  ./configure CC=\"arcsum cc gcc\"
  ARCSUM_INSTRUMENT=1 make                            to train
  make clean && ARCSUM_PROFILE=$PWD/app.bundle make   to release";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Cc {
    /// Optimise with the counts of this bundle [env: ARCSUM_PROFILE]
    #[arg(long, value_name = "BUNDLE", conflicts_with = "instrument")]
    profile: Option<PathBuf>,
    /// Add the flags for training, to compiles and links [env: ARCSUM_INSTRUMENT=1]
    #[arg(long)]
    instrument: bool,
    /// Optimise the functions that training never ran as usual, and not for size [env: ARCSUM_PARTIAL_TRAINING=1]
    #[arg(long)]
    partial_training: bool,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

enum Task {
    OnlyRun,
    Instrument,
    Optimise(PathBuf),
}

fn is_switched_on(variable: &str) -> Result<bool> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match value.to_str() {
        Some("1" | "true" | "yes" | "on") => Ok(true),
        Some("" | "0" | "false" | "no" | "off") => Ok(false),
        _ => {
            let detail =
                format!("{variable} is {}, which means neither on nor off", value.display());
            Err(Problem::new(Code::BadRequest, detail, "set it to 1, or unset it"))
        }
    }
}

impl Cc {
    pub(crate) fn run(self, console: Console) -> Result<ExitCode> {
        let (task, compiler) = (self.task()?, Compiler { words: &self.command, console });
        if matches!(task, Task::OnlyRun) || self.command.iter().any(|word| word == "-###") {
            return Ok(compiler.exec(&[]));
        }
        refuse_ccache_in_front()?;
        // As GCC does, it goes on if `TMPDIR` is of no use.
        let scratch = TempDir::with_prefix("arcsum-cc-")
            .or_else(|_| TempDir::with_prefix_in("arcsum-cc-", "/tmp"))
            .map_err(failed("make a temporary directory"))?;
        let flags =
            if matches!(task, Task::Instrument) { &["-fprofile-generate"][..] } else { &[] };
        let plan = match compiler.plan(flags, scratch.path())? {
            Ok(plan) => plan,
            Err(error) => return Ok(compiler.cannot_run(error)),
        };
        let flags = match &task {
            Task::Optimise(bundle) => {
                let partial_training = self.partial_training || is_switched_on(PARTIAL_TRAINING)?;
                let optimising = Optimising { compiler, plan: &plan, bundle, partial_training };
                if !plan.units.is_empty() {
                    return optimising.run(scratch);
                }
                // Code that includes a precompiled header takes some options from it. GCC 9 takes
                // some from an LTO link's command, such as whether to order functions by the profile.
                let needs_flags = plan.makes_header || plan.links_with_lto();
                if needs_flags { optimising.flags()? } else { Vec::new() }
            }
            _ => flags_to_instrument(&plan)?,
        };
        drop(scratch);
        Ok(compiler.exec(&flags))
    }

    /// An option overrides both variables.
    fn task(&self) -> Result<Task> {
        match (&self.profile, self.instrument) {
            (Some(bundle), _) => return Ok(Task::Optimise(bundle.clone())),
            (None, true) => return Ok(Task::Instrument),
            (None, false) => {}
        }
        match (
            std::env::var_os(PROFILE).filter(|path| !path.is_empty()),
            is_switched_on(INSTRUMENT)?,
        ) {
            (None, false) => Ok(Task::OnlyRun),
            (None, true) => Ok(Task::Instrument),
            (Some(bundle), false) => Ok(Task::Optimise(bundle.into())),
            (Some(_), true) => Err(Problem::new(
                Code::BadRequest,
                format!("both {PROFILE} and {INSTRUMENT} are set"),
                "a build is either for training or for release: unset one",
            )),
        }
    }
}

/// ccache would see neither the bundle nor the variables, and give back objects made with others.
/// When its trial run fails, it runs the command again without caching.
fn refuse_ccache_in_front() -> Result<()> {
    let parent = std::fs::read(format!("/proc/{}/comm", std::os::unix::process::parent_id()));
    if parent.is_ok_and(|name| name == b"ccache\n") {
        let detail = "ccache started `arcsum cc`, so its cache would not follow the profile";
        return Err(Problem::new(Code::BadRequest, detail, "write `arcsum cc ccache gcc`"));
    }
    Ok(())
}

fn flags_to_instrument(plan: &Plan) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for unit in &plan.units {
        unit.refuse_options(&["-fprofile-use", "-fauto-profile", "-fbranch-probabilities"])?;
        UnitFiles::clear(&unit.base)?;
    }
    if !plan.units.is_empty() || plan.makes_header || plan.link.is_some() {
        flags.push("-fprofile-generate".into());
    }
    // An LTO link must not get this flag: up to GCC 10 it would empty the first object's notes.
    if !plan.units.is_empty() {
        let can_hide_it = plan.links_with_lto() && plan.units.iter().all(Unit::preprocesses_itself);
        flags.push(if can_hide_it { "-Wp,-ftest-coverage" } else { "-ftest-coverage" }.into());
    }
    // libtool links C++ with -nostdlib, and names the libraries that it saw when it was configured.
    if plan.link.as_ref().is_some_and(|link| link.lacks_libgcov) {
        flags.push("-lgcov".into());
    }
    Ok(flags)
}
