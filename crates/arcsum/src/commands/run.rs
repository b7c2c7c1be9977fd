use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitCode;
use std::thread::JoinHandle;

use arcsum_api::{BuildName, Code, Label, Problem, UploadId, UploadParams};
use clap::Args;

use crate::Result;
use crate::client::{Client, Connection};
use crate::console::{Console, failed};
use crate::inputs::Inputs;
use crate::processes::{Descendant, ProcessId};
use crate::run_directory::RunDirectory;
use crate::spool::{
    Entry, Envelope, Failure, Job, Origin, Parcel, Spool, SpoolOptions, Taken, UNKNOWN_EXIT,
    deliver, discard_killed_attempts, is_repeat_of_attempt, recover, send_waiting,
};
use crate::supervise::{Ending, Supervisor};
use crate::upload::{Route, Sent, collect_labels, random_id, with_host};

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
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    spool: SpoolOptions,
}

/// What a command wrote.
enum Collected {
    Spooled {
        parcel: Box<Parcel>,
        entry: Entry,
        /// Deletes the run's directory meanwhile, which takes about as long as the upload.
        clearing: Option<JoinHandle<Result<()>>>,
    },
    /// The spool cannot hold it, so its files stay where they are until the server has answered.
    InPlace { job: Box<Job>, taken: Box<Taken>, no_entry: Problem },
}

impl Run {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        // Anything wrong with the arguments shows before a long test is run.
        let client = connection.impatient().client(console)?;
        let mut params = UploadParams::default();
        params.id = Some(self.id.clone().unwrap_or_else(random_id));
        params.labels = with_host(collect_labels(self.labels.clone())?);
        params.partial = self.partial;
        let mut envelope =
            Envelope::new(client.server(), Route { build: self.build.clone(), params });
        envelope.is_attempt = true;

        let (spool, mut directory) = (self.spool.open(console), RunDirectory::choose()?);
        let supervisor = Supervisor::new().map_err(failed("listen for signals"))?;
        let mut job = Job::begin(&spool, if_interrupted(&envelope), Origin::Run(directory.clone()));
        if let Err(problem) = directory.create() {
            return job.discard().and(Err(problem));
        }
        let command =
            match supervisor.spawn(&self.command, &variables(directory.prefix().as_os_str())) {
                Ok(command) => command,
                Err(error) => return job.discard().map(|()| self.cannot_run(error, console)),
            };
        directory.writers.extend(ProcessId::of(command.as_raw()));
        job.plan.origin = Origin::Run(directory.clone());
        job.record_plan()?;

        let ending = supervisor.wait(command).map_err(failed("wait for the command"))?;
        let survivors = supervisor.survivors();
        directory.writers = survivors.iter().map(|survivor| survivor.id).collect();
        directory.has_ended = survivors.is_empty();
        envelope.route.params.labels.entry("exit".into()).or_insert(ending.code().to_string());
        (job.plan.envelope, job.plan.origin) = (envelope, Origin::Run(directory.clone()));
        job.record_plan()?;
        warn_of_survivors(&survivors, &job, &directory, console);
        let collected = collect(job, &spool);
        if let Ok(Some(Collected::InPlace { job, no_entry, .. })) = &collected
            && job.path().is_err()
        {
            let place = directory.outer().display();
            console.hint(format_args!(
                "note: {no_entry}; until it is sent, the profile is only under {place}"
            ));
        }
        supervisor.release_signals();

        recover(&spool);
        if let (Some(_), Ok(Some(Collected::Spooled { parcel, .. }))) = (&self.id, &collected) {
            discard_killed_attempts(&parcel.envelope, &spool)
                .unwrap_or_else(|problem| console.warn(problem));
        }
        let is_taking = send_waiting(&spool, &client, &self.build);
        let client = if is_taking { client } else { client.without_retries() };
        let outcome = collected.and_then(|collected| match collected {
            Some(collected) => self.send(collected, &spool, &client, console),
            None => {
                if survivors.is_empty() {
                    console.warn(why_no_profile(ending));
                }
                Ok(())
            }
        });
        let has_failed = outcome.map_err(|problem| console.fail(&problem)).is_err();
        Ok(if has_failed && ending.code() == 0 { ExitCode::FAILURE } else { ending.repeat() })
    }

    /// With the status that a shell would give.
    fn cannot_run(&self, error: io::Error, console: Console) -> ExitCode {
        let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        let program = self.command.first().cloned().unwrap_or_default();
        console.fail(&failed(format_args!("run {}", program.display()))(error));
        code.into()
    }

    fn send(
        &self,
        collected: Collected,
        spool: &Spool,
        client: &Client,
        console: Console,
    ) -> Result<()> {
        let sent = match collected {
            Collected::Spooled { parcel, entry, clearing } => {
                let is_safe = !spool.is_stand_in(entry.path());
                let delivered = deliver(entry, *parcel, client, console);
                if let Some(Ok(Err(problem))) = clearing.map(JoinHandle::join) {
                    console.warn(problem);
                }
                match delivered {
                    Err(problem) if Failure::of(&problem) == Failure::Passing && is_safe => {
                        console.warn(format_args!("{problem}; {}", problem.hint));
                        return Ok(());
                    }
                    sent => sent?,
                }
            }
            Collected::InPlace { job, taken, no_entry } => {
                send_in_place(*job, &taken, &no_entry, client, console)?
            }
        };
        match sent {
            // Standard output is the command's, unless JSON was asked for.
            Some(sent) if console.json => return console.result(&sent.receipt, String::new),
            Some(sent) => console.hint(sent.describe(&self.build)),
            None => {}
        }
        Ok(())
    }
}

/// The envelope for what is left if this process is killed. A process killed with it may have
/// written half a file, which must not keep the others from counting.
fn if_interrupted(envelope: &Envelope) -> Envelope {
    let mut envelope = envelope.clone();
    let params = &mut envelope.route.params;
    params.labels.entry("exit".into()).or_insert(UNKNOWN_EXIT.into());
    envelope.keeps_left_out = !std::mem::replace(&mut params.partial, true);
    envelope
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

/// Moves what has been written into the spool. After an error the job stays for another try.
fn collect(mut job: Job, spool: &Spool) -> Result<Option<Collected>> {
    job.take()?;
    let Some(taken) = job.pack(Inputs::default())? else {
        return job.undo().and_then(|()| job.finish()).map(|()| None);
    };
    Ok(Some(match job.hand_over(&taken, spool) {
        Ok(entry) => {
            let has_ended = matches!(&job.plan.origin, Origin::Run(run) if run.has_ended);
            let clear = move || job.clear().and_then(|()| job.finish());
            // Otherwise the job must be free again, to be discarded if another attempt counts.
            let clearing = if has_ended {
                std::thread::Builder::new().spawn(clear).ok()
            } else {
                clear().map(|()| None)?
            };
            Collected::Spooled { parcel: taken.parcel.into(), entry, clearing }
        }
        Err(no_entry) => Collected::InPlace { job: job.into(), taken: taken.into(), no_entry },
    }))
}

fn send_in_place(
    mut job: Job,
    taken: &Taken,
    no_entry: &Problem,
    client: &Client,
    console: Console,
) -> Result<Option<Sent>> {
    let Parcel { envelope, body } = &taken.parcel;
    // Left past --max-spool, the files of one run after another would fill the disk instead.
    let can_wait = job.path().is_ok() && no_entry.code != Code::StorageFull;
    let outcome = match envelope.route.send(body.clone(), client) {
        Ok(sent) => {
            sent.warn(console);
            Ok(Some(sent))
        }
        Err(problem) if is_repeat_of_attempt(&problem, envelope, console) => {
            return job.discard().map(|()| None);
        }
        Err(mut problem) if can_wait => {
            problem.hint += &format!(
                ". Since {no_entry}, the files wait where they are, and the next run or push sends them"
            );
            return Err(problem);
        }
        Err(problem) => {
            let code = if Failure::of(&problem) == Failure::Passing {
                no_entry.code
            } else {
                problem.code
            };
            let detail = format!("{problem}; and {no_entry}, so this run's profile is lost");
            Err(Problem::new(code, detail, &no_entry.hint).with_files(problem.files))
        }
    };
    job.settle(taken, None)?;
    job.clear()?;
    job.finish().and(outcome)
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

fn why_no_profile(ending: Ending) -> String {
    let cause = match ending.signal() {
        Some(signal) => format!(
            "It was killed by {}, and a program writes one only as it exits normally",
            signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
        ),
        None => "A program writes one only if it was built with -fprofile-generate and exits normally, not by a \
                 signal or _exit. It must also keep GCOV_PREFIX and see that directory, which sudo, env -i, \
                 ssh, a chroot or a container prevents: use `arcsum run` inside those"
            .into(),
    };
    format!("the command wrote no profile, so nothing was uploaded. {cause}")
}
