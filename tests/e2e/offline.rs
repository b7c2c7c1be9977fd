//! The commands that need no server.

use crate::support::*;

#[test]
fn merge_takes_any_number_of_inputs_by_path_or_against_notes() {
    let scene = Scene::without_daemon();
    assert_eq!(scene.sh("arcsum merge $SET/runs/* --into plain --json").json()["runs"], 7);
    (1..=7).for_each(|number| scene.lay(&format!("in/{number}/prefix{number}"), &run(number)));
    scene.sh("tar -czf 7.tgz in/7; arcsum merge in/[1-6] 7.tgz --notes $SET/notes --into checked");
    assert_eq!(
        (scene.data_in("plain"), scene.data_in("checked")),
        (fixture("expected"), fixture("expected"))
    );
}

#[test]
fn merge_refuses_what_gcov_tool_would_sum_and_writes_nothing() {
    let scene = Scene::without_daemon();
    let good = &run(2)["common.gcda"];
    for (bytes, code) in [
        (patched(good, 8, 1), "stamp_mismatch"),
        (patched(good, 44, 1), "malformed"),
        (with_ior_counters(run(2), 1)["common.gcda"].clone(), "counter_mismatch"),
    ] {
        scene.write("bad/common.gcda", bytes);
        assert_mentions(
            &scene.exits(1, "arcsum merge $SET/runs/1 bad --into out").err,
            &["bad: 1 file refused", code],
        );
        assert!(!scene.path("out").exists());
    }
}

#[test]
fn inspect_shows_data_notes_and_streams() {
    let scene = Scene::without_daemon();
    scene.sh("cp $SET/notes/common.gcno $SET/runs/1/common.gcda .");
    // `alpha 1 3` divides by 1 three times, by 2 five times and by 3 twice.
    assert_mentions(
        &scene.sh("arcsum inspect common.gcda").out,
        &[
            "data of GCC 12.",
            "5 functions, 1 run",
            "divide: ident",
            "total 10, 1 × 3, 2 × 5, 3 × 2",
        ],
    );
    let notes = scene.sh("arcsum inspect common.gcno --json").json();
    assert_eq!(
        (notes["kind"].as_str(), notes["functions"][0]["name"].as_str()),
        (Some("notes"), Some("never_called"))
    );
    assert_eq!(
        scene.sh("arcsum inspect $SET/../../embedded/two-boots.gcfn --json").json()["files"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_mentions(
        &scene.exits(1, "head -c 99 common.gcda >cut; arcsum inspect cut").err,
        &["offset", "cut short"],
    );
}

#[test]
fn clangs_file_for_an_object_without_functions_is_passed_over() {
    let scene = Scene::new();
    scene.sh("cp -r $SET/../clang-14/notes $SET/../clang-14/runs/1 .; cp $SET/../../empty-clang/*.gcda 1; arcsum register app/v1 notes");
    assert_eq!(scene.sh("arcsum push app/v1 1 --json").json()["files"], 2);
    assert_eq!(scene.sh("arcsum merge 1 --into merged --json").json()["files"], 2);
}
