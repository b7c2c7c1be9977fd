//! Watchpoints: a process is counted to its end, whatever it does to its counters and its files.

use crate::support::*;

/// Steps that begin with a `wait`, and the calls of `work` that they make.
struct Case(&'static str, u64);

/// Each under `run --every` and `attach --every`, with no reading but the first, onto an old file.
fn assert_exact(scene: &Scene, cases: &[Case]) {
    scene.sh("mkdir -p empty; ./service 1000000");
    for Case(steps, calls) in cases {
        let before = scene.calls_of("work");
        let said = scene
            .sh(&format!("arcsum run app/v1 --every 1h -- ./service 1 {steps} </dev/null"))
            .err;
        assert_eq!(scene.calls_of("work") - before, 1 + calls, "run {steps}: {said}");
        let said = said + &scene.attach_to_end(&format!("1 {steps}"), "1h");
        assert_eq!(scene.calls_of("work") - before, 2 * (1 + calls), "attach {steps}: {said}");
        assert_eq!(scene.findings("inexact_uploads"), 0, "{steps}: {said}");
    }
}

const ENDINGS: [Case; 6] = [
    Case("wait 20", 20),
    Case("wait clearenv block 20", 20),
    Case("wait fork 300 exit clearenv fork 300 exit 20", 620),
    Case("wait 20 dump 300 _exit", 320),
    Case("wait 20 dump reset 300 dump reset 4000 dump reset 4000", 8320),
    Case("wait idle threads dump reset threads", 8000),
];

#[test]
#[ignore = "needs hardware watchpoints"]
fn dumps_onto_other_runs_files_and_execs_lose_nothing() {
    for standard in ["-std=c11", "-std=gnu11"] {
        let scene = Scene::with_service(standard);
        assert_exact(&scene, &ENDINGS);
        assert_exact(&scene, &[Case("wait calls 20 exec", 20), Case("wait 20 vfork 300", 320)]);
    }
}

#[test]
#[ignore = "needs hardware watchpoints and root"]
fn a_process_may_change_its_user_or_its_root() {
    let cases =
        [Case("wait nobody 20", 20), Case("wait chroot 20 fork 300 exit nobody 4000", 4320)];
    assert_exact(&Scene::with_service(""), &cases);
}

#[test]
#[ignore = "needs hardware watchpoints"]
fn a_static_executable_needs_no_symbols() {
    let scene = Scene::with_service("");
    // GCC 12's `fork` crashes unless that function is linked.
    for link in ["-static", "-static -s", "-static-pie"] {
        scene.sh(&format!(
            "gcc -pthread {link} -Wl,-u,pthread_mutex_init service.o -lgcov -o service"
        ));
        assert_exact(&scene, &ENDINGS);
    }
}

#[test]
#[ignore = "needs hardware watchpoints"]
fn resets_and_plugins_between_two_readings_lose_nothing() {
    let scene = Scene::with_service("");
    scene.sh("./service load use use use");
    let said = scene.attach_to_end(
        "1 wait 20 reset 300 reset 300 load use unload load use use unload 4000",
        "1h",
    );
    assert_eq!([scene.calls_of("work"), scene.calls_of("plugged")], [4621, 3], "{said}");
    scene.sh("arcsum run app/v1 --every 50ms -- ./service 100 sleep 20 reset 200 kill || true");
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (4941, 0));
}

#[test]
#[ignore = "needs hardware watchpoints"]
fn more_libraries_than_watchpoints_may_share_an_object() {
    let scene = Scene::with_service("");
    scene.write(
        "each.c",
        "void plugged(void); __attribute__((constructor)) static void start(void) { plugged(); }
        __attribute__((destructor(200))) static void stop(void) { plugged(); }",
    );
    scene.sh(&format!(
        "for n in 1 2 3 4 5 6; do gcc -fPIC {INSTRUMENT} -c each.c -o each$n.o; gcc -shared -Wl,-Bsymbolic-functions each$n.o plugin.o -lgcov -o libeach$n.so; done
         gcc -pthread service.o -Wl,--no-as-needed $PWD/libeach*.so -lgcov -o service; arcsum register app/v1 .; ./service 1000"
    ));
    let said = scene.attach_to_end("1 wait 20 dump reset 300 reset 4000", "1h");
    assert_eq!([scene.calls_of("work"), scene.calls_of("plugged")], [4321, 12], "{said}");
    assert_eq!(scene.findings("inexact_uploads"), 0);
}

#[test]
#[ignore = "needs hardware watchpoints"]
fn a_later_attach_goes_on_from_the_memory_and_not_from_the_total() {
    let scene = Scene::with_service("");
    scene.sh("./service 1000000");
    let mut service = scene.start_service("", "1 wait 20 dump reset 300 wait 4000 wait");
    let script = format!("exec arcsum attach app/v1 --pid {}", service.pid);
    let mut attach = scene.command(&format!("{script} --every 1h")).spawn().unwrap();
    eventually("the first upload", || scene.calls_of("work") == 1);
    service.step();
    attach.kill().and_then(|()| attach.wait()).unwrap();
    eventually("it is let go", || service.tracer() == 0);
    service.step();
    scene.sh(&script);
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (4321, 0));
}

#[test]
fn without_watchpoints_a_loss_is_reported_and_what_is_written_still_counts() {
    let scene = Scene::with_service("");
    scene.write(
        "none.c",
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <errno.h>\n#include <sys/syscall.h>
        long syscall(long n, long a, long b, long c, long d, long e, long f) {
          if (n == SYS_perf_event_open) return errno = EACCES, -1;
          return ((long (*)(long, ...))dlsym(RTLD_NEXT, \"syscall\"))(n, a, b, c, d, e, f); }",
    );
    scene.sh("gcc -shared -fPIC none.c -ldl -o none.so; ./service 1000");
    let run = "LD_PRELOAD=$PWD/none.so arcsum run app/v1 --every 50ms -- ./service";
    scene.sh(&format!("{run} 1 sleep 20 dump reset fork 300 exit 4000 _exit"));
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (4321, 0));
    let ran = scene.sh(&format!("{run} 1 sleep clearenv 20"));
    assert_mentions(
        &ran.err,
        &["is lost", "hardware watchpoint", "Permission denied", "CAP_PERFMON"],
    );
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (4322, 1));
}

#[test]
#[ignore = "needs doctest"]
fn a_test_framework_that_takes_the_tracer_for_a_debugger_goes_on_after_a_failed_check() {
    let scene = Scene::new();
    scene.write(
        "test.cpp",
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>
        TEST_CASE(\"a\") { CHECK(1 == 2); CHECK(2 == 3); }",
    );
    scene.write("trap.c", "int main(void) { __asm__(\"int3\"); }");
    scene.sh("g++ --coverage test.cpp -o test; gcc trap.c -o trap; arcsum register app/v1 .");
    assert_eq!(
        scene.exits(1, "arcsum run app/v1 --live -- ./test").out,
        scene.exits(1, "./test").out
    );
    assert_eq!(scene.status()["runs"], 1);
    scene.exits(133, "arcsum run app/v1 --live -- ./trap; exit $?");
}

#[test]
#[ignore = "needs hardware watchpoints and liburing"]
fn threads_of_the_kernel_and_a_first_thread_that_ends_stop_no_reading() {
    let scene = Scene::new();
    scene.write("ring.c", "#include <liburing.h>\n#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>
        __attribute__((noipa)) void work(void) {}
        static void *with_ring(void *unused) {
          struct io_uring ring; struct io_uring_cqe *done;
          if (io_uring_queue_init(4, &ring, 0)) exit(1);
          io_uring_prep_fsync(io_uring_get_sqe(&ring), open(\"ring.c\", O_RDONLY), 0); io_uring_submit(&ring); io_uring_wait_cqe(&ring, &done);
          work(); dprintf(1, \"%d\\n\", getpid()); getchar(); return 0; }
        static void *last(void *unused) { usleep(100000); work(); dprintf(1, \"%d\\n\", getpid()); getchar(); work(); exit(0); }
        int main(void) { pthread_t t; pthread_create(&t, 0, with_ring, 0); pthread_join(t, 0); pthread_create(&t, 0, last, 0); pthread_exit(0); }");
    scene.sh(&format!("gcc -D_GNU_SOURCE -pthread {INSTRUMENT} ring.c -luring -o service; ./service </dev/null; arcsum register app/v1 ."));
    let mut service = scene.start_service("", "");
    let script = format!("arcsum attach app/v1 --pid {} --every 50ms", service.pid);
    let mut attach = scene.command(&script).spawn().unwrap();
    eventually("the first upload", || scene.calls_of("work") == 1);
    service.step();
    eventually("the second", || scene.calls_of("work") == 2);
    service.go_on();
    assert!(attach.wait().unwrap().success());
    assert_eq!((scene.calls_of("work"), scene.findings("inexact_uploads")), (3, 0));
}
