//! Whenever a client is killed, every execution that wrote its files counts once.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::*;

const OBJECTS: usize = 24;
const PUSH: &str = "arcsum push app/v1 host --remove --retries 0";

/// A program with enough files that a kill can fall between two of them.
fn wide() -> Scene {
    let scene = Scene::new();
    scene.sh(&format!(
        r#"mkdir build host tmp done; cd build
        for n in $(seq 2 {OBJECTS}); do echo "__attribute__((constructor)) void f$n(void) {{}}" >$n.c; done
        echo 'int main(void) {{ return 0; }}' >1.c; gcc --coverage -c *.c; gcc --coverage *.o -o ../program
        arcsum register app/v1 ."#
    ));
    scene
}

/// A run that leaves a mark once its execution has written every file.
fn run_command(round: usize) -> String {
    format!(
        "arcsum run app/v1 --retries 0 --label round={round} -- sh -c './program && : >done/{round}'"
    )
}

fn execute_for_push(scene: &Scene) {
    scene.sh("GCOV_PREFIX=$PWD/host GCOV_PREFIX_STRIP=99 ./program");
}

/// Lets later commands finish what is left, and checks what counts then. Only a run whose program
/// was killed with it may count or not.
fn assert_each_counts_once(scene: &Scene, pushed_executions: u64) {
    eventually("nothing is being collected", || {
        scene.sh(&format!("arcsum run app/v1 -- true; ! ls host/*.gcda || {PUSH}"));
        scene.spooled().iter().all(|name| name.ends_with(".refused.tar.zst"))
    });
    let mut runs_by_round = BTreeMap::<_, u64>::new();
    for upload in scene.uploads() {
        let round = upload["labels"]["round"].as_str().map(str::to_owned);
        if scene.path(&format!("done/{}", round.as_deref().unwrap_or(""))).exists() {
            assert_eq!(
                (upload["files"].as_u64() >= Some(OBJECTS as u64), &upload["left_out"]),
                (true, &serde_json::json!([]))
            );
        }
        *runs_by_round.entry(round).or_default() += upload["runs"].as_u64().unwrap();
    }
    assert_eq!(runs_by_round.remove(&None).unwrap_or(0), pushed_executions);
    assert!(runs_by_round.values().all(|&runs| runs == 1), "{runs_by_round:?}");
    let done = read_tree(&scene.path("done"), "");
    for round in done.keys() {
        assert!(runs_by_round.contains_key(&Some(round.clone())), "round {round} was lost");
    }
    let certain = pushed_executions + done.len() as u64;
    let possible = certain..=pushed_executions + runs_by_round.len() as u64;
    let profile = scene.profile("");
    assert!(
        profile.len() == OBJECTS && profile.values().all(|data| possible.contains(&runs_in(data)))
    );
    // What is kept as refused can only be the half-written file of a program that was killed.
    for kept in scene.sh("arcsum spool --json").json()["uploads"].as_array().unwrap() {
        assert!(!done.contains_key(kept["labels"]["round"].as_str().unwrap()), "{kept}");
    }
    scene.end_watches();
    assert_eq!(scene.sh("find host tmp -mindepth 1").out, "");
    println!(
        "{pushed_executions} pushed and {} run executions count once; {} killed ones count too",
        done.len(),
        possible.count() - 1
    );
}

#[test]
fn clients_are_killed_at_random_moments_with_the_server_up_away_and_hung() {
    let rounds = std::env::var("ARCSUM_TEST_CLIENT_KILLS").map_or(60, |text| text.parse().unwrap());
    let (mut scene, mut random) = (wide(), fastrand::Rng::with_seed(7));
    let started = Instant::now();
    scene.sh(&run_command(rounds));
    let (span, mut pushed, mut kills) = (started.elapsed(), 0, 0);
    for round in 0.. {
        match round % 30 {
            _ if kills == rounds => break,
            10 => scene.stop(),
            20 => {
                scene.start("");
                scene.daemon().signal(Signal::STOP);
            }
            0 => scene.daemon().signal(Signal::CONT),
            _ => {}
        }
        let is_push = random.bool();
        if is_push && random.u8(..4) > 0 {
            execute_for_push(&scene);
            pushed += 1;
        }
        let command = if is_push { PUSH.into() } else { run_command(rounds + 1 + round) };
        let mut command = scene.command(&format!("TMPDIR=$PWD/tmp exec {command}"));
        let mut client =
            command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(span.mul_f64(random.f64()) + Duration::from_millis(1));
        let kill = if random.bool() { kill_process } else { kill_process_group };
        let _ = kill(Pid::from_child(&client), Signal::KILL);
        kills += usize::from(client.wait().unwrap().code().is_none());
    }
    scene.start("");
    assert_each_counts_once(&scene, pushed);
}

/// A random moment seldom falls between two steps that are microseconds apart.
#[test]
#[ignore = "needs strace"]
fn clients_are_killed_before_each_change_that_they_make() {
    let (scene, mut round, mut pushed) = (wide(), 0, 0);
    let calls = [
        "write",
        "rename",
        "renameat2",
        "unlink",
        "unlinkat",
        "mkdir",
        "flock",
        "fsync",
        "fdatasync",
        "sendto",
        "wait4",
    ];
    for (call, is_push) in calls.into_iter().flat_map(|call| [(call, true), (call, false)]) {
        for nth in 1.. {
            round += 1;
            let command = if is_push { PUSH.into() } else { run_command(round) };
            if is_push {
                execute_for_push(&scene);
                pushed += 1;
            }
            let traced = format!(
                "TMPDIR=$PWD/tmp exec strace -o /dev/null -e inject={call}:signal=KILL:when={nth} {command}"
            );
            if scene.command(&traced).output().unwrap().status.code().is_some() {
                break;
            }
            // One time in two, another execution comes before the job is taken over.
            if is_push && round % 2 == 0 {
                execute_for_push(&scene);
                pushed += 1;
            }
            scene.sh("arcsum run app/v1 -- true");
        }
    }
    assert!(round > 100, "strace killed only {round} times");
    assert_each_counts_once(&scene, pushed);
}

/// Kills the command that follows at its `nth` rename.
fn killed_at_rename(nth: usize) -> String {
    let calls = "rename,renameat,renameat2";
    format!("! strace -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={nth}")
}

#[test]
#[ignore = "needs strace"]
fn a_push_that_was_killed_before_it_took_anything_leaves_later_files_alone() {
    let scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.sh(&format!(
        "{} arcsum push app/v1 host --remove --label suite=old; rm -r host",
        killed_at_rename(1)
    ));
    scene.lay("host", &run(2));
    scene.sh("arcsum push app/v1 host --label suite=new");
    assert_eq!(
        Vec::from_iter(scene.uploads().iter().map(|upload| &upload["labels"]["suite"])),
        ["new"]
    );
}

#[test]
#[ignore = "needs strace and root"]
fn a_full_disk_under_the_spool_loses_nothing() {
    let scene = Scene::built();
    scene.write(
        "test.sh",
        format!(
            "mkdir small tmp; mount -t tmpfs -o size=256k none small; export ARCSUM_SPOOL=small/spool TMPDIR=$PWD/tmp
             for n in $(seq 20); do GCOV_PREFIX=$PWD/host/$n build/alpha 1 3; done
             {} arcsum push app/v1 host --remove
             ! cat /dev/zero >small/filler
             arcsum spool list
             ! arcsum run app/v1 --retries 0 --server 127.0.0.1:0 -- build/alpha 1 3
             rm small/filler; arcsum spool send",
            killed_at_rename(20)
        ),
    );
    scene.sh("unshare --mount bash -e test.sh");
    assert_eq!(
        (scene.status()["runs"].as_u64(), read_tree(&scene.path("host"), "").len()),
        (Some(21), 0)
    );
}
