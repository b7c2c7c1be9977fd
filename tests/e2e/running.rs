//! `arcsum run` and its spool.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn built() -> Scene {
    let scene = Scene::new();
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh("arcsum register app/v1 build; mkdir tmp");
    scene
}

fn spooled(scene: &Scene) -> Vec<String> {
    read_tree(&scene.path("spool"), "").into_keys().collect()
}

#[test]
fn run_passes_on_streams_and_status_labels_the_upload_and_cleans_up() {
    let scene = built();
    let ran = scene.exits(3, "echo in | TMPDIR=tmp arcsum run app/v1 --label suite=unit -- sh -c 'cat; cd /; $OLDPWD/build/alpha 1 3; $OLDPWD/build/alpha 2 3; exit 3'");
    assert_eq!(ran.out, "in\n");
    let upload = &scene.get("/uploads").is(200)["uploads"][0];
    let host = scene.sh("uname -n").out;
    assert_eq!(
        (&upload["labels"], upload["runs"].as_u64()),
        (&serde_json::json!({"suite": "unit", "exit": "3", "host": host.trim()}), Some(2))
    );
    assert!(scene.data_in("").is_empty() && scene.path("tmp").read_dir().unwrap().next().is_none());
    scene.exits(127, "arcsum run app/v1 -- no-such-program");
    assert_mentions(&scene.sh("arcsum run app/v1 -- true").err, &["wrote no profile"]);
}

#[test]
fn run_works_with_a_relative_profile_directory() {
    let scene = Scene::new();
    scene.compile_alpha("build", "-fprofile-generate=prof -ftest-coverage");
    scene.sh("arcsum register app/v1 build; arcsum run app/v1 -- build/alpha 1 3");
    assert_eq!((scene.profile("").len(), scene.data_in("").len()), (2, 0));
}

#[test]
fn run_passes_on_signals() {
    let scene = built();
    let terminated = |script: &str| {
        let _ = std::fs::remove_file(scene.path("ready"));
        let mut run = scene
            .command(&format!("exec arcsum -q run app/v1 -- bash -c '{script}'"))
            .spawn()
            .unwrap();
        eventually("the command is running", || scene.path("ready").exists());
        kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
        run.wait().unwrap()
    };
    assert_eq!(
        terminated(
            "trap \"build/alpha 1 3; exit 7\" TERM; touch ready; while :; do sleep 0.02; done"
        )
        .code(),
        Some(7)
    );
    assert_eq!(terminated("build/alpha 1 3; touch ready; exec sleep 60").signal(), Some(15));
    assert_eq!(
        scene.get("/uploads?label=exit=143").is(200)["uploads"].as_array().unwrap().len(),
        1
    );
    assert_eq!(scene.status()["runs"], 2);
}

#[test]
fn the_spool_holds_runs_while_the_server_is_away_and_sends_each_once() {
    let mut scene = built();
    scene.stop();
    for _ in 0..3 {
        assert_mentions(
            &scene.sh("arcsum run app/v1 --retries 0 -- build/alpha 1 3").err,
            &["waits in"],
        );
    }
    assert_mentions(
        &scene.exits(1, "arcsum run app/v1 --retries 0 --max-spool 1KB -- build/alpha 1 3").err,
        &["is full"],
    );
    assert_eq!(spooled(&scene).len(), 3);

    scene.start("");
    // As if a sender had died between the acknowledgement and removing the entries.
    scene.sh("cp -r spool saved; for _ in 1 2 3 4; do arcsum run app/v1 -- build/alpha 1 3 & done; wait; cp saved/* spool");
    assert_mentions(
        &scene.sh("GCOV_PREFIX=$PWD/host build/alpha 1 3; arcsum push app/v1 host").err,
        &["sent 3 uploads from the spool"],
    );
    assert_eq!((scene.status()["runs"].as_u64(), spooled(&scene).len()), (Some(8), 0));
}

#[test]
fn a_refused_run_fails_and_its_profile_is_kept() {
    let scene = built();
    assert_mentions(
        &scene.exits(1, "arcsum run app/typo -- build/alpha 1 3").err,
        &["no build app/typo", "The profile is kept"],
    );
    scene.sh("arcsum push app/v1 spool/*.tar.zst --remove");
    assert_eq!((scene.status()["runs"].as_u64(), spooled(&scene).len()), (Some(1), 0));
}

#[test]
fn remove_waits_for_the_acknowledgement() {
    let mut scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.stop();
    scene.exits(75, "arcsum push app/v1 host --remove --retries 0");
    assert_eq!(scene.data_in("host"), run(1));
    scene.start("");
    scene.sh("arcsum push app/v1 host --remove");
    assert_eq!((scene.data_in("host").len(), scene.profile("")), (0, run(1)));
}
