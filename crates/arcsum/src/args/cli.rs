//! The command line. Each command's own arguments are beside its code.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use arcsum_api::failed_at;
use arcsum_live::helper::{serve_as_helper, start_when_traced};
use arcsum_runner::capture::serve_as_uploader;
use clap::{CommandFactory, Parser, Subcommand};

use crate::Result;
use crate::commands::run::{self, cannot_run};
use crate::commands::{
    admin, attach, audit, bundle, carry, cc, check, coverage, covering, diff, health, inspect,
    lists, merge, pull, push, register, serve, spool, status, token, transfer,
};
use crate::ui::console::Console;

const AFTER_HELP: &str = "\
Exit status: 0 done, 1 refused or failed, 2 usage, 75 server unreachable after retries.";

/// Makes programs faster with GCC's profiles, and reports their coverage, on one machine or many.
#[derive(Parser)]
#[command(name = "arcsum", version, after_help = AFTER_HELP, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true, display_order = 900)]
    pub(crate) json: bool,
    /// Print no progress or hints; warnings and errors still show
    #[arg(long, short, global = true, display_order = 901)]
    pub(crate) quiet: bool,
    #[command(flatten)]
    pub(crate) connection: super::connection::Connection,
}

// Building every command's arguments would add most of a millisecond to each `run`.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run the daemon
    Serve(Box<serve::Serve>),
    /// Register a build's .gcno files, creating the build
    Register(register::Register),
    /// Upload .gcda files
    Push(push::Push),
    /// Run a command and upload the profile that it writes
    Run(run::Run),
    /// Upload the counts of processes that are running, without changing them
    Attach(attach::Attach),
    /// List, send or discard the uploads that wait on this machine
    Spool(spool::SpoolCommand),
    /// Download the merged profile and print the flags to compile with
    Pull(pull::Pull),
    /// Write a profile to one small file, to commit and build with
    Bundle(bundle::Bundle),
    /// Turn bundles or trained trees into a profile for another tree, without a server
    Carry(carry::Carry),
    /// Run a compiler so that it instruments, or optimises with a bundle, without a server
    Cc(cc::Cc),
    /// Say which functions GCC compiled from measured counts, without a server
    Audit(audit::Audit),
    /// Report which lines, branches and functions ran
    Coverage(coverage::Coverage),
    /// List the tests, or other labels, that ran some lines
    Covering(covering::Covering),
    /// Say whether a build or a project is ready, or list all builds
    Status(status::Status),
    /// List a build's uploads
    Uploads(lists::Uploads),
    /// List a build's objects, with their run counts
    Objects(lists::Objects),
    /// List a build's functions, hottest first
    Functions(lists::Functions),
    /// Say what becomes of each function's profile in another build
    Check(check::Check),
    /// Compare two profiles
    Diff(diff::Diff),
    /// Take uploads out of the profile
    Drop(admin::Toggle),
    /// Put dropped uploads back
    Restore(admin::Toggle),
    /// Say that uploads which seem to count twice are separate runs
    Keep(admin::Keep),
    /// Delete a build and all its uploads
    Delete(admin::Delete),
    /// Fold old uploads into one record, to save space
    Compact(admin::Compact),
    /// Write a build's whole history to a file
    Export(transfer::Export),
    /// Create a build from an export
    Import(transfer::Import),
    /// Check the journals, and compare the totals with a fresh fold
    Verify(admin::Verify),
    /// Merge .gcda files without a server
    Merge(merge::Merge),
    /// Show what a .gcda or .gcno file holds
    Inspect(inspect::Inspect),
    /// Make an access token, on the daemon's machine
    Token(token::Token),
    /// Succeed if the daemon is ready, for a health check or to wait for its start
    Health,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a directory, for packaging
    #[command(hide = true)]
    ManPages { directory: PathBuf },
    #[command(hide = true)]
    LiveHelper,
    #[command(hide = true)]
    LiveUploader,
    #[command(hide = true)]
    LiveStarter {
        helper: i32,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

impl Cli {
    pub(crate) fn run(self, console: Console) -> Result<ExitCode> {
        let connection = &self.connection;
        let client = || connection.client(console);
        match self.command {
            Command::Run(command) => return command.run(connection, console),
            Command::Attach(command) => return command.run(connection, console),
            Command::LiveHelper => return Ok(serve_as_helper()),
            Command::LiveStarter { helper, command } => {
                let error = start_when_traced(helper, &command);
                return Ok(
                    error.map_or(ExitCode::FAILURE, |error| cannot_run(&command, error, console))
                );
            }
            Command::Check(command) => return command.run(&client()?, console),
            Command::Coverage(command) => return command.run(connection, console),
            Command::Status(command) => return command.run(&client()?, console),
            Command::Cc(command) => return command.run(console),
            Command::Audit(command) => return command.run(console),
            Command::Verify(command) => return command.run(connection, console),
            Command::LiveUploader => serve_as_uploader(console.events()),
            Command::Serve(command) => command.run(console),
            Command::Register(command) => command.run(&client()?, console),
            Command::Push(command) => command.run(&client()?, console),
            Command::Spool(command) => command.run(connection, console),
            Command::Pull(command) => command.run(&client()?, console),
            Command::Bundle(command) => command.run(connection, console),
            Command::Carry(command) => command.run(console),
            Command::Covering(command) => command.run(&client()?, console),
            Command::Uploads(command) => command.run(&client()?, console),
            Command::Objects(command) => command.run(&client()?, console),
            Command::Functions(command) => command.run(&client()?, console),
            Command::Diff(command) => command.run(&client()?, console),
            Command::Drop(command) => command.run(true, &client()?, console),
            Command::Keep(command) => command.run(&client()?, console),
            Command::Restore(command) => command.run(false, &client()?, console),
            Command::Delete(command) => command.run(&client()?, console),
            Command::Compact(command) => command.run(&client()?, console),
            Command::Export(command) => command.run(&client()?, console),
            Command::Import(command) => command.run(&client()?, console),
            Command::Merge(command) => command.run(console),
            Command::Inspect(command) => command.run(console),
            Command::Token(command) => command.run(console),
            Command::Health => health::run(&client()?, console),
            Command::ManPages { directory } => {
                clap_mangen::generate_to(Self::command(), &directory)
                    .map_err(failed_at("write into", &directory))
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "arcsum", &mut script);
                let script = String::from_utf8_lossy(&script);
                console.result_verbatim(
                    &serde_json::json!({ "shell": shell.to_string(), "script": script }),
                    || script.trim_end().to_owned(),
                )
            }
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
