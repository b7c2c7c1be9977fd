use std::process::ExitCode;
use std::time::Duration;

use arcsum_api::{BuildName, Label};
use arcsum_runner::capture::{Capture, Captured, Last};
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
    after_help = "Each upload has what is new since the last one from this spool. Do not also push the files that the process writes itself."
)]
pub(crate) struct Attach {
    /// PROJECT/NAME
    build: BuildName,
    /// The processes to read, with their descendants
    #[arg(long = "pid", required = true, value_name = "PID", num_args = 1.., value_delimiter = ',', value_parser = clap::value_parser!(i32).range(1..))]
    pids: Vec<i32>,
    /// Leave out the descendants that they have now
    #[arg(long)]
    no_children: bool,
    /// Upload this often, until they and the processes that they start have ended [default: once]
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    every: Option<Duration>,
    /// A label to select or weigh the uploads by; host is added
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad, as when the process also has code that is not registered
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    spool: SpoolOptions,
}

impl Attach {
    pub(crate) fn run(self, connection: &Connection, console: Console) -> Result<ExitCode> {
        let Self { build, pids, no_children, every, labels, partial, spool } = self;
        let (labels, spool, settings) =
            (collect_labels(labels)?, spool.open(console), connection.settings());
        let capture = Capture { build, id: None, labels, partial, every, spool, settings };
        let Captured { last, has_failed_part, has_lost_helper } =
            capture.attach(pids, !no_children)?;
        match last? {
            Last::Counted(sent) => show_last(&sent, console)?,
            Last::Told => {}
            Last::NoCounts if console.json => console.result(&(), String::new)?,
            Last::NoCounts => console
                .hint(format_args!("{}: nothing is new since the last upload", capture.build)),
        }
        Ok(if has_failed_part || has_lost_helper { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
