//! The wording of refusals that more than one check gives.

use std::fmt::Display;

use arcsum_format::{Cause, CounterKind, Dialect, FileKind, FormatError, FunctionId};
use arcsum_model::{BuildName, Code, FileProblem, Warning, WarningCode};

const OTHER_BUILD: &str = "The program was built from other source or with other options: register that build under its own name";

/// A refusal that does not yet name its file.
#[derive(Debug)]
pub(crate) struct Mismatch {
    pub(crate) code: Code,
    detail: String,
}

impl Mismatch {
    pub(crate) fn new(code: Code, detail: String) -> Self {
        Self { code, detail }
    }

    pub(crate) fn about(self, path: impl Display) -> FileProblem {
        FileProblem::new(path, self.code, self.detail)
    }

    pub(crate) fn within(self, stream_entry: impl Display) -> Self {
        Self { detail: format!("in the stream's {stream_entry}: {}", self.detail), ..self }
    }

    pub(crate) fn damage(offset: usize, cause: impl Display) -> Self {
        Self::new(Code::Malformed, format!("at offset {offset}: {cause}. {DAMAGED}"))
    }

    pub(crate) fn damaged_notes(cause: impl Display) -> Self {
        let next = "The file is damaged: copy it again from the build directory, once the compiler has finished";
        Self::new(Code::Malformed, format!("{cause}. {next}"))
    }

    /// The refusal of good data whose notes, registered as `path`, have lost their end.
    pub(crate) fn blaming_notes(self, path: impl Display) -> Self {
        let detail = format!(
            "this file goes on where {path} ends, so those notes were registered cut short. Register the whole notes file, which replaces them, and send the data again"
        );
        Self { detail, ..self }
    }

    /// In this and the next ones, `reference` names what set the expectation.
    pub(crate) fn dialect(expected: Dialect, found: Dialect, reference: impl Display) -> Self {
        let detail = format!(
            "expected {expected}, as in {reference}, found {found}. Another compiler or target needs a build of its own"
        );
        Self::new(Code::VersionMismatch, detail)
    }

    pub(crate) fn stamp(
        expected: u32,
        found: u32,
        reference: impl Display,
        owner: Option<BuildName>,
    ) -> Self {
        let next = match owner {
            Some(build) => format!("The file belongs to the build {build}: push it there"),
            None => "The file is from another compilation: register that one as a new build, or, if it is a \
                     rebuild of the same code, register with --ignore-stamps"
                .to_owned(),
        };
        let detail = format!(
            "expected stamp {expected:#010x}, as in {reference}, found {found:#010x}. {next}"
        );
        Self::new(Code::StampMismatch, detail)
    }

    /// Names the first field in which two function ids differ.
    pub(crate) fn function(
        name: &str,
        expected: FunctionId,
        found: FunctionId,
        reference: impl Display,
    ) -> Self {
        let (code, field, expected, found) = if expected.ident != found.ident {
            (Code::IdentMismatch, "ident", expected.ident, found.ident)
        } else if expected.lineno_checksum != found.lineno_checksum {
            (
                Code::LinenoChecksumMismatch,
                "lineno checksum",
                expected.lineno_checksum,
                found.lineno_checksum,
            )
        } else {
            (Code::CfgChecksumMismatch, "cfg checksum", expected.cfg_checksum, found.cfg_checksum)
        };
        let detail = format!(
            "function {name}: expected {field} {expected:#010x}, as in {reference}, found {found:#010x}. {OTHER_BUILD}"
        );
        Self::new(code, detail)
    }

    pub(crate) fn counters(
        name: &str,
        kind: CounterKind,
        expected: u32,
        found: u32,
        reference: impl Display,
    ) -> Self {
        let unit = if kind.tracks_values() { "sites" } else { "counters" };
        let difference = format!(
            "function {name}: expected {expected} {kind} {unit}, as in {reference}, found {found}"
        );
        Self::other_build(Code::CounterMismatch, difference)
    }

    pub(crate) fn other_build(code: Code, difference: String) -> Self {
        Self::new(code, format!("{difference}. {OTHER_BUILD}"))
    }
}

const DAMAGED: &str =
    "The file is damaged: copy it again from where it was written, or repeat the run";

pub(crate) fn unreadable(error: &FormatError) -> Mismatch {
    let (code, next) = match error.cause {
        Cause::Empty => (
            Code::Empty,
            "Either tar took it from debugfs, where files list no size: use `arcsum push`, or copy them \
             with cat first. Or the program was killed, or the disk was full, as it wrote the file: \
             repeat the run",
        ),
        Cause::TooOld(_) => (Code::VersionMismatch, "arcsum reads GCC 4.8 and later, and clang"),
        Cause::UnknownCounterKind { .. } => {
            (Code::UnknownCounterKind, "Build without the option that adds it, or upgrade arcsum")
        }
        Cause::WrongKind { found: FileKind::Notes, .. } => {
            (Code::Malformed, "Notes go to `arcsum register`")
        }
        Cause::WrongKind { found: FileKind::Data | FileKind::Stream, .. } => {
            (Code::Malformed, "Data goes to `arcsum push`")
        }
        Cause::WrongKind { found: FileKind::LlvmProfile, .. } => {
            (Code::Malformed, "Merge those with llvm-profdata, or compile with clang --coverage")
        }
        Cause::WrongKind { found: FileKind::Markup, .. } => {
            (Code::Malformed, "Check the download that produced the file")
        }
        _ => (Code::Malformed, DAMAGED),
    };
    Mismatch::new(code, format!("{error}. {next}"))
}

pub(crate) fn unreadable_notes(error: &FormatError) -> Mismatch {
    match error.cause {
        Cause::TooOld(_) | Cause::WrongKind { .. } => unreadable(error),
        _ => Mismatch::damaged_notes(error),
    }
}

pub(crate) fn newer_compiler_warning(
    mut dialects: impl Iterator<Item = Dialect>,
) -> Option<Warning> {
    let version = dialects.find(|dialect| dialect.version.is_newer_than_known())?.version;
    let detail = format!(
        "{version} is newer than this arcsum; its files were read, and are merged, by the newest rules it knows"
    );
    Some(Warning::new(WarningCode::NewerCompiler, detail))
}
