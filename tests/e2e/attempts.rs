//! The daemon decides which attempt at a test counts, and which completion of a partial upload.

use crate::support::*;

#[derive(Clone, Copy)]
struct Part {
    attempt: &'static str,
    number: u32,
    outcome: &'static str,
}

fn parts(attempt: &'static str, outcomes: &[&'static str]) -> Vec<Part> {
    (1..).zip(outcomes).map(|(number, outcome)| Part { attempt, number, outcome }).collect()
}

/// Each attempt has another run's files. The label `sent` tells the parts apart.
fn send(scene: &Scene, test: &str, Part { attempt, number, outcome }: Part) -> Answer {
    let id = if number == 1 { test.into() } else { format!("{test}%2B{number}") };
    let route = format!(
        "/uploads?id={id}&attempt_of={test}&attempt={attempt}&part={number}&outcome={outcome}\
         &label=test={test}&label=sent={attempt}{number}"
    );
    scene.post(&route, &run(1 + usize::from(attempt.as_bytes()[0] - b'a')))
}

fn counted(scene: &Scene, test: &str) -> Vec<String> {
    let mut uploads = scene.uploads();
    uploads.retain(|upload| upload["labels"]["test"] == test && upload["status"] == "counted");
    let mut sent: Vec<String> =
        uploads.iter().map(|upload| upload["labels"]["sent"].as_str().unwrap().into()).collect();
    sent.sort();
    sent
}

#[test]
fn parts_in_any_order_and_sent_twice_give_one_whole_attempt() {
    let (mut scene, mut random) = (Scene::registered(), fastrand::Rng::with_seed(20));
    let mut all_parts = 0;
    for round in 0..40 {
        let mut arrivals = Vec::new();
        for attempt in ["a", "b", "c"] {
            let mut outcomes = vec!["running"; random.usize(..3)];
            outcomes.push(["passed", "failed", "killed", "running"][random.usize(..4)]);
            arrivals.extend(parts(attempt, &outcomes));
        }
        random.shuffle(&mut arrivals);
        let test = format!("t{round}");
        for (arrived, &part) in arrivals.iter().enumerate() {
            for part in [part, arrivals[random.usize(..=arrived)]] {
                let answer = send(&scene, &test, part);
                assert!([200, 201, 409].contains(&answer.status), "{}", answer.status);
            }
            if random.u8(..40) == 0 {
                scene.start("");
            }
        }
        let winner = arrivals.iter().find(|part| part.outcome == "passed").unwrap_or(&arrivals[0]);
        let its_parts = arrivals.iter().filter(|part| part.attempt == winner.attempt).count();
        let expected: Vec<_> = (1..=its_parts).map(|n| format!("{}{n}", winner.attempt)).collect();
        assert_eq!(counted(&scene, &test), expected, "round {round}");
        all_parts += its_parts;
    }
    assert_eq!(scene.status()["uploads"], all_parts);
    assert!(scene.findings("refused_uploads") == 0);
    scene.sh("arcsum verify app/v1");
}

#[test]
fn a_tests_id_names_the_attempt_that_counts_and_a_dropped_one_is_replaced() {
    let scene = Scene::registered();
    for part in [parts("a", &["running", "failed"]), parts("b", &["passed"])].concat() {
        send(&scene, "t", part).is(201);
    }
    assert_eq!(scene.profile(""), scene.profile_of(&[2]));
    assert_eq!(scene.get("/uploads/t").is(200)["status"], "replaced");
    assert_mentions(&scene.exits(1, "arcsum restore app/v1 t+2").err, &["another attempt counts"]);
    scene.sh("arcsum restore app/v1 t; arcsum restore app/v1 --label test=t");
    assert_eq!(counted(&scene, "t"), ["b1"]);

    send(&scene, "t", parts("c", &["passed"])[0]).is(409);
    scene.sh("arcsum drop app/v1 t");
    send(&scene, "t", parts("d", &["failed"])[0]).is(409);
    assert!(counted(&scene, "t").is_empty());
    send(&scene, "t", parts("c", &["passed"])[0]).is(201);
    scene.sh("arcsum restore app/v1 --label test=t");
    assert_eq!(scene.profile(""), scene.profile_of(&[3]));
}

#[test]
fn an_earlier_clients_attempt_is_known_by_its_ids_and_labels() {
    let scene = Scene::registered();
    let untyped = |id: &str, exit: &str, number| {
        let route = format!("/uploads?id={id}&label=exit={exit}&label=test=t&label=sent=old");
        scene.post(&route, &run(number))
    };
    untyped("t", "running", 1).is(201);
    untyped("t%2B2", "1", 1).is(201);
    untyped("t", "0", 3).is(409);
    send(&scene, "t", parts("b", &["passed"])[0]).is(201);
    untyped("t%2B3", "1", 1).is(409);
    assert_eq!(counted(&scene, "t"), ["b1"]);
    assert!(scene.findings("refused_uploads") == 0);

    // The daemon was upgraded between two parts.
    let first = "/uploads?id=u&label=exit=running&label=attempt=a&label=test=u&label=sent=a1";
    scene.post(first, &run(1)).is(201);
    let [first, second] = parts("a", &["running", "passed"])[..] else { unreachable!() };
    send(&scene, "u", first).is(200);
    send(&scene, "u", second).is(201);
    assert_eq!(counted(&scene, "u"), ["a1", "a2"]);
}

#[test]
fn a_loss_or_an_attempts_end_needs_no_file() {
    let scene = Scene::registered();
    send(&scene, "t", parts("a", &["failed"])[0]).is(201);
    send(&scene, "t", parts("b", &["running"])[0]).is(201);
    let last = "/uploads?id=t%2B2&attempt_of=t&attempt=b&part=2&outcome=passed";
    scene.post(last, &Files::new()).is(201);
    scene.post("/uploads", &Files::new()).is(422);
    scene.post("/uploads?lost=true", &Files::new()).is(201);
    assert_eq!(scene.profile(""), scene.profile_of(&[2]));
    assert_mentions(&scene.sh("arcsum status app/v1").out, &["some counts were lost in 1 upload"]);
    assert_eq!(scene.uploads().last().unwrap()["labels"]["inexact"], "true");
    scene.sh("arcsum verify app/v1; arcsum compact app/v1");
    assert_eq!(scene.profile(""), scene.profile_of(&[2]));
}

/// Two objects of one name, and an upload `p` that left the one in `a/` out.
fn with_partial_upload() -> Scene {
    let scene = Scene::new();
    scene.write("a/util.c", "void work(void) {}");
    scene.write("b/util.c", "void work(void); int main(void) { work(); }");
    scene.sh(
        "for d in a b; do gcc --coverage -c $d/util.c -o $d/util.o; done; gcc --coverage ?/util.o
         arcsum register app/v1 .; ./a.out; mkdir whole cut; cp --parents ?/util.gcda whole; cp -r whole/* cut
         truncate -s 30 cut/a/util.gcda; arcsum push app/v1 cut --partial --id p",
    );
    scene
}

#[test]
fn a_completion_must_be_of_the_object_that_was_left_out() {
    let scene = with_partial_upload();
    let namesake = scene.exits(1, "arcsum push app/v1 whole/b --label completes=p");
    assert_mentions(&namesake.err, &["not the files", "a/util.gcda"]);
    scene.post("/uploads?completes=p", &scene.data_in("whole/a")).is(201);
    assert!(scene.findings("files_left_out") == 0);
    assert_eq!((scene.calls_of("work"), scene.calls_of("main")), (1, 1));
    assert_eq!(scene.status()["runs"], 1);
}

#[test]
fn a_restore_that_would_complete_an_upload_twice_is_refused() {
    let scene = with_partial_upload();
    let complete = "arcsum push app/v1 --label completes=p";
    scene.sh(&format!(
        "{complete} whole/a --id c1; arcsum drop app/v1 c1; {complete} whole/a --id c2"
    ));
    assert_mentions(&scene.exits(1, "arcsum restore app/v1 c1").err, &["drop c2 first"]);
    scene.sh("arcsum drop app/v1 c2");
    scene.exits(1, "arcsum restore app/v1 --label completes=p");
    scene.sh("arcsum restore app/v1 c1; arcsum drop app/v1 p; arcsum restore app/v1 p");
    assert_eq!(scene.calls_of("work"), 1);

    scene.sh(&format!("arcsum drop app/v1 p c1; {complete} whole --id again"));
    assert_mentions(&scene.exits(1, "arcsum restore app/v1 p").err, &["drop again first"]);
    assert_eq!((scene.calls_of("work"), scene.calls_of("main")), (1, 1));
}
