//! Sets of files, by relative name.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use arcsum_format::DataFile;

pub(crate) type Files = BTreeMap<String, Vec<u8>>;

pub(crate) fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").canonicalize().unwrap()
}

pub(crate) fn read_tree(root: &Path, extension: &str) -> Files {
    let paths = walkdir::WalkDir::new(root).into_iter().map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.is_file() && path.to_string_lossy().ends_with(extension));
    wanted
        .map(|path| {
            (path.strip_prefix(root).unwrap().to_string_lossy().into(), fs::read(&path).unwrap())
        })
        .collect()
}

/// A directory of the GCC 12 fixture: `notes`, `runs/1` to `runs/7`, or `expected`.
pub(crate) fn fixture(directory: &str) -> Files {
    read_tree(&fixtures().join("sets/gcc-12").join(directory), "")
}

pub(crate) fn run(number: usize) -> Files {
    fixture(&format!("runs/{number}"))
}

pub(crate) fn renamed(files: Files, rename: impl Fn(&str) -> String) -> Files {
    files.into_iter().map(|(name, bytes)| (rename(&name), bytes)).collect()
}

/// Writes short names as they are, however unsafe, which the tar crate would refuse to.
pub(crate) fn tar(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        if name.len() < 100 {
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_cksum();
            builder.append(&header, &bytes[..]).unwrap();
        } else {
            builder.append_data(&mut header, name, &bytes[..]).unwrap();
        }
    }
    builder.into_inner().unwrap()
}

pub(crate) fn untar(archive: &[u8]) -> Files {
    let read = |mut entry: tar::Entry<'_, &[u8]>| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), bytes)
    };
    tar::Archive::new(archive).entries().unwrap().map(|entry| read(entry.unwrap())).collect()
}

pub(crate) fn patched(bytes: &[u8], at: usize, word: u32) -> Vec<u8> {
    [&bytes[..at], &word.to_le_bytes(), &bytes[at + 4..]].concat()
}

/// A GCC 12 `common.gcda` that fits its notes, but whose first `ior` record has `size` counters.
pub(crate) fn with_ior_counters(mut files: Files, size: u32) -> Files {
    let bytes = files.get_mut("common.gcda").unwrap();
    let record = bytes.windows(8).position(|window| window == [0, 0, 0xad, 1, 0, 0, 0, 0]).unwrap();
    *bytes = patched(bytes, record + 4, (size * 8).wrapping_neg());
    files
}

pub(crate) fn runs_in(data: &[u8]) -> u64 {
    DataFile::parse(data.to_vec().into()).unwrap().summary().runs().unwrap()
}
