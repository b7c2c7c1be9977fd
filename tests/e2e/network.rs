//! The client among proxies, certificates and connections that break or stall.

use std::io::Read;
use std::time::Duration;

use crate::support::*;

const NO_BUILDS: &str = r#"{"builds":[],"out_of_service":[],"next_cursor":null}"#;

/// Names under `localhost` are loopback without a name server, and yet go through a proxy.
#[test]
fn proxies_are_chosen_as_curl_chooses_them() {
    let scene = Scene::serving("--no-auth");
    let proxy = Mock::answering(response("200 OK", NO_BUILDS));
    let url = scene.url.replace("127.0.0.1", "profiles.corp.localhost");
    let requests_with = |variables: &str| {
        let before = proxy.requests().len();
        scene.sh(&format!(
            "{} arcsum status --server {url}",
            variables.replace("PROXY_URL", &proxy.address.to_string())
        ));
        proxy.requests().split_off(before)
    };
    assert_eq!(requests_with("http_proxy=PROXY_URL"), [format!("GET {url}/v1/builds HTTP/1.1")]);
    assert_eq!(requests_with("ALL_PROXY=http://PROXY_URL no_proxy=orp.localhost").len(), 1);
    for direct in
        ["HTTPS_PROXY=PROXY_URL", "http_proxy=PROXY_URL no_proxy='other.localhost, corp.localhost'"]
    {
        assert_eq!(requests_with(direct), [""; 0], "{direct}");
    }
    scene.sh(&format!("http_proxy={} arcsum status", proxy.address));
    assert_eq!(proxy.requests().len(), 2, "the daemon's own address goes past the proxy");

    let proxy = Mock::answering(response("407 Proxy Authentication Required", ""));
    let refused = scene.exits(
        1,
        &format!("https_proxy={} arcsum status --server https://profiles.localhost", proxy.address),
    );
    assert_mentions(&refused.err, &["the proxy answered 407"]);
    assert_eq!(proxy.requests(), ["CONNECT profiles.localhost:443 HTTP/1.1"]);
}

#[test]
fn a_redirect_is_reported_with_its_target() {
    let moved = "301 Moved Permanently\r\nLocation: https://profiles.localhost/v1/builds";
    let server = Mock::answering(response(moved, ""));
    let ran =
        Scene::without_daemon().exits(1, &format!("arcsum status --server {}", server.address));
    assert_mentions(&ran.err, &["301", "https://profiles.localhost/v1/builds"]);
}

#[test]
fn the_timeout_ends_a_stall_but_not_a_transfer_that_moves() {
    let scene = Scene::without_daemon();
    let stalling = Mock::serving(|mut request| {
        request.send(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{");
        let _ = request.stream.read_to_end(&mut Vec::new());
    });
    let ran = scene.exits(
        75,
        &format!("arcsum status --timeout 1s --retries 0 --server {}", stalling.address),
    );
    assert_mentions(&ran.err, &["nothing has moved for 1s"]);

    let slow = Mock::serving(|mut request| {
        request.send(b"HTTP/1.1 100 Continue\r\n\r\n");
        for _ in 0..request.length / 50_000 {
            request.stream.read_exact(&mut [0; 50_000]).unwrap();
            std::thread::sleep(Duration::from_millis(60));
        }
        request.send(&response("201 Created", r#"{"build":"app/v1"}"#));
    });
    scene.write("large", vec![0; 5_000_000]);
    scene.sh(&format!("arcsum import large --timeout 3s --retries 0 --server {}", slow.address));
}

#[test]
fn an_export_that_breaks_off_is_no_backup() {
    let scene = Scene::registered();
    scene.post("/uploads", &run(1)).is(201);
    let whole = scene.get("/export").body;
    let size = bytesize::ByteSize(whole.len() as u64);
    assert_mentions(&scene.sh("arcsum export app/v1 -o whole").out, &[&format!("exported {size}")]);
    assert_eq!(std::fs::read(scene.path("whole")).unwrap(), whole);
    // HTTP/1.0 has no way to say that a body was cut short.
    for length in [0, whole.len() / 5, whole.len() - 1] {
        let proxy = Mock::answering([b"HTTP/1.0 200 OK\r\n\r\n", &whole[..length]].concat());
        for output in ["-o cut", ">piped"] {
            let ran = scene
                .exits(1, &format!("arcsum export app/v1 --server {} {output}", proxy.address));
            assert_mentions(&ran.err, &["no backup", "cut short"]);
        }
        assert!(!scene.path("cut").exists());
    }
    assert_mentions(&scene.exits(1, "arcsum export app/v1 >/dev/full").err, &["No space left"]);
}

#[test]
fn an_import_is_tried_again_from_its_start() {
    let scene = Scene::without_daemon();
    scene.write("backup", "the export");
    let server = Mock::serving(|mut request| {
        let is_whole = request.read_body() == b"the export";
        match request.number % 2 {
            1 if is_whole => request.send(&response("201 Created", r#"{"build":"app/v1"}"#)),
            _ => request.send(&response("502 Bad Gateway", "")),
        }
    });
    scene.sh(&format!(
        "export ARCSUM_SERVER={}; arcsum import backup; arcsum import - <backup",
        server.address
    ));
    assert_eq!(server.requests().len(), 4);

    let scene = Scene::registered();
    scene.sh("arcsum export app/v1 | arcsum import - --as app/copy; arcsum status app/copy");
}

#[test]
fn names_and_ids_cannot_steer_the_terminal() {
    let scene = Scene::registered();
    let ran = scene.sh(
        r#"odd=$(printf 'a\e[2J\nb'); id=$(printf 'x\xe2\x80\xaey\xe2\x80\x8fz')
        arcsum merge $SET/runs/1 --into "$odd"; arcsum export app/v1 -o "$odd.arcsum"
        arcsum push app/v1 $SET/runs/1 --id "$id"; arcsum drop app/v1 "$id"; arcsum restore app/v1 "$id""#,
    );
    assert!(
        ran.out.lines().count() == 5
            && ran.out.lines().all(|line| line.bytes().all(|byte| (b' '..=b'~').contains(&byte))),
        "{}",
        ran.out
    );
}

#[test]
fn a_daemon_that_is_away_behind_a_proxy_does_not_fail_a_test() {
    let scene = Scene::built();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut servers = vec![format!("HTTPS://{}", listener.local_addr().unwrap())];
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for status in ["500 Internal Server Error", "522 Connection Timed Out"] {
        servers.push(format!(
            "http://user:secret@{}",
            Mock::answering(response(status, "<html>")).address
        ));
    }
    for server in servers {
        let ran = scene
            .sh(&format!("arcsum run app/v1 --retries 0 --server {server} -- build/alpha 1 3"));
        assert!(ran.err.contains("waits in") && !ran.err.contains("secret"), "{}", ran.err);
    }
    scene.exits(1, "grep -r secret spool");
}
