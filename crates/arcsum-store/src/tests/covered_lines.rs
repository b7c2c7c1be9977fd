//! Saved line totals spare the loading of a build, and are never stale.

use arcsum_api::{CoverageParams, Query, Selection};

use super::{build, id, open, push_all, registered};
use crate::Store;

#[track_caller]
fn assert_as_in_the_report(store: &Store, query: &str, runs: u64) {
    let mut params = CoverageParams::default();
    params.selection = Selection::take(&mut Query::parse(query), "").unwrap();
    let found = store.covered_lines(&[build()], &params.selection).unwrap().remove(0).unwrap();
    let report = &store.compared_coverage(&build(), &params).unwrap().coverage.report;
    assert_eq!((found.runs, found.lines), (runs, report.totals.lines));
}

#[test]
fn line_totals_are_saved_for_one_position_and_for_no_selection() {
    let (directory, mut store) = registered();
    let reopen = |store: Store| {
        store.close();
        drop(store);
        open(&directory)
    };
    push_all(&store, &build(), 9..11);
    assert_as_in_the_report(&store, "", 2);
    assert_as_in_the_report(&store, "label=tens=1", 1);

    store = reopen(store);
    let saved = store.covered_lines(&[build()], &Selection::default()).unwrap().remove(0).unwrap();
    assert_eq!((saved.runs, store.gauges().loaded_builds), (2, 0));
    assert_as_in_the_report(&store, "", 2);
    assert_as_in_the_report(&store, "label=tens=1", 1);

    store.drop_upload(&build(), &id(9)).unwrap();
    store.status(&build()).unwrap();
    store = reopen(store);
    assert_as_in_the_report(&store, "", 1);
}
