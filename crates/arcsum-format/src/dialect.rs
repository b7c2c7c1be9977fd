//! What differs between producers. Version comparisons belong here and nowhere else.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ClangForm, CounterKind};

/// The byte order of the target that wrote a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ByteOrder {
    Little,
    Big,
}

impl fmt::Display for ByteOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Little => "little-endian",
            Self::Big => "big-endian",
        })
    }
}

/// A checked version word, shown as `GCC 12.2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(u32);

impl Version {
    const NEWEST_KNOWN_MAJOR: u32 = 16;

    /// `None` unless `word` spells a version from 4.2 up.
    pub fn from_word(word: u32) -> Option<Self> {
        Self::spelled_by(word).filter(|version| version.number() >= (4, 2))
    }

    /// As [`Self::from_word`], but for any version, so that one too old can be named.
    pub(crate) fn spelled_by(word: u32) -> Option<Self> {
        let [first, second, third, status] = word.to_be_bytes();
        let is_spelled = (first.is_ascii_digit() || first.is_ascii_uppercase())
            && second.is_ascii_digit()
            && third.is_ascii_digit()
            && (b' '..=b'~').contains(&status);
        is_spelled.then_some(Self(word))
    }

    pub fn word(self) -> u32 {
        self.0
    }

    /// The major and minor version.
    pub fn number(self) -> (u32, u32) {
        let [first, second, third, _] = self.0.to_be_bytes();
        let digit = |byte: u8| u32::from(byte.wrapping_sub(b'0'));
        match first.checked_sub(b'A') {
            Some(tens) => (10 * u32::from(tens) + digit(second), digit(third)),
            None => (digit(first), 10 * digit(second) + digit(third)),
        }
    }

    /// A version newer than any known is read by the rules of the newest.
    pub fn is_newer_than_known(self) -> bool {
        self.number().0 > Self::NEWEST_KNOWN_MAJOR
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.number();
        write!(f, "GCC {major}.{minor}")?;
        match char::from(self.0.to_be_bytes()[3]) {
            '*' => Ok(()),
            status => write!(f, " (status {status:?})"),
        }
    }
}

/// The compiler that wrote a file. clang claims a GCC version, so only a file's ending shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Producer {
    Gcc,
    Clang,
}

/// How top-N and indirect-call sites are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteLayout {
    /// Up to GCC 9: value, lead, total.
    Single,
    /// GCC 10: a total and four pairs.
    FourSlots,
    /// From GCC 11: a total, a pair count and that many pairs.
    List,
}

/// The encoding of one producer's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    pub version: Version,
    pub order: ByteOrder,
    pub producer: Producer,
}

impl Dialect {
    fn since(self, major: u32) -> bool {
        self.version.number().0 >= major
    }

    pub fn site_layout(self) -> SiteLayout {
        match self.version.number().0 {
            ..=9 => SiteLayout::Single,
            10 => SiteLayout::FourSlots,
            _ => SiteLayout::List,
        }
    }

    pub fn has_header_checksum(self) -> bool {
        self.since(12)
    }

    /// Whether the summary is per object (runs and `sum_max`) rather than per program.
    pub fn has_object_summary(self) -> bool {
        self.since(9)
    }

    /// How many kinds of counter the runtime's object descriptors have room for. `None` for a
    /// version whose descriptors are not known.
    pub fn kinds_in_memory(self) -> Option<usize> {
        match self.version.number().0 {
            9 | 14 => Some(9),
            10..=13 => Some(8),
            15 | 16 => Some(10),
            _ => None,
        }
    }

    /// Whether its gcov counts lines by the flow through them, and keeps apart the functions that begin on one line.
    pub fn has_function_groups(self) -> bool {
        self.since(8) && self.producer == Producer::Gcc
    }

    /// Whether this compiler has `-Wmissing-profile`.
    pub fn warns_of_missing_profile(self) -> bool {
        self.since(9)
    }

    /// Whether `-fprofile-use=DIR` looks for `#`-mangled names and `-fprofile-prefix-path` exists.
    pub fn has_prefix_path(self) -> bool {
        self.since(10)
    }

    /// Whether this compiler has `-fprofile-partial-training`.
    pub fn has_partial_training(self) -> bool {
        self.since(10)
    }

    /// Whether block 0 is the entry and block 1 the exit, and every early exit has a fake arc.
    /// clang draws no arc for a call that does not return, so its counts need not balance.
    pub fn has_balanced_flow(self) -> bool {
        self.producer == Producer::Gcc && self.version.number() >= (4, 8)
    }

    /// Whether GCC's summaries have a layout from before histograms, which is not read.
    pub(crate) fn predates_histograms(self) -> bool {
        self.version.number() < (4, 8)
    }

    /// The records in which clang writes its run count when it claims this version.
    pub fn clang_form(self) -> ClangForm {
        if self.has_object_summary() { ClangForm::Object } else { ClangForm::Program }
    }

    /// Bytes per unit of a record's or string's length.
    pub(crate) fn length_unit(self) -> usize {
        if self.since(12) { 1 } else { 4 }
    }

    pub(crate) fn has_cfg_checksum(self) -> bool {
        self.version.number() >= (4, 7)
    }

    pub(crate) fn folds_zero_records(self) -> bool {
        self.since(11) && self.producer == Producer::Gcc
    }

    pub(crate) fn notes_have_cwd(self) -> bool {
        self.since(9)
    }

    /// GCC 8 added the header's flag and the artificial flag, and made BLOCKS a count.
    pub(crate) fn notes_have_flags(self) -> bool {
        self.since(8)
    }

    /// Before GCC 7 the value kinds were numbered differently, so only arcs are read.
    pub(crate) fn counter_kind(self, number: u32) -> Option<CounterKind> {
        let known = match self.version.number().0 {
            ..=6 => 1,
            7..=13 => 8,
            14 => 9,
            _ => 10,
        };
        CounterKind::ALL.get(number as usize).copied().filter(|_| number < known)
    }

    pub(crate) fn name_of_refused_kind(self, number: u32) -> &'static str {
        match (number, self.version.number().0) {
            (8, 7..=9) => "indirect-call top-N, from --param indir-call-topn-profile=1",
            (1..=9, ..=6) => "a value profile from before GCC 7",
            _ => "unknown",
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.producer {
            Producer::Gcc => write!(f, "{}", self.version)?,
            Producer::Clang => write!(f, "clang (as {})", self.version)?,
        }
        match self.order {
            ByteOrder::Little => Ok(()),
            order @ ByteOrder::Big => write!(f, ", {order}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(word: &[u8; 4]) -> Option<String> {
        Version::from_word(u32::from_be_bytes(*word)).map(|version| version.to_string())
    }

    #[test]
    fn versions_read_as_people_say_them() {
        assert_eq!(shown(b"B22*").unwrap(), "GCC 12.2");
        assert_eq!(shown(b"A75*").unwrap(), "GCC 7.5");
        assert_eq!(shown(b"408*").unwrap(), "GCC 4.8");
        assert_eq!(shown(b"B70e").unwrap(), "GCC 17.0 (status 'e')");
        assert_eq!(shown(b"html"), None);
        assert_eq!(shown(b"304*"), None);
    }
}
