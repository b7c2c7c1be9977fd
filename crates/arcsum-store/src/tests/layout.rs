//! The folders point one way, and the frozen types are the released ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::fold::Totals;
use crate::journal::file::FileJournals;
use crate::journal::file::disk::RealDisk;
use crate::journal::{Journals, Parts};
use crate::schema::{Event, Meta, RawRecord, decompress_whole};

/// Each may use only those on earlier lines.
const LAYERS: [&[&str]; 12] = [
    &["error.rs", "machine.rs"],
    &["budget.rs", "options.rs"],
    &["schema"],
    &["journal"],
    &["cache"],
    &["index"],
    &["fold"],
    &["fault.rs"],
    &["build"],
    &["readiness"],
    &["write", "read", "jobs", "directory.rs"],
    &["store.rs"],
];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (rank, layer) in LAYERS.iter().enumerate() {
        for part in *layer {
            let allowed = LAYERS[..rank].concat().into_iter().chain([*part]);
            let allowed: Vec<_> = allowed.map(|name| name.trim_end_matches(".rs")).collect();
            for file in files_under(&root.join(part)) {
                for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                    let used = path
                        .trim_start_matches('{')
                        .split(|c: char| !c.is_alphanumeric())
                        .next()
                        .unwrap();
                    assert!(allowed.contains(&used), "{} uses {used}", file.display());
                }
            }
        }
    }
}

/// Returns whether the record held totals.
fn assert_written_as_released(record: &RawRecord) -> bool {
    let meta = Meta::decode(&record.meta).unwrap();
    assert_eq!(meta.with_payload(record.payload.clone()).unwrap(), *record);
    let Event::Base { through } = meta.event else { return false };
    let rewritten = Totals::from_payload(&record.payload, through).unwrap().to_payload().unwrap();
    assert!(decompress_whole(&rewritten).unwrap() == decompress_whole(&record.payload).unwrap());
    true
}

#[test]
fn what_releases_wrote_is_written_again_byte_for_byte() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    let copy = tempfile::tempdir().unwrap();
    let mut journal_files = files_under(&fixtures);
    journal_files.retain(|path| path.extension().is_some_and(|extension| extension == "journal"));
    for path in &journal_files {
        fs::copy(path, copy.path().join(path.file_name().unwrap())).unwrap();
    }
    let journals = FileJournals::open(Arc::new(RealDisk(copy.path().into()))).unwrap();
    let mut totals_seen = 0;
    for listed in journals.list().unwrap() {
        let journal = journals.open(&listed.build, &|_| None).unwrap().unwrap();
        for position in 1..=journal.head().unwrap() {
            totals_seen += usize::from(assert_written_as_released(
                &journal.read_one(position, Parts::All).unwrap(),
            ));
        }
    }
    assert!(totals_seen > 0);
}
