//! The verdict is green only if nothing speaks against a profile, and is the same everywhere.

use serde_json::Value;

use crate::support::*;

/// Runs that differ a little, and whose counts are alike.
fn train(scene: &Scene, sizes: std::ops::Range<u32>) {
    for size in sizes {
        scene.sh(&format!("arcsum run app/v1 --label suite=good -- build/alpha 1 {size}"));
    }
}

fn ready() -> Scene {
    let scene = Scene::built();
    train(&scene, 3000..3006);
    assert_findings(&scene, &[]);
    scene
}

/// On the page, in `status` and in the API alike.
#[track_caller]
fn assert_findings(scene: &Scene, expected: &[&str]) -> Value {
    let verdict = scene.status()["verdict"].take();
    assert_eq!(
        (codes(&verdict["findings"]), &verdict["ready"]),
        (expected.to_vec(), &expected.is_empty().into()),
        "{verdict}"
    );
    for text in [scene.sh("arcsum status app/v1").out, scene.daemon().get("/builds/app/v1").text()]
    {
        assert_eq!(text.contains("Ready to ship"), expected.is_empty(), "{text}");
    }
    verdict
}

#[test]
fn identical_or_slight_uploads_are_too_thin_to_judge() {
    let scene = Scene::built();
    assert_findings(&scene, &["no_uploads"]);
    (0..2).for_each(|_| train(&scene, 1..2));
    scene.follow_advice(&assert_findings(&scene, &["thin_training", "unsettled_profile"]));
}

#[test]
fn doubled_runs_are_told_until_they_are_dropped_even_after_a_compaction() {
    let mut scene = ready();
    scene.sh("for n in 1 2 3 4; do GCOV_PREFIX=$PWD/grown build/alpha 1 300$n; arcsum push app/v1 grown --id=-$n; done");
    let verdict = assert_findings(&scene, &["looks_cumulative"]);
    assert_eq!(scene.get("?label=suite=good").is(200)["verdict"]["ready"], true);
    scene.sh("arcsum export app/v1 --output before");
    scene.follow_advice(&verdict);
    assert_findings(&scene, &[]);
    assert_eq!(scene.status()["runs"], 10);

    scene.sh("arcsum delete app/v1; arcsum import before; arcsum compact app/v1");
    scene.stop();
    scene.sh("rm -r data/state");
    scene.start("");
    let listed = scene.follow_advice(&assert_findings(&scene, &["looks_cumulative"]));
    assert_eq!(listed.matches("[looks_cumulative]").count(), 3);
}

#[test]
fn what_was_left_out_or_refused_is_told_until_it_is_made_good() {
    let scene = ready();
    scene.sh("GCOV_PREFIX=$PWD/whole build/alpha 1 3000");
    let whole = scene.data_in("whole");
    let (mut hurt, mut rest) = (whole.clone(), whole.clone());
    hurt.values_mut().last().unwrap().clear();
    rest.pop_first();

    scene.post("/uploads?id=part&partial=true", &hurt).is(201);
    assert_mentions(&scene.follow_advice(&assert_findings(&scene, &["files_left_out"])), &["part"]);
    scene.post("/uploads?label=completes=part", &whole).fails(400, "bad_request");
    scene.post("/uploads?id=rest&label=completes=part", &rest).is(201);
    scene.post("/uploads?id=rest&label=completes=part", &rest).is(200);
    let again = scene.post("/uploads?label=completes=part", &rest).fails(400, "bad_request");
    assert_mentions(&again.to_string(), &["upload rest has completed upload part already"]);
    assert_findings(&scene, &[]);
    assert_eq!(scene.status()["runs"], 6 + 1);

    scene.post("/uploads?id=snap&partial=true&cumulative=rack", &hurt).is(201);
    scene.post("/uploads?label=completes=snap", &rest).fails(400, "bad_request");
    scene.post("/uploads?label=completes=snap&cumulative=rack", &whole).is(201);
    assert_findings(&scene, &[]);
    assert_eq!(scene.status()["runs"], 6 + 2);

    (0..25).for_each(|number| {
        drop(scene.post(&format!("/uploads?id=job{number}&label=shard=2"), &hurt).is(422))
    });
    assert_mentions(&assert_findings(&scene, &["refused_uploads"]).to_string(), &["25 uploads"]);
    (1..25)
        .for_each(|number| drop(scene.post(&format!("/uploads?id=job{number}"), &whole).is(201)));
    assert_findings(&scene, &["refused_uploads"]);
    assert_mentions(
        &scene.sh("arcsum status app/v1").out,
        &["id job0 (shard=2): 1 file refused", "id job24 (shard=2): made good"],
    );
    scene.post("/uploads?label=completes=job0", &whole).is(201);
    assert_findings(&scene, &[]);

    scene.post("/uploads?label=inexact=true", &whole).is(201);
    scene.follow_advice(&assert_findings(&scene, &["inexact_uploads"]));
}

#[test]
fn a_cumulative_host_does_not_dominate_for_having_half_of_the_counts() {
    let scene = ready();
    train(&scene, 3006..3012);
    let pushed = scene.sh("for n in $(seq 13); do GCOV_PREFIX=$PWD/host build/alpha 1 3000; done; arcsum push app/v1 host --cumulative rack");
    assert!(!pushed.err.contains("of all counts"));
    assert_findings(&scene, &[]);
}

#[test]
fn doubling_is_seen_past_a_dropped_push_and_in_a_switch_to_snapshots() {
    let scene = ready();
    let push = |options: &str| {
        scene
            .sh(&format!(
                "GCOV_PREFIX=$PWD/grown build/alpha 1 3000; arcsum push app/v1 grown {options}"
            ))
            .err
    };
    push("--id first");
    push("--id second");
    scene.sh("arcsum drop app/v1 second");
    assert_findings(&scene, &[]);
    assert_mentions(&push("--id third"), &["contain upload first"]);
    scene.follow_advice(&assert_findings(&scene, &["looks_cumulative"]));
    assert_findings(&scene, &[]);

    (0..2).for_each(|_| assert_mentions(&push("--cumulative host"), &["contain upload third"]));
    assert_mentions(&scene.sh("arcsum pull app/v1 --into pulled").err, &["count twice"]);
    scene.follow_advice(&assert_findings(&scene, &["looks_cumulative"]));
    assert!(!push("--cumulative host").contains("contain upload"));
    assert_findings(&scene, &[]);
    assert_eq!(scene.status()["runs"], 6 + 6);
}

#[test]
fn runs_that_lost_their_id_to_others_are_missing() {
    let scene = ready();
    scene.sh("for n in 1 2; do GCOV_PREFIX=$PWD/shard$n build/alpha 1 300$n; done; arcsum push app/v1 shard1 --id job");
    scene.exits(1, "arcsum push app/v1 shard2 --id job");
    assert_findings(&scene, &["refused_uploads"]);
    scene.sh("arcsum push app/v1 shard2 --label completes=job");
    assert_findings(&scene, &[]);
}

#[test]
fn a_refused_push_says_how_to_make_it_good() {
    let scene = ready();
    scene.sh("GCOV_PREFIX=$PWD/whole build/alpha 1 3000; cp -r whole cut; find cut -name alpha.gcda | xargs truncate -s 50");
    let refusal = scene.exits(1, "arcsum push app/v1 cut").err;
    let option = refusal.split([' ', ',']).find(|word| word.contains("--id=")).unwrap();
    scene.sh(&format!("cp -r whole/* cut; arcsum push app/v1 cut {option}"));
    assert_findings(&scene, &[]);
}

#[test]
fn a_balance_ends_the_dominance_of_one_upload() {
    let scene = ready();
    scene.sh("arcsum run app/v1 --label suite=long -- build/alpha 1 900000");
    let has_dominant = |query| {
        codes(&scene.get(query).is(200)["verdict"]["findings"]).contains(&"dominant_upload")
    };
    assert_eq!([has_dominant(""), has_dominant("?balance=suite")], [true, false]);
}
