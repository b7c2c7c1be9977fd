use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use arcsum_api::{BuildName, Label, UploadId, UploadParams, failed};
use arcsum_live::helper::{Helper, Orders, Subjects, starter_command};
use arcsum_live::processes::{Descendant, ProcessId};
use arcsum_runner::capture::{
    Collected, Ending, Sending, Spooled, Supervisor, Uploader, collect, if_interrupted,
};
use arcsum_runner::client::Client;
use arcsum_runner::outbox::{
    Envelope, Job, Origin, Route, RunDirectory, Spool, collect_labels, discard_killed_attempts,
    mark_inexact, random_id, recover, send_waiting, with_host,
};
use clap::Args;
use nix::sys::signal::{Signal, kill};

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

/// A command that has ended, and what is left to upload.
struct Ran {
    ending: Ending,
    job: Job,
    /// Parts were uploaded while it ran.
    has_parts: bool,
    is_inexact: bool,
    sending: Option<Sending>,
}

impl Run {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        // Anything wrong with the arguments shows before a long test is run.
        let client = connection.settings().impatient().client(console.events())?;
        let mut params = UploadParams::default();
        params.id = Some(self.id.clone().unwrap_or_else(random_id));
        params.labels = with_host(collect_labels(self.labels.clone())?);
        params.partial = self.partial;
        let mut envelope =
            Envelope::new(client.server(), Route { build: self.build.clone(), params });
        envelope.is_attempt = true;

        let (spool, mut directory) = (self.spool.open(console), RunDirectory::choose()?);
        let mut supervisor = Supervisor::new().map_err(failed("listen for signals"))?;
        let helper = (self.live || self.every.is_some()).then(Helper::start).transpose()?;
        directory.helper =
            helper.as_ref().map(|helper| helper.id).inspect(|&helper| supervisor.disown(helper));
        let mut job = Job::begin(&spool, if_interrupted(&envelope), Origin::Run(directory.clone()));
        if let Err(problem) = directory.create() {
            return job.discard().and(Err(problem));
        }
        let words = directory.helper.map_or_else(
            || self.command.clone(),
            |helper| starter_command(helper.pid, &self.command),
        );
        let command = match supervisor.spawn(&words, &variables(directory.prefix().as_os_str())) {
            Ok(command) => command,
            Err(error) => return job.discard().map(|()| cannot_run(&self.command, error, console)),
        };
        directory.writers.extend(ProcessId::of(command.as_raw()));
        job.plan.origin = Origin::Run(directory.clone());
        job.record_plan()?;

        let wait = || supervisor.wait(command).map_err(failed("wait for the command"));
        let orders = Orders {
            subjects: Subjects::Command(command.as_raw()),
            places: directory.places(),
            every: self.every,
        };
        let (ran, survivors) = match helper
            .map(|helper| helper.order(&orders, |warning| console.warn(warning)))
            .transpose()
        {
            Ok(None) => (
                Ran { ending: wait()?, job, has_parts: false, is_inexact: false, sending: None },
                supervisor.survivors(),
            ),
            Ok(Some(helper)) if helper.has_started => {
                let uploader = Uploader::start(helper, job, &spool, &connection.settings(), || ())?;
                let (ending, survivors) = (wait()?, supervisor.survivors());
                let (Spooled { job, has_parts, is_inexact }, sending) = uploader.finish()?;
                (Ran { ending, job, has_parts, is_inexact, sending: Some(sending) }, survivors)
            }
            Ok(Some(_)) => return job.discard().and_then(|()| wait()).map(Ending::repeat),
            Err(problem) => {
                let _ = kill(command, Signal::SIGKILL);
                return job.discard().and(Err(problem));
            }
        };
        self.upload(ran, &survivors, envelope, &supervisor, &spool, &client, console)
    }

    #[expect(clippy::too_many_arguments)]
    fn upload(
        &self,
        ran: Ran,
        survivors: &[Descendant],
        mut envelope: Envelope,
        supervisor: &Supervisor,
        spool: &Spool,
        client: &Client,
        console: Console,
    ) -> Result<ExitCode> {
        let Ran { ending, mut job, has_parts, is_inexact, sending } = ran;
        let labels = &mut envelope.route.params.labels;
        labels.entry("exit".into()).or_insert(ending.code().to_string());
        if is_inexact {
            mark_inexact(labels);
        }
        let directory =
            job.end_run(envelope, survivors.iter().map(|survivor| survivor.id).collect())?;
        warn_of_survivors(survivors, &job, &directory, console);
        if self.every.is_some() && !survivors.is_empty() {
            console.warn("--every goes on reading them, but only those later commands upload what it reads. Keep a server in the foreground, or use `arcsum attach`");
        }
        if directory.helper.is_some() && directory.has_plain_files() {
            console.warn("some of the profile is from clang, or GCC 8 or earlier, whose counters cannot be read. Of that, only what was written at a normal exit is seen");
        }
        let collected = collect(job, spool);
        if let Ok(Some(Collected::InPlace { job, no_entry, .. })) = &collected
            && job.path().is_err()
        {
            let place = directory.outer().display();
            console.hint(format_args!(
                "note: {no_entry}; until it is sent, the profile is only under {place}"
            ));
        }
        supervisor.release_signals();

        let earlier = sending.map(Sending::wait).transpose()?.unwrap_or_default();
        recover(spool);
        if let (Some(_), Ok(Some(Collected::Spooled { parcel, .. }))) = (&self.id, &collected) {
            discard_killed_attempts(&parcel.envelope, spool)
                .unwrap_or_else(|problem| console.warn(problem));
        }
        let is_taking = send_waiting(spool, client, &self.build);
        let client = if is_taking { client.clone() } else { client.without_retries() };
        let outcome = collected.and_then(|collected| match collected {
            Some(collected) if earlier.is_superseded => collected.discard(),
            Some(collected) => {
                show_last(collected.send(spool, &client, spool.events)?, &self.build, console)
            }
            None => {
                if survivors.is_empty() && !has_parts {
                    console.warn(why_no_profile(ending, directory.helper.is_some()));
                }
                Ok(())
            }
        });
        let has_failed =
            outcome.map_err(|problem| console.fail(&problem)).is_err() || earlier.has_failed;
        Ok(if has_failed && ending.code() == 0 { ExitCode::FAILURE } else { ending.repeat() })
    }
}

fn variables(prefix: &OsStr) -> [(&str, &OsStr); 2] {
    // With a relative -fprofile-generate=DIR, libgcov mislays the files and then aborts, unless the
    // name starts with a separator. Stripping one directory makes it so, but also makes /a/x.gcda
    // and /b/x.gcda one file, so a user can ask for none.
    let keeps_whole_paths = std::env::var_os("GCOV_PREFIX_STRIP").is_some_and(|strip| strip == "0");
    [
        ("GCOV_PREFIX", prefix),
        ("GCOV_PREFIX_STRIP", if keeps_whole_paths { "0" } else { "1" }.as_ref()),
    ]
}

fn warn_of_survivors(
    survivors: &[Descendant],
    job: &Job,
    directory: &RunDirectory,
    console: Console,
) {
    const NAMED: usize = 5;
    if survivors.is_empty() {
        return;
    }
    let names: Vec<_> = survivors
        .iter()
        .take(NAMED)
        .map(|process| format!("{} ({})", process.name, process.id.pid))
        .collect();
    let fate = match job.path() {
        Ok(_) => {
            "the next run or push, or `arcsum spool send`, uploads any profile that they write"
                .into()
        }
        Err(problem) => format!(
            "{problem}, so any profile that they write stays under {}, for you to push",
            directory.outer().display()
        ),
    };
    console.warn(format_args!(
        "processes that outlive the command are still running: {}{}; {fate}",
        names.join(", "),
        if survivors.len() > NAMED { ", …" } else { "" },
    ));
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
