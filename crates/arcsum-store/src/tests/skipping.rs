//! Reads skip the history that they do not need, and maintenance does no work for little.

use std::fs;

use std::time::Duration;

use arcsum_api::{Query, Selection, UploadParams};
use bytes::Bytes;
use tempfile::TempDir;

use super::{
    Result, build, damage_journal, export, id, journal, profile, push_all, push_with_long_labels,
    register, registered, run, runtimes_profile, selected_profile, tar,
};
use crate::schema::{ExportReader, ExportWriter, Meta, RawRecord};
use crate::{Horizon, Store, StoreOptions};

fn pull(store: &Store, query: &str) -> Result<Bytes> {
    selected_profile(store, &build(), Selection::take(&mut Query::parse(query), "")?)
}

fn journal_size(directory: &TempDir) -> usize {
    journal(directory).metadata().unwrap().len() as usize
}

fn offset_in_last_payload(directory: &TempDir) -> usize {
    journal_size(directory) - 60
}

/// A read that touched the damaged payload would fail, as `verify` does in the end.
#[test]
fn reads_do_not_touch_an_early_payload_and_give_the_bytes_of_a_whole_fold() {
    let ((hurt, hurt_store), (whole, whole_store)) = (registered(), registered());
    let stores = [hurt_store, whole_store];
    stores.iter().for_each(|store| push_all(store, &build(), 0..1));
    let in_first_payload = offset_in_last_payload(&hurt);
    for store in &stores {
        push_all(store, &build(), 1..280);
        store.maintain();
        push_all(store, &build(), 280..300);
    }
    pull(&stores[0], "weight=tens=0:2").unwrap();
    damage_journal(&hurt, in_first_payload);

    let agree = |query| {
        let _ = fs::remove_dir_all(whole.path().join("state/totals"));
        assert!(pull(&stores[0], query).unwrap() == pull(&stores[1], query).unwrap(), "{query}");
    };
    agree("at=290");
    agree("label=tens=2");
    stores.iter().for_each(|store| push_all(store, &build(), 300..301));
    agree("weight=tens=0:2");
    stores.iter().for_each(|store| drop(store.drop_upload(&build(), &id(295)).unwrap()));
    agree("");
    assert!(!stores[0].verify(&build()).unwrap().ok);
}

#[test]
fn a_balanced_selection_that_is_carried_on_equals_a_fresh_one() {
    let (_directory, store) = registered();
    for number in 0..25 {
        push_all(&store, &build(), number..number + 1);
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
    push_with_long_labels(&store, 110);
    store.maintain();
    assert_eq!(pull(&store, "at=5").unwrap_err().status, 410);

    push_all(&store, &build(), 0..160);
    let size = journal_size(&directory);
    (0..3).for_each(|_| store.maintain());
    assert_eq!((journal_size(&directory), store.gauges().loaded_builds), (size, 0));
}

#[test]
fn a_wrong_clock_neither_compacts_fresh_uploads_nor_holds_old_ones_back() {
    const DAY: i64 = 86_400 * 1_000_000_000;
    for (days_from_now, compacted) in [([0, 0, -30, 0], 0), ([-30, 365, -20, 0], 3)] {
        let (_directory, store) = registered();
        push_all(&store, &build(), 0..4);
        let export = export(&store, &build());

        let mut reader = ExportReader::new(&export[..], u64::MAX);
        let records = reader.header().unwrap().records;
        let mut writer = ExportWriter::begin(&build(), records).unwrap();
        let mut shifts = [-40].into_iter().chain(days_from_now);
        let shift = |record: RawRecord| {
            let mut meta = Meta::decode(&record.meta)?;
            meta.time = meta.time.saturating_add_signed(shifts.next().unwrap() * DAY);
            writer.record(&meta.with_payload(record.payload)?)
        };
        reader.records(records, shift).unwrap();
        store.delete(&build()).and_then(|_| store.import(&writer.output[..], Ok)).unwrap();
        let fortnight = Horizon::OlderThan(Duration::from_secs(14 * 86_400));
        assert_eq!(store.compact(&build(), fortnight).unwrap().uploads, compacted);
    }
}

#[test]
fn with_many_senders_a_read_touches_few_of_their_snapshots() {
    let (directory, store) = registered();
    let mut in_payloads = Vec::new();
    for sender in 0..40 {
        let mut params = UploadParams::default();
        params.cumulative = Some(sender.to_string().parse().unwrap());
        store.upload(&build(), &run(sender), &params).unwrap();
        in_payloads.push(offset_in_last_payload(&directory));
    }
    pull(&store, "").unwrap();
    push_all(&store, &build(), 0..7);
    // A balance reads every snapshot.
    let expected = pull(&store, "balance=nothing").unwrap();
    in_payloads.into_iter().for_each(|offset| damage_journal(&directory, offset));
    assert!(pull(&store, "").unwrap() == expected);
    let points = store.status(&build()).unwrap().convergence;
    assert!(points.is_sorted_by(|a, b| a.uploads < b.uploads) && points.len() >= 6, "{points:?}");
}

#[test]
fn a_folded_selection_is_not_folded_again_whatever_comes_between() {
    let (directory, store) = registered();
    push_all(&store, &build(), 0..1);
    let in_payload = offset_in_last_payload(&directory);
    let mut selection = Selection::default();
    selection.since = Some("1h".parse().unwrap());
    let folded = store.fold(&build(), &selection).unwrap();
    (0..8).for_each(|other| drop(pull(&store, &format!("not_label=other={other}")).unwrap()));
    push_all(&store, &build(), 1..7);
    damage_journal(&directory, in_payload);
    let found = selected_profile(&store, &build(), folded.selection().clone());
    assert!(found.unwrap() == runtimes_profile());
}

/// The drop frees the shapes, so the queued upload must fix them again.
#[test]
fn an_upload_is_judged_again_if_a_drop_came_while_it_waited() {
    let (_directory, store) = registered();
    push_all(&store, &build(), 0..1);
    let answer = |outcome: crate::UploadOutcome| assert!(outcome.unwrap().is_ok());
    let appender = store.queue_upload(&build(), &run(0), &UploadParams::default(), answer).unwrap();
    store.drop_upload(&build(), &id(0)).unwrap();
    drop(appender);

    assert_eq!(store.status(&build()).unwrap().summary.uploads, 1);
    assert!(profile(&store, &build()).unwrap() == tar(&run(0).files));
}
