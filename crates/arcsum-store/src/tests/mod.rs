mod contract;
mod damage;
mod layout;
mod model;
mod naive;
mod power_cuts;
mod simulated_disk;
mod skipping;

use std::fs;
use std::path::Path;

use arcsum_api::{
    ArchiveFormat, BuildName, File, FilePath, ProfileParams, Receipt, RegisterParams, Unpacked,
    UploadParams,
};
use bytes::Bytes;

use crate::Store;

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

fn register(store: &Store, build: &BuildName) -> Result<()> {
    store.register(build, &fixture("notes"), &RegisterParams::default()).map(drop)
}

/// Upload number `number` is one of the fixture's seven runs, under that number as its id.
fn push(store: &Store, build: &BuildName, number: usize) -> Result<Receipt> {
    let mut params = UploadParams::default();
    params.id = Some(number.to_string().parse().unwrap());
    store
        .upload(build, &fixture(&format!("runs/{}", number % 7 + 1)), &params)
        .map(|stored| stored.value)
}

fn profile(store: &Store, build: &BuildName) -> Result<Bytes> {
    store
        .profile_archive(build, &ProfileParams::default(), None, ArchiveFormat::Tar)
        .map(|download| download.bytes)
}

/// What libgcov left after the seven runs.
fn runtimes_profile() -> Bytes {
    arcsum_api::pack(&fixture("expected").files, ArchiveFormat::Tar).unwrap().into()
}
