//! An upload's accepted files, once their bytes are no longer needed.

use std::collections::BTreeSet;
use std::sync::Arc;

use arcsum_model::{FilePath, FileProblem, Warning};

use super::claims::ShapeClaims;
use super::files::{Accepted, FileCheck, warn_of_flows};
use crate::catalog::{Catalog, ObjectId};
use crate::counts::{Counts, FileCounts};
use crate::shape::Shape;

/// The counts of the files that agree with their notes, and what the last checks need to know of each.
#[derive(Debug, Default)]
pub struct ValidUpload {
    counts: Counts,
    /// One for each file of `counts`.
    files: Vec<ValidFile>,
}

#[derive(Debug)]
struct ValidFile {
    path: FilePath,
    check: FileCheck,
}

/// What [`ValidUpload::claim_shapes`] found.
#[non_exhaustive]
pub struct Claimed {
    /// The shapes that the upload fixes or adds functions to.
    pub shapes: Vec<(ObjectId, Shape)>,
    pub refused: Vec<FileProblem>,
}

impl ValidUpload {
    pub fn new(accepted: Vec<Accepted>) -> Self {
        let (mut counts, mut files) = (Vec::new(), Vec::new());
        for Accepted { path, object, data, check, .. } in accepted {
            // The catalog usually holds an equal layout, and sharing it lets this file's be freed.
            let layout = check.fit.layout.clone();
            counts.push(FileCounts { layout, ..FileCounts::of(object, &data) });
            files.push(ValidFile { path, check });
        }
        Self { counts: Counts::of_files(counts), files }
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    pub fn into_counts(self) -> Counts {
        self.counts
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        let of_file = |file: &ValidFile| {
            let fit = &file.check.fit;
            // A shared layout is its object's first, which is counted with the catalog instead.
            let of_layout = if Arc::strong_count(fit) == 1 { 2 * fit.layout.memory() } else { 0 };
            of_layout + (size_of::<ValidFile>() + file.path.as_bytes().len()) as u64
        };
        self.counts.memory() + self.files.iter().map(of_file).sum::<u64>()
    }

    /// Each file's path and object, in merge order.
    pub fn paths(&self) -> impl Iterator<Item = (&FilePath, ObjectId)> {
        self.files.iter().map(|file| &file.path).zip(self.counts.objects())
    }

    /// Leaves out the files that do not have their object's shape, which `fixed` gives if earlier
    /// uploads have fixed it.
    pub fn claim_shapes<'a>(
        &mut self,
        fixed: impl Fn(ObjectId) -> Option<&'a Shape>,
        catalog: &Catalog,
    ) -> Claimed {
        let (mut claims, mut refused) = (ShapeClaims::default(), Vec::new());
        let mut bad_paths = BTreeSet::new();
        for (file, object) in self.files.iter().zip(self.counts.objects()) {
            if let Err(mismatch) =
                claims.claim(object, &file.check.fit.shape, fixed(object), catalog)
                && bad_paths.insert(file.path.clone())
            {
                refused.push(mismatch.about(&file.path));
            }
        }
        if bad_paths.is_empty() {
            return Claimed { shapes: claims.into_shapes(), refused };
        }
        let Self { counts, files } = std::mem::take(self);
        let all = files.into_iter().zip(counts.files);
        let (files, counts) = all.filter(|(file, _)| !bad_paths.contains(&file.path)).unzip();
        *self = Self { counts: Counts::of_files(counts), files };
        // The earlier parts of a refused stream have claimed shapes too, so the rest claim afresh.
        let mut claimed = self.claim_shapes(fixed, catalog);
        claimed.refused.splice(..0, refused);
        claimed
    }

    /// The warning that its counts do not add up, if they do not.
    pub fn flow_warning(&self, catalog: &Catalog) -> Option<Warning> {
        warn_of_flows(self.counts.objects().zip(self.files.iter().map(|it| &it.check)), catalog)
    }
}
