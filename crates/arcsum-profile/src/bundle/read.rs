//! Opens a bundle, and puts objects and whole builds together from its records.

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use arcsum_format::{Dialect, Header, Notes};
use arcsum_model::{ObjectPath, PooledBuild, Problem};

use super::counts::{Reading, is_carried};
use super::numbers::NumberReader;
use super::pages::{Record, Table, Unpacker};
use super::stored::{self, Compilation, Contents, Data, Function, FunctionCopy, Version};
use super::{BUNDLE_MAGIC, BUNDLE_VERSION, bad_bundle, damaged};
use crate::catalog::{Catalog, Object};
use crate::merge::stored::{read_dialect, read_kinds, read_summary};
use crate::merge::{ObjectTotal, Profile};
use crate::outline::Outlines;
use crate::validate::SEEDED_STAMP;

/// What a bundle says of a build, beyond its objects.
#[derive(Clone, Debug)]
pub struct BuildInBundle {
    pub build: PooledBuild,
    pub uploads: u64,
    /// Some upload's counts did not add up.
    pub has_races: bool,
}

/// A bundle of version 2. It reads a page when that is first needed.
pub struct IndexedBundle<R> {
    pub(super) input: Unpacker<R>,
    pub(super) builds: Vec<stored::Build>,
    pub(super) functions: Table<Function>,
    pub(super) objects: Table<stored::Object>,
}

/// One copy of a function.
#[derive(Clone)]
pub(super) struct Found {
    function: Arc<Record<Function>>,
    /// It is known to be among the function's copies, and its version among the versions.
    copy: usize,
}

impl Found {
    pub(super) fn new(function: &Arc<Record<Function>>, copy: usize) -> Result<Self, Problem> {
        let Function { versions, copies } = &function.value;
        match copies.get(copy) {
            Some(found) if (found.version as usize) < versions.len() => {
                Ok(Self { function: function.clone(), copy })
            }
            _ => Err(damaged()),
        }
    }

    pub(super) fn symbol(&self) -> &[u8] {
        stored::symbol_in(&self.function.key)
    }

    pub(super) fn copy(&self) -> &FunctionCopy {
        &self.function.value.copies[self.copy]
    }

    pub(super) fn version(&self) -> &Version {
        &self.function.value.versions[self.copy().version as usize]
    }
}

impl stored::Dialect {
    pub(super) fn read(self) -> Option<Dialect> {
        read_dialect(self.version, self.order.into(), self.producer.into())
    }
}

impl stored::Object {
    pub(super) fn in_build(&self, build: u32) -> Option<&Compilation> {
        let place = self.compilations.binary_search_by_key(&build, |compiled| compiled.build);
        self.compilations.get(place.ok()?)
    }
}

/// Some objects of one build, or all.
#[derive(Default)]
pub(super) struct Assembled {
    pub(super) catalog: Catalog,
    pub(super) profile: Profile,
}

impl Assembled {
    /// Adds the object at `path` with these `functions`. `None` if anything is damaged.
    pub(super) fn add(
        &mut self,
        path: &[u8],
        compiled: &Compilation,
        functions: &[Found],
        reading: Reading,
    ) -> Option<()> {
        let stamp = if compiled.is_seeded { SEEDED_STAMP } else { 0 };
        let mut total = match &compiled.data {
            Some(data) => Some(empty_total(data, stamp, reading)?),
            None => None,
        };
        let (mut notes, mut outlines) = (Vec::new(), Vec::new());
        for found in functions {
            let function = found.version().unpack(found.symbol())?;
            if found.copy().shape.is_some() {
                found.copy().unpack_counts(
                    compiled.build,
                    &function.notes,
                    reading,
                    total.as_mut()?,
                )?;
            }
            notes.push(function.notes);
            outlines.push(function.outlines);
        }
        let notes = Notes::new(compiled.dialect.read()?, stamp, compiled.cwd.to_vec(), notes);
        let digest = std::array::from_fn(|index| *compiled.fingerprint.get(index).unwrap_or(&0));
        let object = Object::new(notes, Outlines::new(outlines), digest.into(), 0);
        let id = self.catalog.add(ObjectPath::try_from(path.to_vec()).ok()?, object.into());
        total.into_iter().for_each(|total| self.profile.set(id, total));
        Some(())
    }

    pub(super) fn checked(self) -> Result<Self, Problem> {
        if self.profile.fits(&self.catalog) { Ok(self) } else { Err(damaged()) }
    }
}

fn empty_total(data: &Data, stamp: u32, reading: Reading) -> Option<ObjectTotal> {
    let mut total =
        ObjectTotal::empty(Header { dialect: data.dialect.read()?, stamp, checksum: 0 });
    total.summary = read_summary(data.summary.clone());
    if reading == Reading::ForUnit {
        total.summary.sum_max = data.true_sum_max;
    }
    total.kinds = read_kinds(&data.kinds).filter(|kinds| kinds.iter().copied().all(is_carried))?;
    total.saturated = data.is_saturated;
    total.kinds.is_sorted_by(|earlier, later| earlier < later).then_some(total)
}

impl<R: Read + Seek> IndexedBundle<R> {
    pub fn open(input: R) -> Result<Self, Problem> {
        const START: u32 = BUNDLE_MAGIC.len() as u32 + 5;
        let mut input = Unpacker::new(input);
        let start = input.bytes_at(0, START)?;
        let Some(&[BUNDLE_VERSION, a, b, c, d]) = start.strip_prefix(BUNDLE_MAGIC) else {
            return Err(bad_bundle("it does not start as a bundle does"));
        };
        let length = u32::from_le_bytes([a, b, c, d]);
        let Contents { builds, function_pages, object_pages } =
            input.unpack(START.into(), length)?;
        let functions = Table::new(function_pages, u64::from(START) + u64::from(length));
        let objects = Table::new(object_pages, functions.end);
        match input.input.seek(SeekFrom::End(0)).map_err(bad_bundle)? {
            end if end < objects.end => Err(bad_bundle("it is cut short")),
            end if end > objects.end || builds.is_empty() => Err(damaged()),
            _ => Ok(Self { input, builds, functions, objects }),
        }
    }

    /// The builds are numbered from 0, oldest first.
    pub fn build(&self, number: usize) -> Option<BuildInBundle> {
        let build = self.builds.get(number)?;
        Some(BuildInBundle {
            build: PooledBuild::new(build.name.clone(), build.position, build.runs),
            uploads: build.uploads,
            has_races: build.has_races,
        })
    }

    /// All the objects of a build, and their totals. They lack stamps, conditions and paths.
    pub fn read_build(&mut self, number: usize) -> Result<(Catalog, Profile), Problem> {
        let (build, mut objects) = (number as u32, Vec::new());
        for object in (0..=u32::MAX).take(self.objects.length as usize) {
            objects.push(self.objects.get(object, &mut self.input)?);
        }
        let mut compiled: Vec<_> = objects
            .iter()
            .filter_map(|object| Some((object, object.value.in_build(build)?)))
            .collect();
        compiled.sort_by_key(|(_, compiled)| compiled.place);
        let mut whole = Assembled::default();
        for (object, compiled) in compiled {
            let functions = self.functions_of(&object.value, compiled)?;
            whole.add(&object.key, compiled, &functions, Reading::Whole).ok_or_else(damaged)?;
        }
        whole.checked().map(|whole| (whole.catalog, whole.profile))
    }

    /// The functions of `build` that have this symbol.
    pub(super) fn namesakes(&mut self, symbol: &[u8], build: u32) -> Result<Vec<Found>, Problem> {
        let mut found = Vec::new();
        for number in self.functions.first_from(symbol, &mut self.input)?..=u32::MAX {
            if self.functions.key(number, &mut self.input)?.map(stored::symbol_in) != Some(symbol) {
                break;
            }
            let function = self.functions.get(number, &mut self.input)?;
            for (copy, stored) in function.value.copies.iter().enumerate() {
                if stored.is_in(build) {
                    found.push(Found::new(&function, copy)?);
                }
            }
        }
        Ok(found)
    }

    pub(super) fn functions_of(
        &mut self,
        object: &stored::Object,
        compiled: &Compilation,
    ) -> Result<Vec<Found>, Problem> {
        let mut numbers =
            NumberReader(object.lists.get(compiled.list as usize).ok_or_else(damaged)?);
        let (mut functions, mut number) = (Vec::new(), 0_u32);
        while !numbers.is_empty() {
            let (step, copy) = numbers.next_signed().zip(numbers.next()).ok_or_else(damaged)?;
            number = number.wrapping_add(step as u32);
            functions.push(Found::new(&self.functions.get(number, &mut self.input)?, copy)?);
        }
        Ok(functions)
    }
}
