//! The words for what the runner reports.

use arcsum_api::{Receipt, WarningCode, counted};
use arcsum_live::processes::Descendant;
use arcsum_runner::outbox::Sent;
use arcsum_runner::{Direction, Event, Events, Later, Leftover, Listener, Loss, Progress};

use crate::Result;
use crate::ui::console::Console;

impl Console {
    pub(crate) fn events(self) -> Events {
        Box::leak(Box::new(self))
    }

    fn tell_of_survivors(self, processes: &[Descendant], later: Later<'_>) {
        let start = format!(
            "processes that outlive the command are still running: {}",
            first_few(processes)
        );
        match later {
            Later::Uploader => self.hint(format_args!(
                "{start}; arcsum goes on uploading their counts in the background, until they have ended"
            )),
            Later::NextCommand => self.warn(format_args!(
                "{start}; the next run or push, or `arcsum spool send`, uploads any profile that they write"
            )),
            Later::Nobody { no_record, directory } => self.warn(format_args!(
                "{start}; {no_record}, so any profile that they write stays under {}, for you to push",
                directory.display()
            )),
        }
    }
}

impl Listener for Console {
    fn tell(&self, event: Event<'_>) {
        match event {
            Event::Retrying { problem, wait } => {
                self.hint(format_args!("{problem}; trying again in {:.1} s", wait.as_secs_f64()))
            }
            Event::InputWarnings(warnings) => self.warnings(warnings),
            Event::MayStillWrite(id) => self.warn(format_args!(
                "processes of {id} may still be running; what they write from now on needs another send"
            )),
            Event::Answered(sent) => {
                self.warnings(&sent.receipt.warnings);
                self.files(&sent.receipt.left_out);
            }
            Event::PartCounted(sent) => self.hint(describe_sent(sent)),
            Event::Waits(problem) => self.warn(format_args!("{problem}; {}", problem.hint)),
            Event::Failed(problem) => self.error(problem),
            Event::Trouble(problem) => self.warn(problem),
            Event::OtherAttemptCounts(problem) => {
                self.warn(format_args!("{problem}, so that attempt counts and this one does not"))
            }
            Event::KilledAttemptGivesWay => {
                self.hint("an attempt at this test that was killed gives way to this one")
            }
            Event::LeftOutKept(path) => {
                self.warn(format_args!("the files that were left out are kept as {}", path.display()))
            }
            Event::UsingStandIn { problem, directory } => {
                self.hint(format_args!("note: {problem}; using {}", directory.display()))
            }
            Event::StaysInSpool { path, problem } => {
                self.warn(format_args!("{} stays in the spool: {problem}", path.display()))
            }
            Event::Collected(leftover) => {
                self.hint(format_args!("collected the files of {}", name_of(leftover)))
            }
            Event::NotCollected { leftover, problem } => self.warn(format_args!(
                "the files of {} wait where they are: {problem}",
                name_of(leftover)
            )),
            Event::PushPutBack(problem) => {
                self.warn(format_args!("the files of an interrupted push are put back: {problem}"))
            }
            Event::Strays { count, first } => self.warn(format_args!(
                "an interrupted push with another spool had taken {} such as {}. Push with that spool to finish the job. If it is lost, push those files by name, or delete them if `arcsum uploads` shows that they arrived",
                counted(count, "file"),
                first.display()
            )),
            Event::PartDelayed(problem) => {
                self.warn(format_args!("the new counts wait for the next upload: {problem}"))
            }
            Event::BacklogSent(count) => {
                self.hint(format_args!("sent {} from the spool", counted(count, "upload")))
            }
            Event::BacklogRefused(problem) => {
                self.warn(format_args!("an upload from the spool was refused: {problem}"));
                self.files(&problem.files);
                self.hint(format_args!("hint: {}", problem.hint));
            }
            Event::BacklogWaits(problem) => {
                self.hint(format_args!("note: the spool's uploads go on waiting: {problem}"))
            }
            Event::BacklogBlocked { build, problem } => {
                self.warn(format_args!("the uploads for {build} stay in the spool: {problem}"))
            }
            Event::BacklogElsewhere(count) => self.warn(format_args!(
                "the spool holds {} for another server; see `arcsum spool list`",
                counted(count, "upload")
            )),
            Event::BacklogKeepsRefused { build, count } => self.warn(format_args!(
                "the spool keeps {} that {build} refused earlier; see `arcsum spool list`",
                counted(count, "upload")
            )),
            Event::Survivors { processes, later } => self.tell_of_survivors(processes, later),
            Event::OnlyInPlace { problem, directory } => self.hint(format_args!(
                "note: {problem}; until it is sent, the profile is only under {}",
                directory.display()
            )),
            Event::UnreadableRuntime => self.warn(
                "some of the profile is from clang, or GCC 8 or earlier, whose counters cannot be read. Of that, only what was written at a normal exit is seen",
            ),
            Event::DescendantsTaken(0) => {}
            Event::DescendantsTaken(count) => self.hint(format_args!(
                "also reading {}; --no-children leaves descendants out",
                counted(count, "descendant")
            )),
            Event::NoLongerAttached => self.warn(
                "the process that read the counters was killed. Attach again with this spool before the programs end, and nothing of theirs is lost",
            ),
            Event::HelperWarns(warning) => self.warn(warning),
            Event::NotNoted(problem) => {
                self.warn(format_args!("the daemon cannot be told how this run went: {problem}"))
            }
            Event::Lost(loss) => self.warn(describe_loss(&loss)),
        }
    }

    fn transfer(&self, direction: Direction) -> Progress {
        let doing = match direction {
            Direction::Sending => "sending",
            Direction::Receiving => "receiving",
        };
        let bar = self.transferring(doing, 0);
        Box::new(move |moved, total| {
            bar.set_length(total);
            bar.set_position(moved);
        })
    }
}

fn first_few(processes: &[Descendant]) -> String {
    const NAMED: usize = 5;
    let name = |process: &Descendant| format!("{} ({})", process.name, process.id.pid);
    let mut names: Vec<_> = processes.iter().take(NAMED).map(name).collect();
    names.extend((processes.len() > NAMED).then(|| "…".into()));
    names.join(", ")
}

fn name_of(leftover: Leftover) -> &'static str {
    match leftover {
        Leftover::Push => "an interrupted push",
        Leftover::Run => "an earlier run",
    }
}

fn describe_loss(loss: &Loss<'_>) -> String {
    match loss {
        Loss::OnOtherHost { host, build } => format!(
            "{host} never finished an upload to {build}, and its files are not on this machine, so they are given up"
        ),
        Loss::RunDirectoryDeleted(build) => format!(
            "the directory of an interrupted run of {build} has been deleted, so any profile that it wrote is lost"
        ),
        Loss::TakenFilesDeleted(path) => format!(
            "the files that an interrupted upload had taken, such as {}, have been deleted, so their counts are lost",
            path.display()
        ),
        Loss::LateWrite(path) => format!(
            "a process wrote to {} long after it had opened it, and that execution's counts for it are lost",
            path.display()
        ),
        Loss::HelperKilled => "the process that read the counters was killed. The programs go on, and from here on only the profiles that they write themselves are seen, where a forked child's may repeat its parent's counts. The kernel's log may say what killed it; drop this run's uploads if they must be exact".into(),
        Loss::EarlierHelperKilled(build) => format!(
            "the counters of a run of {build} could not be read to its end, so its last counts may be missing, or a forked child's doubled"
        ),
    }
}

pub(crate) fn describe_sent(sent: &Sent) -> String {
    let build = &sent.build;
    let Receipt { id, position, runs, files, .. } = &sent.receipt;
    let what = match (sent.is_new, files, runs) {
        (false, 0, _) => return format!("{build}: nothing was added"),
        (false, ..) => {
            return format!(
                "{build}: already had upload {id}, at position {position}; nothing was added"
            );
        }
        (true, 0, _) => return format!("{build}: noted how the run went, as upload {id}"),
        // Only a process's first dump or reading counts a run.
        (true, _, 0) => "a process's further counts".into(),
        (true, ..) => counted(*runs, "run"),
    };
    let files = counted(*files, "file");
    let stands_by = sent.receipt.warnings.iter().any(|it| it.code == WarningCode::UploadDropped);
    let verb = match (stands_by, sent.is_snapshot) {
        (true, _) => "set aside",
        (false, true) => "took a snapshot of",
        (false, false) => "added",
    };
    format!("{build}: {verb} {what} in {files} as upload {id}, at position {position}")
}

/// For a run's last upload. Standard output is the command's, unless JSON was asked for.
pub(crate) fn show_last(sent: &Sent, console: Console) -> Result<()> {
    if console.json {
        return console.result(&sent.receipt, String::new);
    }
    console.hint(describe_sent(sent));
    Ok(())
}
