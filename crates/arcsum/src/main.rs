//! The `arcsum` command.

mod arguments;
mod build_tree;
mod cli;
mod commands;
mod config;
mod connection;
mod console;
mod coverage_table;
mod delivery;
mod event_text;
mod help;
mod interval;
mod min_match;
mod object_file;
mod output;
mod placement;
mod pooling;
mod selecting;
mod source_tree;
mod spool_options;
mod status_text;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::console::Console;
pub(crate) use crate::console::Result;

fn main() -> ExitCode {
    let mut matches = help::with_commands_by_task(cli::Cli::command()).get_matches();
    let cli = cli::Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let console = Console { json: cli.json, quiet: cli.quiet };
    cli.run(console).unwrap_or_else(|problem| console.fail(&problem))
}
