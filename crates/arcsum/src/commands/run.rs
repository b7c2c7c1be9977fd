use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use arcsum_api::{BuildName, Label, UploadId, failed};
use arcsum_runner::capture::{Capture, Captured, Ending, Last, Ran};
use arcsum_runner::outbox::collect_labels;
use clap::Args;

use crate::Result;
use crate::args::connection::Connection;
use crate::args::interval::interval;
use crate::args::spool::SpoolOptions;
use crate::ui::console::Console;
use crate::ui::events::show_last;

#[derive(Args)]
#[command(
    after_help = "The exit status is the command's. If that is 0 but its profile was refused or lost, or the address, certificate or token is wrong, it is 1."
)]
pub(crate) struct Run {
    /// PROJECT/NAME
    build: BuildName,
    /// The test counts once under this id, however often it is tried [default: random]
    #[arg(long)]
    id: Option<UploadId>,
    /// A label to select or weigh the upload by; host and exit are added
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad, as when the command also runs other builds
    #[arg(long)]
    partial: bool,
    /// Also read the counters of processes that are killed, crash, or end without writing them
    #[arg(long)]
    live: bool,
    /// Upload what is new this often while the command runs; implies --live
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    every: Option<Duration>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    spool: SpoolOptions,
}

impl Run {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let Self { build, id, labels, partial, live, every, command, spool } = self;
        let (labels, spool, settings) =
            (collect_labels(labels)?, spool.open(console), connection.settings());
        let capture = Capture { build, id, labels, partial, every, spool, settings };
        let is_live = live || every.is_some();
        let (ending, Captured { last, has_failed_part, .. }) =
            match capture.run(&command, is_live)? {
                Ran::NotStarted(error) => return Ok(cannot_run(&command, error, console)),
                Ran::Ended { ending, captured } => (ending, captured),
            };
        if let Ok(Last::NoCounts) = last {
            console.warn(why_no_profile(ending, is_live));
        }
        let shown = last.and_then(|last| match last {
            Last::Counted(sent) => show_last(&sent, console),
            Last::Told | Last::NoCounts => Ok(()),
        });
        let has_failed =
            shown.map_err(|problem| console.fail(&problem)).is_err() || has_failed_part;
        Ok(if has_failed && ending.code() == 0 { ExitCode::FAILURE } else { ending.repeat() })
    }
}

fn why_no_profile(ending: Ending, was_live: bool) -> String {
    let cause = match ending.signal() {
        _ if was_live => "None of its processes had counters: compile and link with -fprofile-generate. What ssh or a container daemon starts is not among them: use `arcsum run` inside those".into(),
        Some(signal) => format!(
            "It was killed by {}, and a program writes one only as it exits normally. `arcsum run --live` reads it all the same",
            signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
        ),
        None => "A program writes one only if it was built with -fprofile-generate and exits normally, not by a \
                 signal or _exit; `arcsum run --live` reads it all the same. It must also keep GCOV_PREFIX and see that directory, which sudo, env -i, \
                 ssh, a chroot or a container prevents: use `arcsum run` inside those"
            .into(),
    };
    format!("the command wrote no profile, so nothing was uploaded. {cause}")
}

/// Says so, and gives the status that a shell would.
pub(crate) fn cannot_run(command: &[OsString], error: io::Error, console: Console) -> ExitCode {
    let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    let program = command.first().cloned().unwrap_or_default();
    console.fail(&failed(format_args!("run {}", program.display()))(error));
    code.into()
}
