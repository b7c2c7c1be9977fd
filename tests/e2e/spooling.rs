//! What waits in the spool, and how it leaves.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const RUN: &str = "arcsum run app/v1 --retries 0";
const TEST: &str = "build/alpha 1 3";

#[test]
fn the_spool_holds_runs_while_the_server_is_away_and_sends_each_once() {
    let mut scene = Scene::built();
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
    // One notice of a loss stands for all.
    scene.exits(1, "arcsum run app/v1 --retries 0 --max-spool 1KB -- build/alpha 1 3");
    assert_eq!(scene.spooled().len(), 3 + 1);

    scene.start("");
    // As if a sender had died between the acknowledgement and removing the entries.
    scene.sh("cp -r spool saved; for _ in 1 2 3 4; do arcsum run app/v1 -- build/alpha 1 3 & done; wait; cp saved/* spool");
    assert_mentions(
        &scene.sh("GCOV_PREFIX=$PWD/host build/alpha 1 3; arcsum push app/v1 host").err,
        &["sent 4 uploads from the spool"],
    );
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(8), 0));
    assert_eq!(scene.findings("inexact_uploads"), 1);
}

#[test]
fn a_refused_run_fails_and_its_profile_is_kept() {
    let scene = Scene::built();
    assert_mentions(
        &scene.exits(1, "arcsum run app/typo -- build/alpha 1 3").err,
        &["no build app/typo", "The profile is kept"],
    );
    assert_mentions(
        &scene.sh("arcsum run app/typo -- true").err,
        &["1 upload that app/typo refused"],
    );
    scene.sh("arcsum push app/v1 spool/*.tar.zst --remove");
    assert_eq!(scene.uploads()[0]["labels"]["exit"], "0");
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(1), 0));
}

#[test]
fn the_spool_command_lists_sends_and_discards() {
    let scene = Scene::built();
    for id in ["a", "b", "-7"] {
        scene.exits(1, &format!("arcsum run app/typo --id={id} --label suite=unit -- {TEST}"));
    }
    scene.sh(&format!("{RUN} --id c --server 127.0.0.1:0 -- {TEST}"));
    assert_mentions(
        &scene.sh("arcsum spool").out,
        &["refused", "waiting", "suite=unit", "a: there is no build app/typo"],
    );
    scene.exits(2, "arcsum spool discard");
    scene.exits(1, "arcsum spool discard a typo");
    scene.sh("arcsum spool discard b; arcsum spool send --build app/v1 -- -7");
    scene.exits(1, "arcsum spool send");
    let left = scene.sh("arcsum spool list --json").json();
    assert_eq!(
        (left["uploads"].as_array().unwrap().len(), &left["uploads"][0]["id"]),
        (1, &"a".into())
    );
    scene.sh("arcsum spool discard --refused");
    let uploads = scene.uploads();
    assert_eq!(Vec::from_iter(uploads.iter().map(|upload| &upload["id"])), ["-7", "c"]);
    assert!(uploads[0]["labels"]["suite"] == "unit" && scene.spooled().is_empty());
}

#[test]
fn an_upload_for_a_wrong_address_goes_to_the_server_that_has_its_build() {
    let (scene, other) = (Scene::built(), Scene::new());
    scene.sh(&format!("{RUN} --server 127.0.0.1:0 -- {TEST}"));
    // The first of these also offers the waiting upload to a server that declines it.
    for wrong in
        [other.url.clone(), format!("{}/prefix", scene.url), scene.url.replace("http", "https")]
    {
        scene.exits(1, &format!("{RUN} --server {wrong} -- {TEST}"));
    }
    assert_mentions(
        &scene.sh("arcsum run unrelated/v1 -- true").err,
        &["3 uploads for another server"],
    );
    assert_eq!(scene.status()["runs"], 0);
    scene.sh("arcsum run app/v2 -- true");
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(4), 0));
}

#[test]
fn a_wrong_token_fails_the_run_and_the_right_one_sends_it() {
    let mut scene = Scene::built();
    let token = scene.sh("arcsum token --data data --scope admin").out;
    scene.start("");
    assert_mentions(
        &scene.exits(1, &format!("{RUN} -- {TEST}")).err,
        &["needs a token", "waits in"],
    );
    let status = scene
        .sh(&format!("export ARCSUM_TOKEN={token}{RUN} -- {TEST}; arcsum status app/v1 --json"));
    assert_eq!(status.json()["runs"], 2);
}

#[test]
fn a_test_that_is_tried_again_counts_once_under_its_id() {
    let mut scene = Scene::built();
    scene.stop();
    scene.sh(&format!("{RUN} --id test-1 -- {TEST}"));
    scene.start("");
    assert_mentions(
        &scene.sh(&format!("{RUN} --id test-1 -- build/alpha 2 9")).err,
        &["this one does not"],
    );
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(1), 0));
}

#[test]
fn one_attempt_counts_with_all_its_parts_and_a_whole_one_before_a_killed_one() {
    let scene = Scene::built();
    scene.exits(137, &format!("{RUN} --id killed -- sh -c '{TEST}; kill -KILL $PPID'; exit $?"));
    let ran = scene.sh(&format!("sleep 0.2; {RUN} --id killed -- sh -c '{TEST}; {TEST}; {TEST}'"));
    assert_mentions(&ran.err, &["gives way"]);
    assert_eq!(scene.status()["runs"], 3);

    let late =
        format!("(until [ -e go ]; do sleep 0.02; done; {TEST}; touch done) >/dev/null 2>&1 &");
    scene.sh(&format!(
        "mkdir tmp; TMPDIR=tmp {RUN} --id killed -- sh -c '{TEST}; {late}'
         touch go; until [ -e done ]; do sleep 0.02; done; sleep 0.1; arcsum spool send"
    ));
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(3), 0));
}

#[test]
fn a_users_own_files_in_the_spool_are_left_alone() {
    let scene = Scene::built();
    let theirs = ["a.upload", "nightly.job", "video.part", ".arcsum-notes"];
    theirs.iter().for_each(|name| scene.write(&format!("spool/{name}"), "text"));
    scene.sh(&format!(
        "touch -d yesterday spool/* spool/.a*; {RUN} -- {TEST}; arcsum spool discard --all"
    ));
    assert_eq!(scene.spooled().len(), theirs.len());
}

#[test]
fn spool_send_fails_exactly_when_something_written_has_not_arrived() {
    let scene = Scene::built();
    scene.sh(&format!("{RUN} -- sh -c 'sleep 3 >/dev/null 2>&1 & {TEST}'"));
    assert_mentions(&scene.sh("arcsum spool send").err, &["may still be running"]);
    scene.sh("arcsum spool discard --all");

    scene.daemon().signal(Signal::STOP);
    let mut run = scene.command(&format!("exec {RUN} -- {TEST}")).spawn().unwrap();
    eventually("the profile is spooled", || {
        scene.spooled().iter().any(|name| name.ends_with(".upload"))
    });
    assert_mentions(&scene.exits(1, "arcsum spool send").err, &["another arcsum"]);
    scene.daemon().signal(Signal::CONT);
    assert!(run.wait().unwrap().success());

    scene.exits(
        137,
        &format!(
            "mkdir tmp; TMPDIR=tmp {RUN} -- sh -c '{TEST}; sleep 0.1; kill -KILL $PPID'; exit $?"
        ),
    );
    assert_mentions(&scene.exits(1, "sleep 0.2; rm -r tmp; arcsum spool send").err, &["is lost"]);
    assert_eq!(scene.findings("inexact_uploads"), 1);
}

#[test]
fn a_run_that_the_spool_cannot_hold_keeps_its_files_until_the_server_answers() {
    let scene = Scene::built();
    let hung = Mock::serving(|mut request| {
        request.read_body();
        std::thread::park();
    });
    let mut run = scene
        .command(&format!("exec {RUN} --max-spool 1 --server {} -- {TEST}", hung.address))
        .spawn()
        .unwrap();
    eventually("it is being sent", || !hung.requests().is_empty());
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    run.wait().unwrap();
    scene.sh("arcsum spool send");
    assert_eq!(scene.status()["runs"], 1);
}

#[test]
fn files_that_were_removed_are_not_taken_for_ones_that_grew() {
    let scene = Scene::built();
    let warnings = |runs: usize, option: &str| {
        let tests = format!("GCOV_PREFIX=$PWD/host {TEST};").repeat(runs);
        let receipt = scene.sh(&format!("{tests} arcsum push app/v1 host --json {option}")).json();
        codes(&receipt["warnings"]).join(" ")
    };
    let seen = [warnings(1, ""), warnings(1, "--remove"), warnings(3, "--remove"), warnings(4, "")];
    assert_eq!(seen, ["", "looks_cumulative", "", ""]);
}

#[test]
fn a_hung_server_delays_neither_the_spool_nor_a_signal() {
    let scene = Scene::built();
    scene.daemon().signal(Signal::STOP);
    let mut run =
        scene.command(&format!("exec arcsum run app/v1 --timeout 1h -- {TEST}")).spawn().unwrap();
    eventually("the profile is spooled", || {
        scene.spooled().iter().any(|name| name.ends_with(".upload"))
    });
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    assert_eq!(run.wait().unwrap().signal(), Some(15));
    scene.daemon().signal(Signal::CONT);
    scene.sh(&format!("{RUN} -- true"));
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(1), 0));
}

#[test]
fn a_push_whose_answer_is_lost_counts_once_however_it_is_followed() {
    let scene = Scene::built();
    let (test, push) =
        (format!("GCOV_PREFIX=$PWD/host {TEST}"), "arcsum push app/v1 host --remove");
    for (runs, follow) in [(1, push.to_owned()), (3, format!("{test}; {push}"))] {
        scene.daemon().signal(Signal::STOP);
        assert_mentions(
            &scene.exits(75, &format!("{test}; {push} --retries 0 --timeout 200ms")).err,
            &["waits in"],
        );
        scene.daemon().signal(Signal::CONT);
        assert!(read_tree(&scene.path("host"), "").is_empty());
        scene.sh(&follow);
        assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(runs), 0));
    }
    assert_mentions(&scene.exits(1, push).err, &["no .gcda files"]);
    assert_mentions(
        &scene.exits(1, "arcsum push app/v1 host typo --remove").err,
        &["typo", "No such file"],
    );
}

#[test]
fn files_that_a_spooled_push_leaves_out_are_kept() {
    let mut scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.write("host/beta.gcda", "<html>");
    scene.stop();
    scene.exits(75, "arcsum push app/v1 host --remove --partial --retries 0");
    scene.start("");
    assert_mentions(&scene.sh("arcsum spool send").err, &["left out are kept"]);
    let kept =
        zstd::decode_all(&read_tree(&scene.path("spool"), "").pop_first().unwrap().1[..]).unwrap();
    assert_eq!(
        (untar(&kept), scene.profile("")),
        (Files::from([("beta.gcda".into(), b"<html>".to_vec())]), run(1))
    );
}

#[test]
fn programs_that_exit_during_a_push_lose_no_count() {
    let scene = Scene::built();
    scene.sh(&format!(
        "mkdir host; (for _ in $(seq 300); do GCOV_PREFIX=$PWD/host {TEST}; done; touch finished) &
         until [ -e finished ]; do arcsum push app/v1 host --remove --partial >/dev/null 2>&1 || true; done
         arcsum push app/v1 host --remove >/dev/null || true"
    ));
    assert_eq!(Vec::from_iter(scene.profile("").values().map(|data| runs_in(data))), [300, 300]);
}

#[test]
fn a_runner_with_nowhere_to_spool_still_uploads() {
    let mut scene = Scene::built();
    scene.sh("mkdir tmp; touch file");
    let no_spool = "export ARCSUM_SPOOL=file/spool";
    for setting in [
        format!("{no_spool} TMPDIR=tmp"),
        format!("{no_spool} TMPDIR=file"),
        "export ARCSUM_MAX_SPOOL=1".into(),
    ] {
        scene.sh(&format!("{setting}; {RUN} -- {TEST}; GCOV_PREFIX=$PWD/host {TEST}; arcsum push app/v1 host --remove"));
    }
    assert_eq!(
        (scene.status()["runs"].as_u64(), read_tree(&scene.path("host"), "").len()),
        (Some(6), 0)
    );

    scene.stop();
    assert_mentions(
        &scene.exits(1, &format!("{no_spool} TMPDIR=file; {RUN} -- {TEST}")).err,
        &["is lost"],
    );
    assert_mentions(
        &scene.exits(1, &format!("{no_spool} TMPDIR=tmp; {RUN} -- {TEST}")).err,
        &["waits in"],
    );
    let push = format!(
        "GCOV_PREFIX=$PWD/host {TEST}; arcsum push app/v1 host --remove --retries 0 --max-spool 1"
    );
    assert_mentions(&scene.exits(75, &push).err, &["wait where they are"]);
    scene.start("");
    scene.sh(&format!("{RUN} -- true; {no_spool} TMPDIR=tmp; {RUN} -- true"));
    assert_eq!(scene.status()["runs"], 8);
}

#[test]
fn the_spool_is_sent_where_locks_do_not_work() {
    let mut scene = Scene::built();
    scene.write(
        "nolock.c",
        "#include <errno.h>\nint flock(int fd, int how) { errno = ENOLCK; return -1; }",
    );
    scene.stop();
    let run = format!("LD_PRELOAD=$PWD/nolock.so {RUN} -- {TEST}");
    scene.sh(&format!("gcc -shared -fPIC nolock.c -o nolock.so; {run}"));
    scene.start("");
    scene.sh(&run);
    assert_eq!((scene.status()["runs"].as_u64(), scene.spooled().len()), (Some(2), 0));
}

#[test]
fn a_full_server_gets_one_try_for_the_whole_spool() {
    let scene = Scene::built();
    let full =
        r#"{"title":"","status":507,"code":"storage_full","detail":"full","hint":"","files":[]}"#;
    let server = Mock::answering(response("507 Insufficient Storage", full));
    scene
        .sh(&format!("for _ in 1 2 3 4 5 6; do {RUN} --server {} -- {TEST}; done", server.address));
    assert_eq!((server.requests().len(), scene.spooled().len()), (1 + 5 * 2, 6));
}

#[test]
fn the_first_releases_spool_is_sent() {
    let scene = Scene::registered();
    scene.lay("spool", &read_tree(&fixtures().join("flawed-v1/spool"), ""));
    scene.write("spool/.arcsum-Ab12Cd", "half of an entry");
    scene.sh("touch -d yesterday spool/.arcsum-*; arcsum run app/v1 -- true");
    assert_mentions(&scene.exits(1, "arcsum spool send").err, &["--build"]);
    scene.sh("arcsum spool send $(ls spool) --build app/v1");
    assert_eq!((scene.profile(""), scene.spooled().len()), (scene.profile_of(&[1, 2]), 0));
}
