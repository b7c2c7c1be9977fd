//! How a file's counters are written as bytes, in memory and in the journal alike. This is a stored
//! format, which `migrations/README.md` describes, so nothing here may change its meaning.

use arcsum_format::{CounterKind, Counters, DataFile, DataLayout, FileRecord, SiteLayout};
use bytes::Bytes;

/// A record's head is one number: the step to its function, then its place, then a flag.
const STEP_SHIFT: u32 = 5;
const PLACE_SHIFT: u32 = 1;
const PLACE_MASK: u64 = 0b1111;
const IS_ZERO: u64 = 1;

/// A run of zeros is a 0, and a byte that says how many more.
const LONGEST_RUN: usize = 256;

/// The parser refuses a site with more pairs, so more can only be damage.
const MOST_PAIRS: u64 = 32 * 32;

/// Adds an arc's count to a measure of heat.
pub(crate) fn add_arc(sum: u64, count: i64) -> u64 {
    sum.saturating_add(count.max(0).cast_unsigned())
}

pub(super) struct Encoded {
    pub(super) counters: Bytes,
    pub(super) sites: Bytes,
    pub(super) arc_sum: u64,
}

impl Encoded {
    pub(super) fn of(data: &DataFile) -> Self {
        let site_layout = data.header().dialect.site_layout();
        let (mut counters, mut sites) = (Writer::new(data.end() / 8), Writer::new(0));
        let mut arc_sum = 0;
        for record in data.stored_records() {
            let (kind, is_zero) = (record.counters.kind(), record.counters.is_zero());
            if kind.tracks_values() {
                // A record of empty sites is written too, since merging one reorders the total's
                // pairs.
                sites.head(record, is_zero);
                if !is_zero {
                    sites.sites(record.counters, site_layout);
                }
            } else if !is_zero {
                counters.head(record, false);
                counters.counters(record.counters);
                if kind == CounterKind::Arcs {
                    arc_sum = record.counters.stored().fold(arc_sum, add_arc);
                }
            }
        }
        Self { counters: counters.bytes.into(), sites: sites.bytes.into(), arc_sum }
    }
}

struct Writer {
    bytes: Vec<u8>,
    function: usize,
}

impl Writer {
    fn new(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), function: 0 }
    }

    /// Seven bits to a byte, the lowest first.
    #[inline]
    fn number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    fn head(&mut self, record: FileRecord<'_>, is_zero: bool) {
        let step =
            (record.function - std::mem::replace(&mut self.function, record.function)) as u64;
        self.number(step << STEP_SHIFT | (record.place as u64) << PLACE_SHIFT | u64::from(is_zero));
    }

    fn counters(&mut self, record: Counters<'_>) {
        let mut values = record.stored().peekable();
        while let Some(value) = values.next() {
            self.number(value.cast_unsigned());
            if value == 0 {
                let more = std::iter::from_fn(|| values.next_if_eq(&0)).take(LONGEST_RUN - 1);
                self.bytes.push(more.count() as u8);
            }
        }
    }

    fn sites(&mut self, record: Counters<'_>, layout: SiteLayout) {
        for site in record.sites() {
            self.number(site.total().cast_unsigned());
            if layout == SiteLayout::List {
                self.number(site.pairs().len() as u64);
            }
            for (value, count) in site.pairs() {
                self.number(value.cast_unsigned());
                self.number(count.cast_unsigned());
            }
        }
    }
}

/// The head of a record, whose counters or sites come next.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    /// The position of its function in the file, and the index of its kind in the layout.
    pub(crate) function: usize,
    pub(crate) place: usize,
    pub(crate) kind: CounterKind,
    /// The number of counters, or of sites for a kind that tracks values.
    pub(crate) size: usize,
    pub(crate) is_zero: bool,
}

/// Reads records back. The bytes may be damaged, which ends the records and shows in [`Self::finish`].
pub(crate) struct Numbers<'a> {
    rest: &'a [u8],
    layout: &'a DataLayout,
    function: usize,
    is_damaged: bool,
}

impl<'a> Numbers<'a> {
    pub(crate) fn new(bytes: &'a [u8], layout: &'a DataLayout) -> Self {
        Self { rest: bytes, layout, function: 0, is_damaged: false }
    }

    /// `None` if the bytes were damaged.
    pub(crate) fn finish(self) -> Option<()> {
        (!self.is_damaged).then_some(())
    }

    #[inline]
    fn give_up(&mut self) {
        (self.rest, self.is_damaged) = (&[], true);
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        let Some(&byte) = self.rest.split_off_first() else {
            self.give_up();
            return 0;
        };
        byte
    }

    #[inline]
    fn number(&mut self) -> u64 {
        let (mut value, mut shift) = (0, 0_u32);
        loop {
            let byte = self.byte();
            value |= u64::from(byte & 0x7f).wrapping_shl(shift);
            if byte < 0x80 {
                return value;
            }
            shift = shift.wrapping_add(7);
        }
    }

    /// The next record of a file's plain counters.
    #[inline]
    pub(crate) fn next_counters(&mut self) -> Option<Record> {
        self.next_record(|record, bytes_left| {
            let fits = record.size / (LONGEST_RUN / 2) <= bytes_left;
            !record.kind.tracks_values() && !record.is_zero && fits
        })
    }

    /// The next record of a file's top-N sites.
    #[inline]
    pub(crate) fn next_sites(&mut self) -> Option<Record> {
        self.next_record(|record, bytes_left| {
            record.kind.tracks_values() && (record.is_zero || record.size <= bytes_left)
        })
    }

    /// Callers allocate by a record's size, so `is_sound` must check that against the bytes left.
    #[inline]
    fn next_record(&mut self, is_sound: impl Fn(&Record, usize) -> bool) -> Option<Record> {
        if self.rest.is_empty() {
            return None;
        }
        let head = self.number();
        let step = usize::try_from(head >> STEP_SHIFT).unwrap_or(usize::MAX);
        self.function = self.function.saturating_add(step);
        let (place, is_zero) = ((head >> PLACE_SHIFT & PLACE_MASK) as usize, head & IS_ZERO != 0);
        let found = self.layout.kinds().get(place).zip(self.layout.sizes(self.function).get(place));
        if let Some((&kind, &size)) = found {
            let record =
                Record { function: self.function, place, kind, size: size as usize, is_zero };
            if is_sound(&record, self.rest.len()) {
                return Some(record);
            }
        }
        self.give_up();
        None
    }

    /// Reads a record of as many counters as `totals` has, and calls `merge` for each that is not zero.
    #[inline]
    pub(crate) fn merge_counters(
        &mut self,
        totals: &mut [i64],
        mut merge: impl FnMut(&mut i64, i64),
    ) {
        let mut index = 0;
        while let Some(total) = totals.get_mut(index) {
            match self.number() {
                0 => index += usize::from(self.byte()),
                count => merge(total, count.cast_signed()),
            }
            index += 1;
        }
        if index > totals.len() {
            self.give_up();
        }
    }

    /// Reads the next site of `record` into `pairs`, and returns its total.
    #[inline]
    pub(crate) fn site(
        &mut self,
        record: Record,
        layout: SiteLayout,
        pairs: &mut Vec<(i64, i64)>,
    ) -> i64 {
        let mut next = || if record.is_zero { 0 } else { self.number() };
        let total = next().cast_signed();
        let number_of_pairs = match layout {
            SiteLayout::Single => 1,
            SiteLayout::FourSlots => 4,
            SiteLayout::List => next(),
        };
        pairs.clear();
        for _ in 0..number_of_pairs.min(MOST_PAIRS) {
            pairs.push((next().cast_signed(), next().cast_signed()));
        }
        if number_of_pairs > MOST_PAIRS {
            self.give_up();
        }
        total
    }
}
