//! Damage is refused with its true cause, and an ordinary file is never called damaged.

use std::io::Write;

use arcsum_api::{ArchiveFormat, File, FilePath};

use crate::support::*;

fn case(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join("cases").join(name)).unwrap()
}

fn zip(files: Files) -> Vec<u8> {
    let files = files
        .into_iter()
        .map(|(name, bytes)| File { path: FilePath::new(name), bytes: bytes.into() });
    arcsum_api::pack(&files.collect::<Vec<_>>(), ArchiveFormat::Zip).unwrap()
}

fn zstd_frame(bytes: &[u8], window_log: u32) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).and_then(|()| encoder.write_all(bytes)).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn notes_that_were_stored_cut_are_replaced_by_the_whole_file() {
    let mut scene = Scene::on_flawed_data();
    let push = "arcsum push app/cut $SET/runs/1";
    assert_mentions(&scene.exits(1, push).err, &["common.gcno", "registered cut short"]);
    scene.sh(&format!("arcsum register app/cut $SET/notes; {push}; arcsum compact app/cut"));
    scene.start("");
    scene.sh("arcsum export app/cut | arcsum import - --as app/v1; arcsum verify app/cut app/v1");
    assert_eq!(
        scene.profile("?with_notes=true"),
        fixture("notes").into_iter().chain(run(1)).collect()
    );

    let mut cut = fixture("notes");
    let bytes = cut.get_mut("common.gcno").unwrap();
    bytes.truncate(bytes.windows(4).rposition(|word| word == [0, 0, 0x43, 1]).unwrap());
    assert_mentions(
        &scene.post("/notes", &cut).fails(422, "notes_refused").to_string(),
        &["cut short"],
    );
}

#[test]
fn uploads_that_cannot_be_merged_are_refused_and_stored_ones_can_be_dropped() {
    let scene = Scene::on_flawed_data().register();
    let statuses = [1, 2, 3].map(|n| {
        scene.daemon().post(&format!("{B}/uploads"), &case(&format!("slots-{n}.gcda"))).status
    });
    assert_eq!(statuses, [201, 422, 422]);
    let warnings =
        || scene.daemon().get("/v1/builds/app/slots/profile.json").is(200)["warnings"].to_string();
    assert!(warnings().contains("misplaced_functions"));
    scene.sh("arcsum drop app/slots 2 3; arcsum verify app/slots");
    assert!(!warnings().contains("misplaced_functions"));
}

#[test]
fn archives_as_other_tools_write_them_give_the_same_profile() {
    let scene = Scene::registered();
    let plain = tar(&run(1));
    // The zip crate refuses to write one name twice, so the names are made equal afterwards.
    let two_runs = renamed(run(1), |name| format!("AA/{name}"))
        .into_iter()
        .chain(renamed(run(2), |name| format!("BB/{name}")));
    let mut namesakes = zip(two_runs.collect());
    while let Some(at) = namesakes.windows(3).position(|name| name == b"BB/") {
        namesakes[at..at + 2].copy_from_slice(b"AA");
    }
    let part = b"--xyz\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.tar\"\r\n\r\n";
    let bodies: [(&[usize], Vec<u8>); 7] = [
        (&[1], case("padded.tar.gz")),
        (&[1], [zstd_frame(&plain, 20), vec![0; 999]].concat()),
        (
            &[1],
            [
                zstd_frame(&plain[..512], 20),
                zstd_frame(&plain[512..], 26),
                zstd_frame(&vec![0; 5 << 20], 26),
            ]
            .concat(),
        ),
        (&[1], [&b"A message in MIME format.\r\n"[..], part, &plain, b"\r\n--xyz--\r\n"].concat()),
        (&[1, 2], namesakes),
        (&[1, 2], [zip(run(1)), zip(run(2))].concat()),
        (&[1, 1], zip(run(1)).repeat(2)),
    ];
    for (number, (runs, body)) in bodies.iter().enumerate() {
        scene.daemon().post(&format!("{B}/uploads?label=n={number}"), body).is(201);
        assert!(
            scene.profile(&format!("?label=n={number}")) == scene.profile_of(runs),
            "body {number}"
        );
    }
    let (padded, joined) = (case("padded.tar.gz"), &bodies[5].1);
    for damaged in [&[&padded[..], b"x"].concat(), &joined[..joined.len() - 30]] {
        scene.daemon().post(&format!("{B}/uploads"), damaged).fails(422, "bad_archive");
    }
}

#[test]
fn what_is_not_read_is_named() {
    let scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.write("run.tar.lz4", b"\x04\x22\x4d\x18\x64\x40\xa7\0\0\0\0");
    assert_mentions(&scene.exits(1, "arcsum push app/v1 run.tar.lz4").err, &["packed with lz4"]);
    let sparse = "cp -r host sparse; truncate -s 1M sparse/common.gcda; tar -c --format=pax --sparse sparse | arcsum push app/v1 -";
    assert_mentions(&scene.exits(1, sparse).err, &["sparse/common.gcda", "--sparse"]);
    scene.sh("mkfifo host/pipe.gcda");
    for push in [
        "arcsum push app/v1 host",
        "tar -c host | arcsum push app/v1 -",
        "arcsum merge host --into merged",
    ] {
        assert_mentions(&scene.sh(push).err, &["passed over", "pipe.gcda"]);
    }
    let empty = scene.post("/uploads", &Files::from([("a.gcda".into(), Vec::new())])).is(422);
    assert_mentions(&empty.to_string(), &["debugfs"]);
}

#[test]
fn a_damaged_length_costs_a_partial_upload_only_that_file() {
    let scene = Scene::registered();
    let mut wrong_arcs = run(1);
    wrong_arcs.insert("common.gcda".into(), patched(&run(1)["common.gcda"], 56, 0x8000_0008));
    for (files, cause) in [
        (wrong_arcs, "arcs counters"),
        (with_ior_counters(run(1), (1 << 28) - 1), "probably damaged"),
    ] {
        let receipt = scene.post("/uploads?partial=true", &files).is(201);
        assert_mentions(&receipt["left_out"].to_string(), &["common.gcda", cause]);
        assert_mentions(&scene.post("/uploads", &files).text(), &[cause, "--partial"]);
    }
}

#[test]
fn a_time_may_have_any_offset() {
    let scene = Scene::registered();
    scene.post("/uploads?cumulative=a&read_at=2026-01-01T12:00:00%2B02:00", &run(1)).is(201);
    scene.post("/uploads?cumulative=a&read_at=2026-01-01T10:59:00+01:00", &run(2)).is(200);
    scene.post("/uploads?cumulative=a&read_at=2026-01-01T05:01:00-05:00", &run(2)).is(201);
    scene
        .post("/uploads?cumulative=a&read_at=2026-01-01T12:00:00", &run(2))
        .fails(400, "bad_request");
}

#[test]
fn shares_add_up_after_saturation() {
    let scene = Scene::registered();
    scene.post("/uploads?label=a=1&label=b=1", &fixture("expected")).is(201);
    let list = scene.get("/functions?weight=a=1:4000000000&weight=b=1:4000000000").is(200);
    let shares =
        list["functions"].as_array().unwrap().iter().map(|row| row["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9, "{list}");
}
