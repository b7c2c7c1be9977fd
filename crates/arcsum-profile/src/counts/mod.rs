//! The one form of a run: validation makes it, the journal stores it, and every merge adds it.

mod file;
mod numbers;
mod stored;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arcsum_format::DataFile;

pub use self::file::FileCounts;
pub(crate) use self::numbers::{Numbers, Record, add_arc};
use crate::catalog::ObjectId;
use crate::merge::{Profile, summary_for_bare_files};
use crate::training::is_for_coverage;

/// The counts of one upload, ready to merge.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub(crate) files: Vec<FileCounts>,
}

impl Counts {
    /// `files` come in merge order. A file without a summary counts as one run.
    pub fn new(files: impl IntoIterator<Item = (ObjectId, DataFile)>) -> Self {
        let count = |(object, data): (_, DataFile)| FileCounts::of(object, &data);
        Self::of_files(files.into_iter().map(count).collect())
    }

    pub(crate) fn of_files(mut files: Vec<FileCounts>) -> Self {
        // A summary covers a whole execution. Each object's nth file is taken to be from the nth.
        let (mut seen, mut executions) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        for file in files.iter_mut().filter(|file| file.is_bare) {
            let nth = seen.entry(file.object).and_modify(|nth| *nth += 1).or_insert(0_usize);
            let per_object = file.header.dialect.has_object_summary();
            executions.entry((*nth, per_object)).or_default().push(file);
        }
        for ((_, per_object), files) in executions {
            let summary = summary_for_bare_files(files.iter().map(|file| &**file), per_object);
            files.into_iter().for_each(|file| file.summary = summary.clone());
        }
        Self { files }
    }

    /// The files in merge order.
    pub fn files(&self) -> &[FileCounts] {
        &self.files
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.files.iter().map(|file| file.object)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(ObjectId) -> bool) {
        self.files.retain(|file| keep(file.object));
    }

    /// The highest run count among the objects, each summed over its files.
    pub fn runs(&self) -> u64 {
        let mut runs = BTreeMap::<_, u64>::new();
        for file in &self.files {
            *runs.entry(file.object).or_default() += file.summary.runs().unwrap_or(1);
        }
        runs.into_values().max().unwrap_or(0)
    }

    /// The sum of all arc counters.
    pub fn counts(&self) -> u64 {
        self.files.iter().map(FileCounts::arc_sum).fold(0, u64::saturating_add)
    }

    /// Whether a file came without a run count, as the kernel's do.
    pub fn has_bare_files(&self) -> bool {
        self.files.iter().any(|file| file.is_bare)
    }

    /// Whether the objects that both have could have grown from `earlier`: no count has fallen.
    /// `None` if they have no object in common.
    pub fn has_grown_from(&self, earlier: &Self) -> Option<bool> {
        let ours: BTreeSet<_> = self.objects().collect();
        let common: BTreeSet<_> =
            earlier.objects().filter(|object| ours.contains(object)).collect();
        let (now, before) = (self.totals(&common), earlier.totals(&common));
        let mut both = common.iter().filter_map(|&id| now.get(id).zip(before.get(id)));
        (!common.is_empty()).then(|| both.all(|(now, before)| now.contains(before)))
    }

    /// Whether these could be the files of `earlier`, after more runs were added to them. Equal
    /// counts with a run count are not, since a test that is run again can give those.
    pub fn has_more_runs_on_top_of(&self, earlier: &Self) -> bool {
        let (ours, theirs): (BTreeSet<_>, BTreeSet<_>) =
            (self.objects().collect(), earlier.objects().collect());
        if theirs.is_empty() || !theirs.is_subset(&ours) {
            return false;
        }
        let (now, before) = (self.totals(&theirs), earlier.totals(&theirs));
        let mut both = theirs.iter().filter_map(|&id| now.get(id).zip(before.get(id)));
        let has_more = ours.len() > theirs.len()
            || self.has_bare_files()
            || both.clone().any(|(now, before)| now.runs() > before.runs());
        has_more && both.all(|(now, before)| now.contains(before) && now.has_values_of(before))
    }

    /// Whether it was compiled with `--coverage`, and so has no value profiles to optimise with.
    pub fn is_for_coverage(&self) -> bool {
        is_for_coverage(self.files.iter().map(FileCounts::kinds))
    }

    fn totals(&self, objects: &BTreeSet<ObjectId>) -> Profile {
        let mut totals = Profile::default();
        for file in self.files.iter().filter(|file| objects.contains(&file.object)) {
            // Adding cannot fail, since an upload's files for one object have one shape.
            let _ = totals.room_for(file).add(file, 1);
        }
        totals
    }

    /// About how many bytes it takes, without the layouts that it shares.
    pub fn memory(&self) -> u64 {
        self.files.iter().map(FileCounts::memory).sum()
    }
}
