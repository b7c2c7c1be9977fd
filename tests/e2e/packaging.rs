//! However files are named or packed, the profile is that of a clean upload.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn form(parts: &Files) -> Vec<u8> {
    let head = |name| {
        format!("--xyz\r\nContent-Disposition: form-data; name=\"f\"; filename=\"{name}\"\r\n\r\n")
            .into_bytes()
    };
    parts
        .iter()
        .flat_map(|(name, bytes)| [head(name), bytes.clone(), b"\r\n".to_vec()])
        .chain([b"--xyz--\r\n".to_vec()])
        .flatten()
        .collect()
}

/// Each way of sending run 2 must add exactly run 2.
fn assert_each_adds_the_run(scene: &Scene, ways: usize, mut send: impl FnMut(usize)) {
    for way in 0..ways {
        scene.daemon().request("DELETE", B, &[], &[]).is(200);
        scene.post("/notes", &fixture("notes")).is(201);
        send(way);
        assert!(scene.profile("") == run(2), "way {way}");
    }
}

#[test]
fn names_are_only_hints() {
    let scene = Scene::registered();
    let names = [
        "deep/prefix/tmp/{}",
        "prof/#tmp#w#^#obj#{}",
        "/abs/olute/{}",
        r"C:\Users\CI\Build\{}",
        "with space/{}",
        "../../up/{}",
        "renamed-{}",
    ];
    assert_each_adds_the_run(&scene, names.len() + 1, |way| {
        let rename = |name: &str| {
            names.get(way).map_or(name.to_uppercase(), |pattern| pattern.replace("{}", name))
        };
        scene.write("sent.tar", tar(&renamed(run(2), rename)));
        scene.sh("arcsum push app/v1 sent.tar --id a");
        scene.daemon().request("DELETE", &format!("{B}/uploads/a"), &[], &[]).is(200);
        scene.post("/uploads", &renamed(run(2), rename)).is(201);
    });
}

#[test]
fn the_type_of_a_body_is_told_from_its_bytes() {
    let scene = Scene::registered();
    let plain = tar(&run(2));
    let files: Vec<_> = run(2)
        .into_iter()
        .map(|(name, bytes)| arcsum_api::File {
            path: arcsum_api::FilePath::new(name),
            bytes: bytes.into(),
        })
        .collect();
    let mut with_log = run(2);
    with_log.insert("test.log".into(), b"all passed".to_vec());
    let halves: Vec<_> = run(2).into_iter().flat_map(|file| tar(&Files::from([file]))).collect();
    let bodies = [
        ("identity", gzip(&plain)),
        ("zstd", zstd::encode_all(&plain[..], 3).unwrap()),
        ("gzip", gzip(&gzip(&plain))),
        ("identity", arcsum_api::pack(&files, arcsum_api::ArchiveFormat::Zip).unwrap()),
        ("identity", form(&with_log)),
        ("gzip", gzip(&form(&Files::from([("run.tgz".into(), gzip(&plain))])))),
        ("identity", halves),
    ];
    assert_each_adds_the_run(&scene, bodies.len(), |way| {
        let headers = [
            ("content-type", "application/x-www-form-urlencoded"),
            ("content-encoding", bodies[way].0),
        ];
        scene.daemon().request("POST", &format!("{B}/uploads"), &headers, &bodies[way].1).is(201);
    });
    assert_each_adds_the_run(&scene, 1, |_| {
        run(2)
            .values()
            .for_each(|bare| drop(scene.daemon().post(&format!("{B}/uploads"), bare).is(201)))
    });
    scene
        .daemon()
        .request("POST", &format!("{B}/uploads"), &[("content-encoding", "br")], &plain)
        .fails(415, "unsupported_encoding");
}

#[test]
fn a_chunked_body_is_taken() {
    let scene = Scene::registered();
    let mut stream = TcpStream::connect(scene.daemon().address()).unwrap();
    write!(stream, "POST {B}/uploads HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n").unwrap();
    for chunk in tar(&run(2)).chunks(700).chain([&[][..]]) {
        stream
            .write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
            .unwrap();
    }
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 201") && scene.profile("") == run(2), "{answer}");
}

#[test]
fn an_archive_cut_anywhere_is_refused() {
    let scene = Scene::registered();
    let plain = tar(&run(2));
    for whole in [
        &plain[..plain.len() - 512],
        &gzip(&plain),
        &zstd::encode_all(&plain[..], 3).unwrap(),
        &form(&run(2))[..form(&run(2)).len() - 2],
    ] {
        for length in (0..whole.len()).step_by(128).chain([whole.len() - 1]) {
            assert_eq!(
                scene.daemon().post(&format!("{B}/uploads"), &whole[..length]).status,
                422,
                "at {length}"
            );
        }
    }
    assert_eq!(scene.status()["uploads"], 0);
}

#[test]
fn clutter_and_links_change_nothing() {
    let scene = Scene::registered();
    scene.sh(r#"d=$(printf 'tree/caf\xe9 au lait'); mkdir -p "$d" tree/empty elsewhere
        cp $SET/runs/2/alpha.gcda "$d"; cp $SET/runs/2/common.gcda elsewhere
        echo log >tree/test.log; echo o >tree/alpha.o; printf '\0\5\26\7' >tree/._alpha.gcda
        ln -s ../elsewhere/common.gcda tree/common.gcda; ln -s "../$d/alpha.gcda" tree/again.gcda
        ln -s nowhere tree/dangling.gcda; ln -s .. tree/loop"#);
    let ways = [
        "arcsum push app/v1 tree",
        "tar -cz tree elsewhere | arcsum push app/v1 -",
        "tar -c --format=pax tree elsewhere >a.tar; arcsum push app/v1 a.tar",
        "arcsum push app/v1 <(tar -c tree elsewhere elsewhere/common.gcda)",
    ];
    assert_each_adds_the_run(&scene, ways.len(), |way| drop(scene.sh(ways[way])));
}

#[test]
fn the_files_of_several_processes_all_count() {
    let scene = Scene::registered();
    let files: Files = (1..=7)
        .flat_map(|number| renamed(run(number), |name| format!("pid{number}/{name}")))
        .collect();
    assert_eq!(scene.post("/uploads", &files).is(201)["runs"], 7);
    assert_eq!(scene.profile(""), fixture("expected"));

    scene.compile_alpha("build", INSTRUMENT);
    scene.sh(r#"arcsum register app/live build; mv build/alpha .; rm -r build
        for _ in 1 2 3; do GCOV_PREFIX=$PWD/out/%p ./alpha 1 3; done; arcsum push app/live out"#);
    assert_eq!(scene.daemon().get("/v1/builds/app/live").is(200)["runs"], 3);
}

#[test]
fn a_stream_from_a_board_counts_each_boot() {
    let scene = Scene::new();
    let receipt = scene.sh("cd $SET/../../embedded; arcsum -q register app/v1 notes >/dev/null; arcsum push app/v1 - --json <two-boots.gcfn").json();
    assert_eq!(
        (receipt["runs"].as_u64(), runs_in(&scene.profile("")["common.gcda"])),
        (Some(2), 2)
    );
}

#[test]
fn push_waits_for_the_runtimes_lock() {
    let scene = Scene::registered();
    let whole = &run(2)["common.gcda"];
    scene.write("host/common.gcda", &whole[..100]);
    let mut file =
        std::fs::File::options().append(true).open(scene.path("host/common.gcda")).unwrap();
    fcntl_lock(&file, FlockOperation::LockExclusive).unwrap();
    let mut push =
        scene.command("exec arcsum push app/v1 host").stdout(Stdio::null()).spawn().unwrap();
    let is_waiting = |line: &str| line.contains("->") && line.contains(&format!(" {} ", push.id()));
    eventually("push waits for the lock", || {
        std::fs::read_to_string("/proc/locks").unwrap().lines().any(is_waiting)
    });
    file.write_all(&whole[100..]).unwrap();
    drop(file);
    assert!(push.wait().unwrap().success());
    assert_eq!(&scene.profile("")["common.gcda"], whole);
}

#[test]
fn output_goes_through_a_pipe_or_a_link_and_leaves_it_there() {
    let scene = Scene::built();
    scene.sh(
        "arcsum run app/v1 -- build/alpha 1 3; mkfifo pipe; ln -s target link; ln -s pipe indirect",
    );
    for command in ["coverage app/v1 --format lcov", "bundle app/v1", "export app/v1"] {
        scene.sh(&format!(
            "arcsum {command} --output plain; test -s plain
             for name in pipe indirect; do
               cat pipe >piped & arcsum {command} --output $name; test -p pipe -a -L indirect; wait $!; cmp piped plain
             done
             rm -f target
             for target in missing present; do arcsum {command} --output link; test -L link; cmp target plain; done
             cmp plain <(arcsum -q {command} --output /dev/fd/3 3>&1 >summary)"
        ));
    }
}
