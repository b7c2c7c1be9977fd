//! Journal files that are torn, corrupt, put back from a copy, or too new.

use std::fs;
use std::path::{Path, PathBuf};

use arcsum_api::{BuildName, Code, Page};

use super::{profile, push, register, runtimes_profile};
use crate::{Store, StoreOptions};

fn open(directory: &Path) -> Store {
    Store::open(StoreOptions::new(directory.into())).unwrap()
}

fn build(name: &str) -> BuildName {
    format!("app/{name}").parse().unwrap()
}

fn journal(directory: &Path) -> PathBuf {
    directory.join("journal/app@hurt.journal")
}

/// Two builds of `uploads` each, stopped cleanly. Returns the bytes of the one to be hurt.
fn prepare(directory: &Path, uploads: usize) -> Vec<u8> {
    let store = open(directory);
    for (build, uploads) in [(build("hurt"), uploads), (build("other"), 7)] {
        register(&store, &build).unwrap();
        (0..uploads).for_each(|number| drop(push(&store, &build, number).unwrap()));
    }
    store.close();
    fs::read(journal(directory)).unwrap()
}

#[test]
fn a_torn_tail_is_cut_off_even_behind_a_checkpoint() {
    let directory = tempfile::tempdir().unwrap();
    let whole = prepare(directory.path(), 7);
    for (bytes, uploads) in [
        ([&whole[..], b"garbage"].concat(), 7),
        (whole[..whole.len() - 10].to_vec(), 7),
        (whole[..whole.len() - 60].to_vec(), 6),
    ] {
        fs::write(journal(directory.path()), bytes).unwrap();
        let store = open(directory.path());
        assert_eq!(store.status(&build("hurt")).unwrap().summary.uploads, uploads);
        push(&store, &build("hurt"), 6).unwrap();
        assert_eq!(profile(&store, &build("hurt")).unwrap(), runtimes_profile());
        store.close();
    }
}

#[test]
fn damage_anywhere_before_the_seal_takes_one_build_out_and_changes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let whole = prepare(directory.path(), 7);
    let last_record = whole.len() - 41;
    for at in
        [0, 9, 20, 33, 80].into_iter().chain((300..last_record).step_by(701)).chain([last_record])
    {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x40;
        fs::write(journal(directory.path()), &bytes).unwrap();
        let store = open(directory.path());
        assert_eq!(
            push(&store, &build("hurt"), 8).unwrap_err().code,
            Code::JournalDamaged,
            "at {at}"
        );
        assert!(!store.verify(&build("hurt")).unwrap().ok);
        let list = store.builds(&Page::default(), |_| true).unwrap();
        assert_eq!((list.builds.len(), &list.out_of_service[0].build), (1, &build("hurt")));
        assert_eq!(profile(&store, &build("other")).unwrap(), runtimes_profile());
        assert!(fs::read(journal(directory.path())).unwrap() == bytes);
    }
    let store = open(directory.path());
    store.delete(&build("hurt")).unwrap();
    register(&store, &build("hurt")).unwrap();
    assert_eq!(store.status(&build("hurt")).unwrap().summary.uploads, 0);
}

#[test]
fn damage_behind_a_large_journals_checkpoint_is_found_in_the_background() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(directory.path());
    register(&store, &build("hurt")).unwrap();
    // Labels make the journal large without thousands of uploads.
    let mut params = arcsum_api::UploadParams::default();
    params.labels.extend((0..32).map(|key| (key.to_string(), "x".repeat(500))));
    (0..300).for_each(|_| {
        drop(store.upload(&build("hurt"), &super::fixture("runs/1"), &params).unwrap())
    });
    store.close();
    drop(store);
    let mut bytes = fs::read(journal(directory.path())).unwrap();
    bytes[100_000] ^= 1;
    fs::write(journal(directory.path()), bytes).unwrap();

    let store = open(directory.path());
    assert_eq!(
        store.status(&build("hurt")).unwrap().summary.uploads,
        300,
        "opening does not read the history"
    );
    (0..3).for_each(|_| store.maintain());
    assert_eq!(store.status(&build("hurt")).unwrap_err().code, Code::JournalDamaged);
    store.close();
    drop(store);
    assert_eq!(
        open(directory.path()).status(&build("hurt")).unwrap_err().code,
        Code::JournalDamaged
    );
}

#[test]
fn a_checkpoint_is_not_trusted_for_a_journal_that_went_another_way() {
    let directory = tempfile::tempdir().unwrap();
    let copy = prepare(directory.path(), 6);
    let go_on = |last: usize| {
        fs::write(journal(directory.path()), &copy).unwrap();
        let store = open(directory.path());
        push(&store, &build("hurt"), last).unwrap();
        store.close();
        fs::read(journal(directory.path())).unwrap()
    };
    let right = go_on(6);
    go_on(8);
    fs::write(journal(directory.path()), right).unwrap();
    assert_eq!(profile(&open(directory.path()), &build("hurt")).unwrap(), runtimes_profile());
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let directory = tempfile::tempdir().unwrap();
    let mut bytes = prepare(directory.path(), 1);
    bytes[8] = 2;
    let checksum = crc32fast::hash(&bytes[..28]).to_le_bytes();
    bytes[28..32].copy_from_slice(&checksum);
    fs::write(journal(directory.path()), &bytes).unwrap();
    let state = fs::read(directory.path().join("state/db")).unwrap();
    let problem = Store::open(StoreOptions::new(directory.path().into())).err().unwrap();
    assert_eq!(problem.code, Code::FormatTooNew, "{problem}");
    assert!(
        fs::read(journal(directory.path())).unwrap() == bytes
            && fs::read(directory.path().join("state/db")).unwrap() == state
    );
}

#[test]
fn state_from_another_boot_is_discarded_unless_the_stop_was_clean() {
    let directory = tempfile::tempdir().unwrap();
    prepare(directory.path(), 7);
    let witness = directory.path().join("state/witness");
    for (mark, is_kept) in [("stopped cleanly", true), ("another boot's id", false)] {
        fs::write(&witness, "")
            .and_then(|()| fs::write(directory.path().join("state/arcsum-mark"), mark))
            .unwrap();
        assert_eq!(profile(&open(directory.path()), &build("hurt")).unwrap(), runtimes_profile());
        assert_eq!(witness.exists(), is_kept);
    }
}
