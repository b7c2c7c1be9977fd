//! Work beyond the budget waits or gets a 503, for the client or the build at fault alone.
//! `cargo bench -p arcsum -- overload` does the same at full size, under a real limit.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

const WIDE: &str = "/v1/builds/app/wide";

/// With a build whose profile, as a tar, is more than a socket's buffers take.
pub(crate) fn with_wide_build(options: &str) -> Scene {
    let scene = Scene::serving(options).register();
    let copies = |files: Files| -> Files {
        let copy = |number| renamed(files.clone(), |name| format!("{number}/{name}"));
        (0..1500).flat_map(copy).collect()
    };
    scene.daemon().post(&format!("{WIDE}/notes"), &tar(&copies(fixture("notes")))).is(201);
    scene.daemon().post(&format!("{WIDE}/uploads?label=host=a"), &tar(&copies(run(1)))).is(201);
    scene
}

fn assert_others_are_served(scene: &Scene) {
    for route in ["/healthz", "/readyz", "/metrics"] {
        scene.daemon().get(route).is(200);
    }
    scene.post("/uploads", &run(1)).is(201);
    assert_eq!(scene.profile("").len(), run(1).len());
}

#[test]
fn a_declared_length_takes_nothing_and_large_bodies_leave_room_for_small_ones() {
    let scene = Scene::serving("--max-memory 16MiB").register();
    let mut hogs: Vec<_> =
        (0..3).map(|_| scene.daemon().begin("POST", &format!("{B}/uploads"), 10 << 20)).collect();
    assert_others_are_served(&scene);
    for hog in &mut hogs {
        // The daemon may have refused it part way.
        let _ = hog.write_all(&vec![0; 9 << 20]);
    }
    let answered =
        |hog: &&TcpStream| hog.set_nonblocking(true).and_then(|()| hog.peek(&mut [0])).is_ok();
    eventually("two are refused", || hogs.iter().filter(answered).count() >= 2);
    hogs.iter().filter(answered).for_each(|hog| assert_mentions(&status_line(hog), &["503"]));
    assert_others_are_served(&scene);
    drop(hogs);
    eventually("all is given back", || scene.daemon().metric("bytes_in_flight") == 0);

    let too_large = scene
        .daemon()
        .post(&format!("{B}/uploads"), &zstd::encode_all(&vec![1; 13 << 20][..], 1).unwrap());
    assert_mentions(&too_large.fails(413, "limit_exceeded").to_string(), &["--max-memory"]);
}

#[test]
fn more_pulls_than_fit_wait_their_turn_and_builds_make_way_for_each_other() {
    let scene = with_wide_build("--max-memory 128MiB");
    scene.sh("arcsum export app/wide >export; for copy in 1 2 3 4; do arcsum import export --as app/copy$copy; done");
    let whole = scene.daemon().get(&format!("{WIDE}/profile.tar")).body;
    std::thread::scope(|scope| {
        for number in 0..12 {
            let (scene, whole) = (&scene, &whole);
            let route = format!("{WIDE}/profile.tar?not_label=host={}", number % 6);
            scope.spawn(move || assert!(scene.daemon().get(&route).body == *whole));
        }
    });
    for copy in 1..=4 {
        let pulled = scene.daemon().get(&format!("/v1/builds/app/copy{copy}/profile.tar"));
        assert!(
            pulled.body == whole,
            "{}: {:.300}",
            scene.daemon().metric("memory_used_bytes"),
            pulled.text()
        );
    }
    assert!(scene.daemon().metric("loaded_builds") < 6);
}

#[test]
fn a_carried_pull_fits_beside_a_build_that_takes_a_quarter_of_the_budget() {
    let roomy = with_wide_build("");
    let loaded = roomy.daemon().metric("memory_used_bytes");
    let tight = with_wide_build(&format!("--max-memory {}", 4 * loaded));
    let route = format!("{WIDE}/profile.tar?for=app/wide");
    let pulled = tight.daemon().get(&route);
    pulled.is(200);
    assert!(pulled.body == roomy.daemon().get(&route).body);
}

#[test]
fn clients_that_stop_reading_hold_no_threads_and_are_let_go() {
    let scene = with_wide_build("--body-timeout 2s --unload-after 1s");
    let before = scene.daemon().threads();
    let routes = (0..40).map(|_| "export").chain(["profile.tar?with_notes=true"; 4]);
    let stalled: Vec<_> =
        routes.map(|route| scene.daemon().begin("GET", &format!("{WIDE}/{route}"), 0)).collect();
    for stream in &stalled {
        stream.peek(&mut [0]).unwrap();
    }
    assert_others_are_served(&scene);
    assert!(scene.daemon().threads() < before + 20);
    eventually("their memory is given back", || scene.daemon().metric("memory_used_bytes") == 0);
}

#[test]
fn exports_of_a_large_record_stay_within_the_budget() {
    let scene = Scene::serving("--max-memory 96MiB --body-timeout 3s").register();
    // Notes are stored as they came, and a random name does not compress.
    let name = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(1..)).take(8 << 20));
    let notes = CraftedNotes { function: &name, ..CraftedNotes::default() }.bytes();
    scene.daemon().post(&format!("{B}/notes?path=large.gcno"), &notes).is(201);
    let stalled: Vec<_> =
        (0..30).map(|_| scene.daemon().begin("GET", &format!("{B}/export"), 0)).collect();
    for stream in &stalled {
        stream.peek(&mut [0]).unwrap();
        assert!(scene.daemon().metric("memory_used_bytes") <= 96 << 20);
    }
}

#[test]
fn one_notes_file_keeps_no_others_and_one_archive_is_kept_at_a_time() {
    let scene = with_wide_build("");
    let get = |route: &str| scene.daemon().get(&format!("{WIDE}/{route}")).body;
    let used = || scene.daemon().metric("memory_used_bytes") as usize;
    get("profile/7/alpha.gcda");
    let (before, all_notes) =
        (used(), 1500 * fixture("notes").values().map(Vec::len).sum::<usize>());
    assert_eq!(get("profile/7/alpha.gcno"), fixture("notes")["alpha.gcno"]);
    eventually("the notes are let go", || used() < before + all_notes / 4);
    let size = get("profile.tar").len();
    get("profile.tar.zst");
    eventually("the tar is let go", || used() < before + size / 2);
}

#[test]
fn idle_connections_give_way_when_files_run_out() {
    let mut scene = Scene::without_daemon();
    scene.start_after("ulimit -n 256", "");
    let scene = scene.register();
    let idle: Vec<_> =
        (0..300).map(|_| TcpStream::connect(scene.daemon().address()).unwrap()).collect();
    assert_others_are_served(&scene);
    assert_eq!(status_line(&idle[0]), "");
    write!(&idle[299], "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert_mentions(&status_line(&idle[299]), &["200"]);
}

#[test]
fn half_a_head_is_let_go_but_neither_an_idle_connection_nor_a_half_closed_one() {
    let scene = Scene::serving("--body-timeout 200ms").register();
    let mut idle = scene.daemon().begin("GET", "/healthz", 0);
    assert_mentions(&status_line(&idle), &["200"]);
    for _ in 0..3 {
        let mut half = TcpStream::connect(scene.daemon().address()).unwrap();
        half.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
        assert_eq!(half.read(&mut [0]).unwrap(), 0);
    }
    write!(idle, "GET {B} HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .and_then(|()| idle.shutdown(Shutdown::Write))
        .unwrap();
    assert_mentions(&status_line(&idle), &["200"]);
}

#[test]
fn the_default_budget_follows_the_limit_on_the_process() {
    let mut scene = Scene::without_daemon();
    scene.start_after("ulimit -d 1048576", "");
    assert_eq!(scene.daemon().metric("memory_limit_bytes"), 512 << 20);
}
