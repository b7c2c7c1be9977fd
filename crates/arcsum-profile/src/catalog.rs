//! A build's objects, indexed by what a data file can say about itself.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arcsum_format::{DataFile, DataLayout, FlowArc, FunctionId, FunctionNotes, Notes};
use arcsum_model::ObjectPath;
use serde::{Deserialize, Serialize};

use crate::flow::{Flow, all_arcs};
use crate::names::bytes_of_name;
use crate::outline::{BlockOutline, Outlines};
use crate::shape::Shape;
use crate::value_sites::ValueSites;

/// An object's number in its catalog, in order of registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(u32);

impl ObjectId {
    /// The reverse of [`Self::index`].
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One notes file, ready to check data against.
#[derive(Debug)]
pub struct Object {
    notes: Notes,
    pub(crate) digest: blake3::Hash,
    /// The length of the notes file in bytes.
    pub(crate) length: usize,
    pub(crate) list_checksum: u32,
    /// Each function's solving order, worked out when the function first has counts.
    flows: Vec<OnceLock<Option<Flow>>>,
    pub(crate) outlines: Outlines,
    /// The layout of the first file that was accepted. Later files with an equal one skip most checks.
    pub(crate) first_layout: OnceLock<Arc<CheckedLayout>>,
    bytes_of_names: OnceLock<usize>,
}

/// A data file's layout that agrees with the notes, so that the next one like it needs no check.
#[derive(Debug)]
pub(crate) struct CheckedLayout {
    pub(crate) layout: Arc<DataLayout>,
    pub(crate) list_checksum: u32,
    pub(crate) shape: Shape,
}

impl CheckedLayout {
    pub(crate) fn holds_for(&self, data: &DataFile) -> bool {
        self.shape.order == data.header().dialect.order && *self.layout == *data.layout()
    }
}

impl Object {
    pub fn parse(bytes: &[u8]) -> Result<Self, arcsum_format::FormatError> {
        let notes = Notes::parse(bytes)?;
        let outlines = Outlines::read(bytes, &notes);
        Ok(Self::new(notes, outlines, blake3::hash(bytes), bytes.len()))
    }

    pub(crate) fn new(
        notes: Notes,
        outlines: Outlines,
        digest: blake3::Hash,
        length: usize,
    ) -> Self {
        Self {
            digest,
            length,
            list_checksum: FunctionId::header_checksum(notes.functions.iter().map(|f| f.id)),
            flows: notes.functions.iter().map(|_| OnceLock::new()).collect(),
            outlines,
            first_layout: OnceLock::new(),
            bytes_of_names: OnceLock::new(),
            notes,
        }
    }

    /// The start of the digest, which is all that a bundle keeps of it.
    pub(crate) fn fingerprint(&self) -> [u8; 8] {
        std::array::from_fn(|index| self.digest.as_bytes()[index])
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// About how many bytes it takes in a catalog, once every function's flow is planned.
    pub fn memory(&self) -> u64 {
        let of_function = |function: &FunctionNotes| {
            let arcs = size_of::<FlowArc>() * function.arcs.capacity() + 16 * function.arcs.len();
            540 + size_of::<BlockOutline>() * function.blocks as usize
                + function.name.len()
                + function.source.len()
                + arcs
        };
        (1100 + self.notes.cwd.len() + self.notes.functions.iter().map(of_function).sum::<usize>())
            as u64
    }

    /// Whether these notes are the start of the longer file `whole`.
    pub(crate) fn is_cut_from(&self, whole: &[u8]) -> bool {
        self.length < whole.len() && blake3::hash(&whole[..self.length]) == self.digest
    }

    /// Whether a profile is incomplete without data for this object, which is registered as `path`.
    /// Makefiles try the compiler out on its standard input, and the first release registered
    /// some build systems' probes.
    pub fn needs_data(&self, path: &ObjectPath) -> bool {
        self.notes.functions.iter().any(|function| function.source != b"<stdin>")
            && !path.notes_file().is_compiler_probe()
    }

    /// The count of each arc of a function that has these arc counters. `None` if its graph cannot be solved.
    pub fn solve(&self, function: usize, counters: &[i64]) -> Option<Vec<i64>> {
        let notes = self.notes.functions.get(function)?;
        // Old clang has a counter for every arc.
        if counters.len() == notes.arcs.len() {
            return Some(counters.into());
        }
        Some(all_arcs(self.flow(function)?, notes, counters))
    }

    /// `None` if the function's graph cannot be solved.
    pub(crate) fn flow(&self, function: usize) -> Option<&Flow> {
        let notes = self.notes.functions.get(function)?;
        self.flows.get(function)?.get_or_init(|| Flow::plan(notes)).as_ref()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    objects: Vec<(ObjectPath, Arc<Object>)>,
    ignore_stamps: bool,
    memory: u64,
    value_sites: HashMap<ObjectId, Arc<ValueSites>>,
    by_path: HashMap<ObjectPath, ObjectId>,
    by_list: HashMap<u32, Vec<ObjectId>>,
    by_stamp: HashMap<u32, Vec<ObjectId>>,
    by_name: HashMap<Vec<u8>, Vec<ObjectId>>,
    /// Built on first use, since only files that list fewer functions than their notes need it.
    by_function: OnceLock<HashMap<FunctionId, Vec<ObjectId>>>,
    /// Built on first use, where many objects have the same functions. See [`ending_keys`].
    by_ending: OnceLock<HashMap<u64, Vec<ObjectId>>>,
    has_mangled_paths: bool,
}

/// The file's own name, in lower case.
pub(crate) fn name_key<'a>(mut names_from_end: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    names_from_end.next().unwrap_or_default().to_ascii_lowercase()
}

/// A hash for the file's own name, one for that and its directory, and so on. Case is ignored.
fn ending_keys<'a>(names_from_end: impl Iterator<Item = &'a [u8]>) -> Vec<u64> {
    let mut hasher = DefaultHasher::new();
    let key = |name: &[u8]| {
        name.to_ascii_lowercase().hash(&mut hasher);
        hasher.finish()
    };
    names_from_end.map(key).collect()
}

fn listed<'a, K: Eq + Hash>(index: &'a HashMap<K, Vec<ObjectId>>, key: &K) -> &'a [ObjectId] {
    index.get(key).map_or(&[], Vec::as_slice)
}

impl Catalog {
    pub fn add(&mut self, path: ObjectPath, object: Arc<Object>) -> ObjectId {
        let id = ObjectId::from_index(self.objects.len());
        self.by_path.insert(path.clone(), id);
        self.by_list.entry(object.list_checksum).or_default().push(id);
        self.by_stamp.entry(object.notes.stamp).or_default().push(id);
        self.by_name.entry(name_key(path.names_from_end())).or_default().push(id);
        (self.by_function, self.by_ending) = Default::default();
        self.has_mangled_paths |= path.is_mangled();
        self.memory += object.memory();
        self.objects.push((path, object));
        id
    }

    /// Puts whole notes in the place of those under `path`, which were cut from them.
    pub fn complete(&mut self, path: &ObjectPath, whole: Arc<Object>) -> Option<ObjectId> {
        let id = self.id_of(path)?;
        let cut = std::mem::replace(&mut self.objects.get_mut(id.index())?.1, whole.clone());
        self.by_list.entry(cut.list_checksum).or_default().retain(|&other| other != id);
        let alike = self.by_list.entry(whole.list_checksum).or_default();
        alike.insert(alike.partition_point(|&other| other < id), id);
        self.value_sites.remove(&id);
        self.memory = self.memory - cut.memory() + whole.memory();
        self.by_function = OnceLock::new();
        Some(id)
    }

    /// Gives an object that was registered under a mangled name its plain one.
    pub fn rename(&mut self, id: ObjectId, path: ObjectPath) {
        if let Some(entry) = self.objects.get_mut(id.index()) {
            self.by_path.insert(path.clone(), id);
            entry.0 = path;
            self.by_ending = OnceLock::new();
        }
    }

    /// Does nothing if no object is registered under `path`.
    pub fn set_value_sites(&mut self, path: &ObjectPath, sites: Arc<ValueSites>) {
        self.value_sites.extend(self.id_of(path).map(|id| (id, sites)));
    }

    /// The value sites that the object file showed, if it was read.
    pub fn value_sites(&self, id: ObjectId) -> Option<&Arc<ValueSites>> {
        self.value_sites.get(&id)
    }

    pub fn id_of(&self, path: &ObjectPath) -> Option<ObjectId> {
        self.by_path.get(path).copied()
    }

    /// Accept data from a rebuild of the same code.
    pub fn ignore_stamps(&mut self) {
        self.ignore_stamps = true;
    }

    pub fn ignores_stamps(&self) -> bool {
        self.ignore_stamps
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// The bytes of text in a list of all its functions. The first call demangles them.
    pub fn bytes_of_names(&self) -> u64 {
        let mut bytes = 0;
        for (path, object) in &self.objects {
            let functions = &object.notes.functions;
            bytes +=
                object.bytes_of_names.get_or_init(|| functions.iter().map(bytes_of_name).sum());
            bytes += path.to_string().len() * functions.len();
        }
        bytes as u64
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn get(&self, id: ObjectId) -> Option<(&ObjectPath, &Object)> {
        self.objects.get(id.index()).map(|(path, object)| (path, &**object))
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &ObjectPath, &Object)> {
        let entries = self.objects.iter().enumerate();
        entries.map(|(index, (path, object))| (ObjectId::from_index(index), path, &**object))
    }

    pub(crate) fn resolve<'a>(
        &'a self,
        ids: &'a [ObjectId],
    ) -> impl Iterator<Item = (ObjectId, &'a ObjectPath, &'a Object)> {
        ids.iter().filter_map(|&id| self.get(id).map(|(path, object)| (id, path, object)))
    }

    pub(crate) fn at_path(&self, path: &ObjectPath) -> Option<&Object> {
        Some(self.get(self.id_of(path)?)?.1)
    }

    /// Like the other lookups, this gives ids in rising order.
    pub(crate) fn with_list(&self, checksum: u32) -> &[ObjectId] {
        listed(&self.by_list, &checksum)
    }

    pub(crate) fn with_stamp(&self, stamp: u32) -> &[ObjectId] {
        listed(&self.by_stamp, &stamp)
    }

    pub(crate) fn with_name(&self, key: &Vec<u8>) -> &[ObjectId] {
        listed(&self.by_name, key)
    }

    /// The objects whose paths end as this one does: first those with the most names in common,
    /// and last all that have its file's name.
    pub(crate) fn with_endings<'a>(
        &self,
        names_from_end: impl Iterator<Item = &'a [u8]>,
    ) -> impl Iterator<Item = &[ObjectId]> {
        let index = self.by_ending.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (id, path, _) in self.iter() {
                for key in ending_keys(path.names_from_end()) {
                    index.entry(key).or_default().push(id);
                }
            }
            index
        });
        ending_keys(names_from_end).into_iter().rev().map(move |key| listed(index, &key))
    }

    pub(crate) fn has_mangled_paths(&self) -> bool {
        self.has_mangled_paths
    }

    pub(crate) fn with_function(&self, function: FunctionId) -> &[ObjectId] {
        let index = self.by_function.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (id, _, object) in self.iter() {
                for function in &object.notes.functions {
                    let holders = index.entry(function.id).or_default();
                    if holders.last() != Some(&id) {
                        holders.push(id);
                    }
                }
            }
            index
        });
        listed(index, &function)
    }
}
