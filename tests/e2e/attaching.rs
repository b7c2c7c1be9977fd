//! `attach`.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn a_stopped_process_gives_the_bytes_that_its_runtime_then_writes() {
    let scene = Scene::new();
    scene.write("stop.c", "#include <signal.h>\n#include <stdio.h>\n#include <sys/prctl.h>\n#include <unistd.h>
        __attribute__((destructor(101))) static void stop(void) { prctl(PR_SET_PTRACER, -1L); dprintf(1, \"%d\\n\", getpid()); raise(SIGSTOP); }");
    scene.sh(&format!("gcc -O2 {INSTRUMENT} -c $SRC/alpha.c $SRC/common.c; gcc -s alpha.o common.o stop.c -lgcov -o service; arcsum register app/v1 ."));
    let mut service = scene.start_service("", "1 60");
    eventually("it stops", || service.state() == 'T');
    scene.sh(&format!("arcsum attach app/v1 --pid {}", service.pid));
    assert_eq!(service.state(), 'T');
    service.signal("CONT");
    service.wait();
    assert_eq!(scene.profile(""), scene.data_in("."));
}

#[test]
fn each_attach_counts_only_what_is_new() {
    let scene = Scene::with_service("");
    let mut service = scene.start_service("", "100 wait 20 wait reset 3 wait");
    let attach = format!("arcsum attach app/v1 --pid {}", service.pid);
    scene.sh(&format!("{attach} & {attach}; wait $!"));
    assert_mentions(&scene.sh(&attach).err, &["nothing is new"]);
    assert_eq!((scene.calls_of("work"), scene.uploads().len()), (100, 1));
    service.step();
    scene.sh(&attach);
    assert!(scene.calls_of("work") == 120 && scene.status()["runs"] == 1);
    service.step();
    assert_mentions(&scene.sh(&attach).err, &["has reset its counters"]);
    assert_eq!(scene.calls_of("work"), 123);

    // As if the next process had the same id.
    let mut next = scene.start_service("", "4000 wait");
    scene.sh(&format!("cd spool/attached/app/v1; old=$(ls); mv $old {}-${{old#*-}}", next.pid));
    scene.sh(&format!("arcsum attach app/v1 --pid {}", next.pid));
    assert!(scene.calls_of("work") == 4123 && scene.status()["runs"] == 2);
    [&mut service, &mut next].into_iter().for_each(Service::go_on);
}

#[test]
fn it_follows_a_process_through_forks_and_kills_of_its_own_to_the_end() {
    let scene = Scene::with_service("-std=c11");
    let mut service =
        scene.start_service("", "idle 100 wait 20 wait 3 wait fork 4000 kill 50000 kill");
    let attach =
        || scene.command(&format!("exec arcsum attach app/v1 --pid {} --every 50ms", service.pid));
    let attaches = [attach(), attach(), attach()];
    let mut last = None;
    for (mut attach, calls) in attaches.into_iter().zip([100, 120, 123]) {
        let mut attached = attach.spawn().unwrap();
        eventually("an upload", || scene.calls_of("work") == calls && service.tracer() != 0);
        if calls < 123 {
            let helper = if calls == 100 { service.tracer().to_string() } else { String::new() };
            scene.sh(&format!("kill -KILL {} {helper}", attached.id()));
            attached.wait().unwrap();
            eventually("it is let go", || service.tracer() == 0);
            service.step();
        }
        last = Some(attached);
    }
    assert_mentions(
        &scene.exits(1, &format!("arcsum attach app/v1 --pid {}", service.pid)).err,
        &["traced already"],
    );
    service.go_on();
    assert!(last.unwrap().wait().unwrap().success());
    assert!(scene.calls_of("work") == 54123 && scene.status()["runs"] == 2);
}

#[test]
fn only_a_second_signal_cuts_the_last_upload_short() {
    for is_insistent in [false, true] {
        let scene = Scene::with_service("");
        let mut service = scene.start_service("", "100 wait 20 kill");
        let script = format!("exec arcsum attach app/v1 --pid {} --every 1h", service.pid);
        let mut attach = scene.command(&script).spawn().unwrap();
        let is_spooled = || scene.spooled().iter().any(|name| name.ends_with(".upload"));
        eventually("the first upload", || scene.calls_of("work") == 100 && !is_spooled());
        scene.daemon().signal(Signal::STOP);
        service.go_on();
        eventually("the last upload is spooled", is_spooled);

        // As systemd does once the service has stopped.
        kill_process(Pid::from_child(&attach), Signal::TERM).unwrap();
        if is_insistent {
            kill_process(Pid::from_child(&attach), Signal::INT).unwrap();
            assert!(attach.wait().unwrap().signal().is_some());
            scene.daemon().signal(Signal::CONT);
            scene.sh("arcsum spool send");
        } else {
            scene.daemon().signal(Signal::CONT);
            assert!(attach.wait().unwrap().success());
        }
        assert_eq!(scene.calls_of("work"), 120);
    }
}

#[test]
fn a_process_that_cannot_be_read_is_named() {
    let scene = Scene::with_service("");
    assert_mentions(
        &scene.exits(1, "arcsum attach app/v1 --pid 2147483647").err,
        &["no process 2147483647"],
    );
    scene.sh("gcc -O2 $SRC/service.c -lgcov -o service");
    let plain = scene.start_service("", "wait");
    let own = format!("arcsum attach app/v1 --pid {}", plain.pid);
    assert_mentions(&scene.exits(1, &own).err, &["has no counters", "-fprofile-generate"]);
    assert!(scene.spooled().iter().all(|name| name == "attached"));
}

#[test]
fn counts_that_the_runtime_merges_in_from_its_file_are_not_counted() {
    let scene = Scene::with_service("");
    for (steps, calls) in [
        ("100 wait 20", 120),
        ("100 wait fork 1 exit fork 1 exit fork 1 exit 20", 243),
        ("wait 4000 dump sleep reset sleep 50000", 54243),
    ] {
        let mut service = scene.start_service("", steps);
        let mut attach = scene
            .command(&format!("arcsum attach app/v1 --pid {} --every 50ms", service.pid))
            .spawn()
            .unwrap();
        eventually("it is traced", || service.tracer() != 0);
        service.go_on();
        assert!(attach.wait().unwrap().success());
        assert_eq!(scene.calls_of("work"), calls, "{steps}");
    }
    // What the file held before is not known here.
    let service = scene.start_service("", "7 dump wait");
    assert_mentions(
        &scene.sh(&format!("arcsum attach app/v1 --pid {}", service.pid)).err,
        &["has written its profile", "attach before it writes"],
    );
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (54243, 1));
}

#[test]
fn a_process_is_read_after_its_first_threads_have_ended() {
    let scene = Scene::with_service("");
    scene.write("handing.c", "#include <pthread.h>\n#include <stdio.h>\n#include <sys/prctl.h>\n#include <unistd.h>
        __attribute__((noipa)) void work(void) {}
        static void *last(void *unused) { sleep(1); work(); _exit(0); }
        static void *second(void *unused) { pthread_t t; work(); dprintf(1, \"%d\\n\", getpid()); getchar(); pthread_create(&t, 0, last, 0); return 0; }
        int main(void) { pthread_t t; prctl(PR_SET_PTRACER, -1L); pthread_create(&t, 0, second, 0); pthread_exit(0); }");
    scene.sh(&format!("arcsum delete app/v1; rm *.gcno; gcc -pthread {INSTRUMENT} -c handing.c; gcc -pthread handing.o -lgcov -o service; arcsum register app/v1 ."));
    let mut service = scene.start_service("", "");
    eventually("its first thread ends", || service.state() == 'Z');
    let mut attach = scene
        .command(&format!("arcsum attach app/v1 --pid {} --every 50ms", service.pid))
        .spawn()
        .unwrap();
    eventually("an upload", || scene.calls_of("work") == 1);
    service.go_on();
    assert!(attach.wait().unwrap().success() && scene.calls_of("work") == 2);
}

#[test]
fn descendants_are_taken_unless_that_is_not_wanted() {
    let scene = Scene::with_service("");
    let service = scene.start_service("sh -c '\"$@\"; true' sh", "100 worker 20 worker 3 wait");
    scene.sh(&format!("arcsum attach app/v1 --pid {} --no-children", service.pid));
    assert_eq!(scene.calls_of("work"), 100);
    let ran = scene.sh(&format!("arcsum attach app/v1 --pid {}", service.launcher()));
    assert_mentions(&ran.err, &["also reading 3 descendants"]);
    assert!(!ran.err.contains("warning"), "{}", ran.err);
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (123, 0));
}

#[test]
fn a_child_that_kept_its_parents_counts_does_not_bring_them_again() {
    for instrument in [INSTRUMENT, "--coverage"] {
        for (standard, findings) in [("c11", 1), ("gnu11", 0)] {
            let scene = Scene::new();
            scene.sh(&format!("gcc -O2 -pthread -std={standard} {instrument} $SRC/service.c -ldl -o service; arcsum register app/v1 ."));
            let service = scene.start_service("", "100 worker 20 worker 3 wait");
            let ran = scene.sh(&format!("arcsum attach app/v1 --pid {}", service.pid));
            assert_eq!(ran.err.contains("was forked before now"), findings == 1, "{}", ran.err);
            assert_eq!(
                (scene.calls_of("work"), scene.findings("inexact_uploads")),
                (123, findings)
            );
        }
    }
}

#[test]
#[ignore = "needs root"]
fn another_namespace_leaves_the_ledgers_of_a_shared_spool_alone() {
    let scene = Scene::with_service("");
    let mut service = scene.start_service("", "100 wait 20 wait");
    let attach = format!("arcsum attach app/v1 --pid {}", service.pid);
    scene.sh(&attach);
    scene.sh("unshare -pf --mount-proc sh -c 'sleep 1 | ./service 3 wait & sleep 0.3; arcsum attach app/v1 --pid $!'");
    service.step();
    scene.sh(&attach);
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (123, 0));
}

#[test]
fn a_process_that_ends_after_its_helper_was_killed_leaves_a_finding() {
    let scene = Scene::with_service("");
    let mut service = scene.start_service("", "100 wait 20");
    let script = format!("arcsum attach app/v1 --pid {} --every 1h", service.pid);
    let mut attach = scene.command(&script).spawn().unwrap();
    eventually("an upload", || scene.calls_of("work") == 100);
    scene.sh(&format!("kill -KILL {}", service.tracer()));
    assert_eq!((attach.wait().unwrap().code(), scene.findings("inexact_uploads")), (Some(1), 0));
    service.go_on();
    service.wait();
    let next = scene.start_service("", "3 wait");
    scene.sh(&format!("arcsum attach app/v1 --pid {}", next.pid));
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (103, 1));
}
