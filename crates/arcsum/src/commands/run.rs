use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};

use arcsum_api::{BuildName, Label, Labels, Receipt, UploadParams, Wanted, shell_word};
use clap::Args;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::push::{describe, pack_data, random_id, upload_route};
use crate::Result;
use crate::cli::labels_with_host;
use crate::client::{Client, Connection};
use crate::console::{Console, failed};
use crate::inputs::Inputs;
use crate::spool::{Spool, is_worth_keeping};

#[derive(Args)]
#[command(
    after_help = "The exit status is the command's. If that is 0 but its profile was refused or lost, it is 1."
)]
pub(crate) struct Run {
    /// PROJECT/NAME
    build: BuildName,
    /// A label to select or weigh the upload by; host and exit are added
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad, as when the command also runs other builds
    #[arg(long)]
    partial: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    spool: Spool,
}

impl Run {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        // Anything wrong with the arguments shows before a long test is run.
        let (client, mut labels) =
            (connection.impatient().client(console)?, labels_with_host(self.labels.clone())?);
        let temporary = std::path::absolute(std::env::temp_dir())
            .and_then(|parent| tempfile::Builder::new().prefix("arcsum-run-").tempdir_in(parent));
        let prefix = temporary.map_err(failed("make a temporary directory"))?;
        // These stay caught until the end, so that a second Ctrl-C cannot lose the profile.
        let signals =
            SignalsInfo::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
        let mut signals = signals.map_err(failed("listen for signals"))?;
        let Some((program, arguments)) = self.command.split_first() else {
            return Ok(ExitCode::FAILURE);
        };
        // With a relative -fprofile-generate=DIR, libgcov mislays the files and then aborts, unless
        // the name starts with a separator. Stripping one directory makes it so.
        let child = Command::new(program)
            .args(arguments)
            .env("GCOV_PREFIX", prefix.path())
            .env("GCOV_PREFIX_STRIP", "1")
            .spawn();
        let status = match child {
            Ok(child) => wait_passing_on_signals(child, &mut signals)
                .map_err(failed("wait for the command"))?,
            Err(error) => {
                let as_a_shell_would =
                    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                console.fail(&failed(format_args!("run {}", program.display()))(error));
                return Ok(as_a_shell_would.into());
            }
        };
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
        labels.entry("exit".into()).or_insert_with(|| code.to_string());
        let delivered = self
            .deliver(prefix.path(), labels, &client, console)
            .map_err(|problem| console.fail(&problem));
        drop(prefix);
        // Dying of the same signal tells a shell's loop, or make, to stop too. A crash is not
        // repeated, since a second core dump would replace the command's.
        if let Some(signal @ (SIGHUP | SIGINT | SIGKILL | SIGTERM)) = status.signal() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        Ok(if code == 0 && delivered.is_err() { ExitCode::FAILURE } else { (code as u8).into() })
    }

    fn deliver(
        &self,
        prefix: &Path,
        labels: Labels,
        client: &Client,
        console: Console,
    ) -> Result<()> {
        self.spool.send_waiting(client, console);
        let mut inputs = Inputs::default();
        inputs.read(prefix, Path::new(""), Wanted::Data)?;
        if inputs.found.files.is_empty() {
            console.warn(
                "the command wrote no profile, so nothing was uploaded. A program writes one only if it was \
                 built with -fprofile-generate and exits normally: a signal, a crash or _exit leaves none",
            );
            return Ok(());
        }
        let mut params = UploadParams::default();
        (params.id, params.labels, params.partial) = (Some(random_id()), labels, self.partial);
        let (route, body) = (upload_route(&self.build, &params), pack_data(&inputs.found.files)?);
        match client.post::<Receipt>(&route, &body) {
            Ok(receipt) => {
                console.warnings(&receipt.warnings);
                console.files(&receipt.left_out);
                // Standard output is the command's, unless JSON was asked for.
                if console.json {
                    return console.result(&receipt, String::new);
                }
                console.hint(describe(&self.build, &receipt));
            }
            Err(problem) if is_worth_keeping(&problem) => {
                console.warn(&problem);
                let path = self.spool.keep(client, &route, &body)?;
                console.warn(format_args!(
                    "the profile waits in {}, and the next run or push sends it",
                    path.display()
                ));
            }
            Err(mut problem) => {
                problem.hint += &match self.spool.set_aside(&body) {
                    Ok(path) => format!(
                        ". The profile is kept; once that is put right: arcsum push {} {} --remove",
                        self.build,
                        shell_word(&path.to_string_lossy())
                    ),
                    Err(lost) => format!(". The profile could not be kept: {lost}"),
                };
                return Err(problem);
            }
        }
        Ok(())
    }
}

fn wait_passing_on_signals(
    mut child: Child,
    signals: &mut SignalsInfo<WithRawSiginfo>,
) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A terminal sends Ctrl-C to the command itself; a positive code marks such a signal.
        let is_from_keyboard = |number, code| matches!(number, SIGINT | SIGQUIT) && code > 0;
        for info in signals.wait().filter(|info| {
            info.si_signo != SIGCHLD && !is_from_keyboard(info.si_signo, info.si_code)
        }) {
            if let Some(signal) = Signal::from_named_raw(info.si_signo) {
                // The child has not been waited for, so its id is still its own.
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
