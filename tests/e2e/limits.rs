//! Beyond a limit comes a quick, clear refusal, and the daemon carries on.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::*;

/// Sends the head of an upload, and none of its body.
fn begin_upload(scene: &Scene, length: usize) -> TcpStream {
    scene.daemon().begin("POST", &format!("{B}/uploads"), length)
}

#[test]
fn each_limit_names_its_setting() {
    let options = "--max-body 20KB --max-unpacked 30KB --max-files 4 --max-counters 500 --max-labels 2 --max-label-length 20 --max-path-length 40";
    let scene = Scene::serving(options).register();
    let padded =
        |size| run(1).into_iter().chain([("log".to_owned(), vec![0; size])]).collect::<Files>();
    let five: Files =
        (0..5).map(|number| (format!("{number}.gcda"), run(1)["alpha.gcda"].clone())).collect();
    let cases = [
        ("max-body", "", tar(&padded(3_000_000))),
        ("max-unpacked", "", zstd::encode_all(&tar(&padded(40_000))[..], 1).unwrap()),
        ("max-files", "", tar(&five)),
        ("max-counters", "", tar(&with_ior_counters(run(1), 500))),
        ("max-labels", "?label=a=1&label=b=2&label=c=3", tar(&run(1))),
        ("max-label-length", "?label=a=12345678901234567890", tar(&run(1))),
        ("max-path-length", "", tar(&renamed(run(1), |name| format!("{}/{name}", "d".repeat(40))))),
    ];
    for (setting, query, body) in cases {
        assert_mentions(
            &scene
                .daemon()
                .post(&format!("{B}/uploads{query}"), &body)
                .fails(413, "limit_exceeded")
                .to_string(),
            &[setting],
        );
    }
    assert_mentions(&status_line(&begin_upload(&scene, 1 << 40)), &["413"]);
    scene.post("/uploads", &run(1)).is(201);
}

#[test]
fn register_sends_notes_in_batches_that_fit() {
    let scene = Scene::serving("--max-files 2");
    (0..4).for_each(|copy| scene.lay(&format!("build/{copy}"), &fixture("notes")));
    let done = scene.sh("arcsum register app/v1 build --json").json();
    assert_eq!([&done["objects"], &done["added"]], [12, 12]);
}

#[test]
fn a_body_that_stalls_or_trickles_gets_408() {
    let scene = Scene::serving("--body-timeout 300ms").register();
    assert_mentions(&status_line(&begin_upload(&scene, 1000)), &["408"]);
    let mut trickle = begin_upload(&scene, 100_000);
    trickle.set_nonblocking(true).unwrap();
    eventually("the trickle is answered", || {
        trickle.write(b"x").is_err() || trickle.peek(&mut [0]).is_ok()
    });
    assert_mentions(&status_line(&trickle), &["408"]);
}

#[test]
fn too_many_bytes_in_flight_give_503_which_the_client_waits_out() {
    let scene = Scene::serving("--max-in-flight 50KB").register();
    let mut hog = begin_upload(&scene, 49_900);
    hog.write_all(&[0; 49_899]).unwrap();
    eventually("the bytes are reserved", || {
        scene.daemon().get("/metrics").text().contains("arcsum_bytes_in_flight 49")
    });
    let busy = scene.post("/uploads", &run(1));
    busy.fails(503, "busy");
    assert_eq!(busy.header("retry-after"), "1");

    let mut push = scene
        .command("arcsum push app/v1 $SET/runs/1 2>&1")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(push.stdout.take().unwrap()).lines();
    assert_mentions(&lines.next().unwrap().unwrap(), &["trying again in 1.0 s"]);
    drop(hog);
    assert!(push.wait().unwrap().success() && scene.status()["runs"] == 1);
}

#[test]
fn bombs_are_refused_under_a_1_gib_memory_cap() {
    let mut scene = Scene::without_daemon();
    scene.start_after("ulimit -d 1048576", "");
    let scene = scene.register();
    let mut header = tar::Header::new_gnu();
    header.set_path("bomb.gcda").unwrap();
    header.set_size(6 << 30);
    header.set_cksum();
    let zeros = zstd::bulk::compress(&vec![0; 64 << 20], 1).unwrap().repeat(96);
    let bomb = [zstd::bulk::compress(header.as_bytes(), 1).unwrap(), zeros].concat();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| {
            drop(scope.spawn(|| {
                scene.daemon().post(&format!("{B}/uploads"), &bomb).fails(413, "limit_exceeded")
            }))
        });
    });
    let mut long_window = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long_window.window_log(27).and_then(|()| long_window.write_all(&vec![0; 200 << 20])).unwrap();
    let greedy = long_window.finish().unwrap().repeat(30);
    std::thread::scope(|scope| {
        let is_refused = || {
            assert!(matches!(
                scene.daemon().post(&format!("{B}/uploads"), &greedy).status,
                413 | 503
            ))
        };
        (0..12).for_each(|_| drop(scope.spawn(is_refused)));
    });
    scene.post("/uploads", &with_ior_counters(run(1), 1 << 28)).fails(413, "limit_exceeded");
    // Just within the limit, zeros are taken, and still cost nothing.
    let sparse = with_ior_counters(run(1), 100_000_000);
    scene.post("/uploads", &sparse).is(201);
    assert_eq!(scene.profile(""), sparse);
}
