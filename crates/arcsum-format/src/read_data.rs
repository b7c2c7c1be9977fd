//! Parses a data file.

use std::sync::Arc;

use bytes::Bytes;

use crate::cursor::{Cursor, Result};
use crate::data::{DataLayout, FunctionEntry, ParsedFile, StoredRecord};
use crate::read_usual::{MOST_FUNCTIONS, MOST_PAIRS, read_usual_functions};
use crate::{
    ByteOrder, Cause, CounterKind, DataFile, FileKind, Header, Producer, SiteLayout, Summary, tag,
};

const USUAL_FUNCTION_BYTES: usize = 90;

/// The length of a program summary up to GCC 4.7.
const OLD_SUMMARY_BYTES: usize = 36;

/// See [`read_usual_functions`].
type Shortcut = fn(&mut ParsedFile, &[u8], usize) -> usize;

impl DataFile {
    /// Whether this is what clang writes for an object with no functions: its summary, and its ending.
    /// Such a file says nothing, and [`Self::parse`] may refuse it.
    pub fn is_only_clangs_summary(bytes: &[u8]) -> bool {
        let read = || {
            let mut cursor = Cursor::open(bytes, FileKind::Data)?;
            read_header(&mut cursor)?;
            let is_summary =
                matches!(cursor.word("a record tag")?, tag::OBJECT_SUMMARY | tag::PROGRAM_SUMMARY);
            cursor.body("a summary")?;
            Result::Ok(is_summary && cursor.rest() == [0; 8])
        };
        bytes.len() <= 40 && read().unwrap_or(false)
    }

    /// Checks all that a file can show by itself about its structure. Whether its list of
    /// functions is complete is for the header checksum and the notes to say.
    pub fn parse(bytes: Bytes) -> Result<Self> {
        Self::parse_with(bytes, read_usual_functions)
    }

    fn parse_with(bytes: Bytes, shortcut: Shortcut) -> Result<Self> {
        let mut cursor = Cursor::open(&bytes, FileKind::Data)?;
        // Growing from nothing shows in the profile.
        let functions = (bytes.len() / USUAL_FUNCTION_BYTES + 2).min(1 << 14);
        let mut file = ParsedFile {
            bytes: Bytes::new(),
            header: read_header(&mut cursor)?,
            summary: Summary::Absent,
            site_layout: cursor.dialect.site_layout(),
            layout: DataLayout {
                order: cursor.dialect.order,
                kinds: Vec::new(),
                words: Vec::with_capacity(10 * functions),
            },
            functions: Vec::with_capacity(functions),
            stored: Vec::with_capacity(2 * functions),
            claimed_counters: 0,
            end: 0,
            terminated: false,
        };
        file.read_records(&mut cursor, shortcut)?;
        file.end = cursor.offset();
        file.bytes = match file.header.dialect.order {
            ByteOrder::Little => bytes,
            ByteOrder::Big => file.with_little_endian_counters(&bytes),
        };
        // An upload may hold hundreds of files at once, so what has grown gives back its slack.
        file.functions.shrink_to(functions);
        file.layout.words.shrink_to(10 * functions);
        file.stored.shrink_to(2 * functions);
        Ok(Self(Arc::new(file)))
    }
}

impl ParsedFile {
    fn read_records(&mut self, cursor: &mut Cursor<'_>, shortcut: Shortcut) -> Result<()> {
        while !cursor.is_empty() {
            let offset = cursor.offset();
            let after_clang_summary = matches!(self.summary, Summary::Clang { .. });
            match cursor.word("a record tag")? {
                tag::END => return self.read_ending(cursor),
                tag::FUNCTION if !after_clang_summary => {
                    self.read_function(cursor)?;
                    let read = shortcut(self, cursor.rest(), cursor.offset());
                    cursor.take(read as u64, "functions")?;
                }
                record @ (tag::OBJECT_SUMMARY | tag::PROGRAM_SUMMARY) => {
                    let body = cursor.body("a summary")?;
                    // Of the files that claim such a version, only clang's have a shorter one.
                    if cursor.dialect.predates_histograms()
                        && record == tag::PROGRAM_SUMMARY
                        && body.rest().len() == OLD_SUMMARY_BYTES
                    {
                        return Err(Cause::TooOld(cursor.dialect.version).at(offset));
                    }
                    if self.functions.is_empty() {
                        self.summary.read_leading(record, body)?;
                    } else {
                        self.summary.read_trailing(record, body)?;
                    }
                }
                other if other == tag::FUNCTION || tag::counter_number(other).is_some() => {
                    return Err(Cause::Misplaced("a function or counter record").at(offset));
                }
                other => return Err(Cause::UnknownTag(other).at(offset)),
            }
        }
        match self.summary {
            Summary::Absent => Ok(()),
            _ => Err(Cause::NoTerminator.at(cursor.offset())),
        }
    }

    fn read_ending(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.terminated = true;
        if let Summary::Clang { .. } = self.summary {
            self.header.dialect.producer = Producer::Clang;
            let offset = cursor.offset();
            if cursor.word("the terminator")? != 0 {
                return Err(Cause::NoTerminator.at(offset));
            }
        }
        Ok(())
    }

    fn read_function(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let whole = cursor.body("a function record")?;
        if self.functions.len() == MOST_FUNCTIONS {
            return Err(Cause::TooMany("functions").at(whole.offset()));
        }
        if whole.is_empty() {
            self.push_absent_function();
            return Ok(());
        }
        let mut body = whole;
        let id = body.function_id()?;
        if !body.is_empty() && cursor.dialect.notes_have_flags() {
            return Err(whole.bad_length("a function record"));
        }
        let extra = body.offset() as u32..cursor.offset() as u32;
        let (first_size, first_stored) =
            (self.layout.words.len() as u32 + 4, self.stored.len() as u32);
        self.layout.words.extend([1, id.ident, id.lineno_checksum, id.cfg_checksum]);
        self.read_counter_records(cursor).map_err(|error| error.inside(Some(id.ident)))?;
        let stored = first_stored..self.stored.len() as u32;
        self.functions.push(FunctionEntry { id: Some(id), extra, first_size, stored });
        Ok(())
    }

    fn read_counter_records(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let is_first = self.layout.kinds.is_empty();
        if is_first {
            while let Some(kind) = peek_kind(cursor)? {
                if self.layout.kinds.last().is_some_and(|last| *last >= kind) {
                    return Err(Cause::Misplaced("a counter record").at(cursor.offset()));
                }
                self.read_counters(cursor, kind, self.layout.kinds.len())?;
                self.layout.kinds.push(kind);
            }
            if self.layout.kinds.is_empty() {
                return Err(Cause::Incomplete("counters").at(cursor.offset()));
            }
            return Ok(());
        }
        for index in 0..self.layout.kinds.len() {
            let kind = self.layout.kinds[index];
            if cursor.clone().word("a counter record")? != tag::of_counter(kind as u32) {
                return Err(self.uneven_kinds(cursor, index)?);
            }
            self.read_counters(cursor, kind, index)?;
        }
        match peek_kind(cursor)? {
            Some(_) => Err(self.uneven_kinds(cursor, self.layout.kinds.len())?),
            None => Ok(()),
        }
    }

    #[cold]
    fn uneven_kinds(&self, cursor: &Cursor<'_>, agreed: usize) -> Result<crate::FormatError> {
        let next = peek_kind(cursor)?;
        let word = cursor.clone().word("a record tag")?;
        if next.is_none() && word != tag::END && word != tag::FUNCTION {
            return Ok(Cause::UnknownTag(word).at(cursor.offset()));
        }
        let found = self.layout.kinds[..agreed].iter().chain(&next).map(|kind| kind.name());
        let expected = self.layout.kinds.iter().map(|kind| kind.name());
        let (expected, found) = (expected.collect::<Vec<_>>(), found.collect::<Vec<_>>());
        let cause = Cause::UnevenKinds { expected: expected.join(", "), found: found.join(", ") };
        Ok(cause.at(cursor.offset()))
    }

    fn read_counters(
        &mut self,
        cursor: &mut Cursor<'_>,
        kind: CounterKind,
        place: usize,
    ) -> Result<()> {
        let what = "a counter record";
        cursor.word(what)?;
        let dialect = cursor.dialect;
        let length = i64::from(cursor.word(what)?.cast_signed()) * dialect.length_unit() as i64;
        let start = cursor.offset();
        let counters = length.unsigned_abs() / 8;
        let may_fold = dialect.folds_zero_records() && !kind.tracks_values();
        // Every width is a power of two.
        let ragged = length.unsigned_abs() & (8 * u64::from(kind.site_width()) - 1) != 0;
        if ragged || (length < 0 && !may_fold) {
            return Err(Cause::BadLength { what, length }.at(start - 4));
        }
        let body = cursor.take(length.max(0).cast_unsigned(), what)?;
        let len = if kind.tracks_values() { count_sites(body, kind)? } else { counters as u32 };
        self.claimed_counters += counters;
        self.layout.words.push(len);
        if !body.is_empty() {
            self.stored.push(StoredRecord {
                start: start as u32,
                end: cursor.offset() as u32,
                size: len,
                kind,
                function: self.functions.len() as u32,
                place: place as u8,
            });
        }
        Ok(())
    }

    /// Swapping each word makes a counter, whose low word is first, a plain little-endian number.
    fn with_little_endian_counters(&self, bytes: &[u8]) -> Bytes {
        let mut copy = bytes.to_vec();
        for record in &self.stored {
            let words = copy[record.start as usize..record.end as usize].as_chunks_mut::<4>().0;
            words.iter_mut().for_each(|word| word.reverse());
        }
        copy.into()
    }
}

fn read_header(cursor: &mut Cursor<'_>) -> Result<Header> {
    let dialect = cursor.dialect;
    let stamp = cursor.word("the header")?;
    let checksum = if dialect.has_header_checksum() { cursor.word("the header")? } else { 0 };
    let next_is_word_count =
        cursor.clone().word("a record").is_ok_and(|word| matches!(word, 2 | 3));
    if matches!(checksum, tag::OBJECT_SUMMARY | tag::FUNCTION) && next_is_word_count {
        return Err(Cause::OlderLayout(dialect.version).at(12));
    }
    Ok(Header { dialect, stamp, checksum })
}

/// The kind of the next record, if it holds counters.
#[inline]
fn peek_kind(cursor: &Cursor<'_>) -> Result<Option<CounterKind>> {
    let Ok(tag) = cursor.clone().word("a record tag") else { return Ok(None) };
    let Some(number) = tag::counter_number(tag) else { return Ok(None) };
    let dialect = cursor.dialect;
    dialect.counter_kind(number).map(Some).ok_or_else(|| {
        if dialect.predates_histograms() {
            return Cause::TooOld(dialect.version).at(cursor.offset());
        }
        let name = dialect.name_of_refused_kind(number);
        Cause::UnknownCounterKind { number, tag, name }.at(cursor.offset())
    })
}

#[inline]
fn count_sites(mut body: Cursor<'_>, kind: CounterKind) -> Result<u32> {
    let what = "a value site";
    let fixed_width = |width: usize| match body.rest().len() {
        length if length % (8 * width) == 0 => Ok((length / (8 * width)) as u32),
        _ => Err(body.bad_length("a record of value sites")),
    };
    match body.dialect.site_layout() {
        SiteLayout::Single => return fixed_width(3),
        SiteLayout::FourSlots => return fixed_width(9),
        SiteLayout::List => {}
    }
    let mut sites = 0;
    while !body.is_empty() {
        body.counter(what)?;
        let offset = body.offset();
        let pairs = body.counter(what)?;
        let room = (body.rest().len() / 16).min(MOST_PAIRS);
        if !(0..=room as i64).contains(&pairs) {
            return Err(Cause::PairCount { kind, pairs, room }.at(offset));
        }
        body.take(16 * pairs.cast_unsigned(), what)?;
        sites += 1;
    }
    Ok(sites)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_changes_no_result_and_no_error() {
        let shown = |parsed: Result<DataFile>| {
            parsed.map(|DataFile(file)| {
                format!(
                    "{:?}",
                    (&file.layout, &file.functions, &file.stored, file.claimed_counters, file.end)
                )
            })
        };
        for set in ["gcc-9", "gcc-10", "gcc-11", "gcc-12"] {
            let whole =
                std::fs::read(format!("../../tests/fixtures/sets/{set}/runs/1/common.gcda"))
                    .unwrap();
            for place in 0..whole.len() {
                let changed = [1, 4, 8, 0xff].map(|bits| {
                    [&whole[..place], &[whole[place] ^ bits], &whole[place + 1..]].concat()
                });
                for bytes in changed.into_iter().chain([whole[..place].to_vec()]).map(Bytes::from) {
                    let careful = DataFile::parse_with(bytes.clone(), |_, _, _| 0);
                    assert_eq!(
                        shown(DataFile::parse(bytes)),
                        shown(careful),
                        "{set}, offset {place}"
                    );
                }
            }
        }
    }
}
