//! A server that executes another build's binary, or puts itself in the background.

use crate::support::*;

/// `./service … upgrade …` does the steps after `upgrade` as `next/service`.
fn with_next_build() -> Scene {
    let scene = Scene::with_service("");
    scene.sh(&format!(
        "mkdir next; cd next; gcc -O2 -pthread {INSTRUMENT} -frandom-seed=2 -c $SRC/service.c
         gcc -pthread service.o -lgcov -ldl -o service"
    ));
    scene
}

#[test]
fn each_build_gets_its_own_counts_and_no_others() {
    let scene = with_next_build();
    scene.sh("arcsum register app/v2 next");
    let calls = || [scene.calls_of("work"), scene.calls_in("app/v2", "work")];
    scene.sh("arcsum run app/v1 --live -- ./service 100 upgrade 20");
    assert_eq!(calls(), [100, 20]);
    scene.sh("arcsum run app/v1 --id t --every 50ms -- ./service 100 sleep 1 upgrade 20 sleep 2");
    assert_eq!(calls(), [201, 42]);
    scene.attach_to_end("100 wait 1 upgrade 20 sleep 2", "50ms");
    assert_eq!(calls(), [302, 64]);
    assert_eq!([scene.findings("refused_uploads"), scene.findings("inexact_uploads")], [0, 0]);
}

#[test]
fn a_build_that_is_not_registered_yet_holds_up_no_other() {
    for id in ["--id t", ""] {
        let scene = with_next_build();
        let ran =
            scene.exits(1, &format!("arcsum run app/v1 {id} --live -- ./service 100 upgrade 20"));
        assert_mentions(&ran.err, &["arcsum spool send -- ", "+other"]);
        assert_eq!([scene.calls_of("work"), scene.findings("refused_uploads") as u64], [100, 1]);
        let sent = scene.sh("arcsum register app/v2 next; arcsum spool send");
        assert_mentions(&sent.out, &["app/v2: added"]);
        assert_eq!([scene.calls_of("work"), scene.calls_in("app/v2", "work")], [100, 20]);
        assert!(scene.spooled().is_empty() && scene.findings("refused_uploads") == 0);
    }
}

#[test]
fn a_server_in_the_background_is_uploaded_at_its_interval_and_at_its_end() {
    let scene = Scene::with_service("");
    let launcher = "arcsum run app/v1 --every 100ms --";
    let mut service = scene.start_service(launcher, "100 daemon wait 20 wait 3");
    assert!(service.wait().success());
    for calls in [100, 120, 123] {
        eventually("an upload", || scene.calls_of("work") == calls);
        if calls < 123 {
            service.go_on();
        }
    }
    eventually("the job ends", || scene.spooled().is_empty());
}
