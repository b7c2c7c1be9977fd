//! The `arcsum` command.

mod args;
mod commands;
mod input;
mod name_service;
mod output;
mod ui;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::args::cli;
use crate::ui::console::Console;
use crate::ui::help;

pub(crate) use crate::ui::console::Result;

#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
const _: &str = env!(
    "OPENSSL_SRC_PERL",
    "link statically through deploy/static: otherwise OpenSSL is built without locks, and crashes"
);

fn main() -> ExitCode {
    name_service::load_no_modules();
    let mut matches = help::with_commands_by_task(cli::Cli::command()).get_matches();
    let cli = cli::Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let console = Console { json: cli.json, quiet: cli.quiet };
    cli.run(console).unwrap_or_else(|problem| console.fail(&problem))
}
