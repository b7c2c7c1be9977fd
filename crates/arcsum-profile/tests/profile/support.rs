use std::fs;
use std::path::{Path, PathBuf};

use arcsum_model::{File, FilePath, FileProblem, Limits, Problem};
use arcsum_profile::{
    Catalog, Counts, LocalMerge, LocalUpload, RenderOptions, Rendered, Validation, render, validate,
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
    listing(dir).iter().map(|path| read_file(path)).collect()
}

/// The file at `path`, under its own name without the directory.
pub(crate) fn read_file(path: &Path) -> File {
    file(path.file_name().unwrap().to_str().unwrap(), fs::read(path).unwrap())
}

pub(crate) fn catalog_of(notes: &[File]) -> Result<Catalog, Problem> {
    Catalog::from_files(notes).map(|(catalog, _warnings)| catalog)
}

pub(crate) fn validated(files: &[File], catalog: &Catalog) -> Validation {
    validate(files, catalog, &Limits::default(), &mut |_| None).unwrap()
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
            catalog: catalog_of(&notes).unwrap(),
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

    /// One for each run.
    pub(crate) fn counts(&self) -> Vec<Counts> {
        let accepted = self.runs.iter().map(|run| validated(run, &self.catalog).accepted);
        accepted.map(|run| Counts::new(run.into_iter().map(|it| (it.object, it.data)))).collect()
    }

    /// Why one file is refused, if it is.
    pub(crate) fn refusal(&self, path: &str, bytes: &[u8]) -> Option<FileProblem> {
        validated(&[file(path, bytes)], &self.catalog).refused.pop()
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
