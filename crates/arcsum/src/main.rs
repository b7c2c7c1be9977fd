//! The `arcsum` command.

mod cli;
mod client;
mod commands;
mod config;
mod console;
mod inputs;
mod lock;
mod output;
mod spool;

use std::process::ExitCode;

use clap::Parser;

use crate::console::Console;

type Result<T> = std::result::Result<T, arcsum_api::Problem>;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let console = Console { json: cli.json, quiet: cli.quiet };
    cli.run(console).unwrap_or_else(|problem| console.fail(&problem))
}
