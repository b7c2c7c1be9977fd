//! Runs that count twice are found however they came, and equal runs are not taken for such.

use crate::support::*;

const RUN: &str = "GCOV_PREFIX=$PWD/w build/alpha 1 3000";

fn verdict(scene: &Scene) -> serde_json::Value {
    scene.status()["verdict"].take()
}

/// `script` must leave a doubling, and the offered command just so many runs.
#[track_caller]
fn assert_doubles(script: &str, true_runs: u64) {
    let scene = Scene::built();
    assert_mentions(&scene.sh(script).err, &["count twice"]);
    let verdict = verdict(&scene);
    assert_eq!(verdict["findings"][0]["code"], "looks_cumulative", "{script}");
    scene.follow_advice(&verdict);
    assert_eq!(
        (scene.findings("looks_cumulative"), &scene.status()["runs"]),
        (0, &true_runs.into())
    );
    assert!(!scene.sh("arcsum uploads app/v1").out.contains("looks_cumulative"));
}

#[test]
fn a_directory_that_grew_is_found_however_it_is_named_or_pushed() {
    for again in
        ["w --remove", "$(find w -name '*.gcda')", "link/", "$PWD/w/../w/*/", "w --cumulative rack"]
    {
        assert_doubles(
            &format!(
                "{RUN}; ln -s w link; arcsum push app/v1 w; {RUN}; arcsum push app/v1 {again}"
            ),
            2,
        );
    }
    let snapshots =
        format!("for n in 1 2 3; do {RUN}; arcsum push app/v1 w --cumulative rack; done");
    assert_doubles(&format!("{snapshots}; {RUN}; arcsum push app/v1 w --remove"), 4);
}

#[test]
fn a_chain_of_growing_copies_from_one_host_is_found() {
    assert_doubles(
        &format!("for n in 1 2 3 4; do {RUN}; cp -r w $n; arcsum push app/v1 $n; done"),
        4,
    );
    assert_doubles(
        &format!("for n in 1 2 3; do {RUN}; tar -C w -cz . | arcsum push app/v1 -; done"),
        3,
    );
}

#[test]
fn equal_runs_and_fresh_directories_raise_nothing() {
    let scene = Scene::built();
    let said = scene.sh(&format!(
        "for n in 1 2 3; do {RUN}; arcsum push app/v1 w; rm -r w; done
         for n in 1 2 3; do {RUN}; mv w $n; arcsum push app/v1 $n; done
         for n in 1 2 3; do arcsum run app/v1 -- sh -c \"for i in $(seq $n | xargs); do build/alpha 1 3000; done\"; done
         for n in 1 2 3; do for i in $(seq $n); do {RUN}; done; arcsum push app/v1 w --remove --label host=other; done"
    ));
    assert!(!said.err.contains("count twice"), "{}", said.err);
    assert_eq!(
        (scene.findings("looks_cumulative"), &verdict(&scene)["unchecked"]),
        (0, &serde_json::json!([]))
    );
}

/// Without value profiles, whose addresses would tell one run from another.
fn with_equal_runs() -> Scene {
    let scene = Scene::new();
    scene.sh("echo 'int main(void) { return 0; }' >t.c; gcc --coverage t.c -o t; arcsum register app/v1 .");
    scene
}

/// Each shard has a new directory and that many runs. Its id is its number, from 1.
fn push_shards(scene: &Scene, runs: &[u32]) {
    for (runs, id) in runs.iter().zip(1..) {
        scene.sh(&format!(
            "for i in $(seq {runs}); do GCOV_PREFIX=$PWD/{id} ./t; done; arcsum push app/v1 {id} --id {id}"
        ));
    }
}

#[test]
fn shards_that_only_look_like_copies_can_be_kept_and_lose_no_run() {
    let mut scene = with_equal_runs();
    push_shards(&scene, &[1, 2, 3]);
    assert_mentions(&scene.sh("arcsum status app/v1").out, &["drop app/v1 -- 1 2", "`keep`"]);
    assert_mentions(&scene.sh("arcsum push app/v1 3 --id 3").err, &["count twice"]);
    assert_mentions(&scene.sh("arcsum keep app/v1 -- 1 2").out, &["upload 2 is taken for runs"]);
    assert!(!scene.sh("arcsum push app/v1 3 --id 3").err.contains("count twice"));
    assert_mentions(&scene.sh("arcsum keep app/v1 1 3").out, &["nothing changed", "upload 3"]);
    scene.sh("arcsum export app/v1 --output all; arcsum delete app/v1; arcsum import all");
    scene.sh("arcsum compact app/v1 --through 2; arcsum verify");
    scene.stop();
    scene.start("");
    assert_eq!((scene.findings("looks_cumulative"), &scene.status()["runs"]), (0, &6.into()));
    assert_mentions(&verdict(&scene)["unchecked"].to_string(), &["2 uploads, which `arcsum keep`"]);
    assert!(!scene.sh("arcsum uploads app/v1").out.contains("looks_cumulative"));
    assert_mentions(&scene.sh("arcsum status app/v1 --at 4").out, &["count twice"]);

    // It vouches for nothing that comes later.
    let grown = "GCOV_PREFIX=$PWD/2 ./t; arcsum push app/v1 2";
    assert_mentions(&scene.sh(grown).err, &["count twice"]);
    assert_eq!(verdict(&scene)["findings"][0]["uploads"], serde_json::json!(["2"]));
}

#[test]
fn shards_of_any_size_from_one_test_are_not_taken_for_a_chain() {
    let scene = with_equal_runs();
    push_shards(&scene, &[3, 2, 4, 5, 1, 2, 3, 6]);
    assert_eq!((scene.findings("looks_cumulative"), &scene.status()["runs"]), (0, &26.into()));
    assert_mentions(&verdict(&scene)["unchecked"].to_string(), &["could not be checked"]);
}

#[test]
fn shards_that_come_by_curl_are_spared_too() {
    let scene = with_equal_runs();
    for (runs, id) in [3, 2, 4, 5].iter().zip(1..) {
        scene.sh(&format!("for i in $(seq {runs}); do GCOV_PREFIX=$PWD/{id} ./t; done"));
        scene.post("/uploads?label=host=h", &scene.data_in(&id.to_string())).is(201);
    }
    assert_eq!((scene.findings("looks_cumulative"), &scene.status()["runs"]), (0, &14.into()));
}

#[test]
fn a_chain_is_still_found_after_a_copy_came_twice_or_the_directory_was_cleared() {
    for (runs, doubled) in [
        (&[1, 2, 2, 3, 4, 5][..], "3 4 5"),
        (&[1, 2, 3, 3, 4, 5], "1 2 4 5"),
        (&[2, 3, 4, 2, 3, 4], "1 2 4 5"),
    ] {
        let scene = with_equal_runs();
        push_shards(&scene, runs);
        let command = format!("arcsum drop app/v1 -- {doubled}");
        assert_mentions(&scene.sh("arcsum status app/v1").out, &[&format!("{command}\n")]);
        scene.sh(&command);
        assert_eq!(scene.findings("looks_cumulative"), 0);
        assert_mentions(&verdict(&scene)["unchecked"].to_string(), &["could not be checked"]);
    }
}

#[test]
fn what_could_not_be_checked_is_said() {
    let scene = Scene::built();
    for size in 3000..3006 {
        scene.sh(&format!("arcsum run app/v1 -- build/alpha 1 {size}"));
    }
    let texts =
        || [scene.sh("arcsum status app/v1").out, scene.daemon().get("/builds/app/v1").text()];
    texts()
        .iter()
        .for_each(|text| assert_mentions(text, &["Ready to ship", "none was seen to repeat"]));
    for _ in 0..2 {
        scene.sh(RUN);
        scene.post("/uploads", &scene.data_in("w")).is(201);
    }
    for text in texts() {
        assert_mentions(&text, &["Ready to ship", "2 uploads could not be checked"]);
        assert!(!text.contains("none was seen to repeat"));
    }
}

#[test]
fn a_doubling_that_cannot_be_told_from_larger_runs_is_not_called_checked() {
    for script in [
        format!("for n in 1 2 3; do {RUN}; cp -r w $n; arcsum push app/v1 $n --remove; done"),
        format!(
            "{RUN}; arcsum push app/v1 w; {RUN}; arcsum push app/v1 $(find w -name alpha.gcda)"
        ),
        format!(
            "{RUN}; arcsum push app/v1 w; arcsum compact app/v1; for n in 1 2; do {RUN}; arcsum push app/v1 w --id $n; done; arcsum drop app/v1 1"
        ),
    ] {
        let scene = Scene::built();
        scene.sh(&script);
        assert_eq!(scene.findings("looks_cumulative"), 0);
        assert_mentions(&verdict(&scene)["unchecked"].to_string(), &["could not be checked"]);
    }
}

#[test]
fn unchanged_files_under_another_spelling_are_a_repeat() {
    let scene = Scene::built();
    scene.sh(&format!("{RUN}; arcsum push app/v1 w; arcsum push app/v1 $(find w -name '*.gcda')"));
    assert_eq!((&scene.status()["runs"], scene.findings("refused_uploads")), (&1.into(), 0));
}
