use std::path::PathBuf;

use arcsum_api::{BuildName, Label, SenderName, UploadId};
use arcsum_runner::client::Client;
use arcsum_runner::outbox::{self, Outbox, collect_labels};
use clap::Args;

use crate::Result;
use crate::args::spool::SpoolOptions;
use crate::ui::console::Console;
use crate::ui::events::describe_sent;

#[derive(Args)]
pub(crate) struct Push {
    /// PROJECT/NAME
    build: BuildName,
    /// Directories, .gcda files, gcfn streams, archives, or - for standard input: one upload in all
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The upload counts once under this id [default: from the host, paths, times and content]
    #[arg(long)]
    id: Option<UploadId>,
    /// A label to select or weigh the upload by; host is added unless given
    #[arg(long = "label", value_name = "K=V")]
    labels: Vec<Label>,
    /// Take the good files even if some are bad
    #[arg(long)]
    partial: bool,
    /// Move the files into the spool, and send them from there; refused ones are put back
    #[arg(long, conflicts_with = "cumulative")]
    remove: bool,
    /// The files are never cleared: replace what this source pushed last
    #[arg(long, value_name = "SENDER")]
    cumulative: Option<SenderName>,
    /// Send files even if they came from `arcsum pull`
    #[arg(long)]
    allow_pulled: bool,
    #[command(flatten)]
    spool: SpoolOptions,
}

impl Push {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let Self { build, paths, id, labels, partial, remove, cumulative, allow_pulled, spool } =
            self;
        let labels = collect_labels(labels)?;
        let push =
            outbox::Push { build, paths, id, labels, partial, remove, cumulative, allow_pulled };
        let sent = push.send(&Outbox::new(spool.open(console), client.clone()))?;
        console.result(&sent.receipt, || describe_sent(&sent))
    }
}
