//! The accepted files of one upload, ready to merge.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_format::{CounterKind, DataFile, Summary};

use crate::health::CounterRecord;
use crate::merge::summary_for_bare_files;
use crate::{ObjectId, ObjectTotal};

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) files: Vec<BatchFile>,
}

#[derive(Clone, Debug)]
pub(crate) struct BatchFile {
    pub(crate) object: ObjectId,
    pub(crate) data: DataFile,
    /// The file's own, or the one made for a file that has none.
    pub(crate) summary: Summary,
}

impl Batch {
    /// `files` come in merge order. A file without a summary counts as one run.
    pub fn new(files: impl IntoIterator<Item = (ObjectId, DataFile)>) -> Self {
        let with_summary = |(object, data): (_, DataFile)| BatchFile {
            object,
            summary: data.summary().clone(),
            data,
        };
        let mut files: Vec<_> = files.into_iter().map(with_summary).collect();
        // A summary covers a whole execution. Each object's nth file is taken to be from the nth.
        let (mut seen, mut executions) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        for file in files.iter_mut().filter(|file| file.summary == Summary::Absent) {
            let nth = seen.entry(file.object).and_modify(|nth| *nth += 1).or_insert(0_usize);
            executions
                .entry((*nth, file.data.header().dialect.has_object_summary()))
                .or_default()
                .push(file);
        }
        for ((_, per_object), files) in executions {
            let records = files
                .iter()
                .flat_map(|file| file.data.functions().flatten())
                .filter_map(|f| f.arcs());
            let summary = summary_for_bare_files(records, per_object);
            files.into_iter().for_each(|file| file.summary = summary.clone());
        }
        Self { files }
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.files.iter().map(|file| file.object)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(ObjectId) -> bool) {
        self.files.retain(|file| keep(file.object));
    }

    /// The highest run count among the objects, each summed over its files.
    pub fn runs(&self) -> u64 {
        let mut runs: Vec<_> =
            self.files.iter().map(|file| (file.object, file.summary.runs().unwrap_or(1))).collect();
        runs.sort_unstable();
        let per_object =
            runs.chunk_by(|a, b| a.0 == b.0).map(|files| files.iter().map(|file| file.1).sum());
        per_object.max().unwrap_or(0)
    }

    /// The sum of all arc counters.
    pub fn counts(&self) -> u64 {
        let records = self
            .files
            .iter()
            .flat_map(|file| file.data.stored_records())
            .map(|record| record.counters);
        records
            .filter(|record| record.kind() == CounterKind::Arcs)
            .map(CounterRecord::counts)
            .fold(0, u64::saturating_add)
    }

    /// Whether a file came without a run count, as the kernel's do.
    pub fn has_bare_files(&self) -> bool {
        self.files.iter().any(|file| *file.data.summary() == Summary::Absent)
    }

    /// Whether the objects that both have could have grown from `earlier`: no count has fallen.
    /// `None` if they have no object in common.
    pub fn has_grown_from(&self, earlier: &Self) -> Option<bool> {
        let ours: BTreeSet<_> = self.objects().collect();
        let common: BTreeSet<_> =
            earlier.objects().filter(|object| ours.contains(object)).collect();
        let (now, before) = (self.totals(&common), earlier.totals(&common));
        (!common.is_empty())
            .then(|| now.values().zip(before.values()).all(|(now, before)| now.contains(before)))
    }

    fn totals(&self, objects: &BTreeSet<ObjectId>) -> BTreeMap<ObjectId, ObjectTotal> {
        let mut totals = BTreeMap::new();
        for file in self.files.iter().filter(|file| objects.contains(&file.object)) {
            let total = totals.entry(file.object).or_insert_with(|| ObjectTotal::like(&file.data));
            // An upload's files for one object were checked to have one shape.
            let _ = total.add(&file.data, &file.summary, 1);
        }
        totals
    }
}
