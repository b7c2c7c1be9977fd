//! `status` advises dropping the upload that a later push contains, and no other.

use arcsum_api::{Query, Selection, UploadParams, WarningCode};
use arcsum_profile::{Catalog, Profile};

use super::naive::{batch_of, files_of};
use super::{build, fixture, id, registered, run};

/// Pushes runs 0, 1, and then 1 and 2 together from one directory. Returns the ids that `status`
/// would drop, with that selection.
fn doubled(origins: [&str; 3], query: &str) -> Vec<String> {
    let catalog = Catalog::from_files(&fixture("notes").files).unwrap().0;
    let (mut bodies, mut both) = ([0, 1, 2].map(run), Profile::default());
    bodies[1..].iter().for_each(|body| both.add(&batch_of(&body.files, &catalog), 1).unwrap());
    bodies[2].files = files_of(&both, &catalog);
    let (_directory, store) = registered();
    for (number, body) in bodies.iter().enumerate() {
        let mut params = UploadParams::default();
        (params.id, params.origin) = (Some(id(number)), Some(origins[number].into()));
        params.labels.insert("odd".into(), (number % 2).to_string());
        store.upload(&build(), body, &params).unwrap();
    }
    let selection = Selection::take(&mut Query::parse(query), "").unwrap();
    let mut verdict = store.selected_status(&build(), &selection, &[]).unwrap().verdict.unwrap();
    verdict.findings.retain(|finding| finding.warning.code == WarningCode::LooksCumulative);
    verdict.findings.into_iter().flat_map(|finding| finding.command.into_iter().skip(3)).collect()
}

#[test]
fn a_selection_that_skips_the_contained_push_blames_no_other() {
    assert_eq!(doubled(["here"; 3], ""), ["1"]);
    assert!(doubled(["here"; 3], "label=odd=0").is_empty());
    assert!(doubled(["here"; 3], "not_label=odd=1").is_empty());
}

#[test]
fn a_push_that_clears_its_files_contains_the_last_that_did_not() {
    let cleared = &format!("{}here", UploadParams::CLEARED_ORIGIN);
    assert_eq!(doubled([cleared, "here", cleared], ""), ["1"]);
}
