//! Reads skip the history that they do not need, and maintenance does no work for little.

use std::fs;
use std::path::Path;
use std::time::Duration;

use arcsum_api::{ArchiveFormat, BuildName, ProfileParams, Selection, UploadParams};
use bytes::Bytes;

use super::{Result, fixture, register};
use crate::schema::{ExportReader, ExportWriter, Meta, RawRecord};
use crate::{Horizon, Store, StoreOptions};

fn build() -> BuildName {
    "app/v1".parse().unwrap()
}

/// Each has its number as its id, and `tens` as a label.
fn upload(store: &Store, numbers: std::ops::Range<usize>) {
    for number in numbers {
        let mut params = UploadParams::default();
        params.id = Some(number.to_string().parse().unwrap());
        params.labels.insert("tens".into(), (number / 10).to_string());
        store.upload(&build(), &fixture(&format!("runs/{}", number % 7 + 1)), &params).unwrap();
    }
}

fn pull(store: &Store, query: &str) -> Result<Bytes> {
    let mut params = ProfileParams::default();
    params.selection = Selection::take(&mut arcsum_api::Query::parse(query), "")?;
    store
        .profile_archive(&build(), &params, None, ArchiveFormat::Tar)
        .map(|download| download.bytes)
}

fn journal_size(directory: &Path) -> usize {
    directory.join("journal/app@v1.journal").metadata().unwrap().len() as usize
}

/// A read that touched the damaged payload would fail, as `verify` does in the end.
#[test]
fn reads_do_not_touch_an_early_payload_and_give_the_bytes_of_a_whole_fold() {
    let [hurt, whole] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let stores = [&hurt, &whole]
        .map(|directory| Store::open(StoreOptions::new(directory.path().into())).unwrap());
    for store in &stores {
        register(store, &build()).unwrap();
        upload(store, 0..1);
    }
    let in_first_payload = journal_size(hurt.path()) - 60;
    for store in &stores {
        upload(store, 1..280);
        store.maintain();
        upload(store, 280..300);
    }
    pull(&stores[0], "weight=tens=0:2").unwrap();
    let path = hurt.path().join("journal/app@v1.journal");
    let mut bytes = fs::read(&path).unwrap();
    bytes[in_first_payload] ^= 1;
    fs::write(&path, bytes).unwrap();

    let agree = |query| {
        let _ = fs::remove_dir_all(whole.path().join("state/totals"));
        assert!(pull(&stores[0], query).unwrap() == pull(&stores[1], query).unwrap(), "{query}");
    };
    agree("at=290");
    agree("label=tens=2");
    stores.iter().for_each(|store| upload(store, 300..301));
    agree("weight=tens=0:2");
    stores
        .iter()
        .for_each(|store| drop(store.drop_upload(&build(), &"295".parse().unwrap()).unwrap()));
    agree("");
    assert!(!stores[0].verify(&build()).unwrap().ok);
}

#[test]
fn a_balanced_selection_that_is_carried_on_equals_a_fresh_one() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(StoreOptions::new(directory.path().into())).unwrap();
    register(&store, &build()).unwrap();
    for number in 0..25 {
        upload(&store, number..number + 1);
        // No upload has that label, but it makes each selection a new one.
        let fresh = pull(&store, &format!("balance=tens&not_label=never={number}")).unwrap();
        assert!(pull(&store, "balance=tens").unwrap() == fresh, "{number}");
    }
}

#[test]
fn a_journal_is_compacted_unasked_only_for_a_good_gain_and_an_idle_one_is_left_unloaded() {
    let directory = tempfile::tempdir().unwrap();
    let mut options = StoreOptions::new(directory.path().into());
    (options.compact_after, options.unload_after) = (Some(Duration::ZERO), Duration::ZERO);
    let store = Store::open(options).unwrap();
    register(&store, &build()).unwrap();
    // Labels stay through a compaction, so these make a journal that is large for good.
    let mut params = UploadParams::default();
    params.labels.extend((0..32).map(|key| (key.to_string(), "x".repeat(500))));
    (0..110).for_each(|_| drop(store.upload(&build(), &fixture("runs/1"), &params).unwrap()));
    store.maintain();
    assert_eq!(pull(&store, "at=5").unwrap_err().status, 410);

    upload(&store, 0..160);
    let size = journal_size(directory.path());
    (0..3).for_each(|_| store.maintain());
    assert_eq!((journal_size(directory.path()), store.gauges().loaded_builds), (size, 0));
}

#[test]
fn a_wrong_clock_neither_compacts_fresh_uploads_nor_holds_old_ones_back() {
    const DAY: i64 = 86_400 * 1_000_000_000;
    for (days_from_now, compacted) in [([0, 0, -30, 0], 0), ([-30, 365, -20, 0], 3)] {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(StoreOptions::new(directory.path().into())).unwrap();
        register(&store, &build()).unwrap();
        upload(&store, 0..4);
        let (mut export, mut forged) = (Vec::new(), Vec::new());
        store.export(&build()).unwrap().write_to(&mut export).unwrap();

        let mut reader = ExportReader::new(&export[..], u64::MAX);
        let records = reader.header().unwrap().records;
        let mut writer = ExportWriter::begin(&mut forged, &build(), records).unwrap();
        let mut shifts = [-40].into_iter().chain(days_from_now);
        let shift = |record: RawRecord| {
            let mut meta = Meta::decode(&record.meta)?;
            meta.time = meta.time.saturating_add_signed(shifts.next().unwrap() * DAY);
            writer.record(&meta.with_payload(record.payload)?)
        };
        reader.records(records, shift).unwrap();
        store.delete(&build()).and_then(|_| store.import(&forged[..], Ok)).unwrap();
        let fortnight = Horizon::OlderThan(Duration::from_secs(14 * 86_400));
        assert_eq!(store.compact(&build(), fortnight).unwrap().uploads, compacted);
    }
}

#[test]
fn with_many_senders_a_read_touches_few_of_their_snapshots() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(StoreOptions::new(directory.path().into())).unwrap();
    register(&store, &build()).unwrap();
    let mut in_payloads = Vec::new();
    for sender in 0..40 {
        let mut params = UploadParams::default();
        params.cumulative = Some(sender.to_string().parse().unwrap());
        store.upload(&build(), &fixture(&format!("runs/{}", sender % 7 + 1)), &params).unwrap();
        in_payloads.push(journal_size(directory.path()) - 60);
    }
    pull(&store, "").unwrap();
    upload(&store, 0..7);
    // A balance reads every snapshot.
    let expected = pull(&store, "balance=nothing").unwrap();
    let path = directory.path().join("journal/app@v1.journal");
    let mut bytes = fs::read(&path).unwrap();
    in_payloads.into_iter().for_each(|place| bytes[place] ^= 1);
    fs::write(&path, bytes).unwrap();
    assert!(pull(&store, "").unwrap() == expected);
    let points = store.status(&build()).unwrap().convergence;
    assert!(points.is_sorted_by(|a, b| a.uploads < b.uploads) && points.len() >= 6, "{points:?}");
}

#[test]
fn a_folded_selection_is_not_folded_again_whatever_comes_between() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(StoreOptions::new(directory.path().into())).unwrap();
    register(&store, &build()).unwrap();
    upload(&store, 0..1);
    let (path, in_payload) =
        (directory.path().join("journal/app@v1.journal"), journal_size(directory.path()) - 60);
    let mut params = ProfileParams::default();
    params.selection.since = Some("1h".parse().unwrap());
    let folded = store.fold(&build(), &params.selection).unwrap();
    (0..8).for_each(|other| drop(pull(&store, &format!("not_label=other={other}")).unwrap()));
    upload(&store, 1..7);
    let mut bytes = fs::read(&path).unwrap();
    bytes[in_payload] ^= 1;
    fs::write(&path, bytes).unwrap();
    params.selection = folded.selection().clone();
    let download = store.profile_archive(&build(), &params, None, ArchiveFormat::Tar).unwrap();
    assert!(download.bytes == super::runtimes_profile());
}

/// Its shapes were checked before it was queued, and that must not be relied on.
#[test]
fn an_upload_is_judged_again_if_a_drop_came_while_it_waited() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(StoreOptions::new(directory.path().into())).unwrap();
    register(&store, &build()).unwrap();
    upload(&store, 0..1);
    let answer = |outcome: crate::UploadOutcome| assert!(outcome.unwrap().is_ok());
    let appender =
        store.queue_upload(&build(), &fixture("runs/1"), &UploadParams::default(), answer).unwrap();
    store.drop_upload(&build(), &"0".parse().unwrap()).unwrap();
    drop(appender);

    assert_eq!(store.status(&build()).unwrap().summary.uploads, 1);
    assert!(
        pull(&store, "").unwrap()
            == arcsum_api::pack(&fixture("runs/1").files, ArchiveFormat::Tar).unwrap()
    );
}
