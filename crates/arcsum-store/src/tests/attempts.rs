//! Uploads that change what earlier ones left: other shapes, and attempts that replace another.

use arcsum_api::{Attempt, Code, Outcome, Timestamp, Unpacked, UploadParams};
use arcsum_format::{DataFile, DataWriter};

use super::{build, export, id, profile, push, registered, run, tar};
use crate::Horizon;

/// The first run, as if other options had given each function one more value site of each kind.
fn run_with_more_sites() -> Unpacked {
    let mut body = run(0);
    for file in &mut body.files {
        let data = DataFile::parse(file.bytes.clone()).unwrap();
        let mut writer = DataWriter::new(data.header(), data.summary());
        for function in data.functions().map(Option::unwrap) {
            writer.function(function.id(), function.extra());
            for record in function.records() {
                if record.kind().tracks_values() {
                    let sites = (0..=record.size()).map(|_| (1, [(7, 1)].into_iter()));
                    writer.sites(record.kind(), sites);
                } else {
                    writer.counters(record.kind(), record.size(), record.stored());
                }
            }
        }
        file.bytes = writer.finish().into();
    }
    body
}

fn part(attempt: &str, number: u32, outcome: Outcome) -> UploadParams {
    let mut attempt = Attempt::new(id(attempt), id("test"));
    (attempt.part, attempt.outcome) = (number, outcome);
    let mut params = UploadParams::default();
    (params.id, params.attempt) = (Some(id("test").of_part(number)), Some(attempt));
    params
}

#[test]
fn each_upload_is_read_with_the_layout_of_its_time() {
    let (_directory, store) = registered();
    push(&store, &build(), 0).and_then(|_| store.drop_upload(&build(), &id(0))).unwrap();
    let other = store.upload(&build(), &run_with_more_sites(), &UploadParams::default()).unwrap();
    assert_eq!(store.restore_upload(&build(), &id(0)).unwrap_err().code, Code::RestoreConflict);
    store.compact(&build(), Horizon::Through(1)).unwrap();
    let exported = export(&store, &build());
    store.delete(&build()).and_then(|_| store.import(&exported[..], Ok)).unwrap();
    assert!(profile(&store, &build()).unwrap() == tar(&run_with_more_sites().files));
    store.drop_upload(&build(), &other.value.id).unwrap();
    store.restore_upload(&build(), &id(0)).unwrap();
    assert!(profile(&store, &build()).unwrap() == tar(&run(0).files));
}

#[test]
fn a_part_that_replaces_an_attempt_must_fit_the_parts_that_it_restores() {
    let (_directory, store) = registered();
    let mut only_one_object = run(0);
    only_one_object.files.truncate(1);
    let mut other_shape = run_with_more_sites();
    other_shape.files.remove(0);
    store.upload(&build(), &only_one_object, &part("a", 1, Outcome::Failed)).unwrap();
    store.upload(&build(), &run(0), &part("b", 1, Outcome::Running)).unwrap();

    let last = store.upload(&build(), &other_shape, &part("b", 2, Outcome::Passed));
    assert!(profile(&store, &build()).unwrap() == tar(&only_one_object.files));
    assert_eq!(last.unwrap_err().code, Code::UploadRefused);
}

#[test]
fn a_stale_snapshot_replaces_no_attempt() {
    let (_directory, store) = registered();
    for (attempt, outcome, read_at) in [("a", Outcome::Failed, 2), ("b", Outcome::Passed, 1)] {
        let mut params = part(attempt, 1, outcome);
        params.cumulative = Some("host".parse().unwrap());
        params.read_at = Some(Timestamp::from_nanos(read_at));
        let stored = store.upload(&build(), &run(0), &params).unwrap();
        assert_eq!(stored.is_new, attempt == "a");
    }
    assert!(profile(&store, &build()).unwrap() == tar(&run(0).files));
}
