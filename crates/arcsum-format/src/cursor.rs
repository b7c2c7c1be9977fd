//! A bounds-checked reader. A record gets a cursor cut to its length, so it cannot read the next.

use std::ffi::CStr;

use crate::{ByteOrder, Cause, Dialect, FileKind, FormatError, FunctionId, Producer, Version};

pub(crate) type Result<T> = std::result::Result<T, FormatError>;

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    end: usize,
    pub(crate) dialect: Dialect,
    /// A copy of [`Dialect::length_unit`], since every record needs it.
    pub(crate) length_unit: u8,
}

fn decode(order: ByteOrder, word: [u8; 4]) -> u32 {
    match order {
        ByteOrder::Little => u32::from_le_bytes(word),
        ByteOrder::Big => u32::from_be_bytes(word),
    }
}

impl<'a> Cursor<'a> {
    /// Reads the magic and the version, which settle how to read the rest.
    pub(crate) fn open(bytes: &'a [u8], expected: FileKind) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Cause::Empty.at(0));
        }
        if u32::try_from(bytes.len()).is_err() {
            return Err(Cause::TooLarge.at(0));
        }
        let found = FileKind::of(bytes);
        if found != expected && bytes.len() >= 4 {
            return Err(Cause::WrongKind { expected, found }.at(0));
        }
        let Some((&[first, _, _, _, a, b, c, d], rest)) = bytes.split_first_chunk() else {
            return Err(Cause::Truncated { what: "the header", needed: 8, left: bytes.len() }.at(0));
        };
        let order = if first == b'g' { ByteOrder::Big } else { ByteOrder::Little };
        let word = decode(order, [a, b, c, d]);
        let Some(version) = Version::from_word(word) else {
            return Err(Version::spelled_by(word)
                .map_or(Cause::BadVersion(word), Cause::TooOld)
                .at(4));
        };
        let dialect = Dialect { version, order, producer: Producer::Gcc };
        Ok(Self { rest, end: bytes.len(), dialect, length_unit: dialect.length_unit() as u8 })
    }

    pub(crate) fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[cold]
    fn truncated(self, what: &'static str, needed: u64) -> FormatError {
        Cause::Truncated { what, needed, left: self.rest.len() }.at(self.offset())
    }

    #[inline]
    pub(crate) fn word(&mut self, what: &'static str) -> Result<u32> {
        let (word, rest) = self.rest.split_first_chunk().ok_or_else(|| self.truncated(what, 4))?;
        self.rest = rest;
        Ok(decode(self.dialect.order, *word))
    }

    /// Passes over the next two words, if they are these.
    #[inline]
    pub(crate) fn skip_words(&mut self, first: u32, second: u32) -> bool {
        let words = [first, second].map(|word| decode(self.dialect.order, word.to_le_bytes()));
        let rest = self.rest.strip_prefix(words.map(u32::to_le_bytes).as_flattened());
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// The low word comes first in either byte order.
    #[inline]
    pub(crate) fn counter(&mut self, what: &'static str) -> Result<i64> {
        let (low, high) = (self.word(what)?, self.word(what)?);
        Ok((u64::from(high) << 32 | u64::from(low)).cast_signed())
    }

    #[inline]
    pub(crate) fn take(&mut self, needed: u64, what: &'static str) -> Result<Self> {
        let split = usize::try_from(needed).ok().and_then(|at| self.rest.split_at_checked(at));
        let (taken, rest) = split.ok_or_else(|| self.truncated(what, needed))?;
        self.rest = rest;
        Ok(Self { rest: taken, end: self.offset(), ..*self })
    }

    /// Reads a length word and takes that much.
    #[inline]
    pub(crate) fn body(&mut self, what: &'static str) -> Result<Self> {
        let length = self.word(what)?;
        self.take(u64::from(length) * u64::from(self.length_unit), what)
    }

    pub(crate) fn string(&mut self, what: &'static str) -> Result<&'a [u8]> {
        let padded = self.body(what)?.rest;
        Ok(CStr::from_bytes_until_nul(padded).map_or(padded, CStr::to_bytes))
    }

    #[inline]
    pub(crate) fn function_id(&mut self) -> Result<FunctionId> {
        let what = "a function record";
        Ok(FunctionId {
            ident: self.word(what)?,
            lineno_checksum: self.word(what)?,
            cfg_checksum: if self.dialect.has_cfg_checksum() { self.word(what)? } else { 0 },
        })
    }

    /// The error for a record body whose length cannot be right.
    #[cold]
    pub(crate) fn bad_length(self, what: &'static str) -> FormatError {
        Cause::BadLength { what, length: self.rest.len() as i64 }
            .at(self.offset().saturating_sub(4))
    }
}
