use std::fs;
use std::path::{Path, PathBuf};

use arcsum_model::{File, FilePath, FileProblem, Limits};
use arcsum_profile::{
    Batch, Catalog, LocalMerge, LocalUpload, RenderOptions, Rendered, render, validate,
};

pub(crate) fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures")
}

pub(crate) fn listing(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub(crate) fn file(path: &str, bytes: impl Into<Vec<u8>>) -> File {
    File { path: FilePath::new(path), bytes: bytes.into().into() }
}

pub(crate) fn read_files(dir: &Path) -> Vec<File> {
    listing(dir)
        .iter()
        .map(|path| file(path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap()))
        .collect()
}

pub(crate) struct Set {
    pub(crate) name: String,
    pub(crate) notes: Vec<File>,
    pub(crate) catalog: Catalog,
    pub(crate) runs: Vec<Vec<File>>,
    pub(crate) expected: Vec<File>,
}

impl Set {
    pub(crate) fn named(name: &str) -> Self {
        let dir = fixtures().join("sets").join(name);
        let notes = read_files(&dir.join("notes"));
        Self {
            name: name.into(),
            catalog: Catalog::from_files(&notes).unwrap().0,
            notes,
            runs: listing(&dir.join("runs")).iter().map(|run| read_files(run)).collect(),
            expected: read_files(&dir.join("expected")),
        }
    }

    pub(crate) fn all() -> Vec<Self> {
        let sets = listing(&fixtures().join("sets"));
        assert_eq!(sets.len(), 21);
        sets.iter().map(|dir| Self::named(dir.file_name().unwrap().to_str().unwrap())).collect()
    }

    pub(crate) fn batches(&self) -> Vec<Batch> {
        let batch = |run: &Vec<File>| {
            let validation = validate(run, &self.catalog, &Limits::NONE, &mut |_| None).unwrap();
            Batch::new(validation.accepted.into_iter().map(|file| (file.object, file.data)))
        };
        self.runs.iter().map(batch).collect()
    }

    /// The verdict on one file, if it is refused.
    pub(crate) fn refusal(&self, path: &str, bytes: &[u8]) -> Option<FileProblem> {
        validate(&[file(path, bytes)], &self.catalog, &Limits::default(), &mut |_| None)
            .unwrap()
            .refused
            .pop()
    }
}

/// Also checks that no upload drew a warning.
pub(crate) fn merge(runs: &[Vec<File>], catalog: Option<&Catalog>) -> Rendered {
    let mut merge = LocalMerge::new(catalog);
    for run in runs {
        assert_eq!(merge.add(LocalUpload::read(run, catalog).unwrap()).unwrap(), []);
    }
    render(&merge.entries(), &RenderOptions::default())
}
