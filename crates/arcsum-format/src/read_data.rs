//! Parses a data file.

use std::sync::Arc;

use bytes::Bytes;

use crate::cursor::{Cursor, Result};
use crate::data::{ParsedFile, StoredRecord};
use crate::{
    ByteOrder, Cause, CounterKind, DataFile, DataLayout, Dialect, FileKind, FormatError, Header,
    Producer, SiteLayout, Summary, tag,
};

/// The most pairs in a site. The runtime allows 32, but racing threads can each append to a list
/// that is nearly full. The bound is needed because merging takes quadratic time.
const MOST_PAIRS: usize = 32 * 32;

/// No real object comes near this. The bound is needed because a position without data takes more
/// bytes in memory than in the file.
const MOST_FUNCTIONS: usize = 1 << 20;

const USUAL_FUNCTION_BYTES: usize = 90;

/// The length of a program summary up to GCC 4.7.
const OLD_SUMMARY_BYTES: usize = 36;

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
        let mut cursor = Cursor::open(&bytes, FileKind::Data)?;
        let mut reader = Reader::new(read_header(&mut cursor)?, bytes.len());
        let after_header = cursor;
        reader
            .read_records(&mut cursor)
            .map_err(|error| newer_layout(after_header).unwrap_or(error))?;
        let end = cursor.offset();
        Ok(Self(Arc::new(reader.finish(bytes, end))))
    }
}

/// What every function's record of one kind must be like.
#[derive(Clone, Copy)]
struct Expected {
    tag: u32,
    kind: CounterKind,
    /// A length with any of these bits is not a whole number of sites, whose widths are powers of
    /// two.
    ragged_bits: u64,
    /// Whether a negative length may stand for that many zeros.
    may_fold: bool,
}

impl Expected {
    fn of(kind: CounterKind, dialect: Dialect) -> Self {
        Self {
            tag: tag::of_counter(kind as u32),
            kind,
            ragged_bits: 8 * u64::from(kind.site_width()) - 1,
            may_fold: dialect.folds_zero_records() && !kind.tracks_values(),
        }
    }
}

struct Reader {
    header: Header,
    summary: Summary,
    /// One for each kind that the first function has.
    expected: Vec<Expected>,
    layout: DataLayout,
    stored: Vec<StoredRecord>,
    first_stored: Vec<u32>,
    claimed_counters: u64,
    terminated: bool,
}

impl Reader {
    fn new(header: Header, length: usize) -> Self {
        // Reserving room for a guess is measurably faster than growing the lists from nothing.
        let functions = (length / USUAL_FUNCTION_BYTES + 2).min(1 << 14);
        Self {
            header,
            summary: Summary::Absent,
            expected: Vec::with_capacity(CounterKind::ALL.len()),
            layout: DataLayout {
                ids: Vec::with_capacity(functions),
                sizes: Vec::with_capacity(6 * functions),
                ..DataLayout::default()
            },
            stored: Vec::with_capacity(2 * functions),
            first_stored: Vec::with_capacity(functions),
            claimed_counters: 0,
            terminated: false,
        }
    }

    fn finish(mut self, bytes: Bytes, end: usize) -> ParsedFile {
        self.first_stored.push(self.stored.len() as u32);
        self.layout.kinds = self.expected.iter().map(|expected| expected.kind).collect();
        ParsedFile {
            bytes: match self.header.dialect.order {
                ByteOrder::Little => bytes,
                ByteOrder::Big => with_little_endian_counters(&bytes, &self.stored),
            },
            header: self.header,
            site_layout: self.header.dialect.site_layout(),
            summary: self.summary,
            layout: Arc::new(self.layout),
            stored: self.stored,
            first_stored: self.first_stored,
            claimed_counters: self.claimed_counters,
            end,
            terminated: self.terminated,
        }
    }

    fn read_records(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        while !cursor.is_empty() {
            let offset = cursor.offset();
            let after_clang_summary = matches!(self.summary, Summary::Clang { .. });
            match cursor.word("a record tag")? {
                tag::END => return self.read_ending(cursor),
                tag::FUNCTION if !after_clang_summary => *cursor = self.read_function(*cursor)?,
                record @ (tag::OBJECT_SUMMARY | tag::PROGRAM_SUMMARY) => {
                    let body = cursor.body("a summary")?;
                    // Of the files that claim such a version, only clang's have a shorter one.
                    if cursor.dialect.predates_histograms()
                        && record == tag::PROGRAM_SUMMARY
                        && body.rest().len() == OLD_SUMMARY_BYTES
                    {
                        return Err(Cause::TooOld(cursor.dialect.version).at(offset));
                    }
                    if self.layout.ids.is_empty() {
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

    /// Returns the cursor after the function. Passing cursors by value keeps them in registers.
    #[inline]
    fn read_function<'a>(&mut self, mut cursor: Cursor<'a>) -> Result<Cursor<'a>> {
        let (whole, position) = (cursor.body("a function record")?, self.layout.ids.len());
        if position == MOST_FUNCTIONS {
            return Err(Cause::TooMany("functions").at(whole.offset()));
        }
        self.first_stored.push(self.stored.len() as u32);
        if whole.is_empty() {
            self.layout.ids.push(None);
            self.layout.sizes.resize((position + 1) * self.expected.len(), 0);
            return Ok(cursor);
        }
        let mut body = whole;
        let id = body.function_id()?;
        if !body.is_empty() {
            if cursor.dialect.notes_have_flags() {
                return Err(whole.bad_length("a function record"));
            }
            self.layout.extras.insert(position, body.rest().into());
        }
        let after = self.read_counter_records(cursor);
        self.layout.ids.push(Some(id));
        after.map_err(|error| error.inside(Some(id.ident)))
    }

    #[inline(always)]
    fn read_counter_records<'a>(&mut self, mut cursor: Cursor<'a>) -> Result<Cursor<'a>> {
        if self.expected.is_empty() {
            self.learn_kinds(cursor)?;
        }
        let (function, first_size) = (self.layout.ids.len() as u32, self.layout.sizes.len());
        self.layout.sizes.resize(first_size + self.expected.len(), 0);
        let sizes = &mut self.layout.sizes[first_size..];
        for (place, (expected, size)) in self.expected.iter().zip(sizes).enumerate() {
            // Most functions have no sites of most kinds.
            if cursor.skip_words(expected.tag, 0) {
                continue;
            }
            let before = cursor;
            if cursor.word("a counter record")? != expected.tag {
                return Err(uneven_kinds(before, &self.expected, place)?);
            }
            let CounterRecord { counters, body } = read_counters(&mut cursor, expected)?;
            let kind = expected.kind;
            *size = if kind.tracks_values() { count_sites(body, kind)? } else { counters as u32 };
            self.claimed_counters += counters;
            if !body.is_empty() {
                let (start, end) = (body.offset() as u32, cursor.offset() as u32);
                let (size, place) = (*size, place as u8);
                self.stored.push(StoredRecord { start, end, size, kind, function, place });
            }
        }
        match peek_kind(cursor)? {
            Some(_) => Err(uneven_kinds(cursor, &self.expected, self.expected.len())?),
            None => Ok(cursor),
        }
    }

    /// Looks ahead at the first function's records, whose kinds every other function must have too.
    #[cold]
    fn learn_kinds(&mut self, mut cursor: Cursor<'_>) -> Result<()> {
        while let Some(kind) = peek_kind(cursor)? {
            if self.expected.last().is_some_and(|last| last.kind >= kind) {
                return Err(Cause::Misplaced("a counter record").at(cursor.offset()));
            }
            let expected = Expected::of(kind, cursor.dialect);
            cursor.word("a counter record")?;
            read_counters(&mut cursor, &expected)?;
            self.expected.push(expected);
        }
        if self.expected.is_empty() {
            return Err(Cause::Incomplete("counters").at(cursor.offset()));
        }
        self.layout.sizes.resize(self.layout.ids.len() * self.expected.len(), 0);
        Ok(())
    }
}

struct CounterRecord<'a> {
    /// The number of counters, including zeros that were left out.
    counters: u64,
    /// Empty if they are all zero and were left out.
    body: Cursor<'a>,
}

/// Reads what follows a counter record's tag.
#[inline(always)]
fn read_counters<'a>(cursor: &mut Cursor<'a>, expected: &Expected) -> Result<CounterRecord<'a>> {
    let what = "a counter record";
    let length = i64::from(cursor.word(what)?.cast_signed()) * i64::from(cursor.length_unit);
    if length.unsigned_abs() & expected.ragged_bits != 0 || (length < 0 && !expected.may_fold) {
        return Err(Cause::BadLength { what, length }.at(cursor.offset() - 4));
    }
    let body = cursor.take(length.max(0).cast_unsigned(), what)?;
    Ok(CounterRecord { counters: length.unsigned_abs() / 8, body })
}

/// The error for a function that has the first `agreed` of the expected kinds, and then differs.
#[cold]
fn uneven_kinds(cursor: Cursor<'_>, expected: &[Expected], agreed: usize) -> Result<FormatError> {
    let next = peek_kind(cursor)?;
    let word = cursor.clone().word("a record tag")?;
    if next.is_none() && word != tag::END && word != tag::FUNCTION {
        return Ok(Cause::UnknownTag(word).at(cursor.offset()));
    }
    let expected: Vec<_> = expected.iter().map(|expected| expected.kind.name()).collect();
    let found: Vec<_> =
        expected[..agreed].iter().copied().chain(next.map(CounterKind::name)).collect();
    let cause = Cause::UnevenKinds { expected: expected.join(", "), found: found.join(", ") };
    Ok(cause.at(cursor.offset()))
}

/// Swapping each word makes a counter, whose low word is first, a plain little-endian number.
fn with_little_endian_counters(bytes: &[u8], records: &[StoredRecord]) -> Bytes {
    let mut copy = bytes.to_vec();
    for record in records {
        let words = copy[record.start as usize..record.end as usize].as_chunks_mut::<4>().0;
        words.iter_mut().for_each(|word| word.reverse());
    }
    copy.into()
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

/// A clearer error for an unreadable file that is laid out as in GCC 12 but claims an older
/// version.
#[cold]
fn newer_layout(mut cursor: Cursor<'_>) -> Option<FormatError> {
    let (dialect, offset) = (cursor.dialect, cursor.offset());
    let mut word = || cursor.word("a record").ok();
    let (_checksum, first_tag, length) = (word()?, word()?, word()?);
    let counts_bytes =
        matches!((first_tag, length), (tag::OBJECT_SUMMARY, 8) | (tag::FUNCTION, 12));
    (counts_bytes && !dialect.has_header_checksum())
        .then(|| Cause::NewerLayout(dialect.version).at(offset))
}

/// The kind of the next record, if it holds counters.
#[inline]
fn peek_kind(cursor: Cursor<'_>) -> Result<Option<CounterKind>> {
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
