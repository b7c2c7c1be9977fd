//! Journal files that are torn, corrupt, put back from a copy, or too new.

use std::fs;

use arcsum_api::{BuildName, Code, Page};
use tempfile::TempDir;

use super::{
    build, damage_journal, journal, open, profile, push, push_all, push_with_long_labels, register,
    registered, runtimes_profile,
};
use crate::{Store, StoreOptions};

fn other() -> BuildName {
    "app/other".parse().unwrap()
}

/// A store that was stopped cleanly with two builds, and the bytes of the journal to be damaged.
fn prepare(uploads: usize) -> (TempDir, Vec<u8>) {
    let (directory, store) = registered();
    push_all(&store, &build(), 0..uploads);
    register(&store, &other()).unwrap();
    push_all(&store, &other(), 0..7);
    store.close();
    let bytes = fs::read(journal(&directory)).unwrap();
    (directory, bytes)
}

#[test]
fn a_torn_tail_is_cut_off_even_behind_a_checkpoint() {
    let (directory, whole) = prepare(7);
    for (bytes, uploads) in [
        ([&whole[..], b"garbage"].concat(), 7),
        (whole[..whole.len() - 10].to_vec(), 7),
        (whole[..whole.len() - 60].to_vec(), 6),
    ] {
        fs::write(journal(&directory), bytes).unwrap();
        let store = open(&directory);
        assert_eq!(store.status(&build()).unwrap().summary.uploads, uploads);
        push(&store, &build(), 6).unwrap();
        assert_eq!(profile(&store, &build()).unwrap(), runtimes_profile());
        store.close();
    }
}

#[test]
fn damage_anywhere_before_the_seal_takes_one_build_out_and_changes_nothing() {
    let (directory, whole) = prepare(7);
    let last_record = whole.len() - 41;
    for at in
        [0, 9, 20, 33, 80].into_iter().chain((300..last_record).step_by(701)).chain([last_record])
    {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x40;
        fs::write(journal(&directory), &bytes).unwrap();
        let store = open(&directory);
        assert_eq!(push(&store, &build(), 8).unwrap_err().code, Code::JournalDamaged, "at {at}");
        assert!(!store.verify(&build()).unwrap().ok);
        let list = store.builds(&Page::default(), |_| true).unwrap();
        assert_eq!((list.builds.len(), &list.out_of_service[0].build), (1, &build()));
        assert_eq!(profile(&store, &other()).unwrap(), runtimes_profile());
        assert!(fs::read(journal(&directory)).unwrap() == bytes);
    }
    let store = open(&directory);
    store.delete(&build()).unwrap();
    register(&store, &build()).unwrap();
    assert_eq!(store.status(&build()).unwrap().summary.uploads, 0);
}

#[test]
fn damage_behind_a_large_journals_checkpoint_is_found_in_the_background() {
    let (directory, store) = registered();
    push_with_long_labels(&store, 300);
    store.close();
    drop(store);
    damage_journal(&directory, 100_000);

    let store = open(&directory);
    assert_eq!(
        store.status(&build()).unwrap().summary.uploads,
        300,
        "opening does not read the history"
    );
    (0..3).for_each(|_| store.maintain());
    assert_eq!(store.status(&build()).unwrap_err().code, Code::JournalDamaged);
    store.close();
    drop(store);
    assert_eq!(open(&directory).status(&build()).unwrap_err().code, Code::JournalDamaged);
}

#[test]
fn a_checkpoint_is_not_trusted_for_a_journal_that_went_another_way() {
    let (directory, copy) = prepare(6);
    let go_on = |last: usize| {
        fs::write(journal(&directory), &copy).unwrap();
        let store = open(&directory);
        push(&store, &build(), last).unwrap();
        store.close();
        fs::read(journal(&directory)).unwrap()
    };
    let right = go_on(6);
    go_on(8);
    fs::write(journal(&directory), right).unwrap();
    assert_eq!(profile(&open(&directory), &build()).unwrap(), runtimes_profile());
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let (directory, mut bytes) = prepare(1);
    bytes[8] = 2;
    let checksum = crc32fast::hash(&bytes[..28]).to_le_bytes();
    bytes[28..32].copy_from_slice(&checksum);
    fs::write(journal(&directory), &bytes).unwrap();
    let state = fs::read(directory.path().join("state/db")).unwrap();
    let problem = Store::open(StoreOptions::new(directory.path().into())).err().unwrap();
    assert_eq!(problem.code, Code::FormatTooNew, "{problem}");
    assert!(
        fs::read(journal(&directory)).unwrap() == bytes
            && fs::read(directory.path().join("state/db")).unwrap() == state
    );
}

#[test]
fn state_from_another_boot_is_discarded_unless_the_stop_was_clean() {
    let (directory, _) = prepare(7);
    let witness = directory.path().join("state/witness");
    for (mark, is_kept) in [("stopped cleanly", true), ("another boot's id", false)] {
        fs::write(&witness, "")
            .and_then(|()| fs::write(directory.path().join("state/arcsum-mark"), mark))
            .unwrap();
        assert_eq!(profile(&open(&directory), &build()).unwrap(), runtimes_profile());
        assert_eq!(witness.exists(), is_kept);
    }
}
