//! Where a module's counters are. GCC gives each object a descriptor that starts with its version
//! word, and that the descriptors of its functions point back to.

use std::collections::{BTreeMap, HashMap, HashSet};

use arcsum_format::{
    ByteOrder, CounterKind, Dialect, FunctionId, Header, Producer, SiteLayout, Version,
};

use crate::counts::{Counts, Function, MOST_PAIRS, Record, Site};
use crate::error::{ReadError, Result};
use crate::memory::{Memory, halves};
use crate::modules::Module;

/// The runtime is linked last, so its variables are near the end.
const SEARCHED_FOR_ROOT: u64 = 64 << 20;

/// What one function's place takes here, which untrusted counts must not multiply without bound.
const FUNCTION_BYTES: u64 = 256;

#[derive(Default)]
pub(crate) struct Layout {
    /// In the order in which the runtime writes their files, once it has linked them up.
    pub(crate) objects: Vec<ObjectLayout>,
    /// For the address of each descriptor, that of the next. Some have no function of their own.
    links: BTreeMap<u64, u64>,
    /// `None` while the module is still being loaded, and more of it may be found later.
    pub(crate) root: Option<Root>,
    /// A compiler whose objects are here and cannot be read.
    pub(crate) unsupported: Option<Version>,
}

pub(crate) struct ObjectLayout {
    /// Of its data file, as it was compiled in.
    pub(crate) name: Vec<u8>,
    address: u64,
    /// The address of its pointer to its functions, which only a dump or a reset reads.
    pub(crate) functions_field: u64,
    pub(crate) header: Header,
    functions: Vec<Option<FunctionLayout>>,
}

struct FunctionLayout {
    id: FunctionId,
    records: Vec<RecordLayout>,
}

struct RecordLayout {
    kind: CounterKind,
    counters: u32,
    address: u64,
}

/// The dialect that a word starts a descriptor of, if it looks like that.
pub(crate) fn dialect_of(word: u64) -> Option<Dialect> {
    let [version, 0] = halves(word) else { return None };
    let order = if cfg!(target_endian = "little") { ByteOrder::Little } else { ByteOrder::Big };
    Some(Dialect { version: Version::from_word(version)?, order, producer: Producer::Gcc })
}

/// `None` for what only looks like a descriptor.
fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(ReadError::Damaged) => Ok(None),
        other => other.map(Some),
    }
}

impl Layout {
    pub(crate) fn find(module: &Module, memory: &mut Memory<'_>) -> Result<Self> {
        let mut layout = Self::default();
        for data in &module.data {
            let start = data.start & !7;
            let Some(words) = unless_damaged(memory.words(start, (data.end - start) / 8))? else {
                continue;
            };
            for (word, address) in words.into_iter().zip((start..data.end).step_by(8)) {
                if let Some(dialect) = dialect_of(word) {
                    unless_damaged(layout.add_object(dialect, address, memory))?;
                }
            }
        }
        if let Some(head) = layout.put_in_order() {
            layout.root = unless_damaged(find_root(head, module, memory))?.flatten().map(Root);
        }
        Ok(layout)
    }

    fn add_object(
        &mut self,
        dialect: Dialect,
        address: u64,
        memory: &mut Memory<'_>,
    ) -> Result<()> {
        let [_, next, stamps, name] = memory.array(address)?;
        let name = Some(memory.text(name)?)
            .filter(|name| name.ends_with(b".gcda"))
            .ok_or(ReadError::Damaged)?;
        let kinds = dialect.kinds_in_memory().unwrap_or_default();
        let merges = memory.words(address.wrapping_add(32), kinds as u64)?;
        let used: Vec<_> = CounterKind::ALL
            .iter()
            .zip(merges)
            .filter(|(_, merge)| *merge != 0)
            .map(|(kind, _)| *kind)
            .collect();
        // GCC 9's last kind is not the one that later took its number.
        if kinds == 0
            || (dialect.site_layout() == SiteLayout::Single
                && used.contains(&CounterKind::Conditions))
        {
            self.unsupported = Some(dialect.version);
            return Ok(());
        }
        let functions_field = address.wrapping_add(40 + 8 * kinds as u64);
        let [count, table] = memory.array(functions_field.wrapping_sub(8))?;
        let [count, _] = halves(count);
        memory.spend(FUNCTION_BYTES * u64::from(count))?;
        let mut functions = Vec::new();
        for function in memory.words(table, count.into())? {
            let is_own = function != 0 && memory.array(function)? == [address];
            functions.push(is_own.then(|| read_function(function, &used, memory)).transpose()?);
        }
        if count > 0 {
            self.links.insert(address, next);
        }
        if functions.iter().any(Option::is_some) {
            let [stamp, checksum] = halves(stamps);
            let header = Header {
                dialect,
                stamp,
                checksum: if dialect.has_header_checksum() { checksum } else { 0 },
            };
            self.objects.push(ObjectLayout { name, address, functions_field, header, functions });
        }
        Ok(())
    }

    /// Returns the address of the first, if all are on one list.
    fn put_in_order(&mut self) -> Option<u64> {
        let next_of = &self.links;
        let followers: HashSet<_> = next_of.values().collect();
        let head = *next_of.keys().find(|address| !followers.contains(address))?;
        let list = std::iter::successors(Some(head), |address| next_of.get(address).copied());
        let places: HashMap<_, _> = list.take(next_of.len()).zip(0_usize..).collect();
        self.objects.sort_by_key(|object| places.get(&object.address).copied());
        self.objects.iter().all(|object| places.contains_key(&object.address)).then_some(head)
    }

    /// Whether the runtime has written the counters out, and not reset them since.
    pub(crate) fn is_dumped(&self, memory: &mut Memory<'_>) -> Result<bool> {
        self.root.map_or(Ok(false), |root| root.is_dumped(memory))
    }
}

/// The runtime's record of a module: a pointer to its first object, flags, and pointers to the next
/// and the previous root of its chain. A dump or a reset starts by reading the first, and ends by
/// writing the flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Root(pub(crate) u64);

impl Root {
    pub(crate) fn flags(self) -> u64 {
        self.0.wrapping_add(8)
    }

    fn is_dumped(self, memory: &mut Memory<'_>) -> Result<bool> {
        memory.array(self.flags()).map(|[flags]| flags & DUMPED != 0)
    }

    /// The root that a dump or a reset of the whole chain comes to after this one.
    pub(crate) fn next(self, memory: &mut Memory<'_>) -> Result<Self> {
        memory.array(self.0.wrapping_add(16)).map(|[next]| Self(next))
    }
}

/// A root's two one-bit fields.
const DUMPED: u64 = if cfg!(target_endian = "little") { 1 } else { 1 << 63 };
const RUN_COUNTED: u64 = if cfg!(target_endian = "little") { 2 } else { 1 << 62 };

fn find_root(head: u64, module: &Module, memory: &mut Memory<'_>) -> Result<Option<u64>> {
    const STRIDE: u64 = 1 << 16;
    for zeroed in module.zeroed.iter().rev() {
        let lowest = zeroed.start.max(zeroed.end.saturating_sub(SEARCHED_FOR_ROOT)) & !7;
        let mut end = zeroed.end & !7;
        while end > lowest.saturating_add(8) {
            let start = lowest.max(end.saturating_sub(STRIDE));
            let words = memory.words(start, (end - start) / 8)?;
            let is_root = |pair: &[u64]| pair[0] == head && pair[1] & !(DUMPED | RUN_COUNTED) == 0;
            if let Some(place) = words.windows(2).rposition(is_root) {
                return Ok(Some(start + 8 * place as u64));
            }
            end = start + 8;
        }
    }
    Ok(None)
}

fn read_function(
    address: u64,
    kinds: &[CounterKind],
    memory: &mut Memory<'_>,
) -> Result<FunctionLayout> {
    let [_, first, second] = memory.array(address)?;
    let ([ident, lineno_checksum], [cfg_checksum, _]) = (halves(first), halves(second));
    let words = memory.words(address.wrapping_add(24), 2 * kinds.len() as u64)?;
    let record = |(&kind, &[size, address]): (&CounterKind, &[u64; 2])| RecordLayout {
        kind,
        counters: halves(size)[0],
        address,
    };
    let records = kinds.iter().zip(words.as_chunks().0).map(record).collect();
    Ok(FunctionLayout { id: FunctionId { ident, lineno_checksum, cfg_checksum }, records })
}

impl ObjectLayout {
    pub(crate) fn read(&self, memory: &mut Memory<'_>) -> Result<Counts> {
        let mut functions = Vec::with_capacity(self.functions.len());
        for function in &self.functions {
            let Some(FunctionLayout { id, records }) = function else {
                functions.push(None);
                continue;
            };
            let records =
                records.iter().map(|record| record.read(self.header.dialect.site_layout(), memory));
            functions.push(Some(Function { id: *id, records: records.collect::<Result<_>>()? }));
        }
        Ok(Counts { header: self.header, functions })
    }
}

impl RecordLayout {
    fn read(&self, layout: SiteLayout, memory: &mut Memory<'_>) -> Result<Record> {
        let counters: Vec<_> = memory
            .words(self.address, self.counters.into())?
            .into_iter()
            .map(u64::cast_signed)
            .collect();
        if !self.kind.tracks_values() {
            return Ok(Record { kind: self.kind, counters, sites: Vec::new() });
        }
        let sites = match layout {
            SiteLayout::Single => counters
                .as_chunks()
                .0
                .iter()
                .map(|&[value, lead, total]| Site { total, pairs: vec![(value, lead)] })
                .collect(),
            SiteLayout::FourSlots => counters.as_chunks().0.iter().map(four_slots).collect(),
            SiteLayout::List => counters
                .as_chunks()
                .0
                .iter()
                .map(|site| listed(site, memory))
                .collect::<Result<_>>()?,
        };
        Ok(Record { kind: self.kind, counters: Vec::new(), sites })
    }
}

/// GCC 10's runtime blanks the weak slots as it writes them.
fn four_slots([total, slots @ ..]: &[i64; 9]) -> Site {
    let pair = |&[value, count]: &[i64; 2]| if count < *total { (0, 0) } else { (value, count) };
    Site { total: *total, pairs: slots.as_chunks().0.iter().map(pair).collect() }
}

fn listed(&[total, _, mut node]: &[i64; 3], memory: &mut Memory<'_>) -> Result<Site> {
    let mut pairs = Vec::new();
    while node != 0 && pairs.len() < MOST_PAIRS {
        let [value, count, next] = memory.array(node.cast_unsigned())?.map(u64::cast_signed);
        pairs.push((value, count));
        node = next;
    }
    Ok(Site { total, pairs })
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::memory::Source;

    const START: u64 = 0x10000;
    const GCC_12: u64 = u32::from_be_bytes(*b"B22*") as u64;

    impl Source for Vec<u64> {
        fn read_at(&self, buffer: &mut [u8], address: u64) -> std::io::Result<usize> {
            let bytes: Vec<_> = self.iter().flat_map(|word| word.to_ne_bytes()).collect();
            buffer.copy_from_slice(&bytes[(address - START) as usize..][..buffer.len()]);
            Ok(buffer.len())
        }
    }

    /// One object with one function, whose only site has a list that leads back to itself.
    fn program() -> Vec<u64> {
        let at = |word: u64| START + 8 * word;
        let mut words = vec![
            GCC_12,
            0,
            7,
            at(14),
            1,
            0,
            0,
            1,
            0,
            0,
            0,
            0,
            1,
            at(15),
            u64::from_ne_bytes(*b"a.gcda\0\0"),
            at(16),
        ];
        words.extend([at(0), 1, 2, 2, at(23), 3, at(25), 5, 6, 11, 1, at(28), 42, 11, at(28)]);
        words.resize(512, 0);
        words
    }

    fn read(words: &Vec<u64>) -> Result<Vec<Counts>> {
        let mut memory = Memory::new(words, Vec::from([Range { start: START, end: START + 4096 }]));
        let mut layout = Layout::default();
        layout.add_object(dialect_of(GCC_12).unwrap(), START, &mut memory)?;
        layout.put_in_order();
        layout.objects.iter().map(|object| object.read(&mut memory)).collect()
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn pointers_counts_and_lists_are_bounded() {
        let whole = read(&program()).unwrap().remove(0);
        assert!(whole.arcs().eq([5, 6]));
        assert_eq!(
            whole.functions[0].as_ref().unwrap().records[1].sites[0].pairs.len(),
            MOST_PAIRS
        );
        let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let mut words = program();
            for _ in 0..random.usize(1..4) {
                let wild = [
                    0,
                    u64::MAX,
                    u32::MAX.into(),
                    random.u64(..),
                    START + random.u64(..4200),
                    random.u64(..600),
                ];
                words[random.usize(..31)] = wild[random.usize(..wild.len())];
            }
            match read(&words) {
                Ok(objects) => {
                    assert!(objects.iter().all(|counts| counts.to_bytes(1, 1).len() < 1 << 20))
                }
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 500);
    }
}
