//! Asks git for a patch, so that a failure of git's cannot pass for an empty one.

use std::path::Path;
use std::process::Command;

use arcsum_api::{Code, Problem, printable};

use crate::Result;

/// What the working tree has changed since it parted from `revision`.
pub(crate) fn diff_since(revision: &str, directory: &Path) -> Result<Vec<u8>> {
    let git = |arguments: &[&str]| {
        let failure = |cause: String| {
            let hint = "run it in a checkout that has that revision and its history: a CI job often fetches only one commit";
            Problem::new(
                Code::Failed,
                format!("git cannot give the changes since {}: {cause}", printable(revision)),
                hint,
            )
        };
        let output = Command::new("git").args(arguments).current_dir(directory).output();
        match output.map_err(|error| failure(error.to_string()))? {
            output if output.status.success() => Ok(output.stdout),
            output if output.stderr.is_empty() => {
                Err(failure("it has no ancestor in common with HEAD".into()))
            }
            output => Err(failure(printable(
                output.stderr.trim_ascii().split(|&byte| byte == b'\n').next().unwrap_or_default(),
            ))),
        }
    };
    let merge_base = printable(git(&["merge-base", "--", revision, "HEAD"])?.trim_ascii());
    // These hold against whatever the user's configuration does to a diff.
    let plain = [
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        "--text",
        "--submodule=short",
        "--find-renames",
    ];
    let names = ["--src-prefix=a/", "--dst-prefix=b/", &merge_base, "--"];
    git(&[
        &["-c", "diff.relative=false", "-c", "diff.suppressBlankEmpty=false", "diff"],
        &plain[..],
        &names,
    ]
    .concat())
}
