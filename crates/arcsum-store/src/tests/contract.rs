//! What every kind of journal must do. The PostgreSQL half needs `ARCSUM_TEST_POSTGRES`.

use std::sync::Arc;

use arcsum_api::{BuildName, Code, Selection};
use tempfile::TempDir;

use super::{export, id, profile, push, push_all, register, runtimes_profile};
use crate::cache::Cache;
use crate::error::Error;
use crate::journal::file::FileJournals;
use crate::journal::file::disk::RealDisk;
use crate::journal::postgres::PgJournals;
use crate::journal::{Draft, Journal, Journals, Parts, Records};
use crate::schema::RawRecord;
use crate::{Horizon, Store, StoreOptions};

enum Backend {
    Files(TempDir),
    Postgres(String),
}

impl Backend {
    fn connect(&self) -> Box<dyn Journals> {
        match self {
            Self::Files(directory) => {
                Box::new(FileJournals::open(Arc::new(RealDisk(directory.path().into()))).unwrap())
            }
            Self::Postgres(url) => Box::new(PgJournals::open(url).unwrap()),
        }
    }

    fn store(&self) -> Store {
        Store::over(self.connect(), Cache::default(), StoreOptions::new("".into()))
    }
}

macro_rules! contract {
    ($($name:ident),* $(,)?) => {
        mod files {
            $(#[test]
            fn $name() {
                super::$name(&super::Backend::Files(tempfile::tempdir().unwrap()), &super::fresh_name());
            })*
        }

        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $name() {
                let url = crate::tests::postgres_url();
                super::$name(&super::Backend::Postgres(url), &super::fresh_name());
            })*
        }
    };
}

contract!(
    records_come_back_in_order_after_reopening,
    a_name_is_taken_once_and_a_draft_is_nobodys,
    the_lock_keeps_writers_in_turn,
    deleting_and_replacing_retire_the_old_journal,
    concurrent_retries_count_once,
    an_export_outlives_a_compaction_and_a_delete,
    refusals_are_bounded_and_none_is_lost_among_others,
    undo_compaction_and_export_keep_the_bytes,
);

fn fresh_name() -> BuildName {
    format!("contract/{:016x}", fastrand::u64(..)).parse().unwrap()
}

fn record(number: u64) -> RawRecord {
    RawRecord {
        meta: number.to_string().into(),
        payload: vec![number as u8; number as usize % 7 * 100].into(),
    }
}

fn create(journals: &dyn Journals, build: &BuildName) -> Arc<dyn Journal> {
    let mut draft = Draft::new(journals).unwrap();
    draft.push(record(1)).unwrap();
    assert!(draft.publish(build).unwrap());
    open(journals, build)
}

fn open(journals: &dyn Journals, build: &BuildName) -> Arc<dyn Journal> {
    journals.open(build, &|_| None).unwrap().unwrap()
}

fn assert_numbered(records: &dyn Records, first: u64, last: u64) {
    let mut found = Vec::new();
    let mut visit = |position, record| {
        found.push((position, record));
        Ok(())
    };
    records.read(first..=last, Parts::All, &mut visit).unwrap();
    assert!(found.into_iter().eq((first..=last).map(|number| (number, record(number)))));
}

fn records_come_back_in_order_after_reopening(backend: &Backend, build: &BuildName) {
    let journal = create(&*backend.connect(), build);
    for group in (2..=600).map(record).collect::<Vec<_>>().chunks(45) {
        journal.lock().unwrap().append(group).unwrap();
    }
    let journal = open(&*backend.connect(), build);
    assert_eq!(journal.head().unwrap(), 600);
    for (first, last) in [(1, 600), (32, 33), (97, 97), (300, 600)] {
        assert_numbered(&*journal, first, last);
    }
    assert_eq!(
        journal.read_one(5, Parts::Meta).unwrap(),
        RawRecord { payload: Default::default(), ..record(5) }
    );
    assert!(matches!(journal.read_one(601, Parts::All), Err(Error::Damaged(_))));
}

fn a_name_is_taken_once_and_a_draft_is_nobodys(backend: &Backend, build: &BuildName) {
    let journals = backend.connect();
    let revisions = || {
        journals
            .list()
            .unwrap()
            .into_iter()
            .filter(|listed| listed.build == *build)
            .map(|listed| listed.revision)
            .collect::<Vec<_>>()
    };
    let mut late = Draft::new(&*journals).unwrap();
    late.push(record(9)).and_then(|()| late.flush()).unwrap();
    assert!(journals.open(build, &|_| None).unwrap().is_none() && revisions().is_empty());
    let journal = create(&*journals, build);
    assert!(!late.publish(build).unwrap());
    assert_eq!(revisions(), [Some(journal.bookmark().unwrap().revision)]);
    assert_numbered(&*journal, 1, 1);
}

fn the_lock_keeps_writers_in_turn(backend: &Backend, build: &BuildName) {
    let journal = create(&*backend.connect(), build);
    let append_the_next = || {
        let writer = journal.lock().unwrap();
        let head = writer.head();
        assert_numbered(&*writer, head, head);
        writer.append(&[record(head + 1)]).unwrap();
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| (0..10).for_each(|_| append_the_next()))))
    });
    drop(journal.lock().unwrap());
    assert_eq!(journal.head().unwrap(), 41);
    assert_numbered(&*journal, 1, 41);
}

fn deleting_and_replacing_retire_the_old_journal(backend: &Backend, build: &BuildName) {
    let journals = backend.connect();
    let old = create(&*journals, build);
    let mut draft = Draft::new(&*journals).unwrap();
    (1..=3).try_for_each(|number| draft.push(record(number))).and_then(|()| draft.flush()).unwrap();
    old.lock().unwrap().replace_with(draft.journal.id()).unwrap();
    drop(draft);
    assert!(old.head() == Err(Error::Gone) && old.lock().is_err());

    let new = open(&*journals, build);
    let earlier = new.bookmark().unwrap().revision;
    new.lock().unwrap().append(&[record(4)]).unwrap();
    assert_numbered(&*new, 1, 4);
    assert!(new.id() != old.id() && !journals.delete(build, Some(earlier)).unwrap());
    assert!(journals.delete(build, Some(new.bookmark().unwrap().revision)).unwrap());
    assert!(
        !journals.delete(build, None).unwrap()
            && journals.open(build, &|_| None).unwrap().is_none()
    );
}

fn concurrent_retries_count_once(backend: &Backend, build: &BuildName) {
    let store = backend.store();
    let work = || {
        register(&store, build).unwrap();
        (0..7).map(|number| push(&store, build, number).unwrap().position).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        for thread in (0..8).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            assert_eq!(thread.join().unwrap(), [2, 3, 4, 5, 6, 7, 8]);
        }
    });
    assert_eq!(profile(&store, build).unwrap(), runtimes_profile());
}

fn undo_compaction_and_export_keep_the_bytes(backend: &Backend, build: &BuildName) {
    let store = backend.store();
    register(&store, build).unwrap();
    [0, 1, 9, 2, 3, 4, 5, 6]
        .into_iter()
        .for_each(|number| drop(push(&store, build, number).unwrap()));
    store.drop_upload(build, &id(9)).and_then(|_| store.drop_upload(build, &id(5))).unwrap();
    assert_eq!(store.compact(build, Horizon::Through(6)).unwrap().uploads, 5);
    store.restore_upload(build, &id(5)).unwrap();
    assert_eq!(profile(&store, build).unwrap(), runtimes_profile());
    assert_eq!(push(&store, build, 1).unwrap().position, 3, "a compacted id still counts once");
    assert_eq!(store.restore_upload(build, &id(9)).unwrap_err().code, Code::Compacted);
    let mut too_early = Selection::default();
    too_early.at = Some(9);
    assert_eq!(store.functions(build, &too_early, &Default::default()).unwrap_err().status, 410);

    let (export, copy) = (export(&store, build), fresh_name());
    assert_eq!(store.import(&export[..], Ok).unwrap_err().code, Code::BuildExists);
    assert_eq!(
        store.import(&export[..export.len() - 1], |_| Ok(copy.clone())).unwrap_err().code,
        Code::BadArchive
    );
    store.import(&export[..], |_| Ok(copy.clone())).unwrap();
    assert_eq!(store.compact(&copy, Horizon::Through(u64::MAX)).unwrap().uploads, 3);
    assert_eq!(profile(&backend.store(), &copy).unwrap(), runtimes_profile());
    assert!(store.verify(build).unwrap().ok && store.verify(&copy).unwrap().ok);
}

fn an_export_outlives_a_compaction_and_a_delete(backend: &Backend, build: &BuildName) {
    let store = backend.store();
    register(&store, build).unwrap();
    push_all(&store, build, 0..7);
    let (export, mut bytes) = (store.export(build).unwrap(), Vec::new());
    store.compact(build, Horizon::Through(u64::MAX)).and_then(|_| store.delete(build)).unwrap();
    export.write_to(&mut bytes).and_then(|()| store.import(&bytes[..], Ok)).unwrap();
    assert_eq!(profile(&store, build).unwrap(), runtimes_profile());
}

fn refusals_are_bounded_and_none_is_lost_among_others(backend: &Backend, build: &BuildName) {
    let journals = backend.connect();
    journals.add_refusal(build, "before there is a build").unwrap();
    let journal = create(&*journals, build);
    let refuse = || (0..60).for_each(|_| journals.add_refusal(build, "earlier").unwrap());
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(refuse))));
    journals.add_refusal(build, "last").unwrap();
    let refusals = backend.connect().refusals(build).unwrap();
    assert_eq!(
        (refusals.total, refusals.latest.len(), &refusals.latest[0][..]),
        (241, 200, "last")
    );
    assert_eq!(journal.head().unwrap(), 1);
}
