use std::path::PathBuf;

use arcsum_runner::outbox::Spool;
use bytesize::ByteSize;
use clap::Args;

use crate::ui::console::Console;

#[derive(Args)]
#[command(next_help_heading = "Spool")]
pub(crate) struct SpoolOptions {
    /// Where uploads wait until the server has them [default: ~/.local/state/arcsum/spool]
    #[arg(long = "spool", global = true, env = "ARCSUM_SPOOL", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The most that the spool may hold
    #[arg(
        long = "max-spool",
        global = true,
        env = "ARCSUM_MAX_SPOOL",
        value_name = "SIZE",
        default_value = "1GiB"
    )]
    limit: ByteSize,
}

impl SpoolOptions {
    pub(crate) fn open(&self, console: Console) -> Spool {
        Spool::open(self.directory.clone(), self.limit, console.events())
    }
}
