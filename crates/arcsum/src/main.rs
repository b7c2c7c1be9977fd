//! The `arcsum` command.

mod accounts;
mod build_tree;
mod cli;
mod client;
mod collected;
mod commands;
mod config;
mod console;
mod coverage_table;
mod delivery;
mod inputs;
mod live;
mod lock;
mod min_match;
mod object_file;
mod output;
mod placement;
mod pooling;
mod processes;
mod run_directory;
mod selecting;
mod source_tree;
mod spool;
mod stored_path;
mod supervise;
mod upload;
mod witness;

use std::process::ExitCode;

use clap::Parser;

use crate::console::Console;
pub(crate) use crate::console::Result;

/// With glibc's, allocation takes a sixth of an upload's time, and threads do not reuse what others have freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let console = Console { json: cli.json, quiet: cli.quiet };
    cli.run(console).unwrap_or_else(|problem| console.fail(&problem))
}
