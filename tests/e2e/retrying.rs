//! `run --id`: one attempt at a test counts, whatever becomes of the others.

use crate::support::*;

fn assert_is_clean(scene: &Scene) {
    let findings = [scene.findings("refused_uploads"), scene.findings("inexact_uploads")];
    assert_eq!((findings, scene.spooled()), ([0, 0], Vec::new()));
}

#[test]
fn a_passing_retry_replaces_a_failed_attempt_from_another_machine() {
    for options in ["--live", "--every 50ms"] {
        let scene = Scene::with_service("");
        let run = |spool: &str, steps: &str| {
            scene.sh(&format!(
                "arcsum run app/v1 --id t --spool {spool} {options} -- {steps} || true"
            ));
            scene.calls_of("work")
        };
        assert_eq!(run("a", "./service 1 sleep 2 kill"), 3);
        assert_eq!(run("b", "./service 4 sleep 4 kill"), 3);
        // With an interval, its last part has no counts.
        assert_eq!(run("c", "sh -c './service 10 sleep 20; sleep 0.3'"), 30);
        assert_eq!(run("d", "./service 100 sleep 200"), 30);
        assert_is_clean(&scene);
    }
}

#[test]
fn no_part_of_a_killed_retry_counts_beside_the_attempt_that_passed() {
    let scene = Scene::with_service("");
    scene.sh("arcsum run app/v1 --id t -- ./service 30");
    let away = "arcsum run app/v1 --id t --every 50ms --retries 0 --server 127.0.0.1:0 --";
    let mut service = scene.start_service(away, "10 sleep 10 sleep wait 10");
    scene.sh(&format!("kill -KILL {}", service.launcher()));
    service.go_on();
    eventually("the spool is sent", || {
        scene.sh("arcsum spool send || true");
        scene.spooled().is_empty()
    });
    assert_eq!(scene.calls_of("work"), 30);
    assert_is_clean(&scene);
}

#[test]
fn the_rest_of_an_upload_completes_it_and_is_no_second_run() {
    let scene = Scene::with_service("");
    scene.sh("mkdir late; mv plugin.gcno late; arcsum delete app/v1; arcsum register app/v1 service.gcno");
    let refused = scene.exits(1, "arcsum run app/v1 --id t -- ./service 5 load use");
    assert_mentions(&refused.err, &["arcsum spool send -- t", "--partial"]);
    scene.sh("arcsum spool send --partial t; arcsum register app/v1 late; arcsum spool send");
    assert_eq!([scene.calls_of("work"), scene.calls_of("plugged")], [5, 1]);
    assert_eq!(scene.uploads()[1]["labels"]["completes"], "t");
    assert_eq!((scene.status()["runs"].as_u64(), scene.findings("files_left_out")), (Some(1), 0));
    assert_is_clean(&scene);
}

#[test]
fn an_earlier_daemon_is_told_the_attempt_in_a_label() {
    let scene = Scene::with_service("");
    let unknown = r#"{"title":"","status":400,"code":"bad_request","detail":"this route has no parameter \"attempt\"","hint":"","files":[]}"#;
    let daemon = Mock::answering(response("400 Bad Request", unknown));
    scene.exits(1, &format!("arcsum run app/v1 --id t --server {} -- ./service 5", daemon.address));
    let [typed, labelled] = &daemon.requests()[..] else { panic!("{:?}", daemon.requests()) };
    assert_mentions(typed, &["&attempt=", "outcome=passed"]);
    assert!(labelled.contains("label=attempt") && !labelled.contains("outcome"), "{labelled}");
}
