//! Runners that never clear their files.

use crate::support::*;

#[test]
fn plain_pushes_count_four_runs_as_ten_and_are_warned() {
    let scene = Scene::built();
    let pushes = scene.sh("for n in 1 2 3 4; do GCOV_PREFIX=$PWD/host build/alpha $n 5; arcsum push app/v1 host; done");
    assert_eq!(
        (scene.status()["runs"].as_u64(), pushes.err.matches("appears to contain").count()),
        (Some(10), 3)
    );
    assert_mentions(&pushes.err, &["--remove", "--cumulative"]);
    assert_eq!(scene.sh("for n in 1 2; do GCOV_PREFIX=$PWD/clean build/alpha 1 ${n}0; arcsum push app/v1 clean --remove; done").err, "");
}

#[test]
fn snapshots_replace_each_other_and_survive_a_reset() {
    let mut scene = Scene::built();
    let step = "GCOV_PREFIX=$PWD/host TWIN_PREFIX=$PWD/twin build/alpha $n 5; arcsum push app/v1 host --cumulative rack-1 --id $n";
    let is_libgcovs = |scene: &Scene, directory: &str| {
        scene.profile("").values().eq(scene.data_in(directory).values())
    };
    let pushed = scene.sh(&format!("for n in 1 2 3 4; do {step}; done; cp -r twin four"));
    assert_mentions(&pushed.out, &["took a snapshot of 4 runs"]);
    assert!(
        scene.status()["runs"] == 4
            && scene.status()["uploads"] == 1
            && is_libgcovs(&scene, "twin")
    );

    assert_mentions(&scene.sh(&format!("rm -r host; n=5; {step}")).err, &["were reset"]);
    assert!(scene.status()["runs"] == 5 && is_libgcovs(&scene, "twin"));
    let states = |scene: &Scene| {
        scene.get("/uploads").is(200)["uploads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|u| u["status"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(states(&scene), ["replaced", "replaced", "replaced", "counted", "counted"]);

    scene.sh(&format!("n=6; {step}; arcsum drop app/v1 5 6"));
    assert!(is_libgcovs(&scene, "four"));
    scene.sh("arcsum restore app/v1 6; arcsum compact app/v1");
    scene.stop();
    scene.start("");
    scene.sh(&format!("n=7; {step}; arcsum verify"));
    assert_eq!(
        scene.status()["runs"],
        7,
        "the snapshot before the reset is kept although the one that showed it was dropped"
    );
}

#[test]
fn snapshots_go_on_top_of_plain_uploads_and_an_older_one_is_ignored() {
    let scene = Scene::registered();
    scene.post("/uploads?cumulative=b&read_at=2026-01-01T10:00:00Z", &run(2)).is(201);
    scene.post("/uploads?cumulative=a", &run(5)).is(201);
    scene.post("/uploads", &run(4)).is(201);
    let late = scene.post("/uploads?cumulative=b&read_at=2026-01-01T09:00:00Z", &run(1)).is(200);
    assert_eq!(codes(&late["warnings"]), ["stale_snapshot"]);
    assert_eq!(scene.profile(""), scene.profile_of(&[4, 2, 5]));
}

#[test]
fn dropping_a_wrong_snapshot_undoes_it_whenever_that_is_done() {
    let scene = Scene::registered();
    let push = |id: &str, time: &str, files: &Files| {
        scene
            .post(&format!("/uploads?cumulative=a&id={id}&read_at={time}T00:00:00Z"), files)
            .is(201)
    };
    push("first", "2026-01-01", &scene.profile_of(&[1, 2, 3]));
    push("wrong", "2300-01-01", &run(1));
    push("next", "2026-01-02", &fixture("expected"));
    assert_eq!(scene.status()["runs"], 10);
    scene.sh("arcsum drop app/v1 wrong");
    assert_eq!(scene.profile(""), fixture("expected"));
}

#[test]
fn an_archive_counts_as_read_when_it_was_made() {
    let scene = Scene::registered();
    scene.write("old.tar", tar(&run(1)));
    scene.write("new.tar", tar(&fixture("expected")));
    scene.sh("touch -d '1 minute ago' old.tar; for age in new old; do arcsum push app/v1 $age.tar --cumulative a; done");
    assert_eq!(scene.profile(""), fixture("expected"));
}

#[test]
fn an_uncleared_directory_is_noticed_when_only_other_objects_were_added() {
    let scene = Scene::registered();
    let pushes = scene.sh("mkdir host; cp $SET/runs/1/alpha.gcda host; arcsum push app/v1 host; cp $SET/runs/3/beta.gcda host; arcsum push app/v1 host");
    assert_mentions(&pushes.err, &["appears to contain"]);
}

#[test]
fn an_object_missing_from_a_snapshot_keeps_its_counts() {
    let scene = Scene::registered();
    scene.post("/uploads?cumulative=a", &run(1)).is(201);
    let mut later = fixture("expected");
    later.remove("alpha.gcda");
    scene.post("/uploads?cumulative=a", &later).is(201);
    later.insert("alpha.gcda".into(), run(1)["alpha.gcda"].clone());
    assert_eq!((scene.profile(""), scene.status()["runs"].as_u64()), (later, Some(7)));
}
