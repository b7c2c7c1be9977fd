use std::process::ExitCode;
use std::time::Duration;

use arcsum_api::{BuildName, Label, UploadParams, failed};
use arcsum_live::helper::{Helper, Orders, Places, Subjects};
use arcsum_runner::capture::{Spooled, Uploader, collect};
use arcsum_runner::outbox::{
    Envelope, Job, Origin, Route, RunDirectory, collect_labels, mark_inexact, random_id, recover,
    send_waiting, with_host,
};
use clap::Args;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::getpid;

use crate::Result;
use crate::args::connection::Connection;
use crate::args::interval::interval;
use crate::args::spool::SpoolOptions;
use crate::ui::console::Console;
use crate::ui::events::show_last;

#[derive(Args)]
#[command(
    after_help = "Each upload has what is new since the last one from this spool. Do not also push the files that the process writes itself."
)]
pub(crate) struct Attach {
    /// PROJECT/NAME
    build: BuildName,
    /// The processes to read
    #[arg(long = "pid", required = true, value_name = "PID", num_args = 1.., value_delimiter = ',', value_parser = clap::value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// Upload this often, until they and the processes that they start have ended [default: once]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    every: Option<Duration>,
    /// A label to select or weigh the uploads by; host is added
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad, as when the process also has another build's code
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    spool: SpoolOptions,
}

impl Attach {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let client = connection.settings().impatient().client(console.events())?;
        let mut params = UploadParams::default();
        (params.id, params.partial) = (Some(random_id()), self.partial);
        params.labels = with_host(collect_labels(self.labels)?);
        let mut envelope =
            Envelope::new(client.server(), Route { build: self.build.clone(), params });
        let spool = self.spool.open(console);
        let lasting = spool.lasting_directory()?;
        // The helper's end is told as a signal too, so there is one thing to wait for.
        let endings =
            SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM, Signal::SIGUSR1]);
        endings.thread_block().map_err(failed("listen for signals"))?;

        let (helper, mut directory) = (Helper::start()?, RunDirectory::under(&lasting));
        directory.helper = Some(helper.id);
        let mut job = Job::begin(&spool, envelope.clone(), Origin::Run(directory.clone()));
        let accounts = lasting.join("attached").join(self.build.as_str()).into();
        let places = Places { accounts, written: None, ..directory.places() };
        let orders = Orders { subjects: Subjects::Running(self.pids), places, every: self.every };
        // Without its job's record, a batch would be lost if this process were killed.
        let helper = match job
            .path()
            .and_then(|_| directory.create())
            .and_then(|()| helper.order(&orders, |warning| console.warn(warning)))
        {
            Ok(helper) => helper,
            // Accounts that were abandoned may have given batches, which then wait in the spool.
            Err(problem) => {
                return job
                    .end_run(envelope, Vec::new())
                    .and_then(|_| collect(job, &spool))
                    .and(Err(problem));
            }
        };
        recover(&spool);
        let wake = || kill(getpid(), Signal::SIGUSR1).unwrap_or_default();
        let uploader = Uploader::start(helper, job, &spool, &connection.settings(), wake)?;
        endings.wait().map_err(failed("wait for a signal"))?;

        let (Spooled { mut job, has_parts, is_inexact }, sending) = uploader.finish()?;
        if is_inexact {
            mark_inexact(&mut envelope.route.params.labels);
        }
        job.end_run(envelope, Vec::new())?;
        let collected = collect(job, &spool);
        let _ =
            SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM]).thread_unblock();
        let has_failed = sending.wait()?.has_failed;
        let is_taking = send_waiting(&spool, &client, &self.build);
        match collected? {
            Some(collected) => show_last(
                collected.send(
                    &spool,
                    &if is_taking { client } else { client.without_retries() },
                    spool.events,
                )?,
                &self.build,
                console,
            )?,
            None if has_parts => {}
            None if console.json => console.result(&(), String::new)?,
            None => {
                console.hint(format_args!("{}: nothing is new since the last upload", self.build))
            }
        }
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
