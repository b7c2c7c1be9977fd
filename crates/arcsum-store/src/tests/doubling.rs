//! `status` advises dropping the upload that a later push contains, and no other.

use arcsum_api::{Page, Query, Selection, UploadListParams, UploadParams, WarningCode};
use arcsum_profile::{Catalog, Profile};

use crate::Store;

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

/// A runner's directory, onto which libgcov adds each run.
#[derive(Default)]
struct Directory {
    files: Profile,
    /// The runs and counts that have not been pushed yet.
    unsent: [u64; 2],
}

/// The ids that the finding, its command and its link name, once they are seen to agree.
fn blamed(store: &Store) -> Vec<String> {
    let verdict = store.status(&build()).unwrap().verdict.unwrap();
    let finding =
        verdict.findings.iter().find(|it| it.warning.code == WarningCode::LooksCumulative);
    let ids = Vec::from_iter(finding.iter().flat_map(|it| &it.uploads).map(ToString::to_string));
    assert!(
        finding
            .is_none_or(|it| it.command[..3] == ["drop", "app/v1", "--"] && it.command[3..] == ids)
    );

    let (mut params, mut page) = (UploadListParams::default(), Page::default());
    (params.flag, page.limit) = (Some(WarningCode::LooksCumulative), Some(20));
    let listed = store.selected_uploads(&build(), &params, &page).unwrap().uploads;
    assert_eq!(Vec::from_iter(listed.iter().map(|upload| upload.receipt.id.to_string())), ids);
    let in_list = &store.builds(&Page::default(), |_| true).unwrap().builds[0].warnings;
    assert_eq!(in_list.iter().any(|it| it.code == WarningCode::LooksCumulative), finding.is_some());
    ids
}

fn follow_advice(store: &Store) {
    while let ids @ [_, ..] = &blamed(store)[..] {
        for dropped in ids.iter().map(id) {
            store.drop_upload(&build(), &dropped).unwrap();
            let notices = store.upload_info(&build(), &dropped).unwrap().receipt.warnings;
            assert!(notices.iter().all(|it| it.code != WarningCode::LooksCumulative));
        }
    }
}

#[test]
fn on_random_histories_the_offered_commands_leave_just_the_true_runs() {
    let catalog = Catalog::from_files(&fixture("notes").files).unwrap().0;
    // These have the same objects.
    let runs = [0, 1].map(|number| batch_of(&run(number).files, &catalog));
    let mut warned = 0;
    for seed in 0..40 {
        let (mut random, (_data, store)) = (fastrand::Rng::with_seed(seed), registered());
        let (mut directories, mut truth) = (<[Directory; 3]>::default(), [0, 0]);
        for number in 0..24 {
            let place = random.usize(..directories.len());
            let directory = &mut directories[place];
            for _ in 0..random.usize(1..3) {
                let counts = &runs[random.usize(..runs.len())];
                directory.files.add(counts, 1).unwrap();
                directory.unsent = [directory.unsent[0] + 1, directory.unsent[1] + counts.counts()];
            }
            let (mut body, mut params) = (run(0), UploadParams::default());
            body.files = files_of(&directory.files, &catalog);
            (params.id, params.origin) = (Some(id(number)), Some(place.to_string()));
            params.labels.insert("host".into(), place.to_string());
            let unsent = std::mem::take(&mut directory.unsent);
            truth = [truth[0] + unsent[0], truth[1] + unsent[1]];
            match random.usize(..4) {
                0 => params.cumulative = Some(format!("sender-{place}").parse().unwrap()),
                1 => {
                    params.origin = Some(format!("{}{place}", UploadParams::CLEARED_ORIGIN));
                    directory.files = Profile::default();
                }
                _ => {}
            }
            let receipt = store.upload(&build(), &body, &params).unwrap().value;
            let was_warned =
                receipt.warnings.iter().any(|it| it.code == WarningCode::LooksCumulative);
            warned += usize::from(was_warned);
            let status = store.status(&build()).unwrap();
            let is_doubled = status.summary.runs > truth[0];
            assert!(
                !blamed(&store).is_empty() || !(was_warned || is_doubled),
                "seed {seed}, {number}"
            );
            if random.usize(..5) == 0 || number == 23 {
                follow_advice(&store);
                let status = store.status(&build()).unwrap();
                assert_eq!([status.summary.runs, status.counts], truth, "seed {seed}, {number}");
            }
        }
    }
    assert!(warned > 100);
}

#[test]
fn where_new_files_look_like_old_ones_keeping_them_ends_the_finding_with_all_runs() {
    let catalog = Catalog::from_files(&fixture("notes").files).unwrap().0;
    let one_run = batch_of(&run(0).files, &catalog);
    let mut kept = 0;
    for seed in 0..40 {
        let (mut random, (_data, store)) = (fastrand::Rng::with_seed(seed), registered());
        let (mut files, mut true_runs) = (Profile::default(), 0);
        // By upload, whether its files were deleted afterwards, which the daemon is not told.
        let mut was_cleared = Vec::new();
        for number in 0..12 {
            for _ in 0..random.usize(1..4) {
                files.add(&one_run, 1).unwrap();
                true_runs += 1;
            }
            let (mut body, mut params) = (run(0), UploadParams::default());
            body.files = files_of(&files, &catalog);
            (params.id, params.origin) = (Some(id(number)), Some("here".into()));
            store.upload(&build(), &body, &params).unwrap();
            was_cleared.push(random.bool());
            if was_cleared[number] {
                files = Profile::default();
            }
            if random.usize(..4) > 0 && number < 11 {
                continue;
            }
            for earlier in blamed(&store) {
                if was_cleared[earlier.parse::<usize>().unwrap()] {
                    kept += usize::from(store.keep_upload(&build(), &id(earlier)).unwrap().changed);
                } else {
                    store.drop_upload(&build(), &id(earlier)).unwrap();
                }
            }
            assert!(blamed(&store).is_empty(), "seed {seed}, {number}");
            assert_eq!(
                store.status(&build()).unwrap().summary.runs,
                true_runs,
                "seed {seed}, {number}"
            );
        }
    }
    assert!(kept > 20);
}

#[test]
fn pushes_of_one_directory_that_are_in_flight_together_are_not_called_checked() {
    let (_directory, store) = registered();
    let mut params = UploadParams::default();
    params.origin = Some("here".into());
    // The first fixes the shapes, which would end a group by itself.
    store.upload(&build(), &run(0), &params).unwrap();
    let appenders = [0, 1].map(|number| store.queue_upload(&build(), &run(number), &params, drop));
    drop(appenders);
    let status = store.status(&build()).unwrap();
    assert_eq!(status.summary.uploads, 3);
    assert!(status.verdict.unwrap().unchecked[0].starts_with("1 upload could not be checked"));
}

#[test]
fn dropping_the_last_of_three_growing_copies_leaves_the_first_doubled() {
    let catalog = Catalog::from_files(&fixture("notes").files).unwrap().0;
    let ((_data, store), mut files) = (registered(), Profile::default());
    for number in 0..3 {
        files.add(&batch_of(&run(0).files, &catalog), 1).unwrap();
        let (mut body, mut params) = (run(0), UploadParams::default());
        body.files = files_of(&files, &catalog);
        (params.id, params.origin) = (Some(id(number)), Some(format!("copy-{number}")));
        store.upload(&build(), &body, &params).unwrap();
    }
    assert_eq!(blamed(&store), ["0", "1"]);
    store.drop_upload(&build(), &id(2)).unwrap();
    assert_eq!(blamed(&store), ["0"]);
    follow_advice(&store);
    assert_eq!(store.status(&build()).unwrap().summary.runs, 2);
}
