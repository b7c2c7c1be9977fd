//! Collects builds, and writes their bundle.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use arcsum_format::{Dialect, FunctionNotes};
use arcsum_model::ObjectPath;
use serde_bytes::ByteBuf;

use super::counts::is_carried;
use super::graph::pack_function;
use super::numbers::NumberWriter;
use super::pages::Packer;
use super::read::BuildInBundle;
use super::stored::{
    self, Compilation, Contents, Data, FunctionCopy, MOST_BUILDS_IN_A_COPY, Shape, function_key,
};
use super::{BUNDLE_MAGIC, BUNDLE_VERSION};
use crate::catalog::Object;
use crate::functions::counts_of;
use crate::hot_threshold::HotThreshold;
use crate::merge::stored::{write_kinds, write_summary};
use crate::merge::{Entry, FunctionTotal, ObjectTotal};
use crate::outline::BlockOutline;
use crate::validate::SEEDED_STAMP;
use crate::value_sites::site_sizes;

/// How hard to compress.
#[derive(Clone, Copy)]
pub enum Effort {
    /// For a bundle that is read once.
    Least,
    /// For one that is kept.
    Most,
}

/// Records get their numbers only once all keys are known. Until then they go by order of arrival.
#[derive(Default)]
struct Arrived<T> {
    numbers: BTreeMap<Vec<u8>, u32>,
    records: Vec<T>,
}

impl<T: Default> Arrived<T> {
    fn number_of(&mut self, key: &[u8]) -> u32 {
        if let Some(&number) = self.numbers.get(key) {
            return number;
        }
        let number = self.records.len() as u32;
        self.numbers.insert(key.to_vec(), number);
        self.records.push(T::default());
        number
    }

    /// For each record in order of arrival, its place in the order of keys.
    fn final_numbers(&self) -> Vec<u32> {
        let mut numbers = vec![0; self.records.len()];
        for (place, &arrival) in (0..).zip(self.numbers.values()) {
            numbers[arrival as usize] = place;
        }
        numbers
    }

    fn into_sorted(mut self) -> impl Iterator<Item = (Vec<u8>, T)> {
        let numbers = self.numbers.into_iter();
        numbers
            .map(move |(key, arrival)| (key, std::mem::take(&mut self.records[arrival as usize])))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Listed {
    function: u32,
    copy: u32,
}

#[derive(Default)]
struct OpenObject {
    lists: Vec<Vec<Listed>>,
    compilations: Vec<Compilation>,
}

/// The build that is being added.
struct Adding {
    number: u32,
    static_idents: HashSet<i64>,
    threshold: HotThreshold,
}

/// The object that is being added.
struct Holder {
    number: u32,
    /// By function, the copy that it had in its last build.
    last_copies: HashMap<u32, u32>,
}

/// Takes builds oldest first. What has not changed from one to the next is kept once.
#[derive(Default)]
pub struct BundleWriter {
    builds: Vec<stored::Build>,
    functions: Arrived<stored::Function>,
    objects: Arrived<OpenObject>,
    bytes: usize,
}

impl From<Dialect> for stored::Dialect {
    fn from(Dialect { version, order, producer }: Dialect) -> Self {
        Self { version: version.word(), order: order.into(), producer: producer.into() }
    }
}

impl BundleWriter {
    pub fn add(&mut self, build: &BuildInBundle, entries: &[Entry<'_>]) {
        let functions = entries.iter().flat_map(Entry::functions);
        let adding = Adding {
            number: self.builds.len() as u32,
            static_idents: functions
                .filter(|function| !function.is_public())
                .map(|function| function.id.ident.into())
                .collect(),
            threshold: HotThreshold::of(entries),
        };
        let mut dialects = Vec::new();
        for (place, entry) in (0..).zip(entries) {
            let Some(object) = entry.object else { continue };
            self.add_object(&adding, place, entry.path, object, entry.total);
            let dialect = object.notes().dialect;
            if !dialects.contains(&dialect) {
                dialects.push(dialect);
            }
        }
        let totals = || entries.iter().filter_map(|entry| entry.total);
        let true_sum_max = |total| adding.threshold.true_sum_max(total);
        self.builds.push(stored::Build {
            name: build.build.build.clone(),
            position: build.build.position,
            uploads: build.uploads,
            runs: build.build.runs,
            has_races: build.has_races,
            dialects: dialects.into_iter().map(Into::into).collect(),
            counts: counts_of(entries),
            most_runs: totals().map(ObjectTotal::runs).max().unwrap_or(0),
            highest_sum_max: totals().map(true_sum_max).max().unwrap_or(0),
        });
    }

    fn add_object(
        &mut self,
        build: &Adding,
        place: u32,
        path: &ObjectPath,
        object: &Object,
        total: Option<&ObjectTotal>,
    ) {
        let (notes, number) = (object.notes(), self.objects.number_of(path.as_bytes()));
        let last_list = self.objects.records[number as usize].lists.last().into_iter().flatten();
        let last_copies = last_list.map(|listed| (listed.function, listed.copy)).collect();
        let (holder, mut list) = (Holder { number, last_copies }, Vec::new());
        let totals = ObjectTotal::in_notes_order(total, &notes.functions);
        let functions = notes.functions.iter().zip(&object.outlines.of_functions);
        for ((function, outlines), total) in functions.zip(totals) {
            list.push(self.add_function(build, &holder, function, outlines, total));
        }
        let record = &mut self.objects.records[number as usize];
        if record.lists.last() != Some(&list) {
            self.bytes += size_of_val(&list[..]);
            record.lists.push(list);
        }
        self.bytes += size_of::<Compilation>() + notes.cwd.len();
        record.compilations.push(Compilation {
            build: build.number,
            place,
            dialect: notes.dialect.into(),
            cwd: notes.cwd.clone().into(),
            is_seeded: notes.stamp == SEEDED_STAMP,
            fingerprint: object.fingerprint(),
            list: record.lists.len() as u32 - 1,
            data: total.map(|total| Data {
                dialect: total.header.dialect.into(),
                summary: write_summary(&total.summary),
                true_sum_max: build.threshold.true_sum_max(total),
                kinds: write_kinds(&Vec::from_iter(
                    total.kinds.iter().copied().filter(|&kind| is_carried(kind)),
                )),
                is_saturated: total.saturated,
            }),
        });
    }

    fn add_function(
        &mut self,
        build: &Adding,
        holder: &Holder,
        notes: &FunctionNotes,
        outlines: &[BlockOutline],
        total: Option<FunctionTotal<'_>>,
    ) -> Listed {
        let function = self.functions.number_of(&function_key(&notes.name, holder.number));
        let stored::Function { versions, copies } = &mut self.functions.records[function as usize];
        let packed = pack_function(notes, outlines);
        let last_copy = holder.last_copies.get(&function).copied();
        // A static function of a header has a version for each object, so not all are searched.
        let likely = last_copy.map(|copy| copies[copy as usize].version as usize);
        let mut likely = likely.into_iter().chain((0..versions.len()).rev().take(8));
        let version = likely.find(|&version| versions[version] == packed).unwrap_or_else(|| {
            self.bytes += 2 * size_of_val(&packed) + notes.name.len() + packed.source.len();
            self.bytes += 2 * (packed.arcs.len() + packed.outlines.len());
            versions.push(packed);
            versions.len() - 1
        }) as u32;
        let shape = total.map(|total| Shape {
            site_sizes: site_sizes(total),
            extra: total.extra.to_vec().into(),
        });
        let goes_on = |&copy: &u32| {
            let copy = &copies[copy as usize];
            (copy.version, &copy.shape) == (version, &shape)
                && copy.first_build + copy.builds == build.number
                && copy.builds < MOST_BUILDS_IN_A_COPY
        };
        let copy = last_copy.filter(goes_on).unwrap_or(copies.len() as u32);
        if copy as usize == copies.len() {
            self.bytes += 3 * size_of::<FunctionCopy>();
            let (object, first_build, counts) = (holder.number, build.number, ByteBuf::new());
            copies.push(FunctionCopy { object, version, first_build, builds: 0, shape, counts });
        }
        let grown = &mut copies[copy as usize];
        self.bytes -= grown.counts.capacity();
        grown.push(total, &build.static_idents);
        self.bytes += grown.counts.capacity();
        Listed { function, copy }
    }

    /// About how many bytes it takes, and will take to finish.
    pub fn memory(&self) -> u64 {
        const COMPRESSOR: u64 = 16 << 20;
        COMPRESSOR + 2 * self.bytes as u64
    }

    pub fn finish(self, effort: Effort) -> io::Result<Vec<u8>> {
        let function_numbers = self.functions.final_numbers();
        let object_numbers = self.objects.final_numbers();
        let functions = self.functions.into_sorted().map(|(name, mut function)| {
            for copy in &mut function.copies {
                copy.object = object_numbers[copy.object as usize];
            }
            (name, function)
        });
        let objects = self.objects.into_sorted().map(|(path, object)| {
            let lists = object.lists.iter().map(|list| pack_list(list, &function_numbers));
            (path, stored::Object { lists: lists.collect(), compilations: object.compilations })
        });
        let mut packer = Packer::new(match effort {
            Effort::Least => 1,
            Effort::Most => 16,
        })?;
        let mut pages = Vec::new();
        let function_pages = packer.pack_table(functions, &mut pages)?;
        let object_pages = packer.pack_table(objects, &mut pages)?;
        let contents =
            packer.pack(&Contents { builds: self.builds, function_pages, object_pages })?;
        let length = u32::try_from(contents.len()).map_err(io::Error::other)?.to_le_bytes();
        Ok([&BUNDLE_MAGIC[..], &[BUNDLE_VERSION], &length, &contents, &pages].concat())
    }
}

/// Neighbours in the source often have like names, so each number is stored as a step.
fn pack_list(list: &[Listed], final_numbers: &[u32]) -> ByteBuf {
    let (mut numbers, mut before) = (NumberWriter::default(), 0);
    for listed in list {
        let function = i64::from(final_numbers[listed.function as usize]);
        numbers.put_signed(function - std::mem::replace(&mut before, function));
        numbers.put(listed.copy);
    }
    numbers.0.into()
}
