//! Arguments that name a patch, or either a build or a path.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use arcsum_api::{BuildName, Code, Problem, failed_at};
use arcsum_coverage::Patch;
use arcsum_runner::files::is_stdin;
use bytes::Bytes;

use crate::Result;

/// A file or `-`, parsed and as it is.
pub(crate) fn read_patch(path: &Path) -> Result<(Patch, Bytes)> {
    let mut text = Vec::new();
    let read = if is_stdin(path) {
        io::stdin().read_to_end(&mut text)
    } else {
        fs::File::open(path).and_then(|mut file| file.read_to_end(&mut text))
    };
    read.map_err(failed_at("read", path))?;
    parse_patch(text, &path.display().to_string())
}

pub(crate) fn parse_patch(text: Vec<u8>, name: &str) -> Result<(Patch, Bytes)> {
    let patch = Patch::parse(&text).map_err(|mut problem| {
        problem.detail = format!("{name}: {problem}");
        problem
    });
    Ok((patch?, text.into()))
}

/// An argument that names either a build or something on disk. The disk wins.
pub(crate) enum BuildOrPath<'a> {
    Build(BuildName),
    Path(&'a Path),
}

impl<'a> BuildOrPath<'a> {
    pub(crate) fn of(argument: &'a Path) -> Result<Self> {
        if argument.exists() {
            return Ok(Self::Path(argument));
        }
        let build = argument.to_str().and_then(|text| text.parse().ok());
        build.map(Self::Build).ok_or_else(|| neither_path_nor_build(argument))
    }
}

pub(crate) fn neither_path_nor_build(argument: &Path) -> Problem {
    let detail = format!("{} is neither a path that exists nor a build name", argument.display());
    Problem::new(Code::Failed, detail, "a build is named PROJECT/NAME")
}
