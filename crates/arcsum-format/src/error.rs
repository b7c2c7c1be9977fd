use std::fmt;

use crate::tag::{DATA_MAGIC, NOTES_MAGIC, STREAM_MAGIC};
use crate::{CounterKind, Version};

/// What a file's first bytes say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    Data,
    Notes,
    Stream,
    LlvmProfile,
    Markup,
    Zeros,
    Unknown,
}

impl FileKind {
    pub fn of(bytes: &[u8]) -> Self {
        let starts_with = |magic: u32| {
            bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
        };
        let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        if starts_with(DATA_MAGIC) {
            Self::Data
        } else if starts_with(NOTES_MAGIC) {
            Self::Notes
        } else if starts_with(STREAM_MAGIC) {
            Self::Stream
        } else if matches!(bytes.get(1..6), Some(b"lprof"))
            || matches!(bytes.get(2..7), Some(b"forpl"))
        {
            Self::LlvmProfile
        } else if text.trim_ascii_start().starts_with(b"<") {
            Self::Markup
        } else if starts_with(0) {
            Self::Zeros
        } else {
            Self::Unknown
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Data => "a data file (.gcda)",
            Self::Notes => "a notes file (.gcno)",
            Self::Stream => "a gcfn stream",
            Self::LlvmProfile => "an LLVM profile (.profraw or .profdata)",
            Self::Markup => "HTML or XML text, such as an error page",
            Self::Zeros => "zero bytes where the magic should be",
            Self::Unknown => "no gcov magic",
        })
    }
}

/// Why a file cannot be read, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset}{}: {cause}", .function.map(|ident| format!(", in the function with ident {ident}")).unwrap_or_default())]
#[non_exhaustive]
pub struct FormatError {
    pub offset: usize,
    /// The ident of the function being read.
    pub function: Option<u32>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than 4 GiB")]
    TooLarge,
    #[error("expected {expected}, found {found}")]
    WrongKind { expected: FileKind, found: FileKind },
    #[error("the version word {0:#010x} names no GCC from 4.2 up")]
    BadVersion(u32),
    #[error("the version word says {0}, but the layout is that of GCC 11 or older")]
    OlderLayout(Version),
    #[error("cut short: {what} needs {needed} bytes and {left} are left")]
    Truncated { what: &'static str, needed: u64, left: usize },
    #[error("cut short: the file ends without its terminator")]
    NoTerminator,
    #[error("expected a record tag, found {0:#010x}")]
    UnknownTag(u32),
    #[error("counter kind {number} (tag {tag:#010x}: {name}) has no known merge rule")]
    UnknownCounterKind { number: u32, tag: u32, name: &'static str },
    #[error("{what} cannot be {length} bytes long")]
    BadLength { what: &'static str, length: i64 },
    #[error("{0} is out of place")]
    Misplaced(&'static str),
    #[error("a {kind} site claims {pairs} pairs, but at most {room} fit")]
    PairCount { kind: CounterKind, pairs: i64, room: usize },
    #[error("the function has counter kinds [{found}] where the file's first has [{expected}]")]
    UnevenKinds { expected: String, found: String },
    #[error("the function has no {0}")]
    Incomplete(&'static str),
    #[error("block {block} does not exist: the function has {blocks}")]
    BlockOutOfRange { block: u32, blocks: u32 },
    #[error("no compiler writes so many {0}")]
    TooMany(&'static str),
    #[error("{0} blocks cannot fit in a file of this size")]
    TooManyBlocks(u32),
    #[error("the file is from {0}, which is too old")]
    TooOld(Version),
    #[error("cut short: the last function lacks {0}")]
    LastFunctionCut(&'static str),
    #[error("the version word says {0}, but the layout is that of GCC 12 or newer")]
    NewerLayout(Version),
}

impl Cause {
    pub(crate) fn at(self, offset: usize) -> FormatError {
        FormatError { offset, function: None, cause: self }
    }
}

impl FormatError {
    pub(crate) fn inside(self, function: Option<u32>) -> Self {
        Self { function, ..self }
    }
}
