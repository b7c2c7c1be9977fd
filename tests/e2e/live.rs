//! `run --live` and `run --every`: every call counts once, however a process ends.

use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

/// Without GCC's own `fork` and `exec`, and with them.
const STANDARDS: [&str; 2] = ["-std=c11", "-std=gnu11"];

/// Runs `steps` under `arcsum run` in a build of its own, and expects so many calls of `work`.
fn assert_calls(scene: &Scene, options: &str, steps: &str, calls: u64) -> Ran {
    let script = format!(
        "arcsum -q delete app/v1 >/dev/null; arcsum -q register app/v1 . >/dev/null; arcsum run app/v1 {options} -- ./service {steps} || echo $?"
    );
    let ran = scene.sh(&script);
    assert_eq!(scene.calls_of("work"), calls, "{options} {steps}: {}", ran.err);
    ran
}

#[test]
fn a_process_counts_however_it_ends() {
    for standard in STANDARDS {
        let scene = Scene::with_service(standard);
        for (end, status) in [
            ("kill", "137\n"),
            ("term", "143\n"),
            ("crash", "139\n"),
            ("_exit", ""),
            ("exec", ""),
            ("calls exec", ""),
            ("idle calls exec", ""),
            ("idle kill", "137\n"),
            ("exit", ""),
        ] {
            let ran = assert_calls(&scene, "--live", &format!("100 {end}"), 100);
            // The file that GCC's own `exec` writes has `main` half way.
            let is_quiet =
                !ran.err.contains("warning") || (standard != STANDARDS[0] && end.ends_with("exec"));
            assert!(ran.out == status && is_quiet, "{end}: {}{}", ran.out, ran.err);
            assert_eq!(scene.status()["runs"], 1, "{end}");
        }
        assert_mentions(&scene.sh("arcsum run app/v1 -- ./service _exit").err, &["--live"]);
    }
}

#[test]
fn what_a_child_inherits_is_not_counted_again() {
    for standard in STANDARDS {
        let scene = Scene::with_service(standard);
        for options in ["--live", "--every 50ms"] {
            assert_calls(
                &scene,
                options,
                "100 fork 7 exit sleep fork 500 kill fork 9 exec 1 kill",
                617,
            );
            assert_eq!(scene.status()["runs"], 4);
            assert_calls(&scene, options, "100 sleep vfork 20 sleep 3", 123);
            assert_calls(&scene, options, "100 dump reset 20 vfork 3", 123);
        }
    }
}

#[test]
fn dumps_resets_plugins_and_threads_count_once() {
    let scene = Scene::with_service("");
    for options in ["--live", "--every 50ms"] {
        for (steps, calls) in [
            ("100 sleep 20 dump reset 3 sleep 4000 dump reset 50000 dump reset 1 kill", 54124),
            ("100 sleep 20 dump 3 sleep 4000 kill", 4123),
            ("100 dump sleep reset 20 sleep 3", 123),
            ("threads sleep threads 1 kill", 8001),
        ] {
            let ran = assert_calls(&scene, options, steps, calls);
            // Whether the 50,000 calls are an upload of their own depends on when the readings fall.
            let said = ran.err.replace("warning: one upload holds", "");
            assert!(!said.contains("warning"), "{steps}: {said}");
        }
        assert_calls(
            &scene,
            options,
            "1 load use sleep use unload load use use unload sleep load use kill",
            1,
        );
        assert_eq!(scene.calls_of("plugged"), 5);
    }
    assert_calls(&scene, "--live", "100 reset 200 kill", 200);
}

#[test]
fn periodic_uploads_add_up_to_one_dump_and_an_idle_interval_sends_nothing() {
    let scene = Scene::with_service("");
    let steps = "100 sleep 2000 sleep sleep sleep sleep 30 sleep 4";
    assert_calls(&scene, "--every 50ms --label role=web", steps, 2134);
    let uploads = scene.uploads();
    assert!(
        (4..=8).contains(&uploads.len())
            && uploads.iter().all(|upload| upload["labels"]["role"] == "web")
    );
    scene.sh(&format!("./service {steps}; arcsum pull app/v1 --into pulled"));
    assert_eq!(scene.gcov_counts(".", "pulled"), scene.gcov_counts(".", "."));
    let summary = |file: &str| scene.sh(&format!("gcov-dump {file} | grep -o 'runs=.*'")).out;
    assert_eq!(summary("pulled/service.gcda"), summary("service.gcda"));
}

#[test]
fn a_busy_program_is_no_race_and_any_window_compiles() {
    let scene = Scene::with_service("");
    let ran = scene.sh("arcsum run app/v1 --every 50ms -- ./service spin sleep sleep kill || true");
    assert!(
        !ran.err.contains("warning") && scene.status()["inconsistent_uploads"] == 0,
        "{}",
        ran.err
    );
    let uploads = scene.uploads();
    let times: Vec<_> = uploads.iter().map(|upload| upload["time"].as_str().unwrap()).collect();
    for window in [
        String::new(),
        format!("--until {}", times[1]),
        format!("--since {} --until {}", times[1], times[3]),
        format!("--since {}", times[3]),
    ] {
        let pulled = scene.sh(&format!("arcsum pull app/v1 --into . {window}"));
        assert!(!pulled.err.contains("atomic"), "{}", pulled.err);
        scene.sh(&format!("gcc -O2 -pthread -Werror {} -c $SRC/service.c", pulled.out.trim()));
    }
}

#[test]
fn signals_waits_and_job_control_are_as_without_us() {
    let scene = Scene::with_service("");
    let steps = "idle signals poll 5";
    assert_eq!(
        assert_calls(&scene, "--every 50ms", steps, 5).out,
        scene.sh(&format!("./service {steps}")).out
    );

    let mut service = scene.start_service("arcsum run app/v1 --live --", "wait stop wait 1");
    service.go_on();
    // A stop for job control looks like one at a system call, but lasts.
    eventually("it stops", || {
        (0..20).inspect(|_| sleep(Duration::from_millis(10))).all(|_| service.state() == 't')
    });
    eventually("it goes on", || {
        service.signal("CONT");
        service.state() == 'S'
    });
    service.await_step();
    // Nothing that stops `run` holds the program up.
    scene.sh(&format!("kill -STOP {}", service.launcher()));
    service.go_on();
    eventually("it ends", || service.state() == 'Z');
    scene.sh(&format!("kill -CONT {}", service.launcher()));
    assert!(service.wait().success() && scene.calls_of("work") == 6);
}

#[test]
fn killing_arcsum_neither_stops_the_program_nor_counts_anything_twice() {
    for victims in ["$run", "$helper", "$run $helper"] {
        let scene = Scene::with_service("");
        let mut service =
            scene.start_service("arcsum run app/v1 --every 50ms --", "100 wait 20 fork 3 exit");
        eventually("an upload", || scene.calls_of("work") == 100);
        let (run, helper) = (service.launcher(), service.tracer());
        let helper = scene.sh(&format!("sed -n 's/^Tgid:\\s*//p' /proc/{helper}/status")).out;
        let helper = helper.trim();
        scene.sh(&format!("run={run} helper={helper}; kill -KILL {victims}"));
        // Until a dying helper's watchpoints are gone, an exit would stop at one.
        eventually("a killed helper has ended", || {
            let status = std::fs::read_to_string(format!("/proc/{helper}/status"));
            !victims.contains("$helper")
                || status
                    .ok()
                    .is_none_or(|it| it.contains("zombie") && it.contains("Threads:\t1\n"))
        });
        service.go_on();
        service.wait();
        eventually(&format!("all is counted after killing {victims}"), || {
            scene.sh("arcsum spool send || true");
            scene.calls_of("work") >= 123
        });
        assert_eq!(scene.calls_of("work"), 123, "{victims}");
    }
}

#[test]
fn parts_wait_in_the_spool_while_the_server_is_away() {
    let scene = Scene::with_service("");
    let away = format!("ARCSUM_SERVER=http://127.0.0.1:{} arcsum --retries 0", free_port());
    scene.sh(&format!(
        "{away} run app/v1 --every 50ms -- ./service 100 sleep 20 sleep 3; arcsum spool send"
    ));
    assert!(
        scene.calls_of("work") == 123 && scene.uploads().len() >= 3 && scene.spooled().is_empty()
    );
}

#[test]
fn of_two_attempts_under_one_id_only_the_first_counts() {
    let scene = Scene::with_service("");
    scene.sh("for steps in '100 sleep 1' '7 sleep 7 sleep 7 sleep 7'; do arcsum run app/v1 --id job --every 50ms -- ./service $steps; done");
    assert!(scene.calls_of("work") == 101 && scene.spooled().is_empty());
}

#[test]
fn what_cannot_be_read_is_refused_before_it_runs() {
    let scene = Scene::with_service("");
    assert_mentions(&scene.exits(127, "arcsum run app/v1 --live -- ./nothing").err, &["./nothing"]);
    assert_mentions(&scene.sh("arcsum run app/v1 --live -- true").err, &["had counters"]);
    // The same program, as if from another compiler.
    let mut program = std::fs::read(scene.path("service")).unwrap();
    let version = std::fs::read(scene.path("service.gcno")).unwrap()[4..8].to_vec();
    for place in memchr::memmem::find_iter(&program.clone(), &[&version[..], &[0; 12]].concat()) {
        program[place..place + 4].copy_from_slice(b"*58A");
    }
    scene.write("service", program);
    let refused = scene.exits(1, "arcsum run app/v1 --live -- ./service wait </dev/null");
    assert!(refused.out.is_empty());
    assert_mentions(&refused.err, &["GCC 8.5", "GCC 9 to 16"]);
}

#[test]
#[ignore = "needs strace"]
fn a_debugger_or_a_ban_on_tracing_is_named_before_the_command_runs() {
    let scene = Scene::with_service("");
    let traced = scene.exits(1, "strace -f -o /dev/null arcsum run app/v1 --live -- touch ran");
    assert_mentions(&traced.err, &["traced already", "strace"]);
    scene.write("ban.c", "#include <errno.h>\nlong ptrace(void) { errno = EPERM; return -1; }");
    let banned = scene.exits(1, "gcc -shared -fPIC ban.c -o ban.so; LD_PRELOAD=$PWD/ban.so arcsum run app/v1 --live -- touch ran");
    assert_mentions(&banned.err, &["not permitted", "SYS_PTRACE"]);
    assert!(!scene.path("ran").exists());
}

#[test]
fn a_plain_run_inside_counts_once_and_any_name_of_a_program_will_do() {
    let scene = Scene::with_service("");
    scene.sh("cp service ld-new; arcsum run app/v1 --live -- sh -c 'arcsum run app/v1 -- ./service 100; ./ld-new 20 _exit'");
    assert_eq!(scene.calls_of("work"), 120);
}

#[test]
fn a_command_that_takes_longer_than_the_interval_to_start_is_counted() {
    let scene = Scene::with_service("");
    scene.write(
        "slow.c",
        r#"__attribute__((constructor)) void slow(int argc, char **argv) {
             if (argc > 1 && !strcmp(argv[1], "live-starter")) usleep(400000);
           }"#,
    );
    scene.sh("gcc -include string.h -include unistd.h -shared -fPIC slow.c -o slow.so
         LD_PRELOAD=$PWD/slow.so arcsum run app/v1 --every 50ms -- ./service 7");
    assert_eq!(scene.calls_of("work"), 7);
}

#[test]
fn readings_that_take_longer_than_the_interval_hold_up_no_fork() {
    let scene = Scene::with_service("");
    scene.write(
        "busy",
        "for n in $(seq 100); do ./service 1 stop & done
         for n in $(seq 100); do ./service 2; done
         while kill -CONT $(jobs -p) 2>/dev/null; do sleep 0.1; jobs >/dev/null; done",
    );
    scene.sh("timeout -s KILL 100 arcsum run app/v1 --every 50ms -- bash busy");
    assert_eq!(scene.calls_of("work"), 300);
}

#[test]
fn a_run_that_is_killed_with_its_helper_before_any_reading_leaves_a_finding() {
    let scene = Scene::with_service("");
    let mut service = scene.start_service("arcsum run app/v1 --live --", "7 wait");
    scene.sh(&format!("kill -KILL {} {} {}", service.launcher(), service.tracer(), service.pid));
    service.wait();
    eventually("the finding", || {
        scene.sh("arcsum spool send || true");
        scene.findings("inexact_uploads") == 1
    });
}

/// A dying helper's breakpoint stops a program with the same signal.
#[test]
fn a_program_that_is_left_stopped_by_a_killed_helper_goes_on() {
    let scene = Scene::with_service("");
    let mut service = scene.start_service("arcsum run app/v1 --live --", "1 wait 2");
    let helper = service.tracer();
    scene.sh(&format!("kill -STOP {helper} {}; kill -KILL {helper}", service.pid));
    service.go_on();
    eventually("its files", || scene.calls_of("work") == 3);
}
