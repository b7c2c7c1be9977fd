mod attempts;
mod contract;
mod covered_lines;
mod damage;
mod doubling;
mod layout;
mod model;
mod naive;
mod power_cuts;
mod simulated_disk;
mod skipping;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arcsum_api::{
    ArchiveFormat, BuildName, File, FilePath, ProfileParams, Receipt, RegisterParams, Selection,
    Unpacked, UploadId, UploadParams,
};
use bytes::Bytes;
use tempfile::TempDir;

use crate::{Store, StoreOptions};

type Result<T> = std::result::Result<T, arcsum_api::Problem>;

fn fixture(directory: &str) -> Unpacked {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/fixtures/sets/gcc-12")
        .join(directory);
    let mut body = Unpacked::default();
    for entry in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap()) {
        body.files.push(File {
            path: FilePath::new(entry.file_name().to_str().unwrap()),
            bytes: fs::read(entry.path()).unwrap().into(),
        });
    }
    body.files.sort_by(|a, b| a.path.cmp(&b.path));
    body
}

fn build() -> BuildName {
    "app/v1".parse().unwrap()
}

fn id(name: impl ToString) -> UploadId {
    name.to_string().parse().unwrap()
}

fn postgres_url() -> String {
    std::env::var("ARCSUM_TEST_POSTGRES").expect("ARCSUM_TEST_POSTGRES must be a database's URL")
}

fn open(directory: &TempDir) -> Store {
    Store::open(StoreOptions::new(directory.path().into())).unwrap()
}

/// A store in a new directory, in which [`build`] has the fixture's notes.
fn registered() -> (TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    let store = open(&directory);
    register(&store, &build()).unwrap();
    (directory, store)
}

fn journal(directory: &TempDir) -> PathBuf {
    directory.path().join("journal/app@v1.journal")
}

fn damage_journal(directory: &TempDir, offset: usize) {
    let mut bytes = fs::read(journal(directory)).unwrap();
    bytes[offset] ^= 1;
    fs::write(journal(directory), bytes).unwrap();
}

fn register(store: &Store, build: &BuildName) -> Result<()> {
    store.register(build, &fixture("notes"), &RegisterParams::default()).map(drop)
}

/// One of the fixture's seven runs.
fn run(number: usize) -> Unpacked {
    fixture(&format!("runs/{}", number % 7 + 1))
}

/// Uploads a run with its number as its id, and a tenth of that as the label `tens`.
fn push(store: &Store, build: &BuildName, number: usize) -> Result<Receipt> {
    let mut params = UploadParams::default();
    params.id = Some(id(number));
    params.labels.insert("tens".into(), (number / 10).to_string());
    Ok(store.upload(build, &run(number), &params)?.value)
}

fn push_all(store: &Store, build: &BuildName, numbers: Range<usize>) {
    numbers.for_each(|number| drop(push(store, build, number).unwrap()));
}

/// Long labels make a journal large with few uploads, and a compaction does not remove them.
fn push_with_long_labels(store: &Store, uploads: usize) {
    let mut params = UploadParams::default();
    params.labels.extend((0..32).map(|key| (key.to_string(), "x".repeat(500))));
    (0..uploads).for_each(|_| drop(store.upload(&build(), &run(0), &params).unwrap()));
}

fn export(store: &Store, build: &BuildName) -> Vec<u8> {
    let mut bytes = Vec::new();
    store.export(build).unwrap().write_to(&mut bytes).unwrap();
    bytes
}

fn profile(store: &Store, build: &BuildName) -> Result<Bytes> {
    selected_profile(store, build, Selection::default())
}

fn selected_profile(store: &Store, build: &BuildName, selection: Selection) -> Result<Bytes> {
    let mut params = ProfileParams::default();
    params.selection = selection;
    Ok(store.profile_archive(build, &params, None, ArchiveFormat::Tar)?.bytes)
}

fn tar(files: &[File]) -> Bytes {
    arcsum_api::pack(files, ArchiveFormat::Tar).unwrap().into()
}

/// What libgcov left after the seven runs.
fn runtimes_profile() -> Bytes {
    tar(&fixture("expected").files)
}
