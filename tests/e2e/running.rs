//! A command behaves under `arcsum run` as it does without.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::*;

fn built() -> Scene {
    let scene = Scene::built();
    scene.sh("mkdir tmp");
    scene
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

/// Counts each signal that it gets, and prints the counts once the file `end` appears.
const COUNTER: &str = r#"
    #include <signal.h>
    #include <stdio.h>
    #include <unistd.h>
    static volatile int got[65];
    static void count(int number) { got[number]++; fclose(fopen("got", "w")); }
    int main(void) {
      signal(SIGTERM, count); signal(SIGHUP, count); signal(SIGALRM, count);
      fclose(fopen("ready", "w"));
      while (access("end", F_OK)) usleep(1000);
      printf("%d %d %d", got[SIGTERM], got[SIGHUP], got[SIGALRM]);
    }"#;

#[test]
fn each_signal_arrives_once_whether_sent_to_the_process_or_to_its_group() {
    let scene = Scene::new();
    scene.write("counter.c", COUNTER);
    scene.sh("gcc counter.c -o counter");
    let mut command =
        scene.command("exec nohup arcsum run app/v1 -- ./counter >counts 2>/dev/null");
    let mut run = command.process_group(0).spawn().unwrap();
    eventually("the command is running", || scene.path("ready").exists());
    let sendings = [
        (Signal::TERM, true),
        (Signal::TERM, false),
        (Signal::HUP, false),
        (Signal::ALARM, false),
        (Signal::TERM, true),
    ];
    for (signal, to_group) in sendings {
        let send = if to_group { kill_process_group } else { kill_process };
        send(Pid::from_child(&run), signal).unwrap();
        eventually("the signal has arrived", || std::fs::remove_file(scene.path("got")).is_ok());
        // A copy that should not come needs the time to.
        std::thread::sleep(Duration::from_millis(300));
    }
    scene.write("end", "");
    assert!(run.wait().unwrap().success());
    assert_eq!(scene.sh("cat counts").out, "3 1 1");
}

#[test]
fn a_signal_to_the_group_arrives_once_in_the_commands_first_moment() {
    let scene = Scene::new();
    let signalling = COUNTER.replace(r#"fclose(fopen("ready", "w"));"#, "kill(0, SIGTERM);");
    scene.write("counter.c", &signalling);
    scene.sh("gcc counter.c -o counter");
    let mut command = scene.command("exec arcsum run app/v1 -- ./counter >counts 2>/dev/null");
    let mut run = command.process_group(0).spawn().unwrap();
    eventually("the signal has arrived", || scene.path("got").exists());
    // A copy that should not come needs the time to.
    std::thread::sleep(Duration::from_millis(300));
    scene.write("end", "");
    assert!(run.wait().unwrap().success());
    assert_eq!(scene.sh("cat counts").out, "1 0 0");
}

#[test]
fn the_command_inherits_what_it_would_without_run() {
    let scene = Scene::new();
    // The C library keeps signals 32 and 33 for itself, so only the first 28 are compared.
    let show = r"sh -c 'grep -E ^Sig[BI] /proc/$$/status | cut -c1-7,18-; umask; ls /proc/$$/fd; pwd; env | grep -v ^GCOV_ | grep -v ^_= | sort'";
    let under = |runner: &str| {
        scene.sh(&format!("trap '' HUP INT; umask 027; exec 7</dev/null; {runner} {show}")).out
    };
    assert_eq!(under("arcsum run app/v1 --"), under("env"));

    scene.sh("echo 'exit 5' >script; chmod +x script");
    scene.exits(5, "arcsum run app/v1 -- ./script");
    scene.exits(6, "trap '' CHLD; exec arcsum run app/v1 -- sh -c 'exit 6'");
    let crashed = scene
        .command("ulimit -c 0; exec arcsum run app/v1 -- sh -c 'kill -SEGV $$'")
        .output()
        .unwrap();
    assert_eq!(crashed.status.signal(), Some(11));
    assert_mentions(&String::from_utf8_lossy(&crashed.stderr), &["killed by SIGSEGV"]);
}

#[test]
fn nohup_keeps_a_hangup_from_ending_the_command() {
    let scene = built();
    scene.sh("nohup arcsum run app/v1 -- sh -c 'kill -HUP $PPID $$; sleep 0.1; build/alpha 1 3' >/dev/null");
    assert_eq!(scene.status()["runs"], 1);
}

#[test]
fn children_that_outlive_the_command_are_named_and_collected_later() {
    let scene = built();
    let late = |number| {
        format!("until [ -e go{number} ]; do sleep 0.02; done; build/alpha 1 3; touch done{number}")
    };
    let ran = scene.sh(&format!(
        "TMPDIR=tmp arcsum run app/v1 --id job --label suite=late -- sh -c 'build/alpha 1 3; (({}; {}) >/dev/null 2>&1 &)'",
        late(2),
        late(3)
    ));
    assert_mentions(&ran.err, &["outlive the command", "sh ("]);
    assert_mentions(&scene.sh("arcsum spool list").out, &["job", "collecting"]);
    for runs in [2, 3] {
        assert_eq!(scene.status()["runs"], runs - 1);
        scene.write(&format!("go{runs}"), "");
        eventually("the later run is uploaded", || {
            scene.sh("arcsum run app/v1 -- true");
            scene.status()["runs"] == runs && (runs == 2 || scene.spooled().is_empty())
        });
    }
    let uploads = scene.uploads();
    assert_eq!(
        Vec::from_iter(uploads.iter().map(|upload| &upload["id"])),
        ["job", "job+2", "job+3"]
    );
    assert!(uploads.iter().all(|upload| upload["labels"]["suite"] == "late"));
    scene.end_watches();
    assert!(scene.path("tmp").read_dir().unwrap().next().is_none());
}

/// Erases its first environment as nginx and Redis do, and then forks a child that waits for `go`.
const RETITLED: &str = r#"
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>
    extern char **environ;
    int main(void) {
      for (char **entry = environ; *entry; entry++) {
        char *first = *entry;
        *entry = strdup(first);
        memset(first, 0, strlen(first));
      }
      while (access("fork", F_OK)) usleep(1000);
      if (fork()) _exit(0);
      fclose(fopen("forked", "w"));
      while (access("go", F_OK)) usleep(1000);
    }"#;

#[test]
fn a_server_that_erases_its_environment_is_still_collected() {
    let scene = Scene::new();
    scene.write("server.c", RETITLED);
    scene.sh(
        "gcc --coverage -c server.c; gcc --coverage server.o -o server; arcsum register app/v1 .
        mkdir tmp; TMPDIR=tmp arcsum run app/v1 -- sh -c './server >/dev/null 2>&1 &'
        touch fork; until [ -e forked ]; do sleep 0.01; done",
    );
    eventually("the run seems to be over", || scene.sh("arcsum spool").out.contains("empty"));
    scene.write("go", "");
    eventually("the server's profile is uploaded", || {
        scene.sh("arcsum spool send");
        scene.status()["runs"] == 1
    });
}

#[test]
fn real_time_and_other_rare_signals_are_passed_on() {
    let scene = Scene::new();
    for signal in ["RTMIN+3", "XCPU", "PIPE", "TRAP"] {
        let script = format!(
            "trap \"exit 7\" {signal}; kill -s {signal} $PPID; for _ in $(seq 500); do sleep 0.02; done"
        );
        scene.exits(7, &format!("arcsum run app/v1 -- bash -c '{script}'"));
    }
}

#[test]
#[ignore = "needs root"]
fn as_a_containers_first_process_run_gives_the_status_of_the_signal() {
    Scene::new().exits(143, "unshare -pf --mount-proc arcsum run app/v1 -- sh -c 'kill -TERM $$'");
}

#[test]
fn a_shells_own_children_are_not_taken_for_the_commands() {
    let scene = built();
    let ran = scene.sh("sleep 3 >/dev/null 2>&1 & exec arcsum -q run app/v1 -- build/alpha 1 3");
    assert_eq!((&*ran.err, scene.spooled().len()), ("", 0));
}

#[test]
fn paths_that_climb_and_odd_temporary_directories_lose_nothing() {
    let scene = Scene::new();
    scene.compile_alpha("build", "-fprofile-generate=../../../prof -ftest-coverage");
    scene.sh(r#"arcsum register app/v1 build; mkdir '100%p' "$(printf 'caf\xe9')"
        for TMPDIR in 100%p caf* missing; do TMPDIR=$TMPDIR arcsum run app/v1 -- build/alpha 1 3; done"#);
    assert_eq!((scene.status()["runs"].as_u64(), scene.data_in("").len()), (Some(3), 0));
}

#[test]
#[ignore = "needs root"]
fn processes_may_change_their_user_and_no_other_user_gets_in() {
    let scene = built();
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    scene.write(
        "test.sh",
        format!(
            r#"build/alpha 1 3; {nobody} build/alpha 1 3; build/alpha 1 3
            outer=${{GCOV_PREFIX%/*/_/_/_}}
            ! {nobody} ls $outer && ! {nobody} touch $outer/x.gcda || exit 9
            {nobody} ln -s $PWD/test.sh $GCOV_PREFIX/link.gcda"#
        ),
    );
    let ran = scene
        .sh("chmod 755 .; chmod 700 tmp; umask 077; TMPDIR=tmp arcsum run app/v1 -- sh test.sh");
    assert!(!ran.err.contains("profiling"), "{}", ran.err);
    assert_eq!(scene.status()["runs"], 3);
}
