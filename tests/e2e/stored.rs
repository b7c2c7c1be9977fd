//! What releases stored opens whole, and goes on with the records of this one.

use serde_json::Value;

use crate::support::*;

/// `v1` and `compacted` each hold the seven runs of the fixture, and so does the export.
fn assert_opens_whole(fixture_name: &str, project: &str) -> Scene {
    let mut scene = Scene::without_daemon();
    let stored = fixtures().join(fixture_name);
    scene.lay("data/journal", &read_tree(&stored.join("journal"), ""));
    scene.start("");
    scene.sh(&format!(
        "arcsum import {}/plain.arcsum --as {project}/imported; arcsum verify",
        stored.display()
    ));
    for build in ["v1", "compacted", "imported"] {
        let route = format!("/v1/builds/{project}/{build}");
        let profile = untar(&scene.daemon().get(&format!("{route}/profile.tar")).body);
        assert_eq!(profile, fixture("expected"), "{build}");
        let retry = scene.daemon().post(&format!("{route}/uploads?id=2"), &tar(&run(2)));
        assert_eq!(retry.is(200)["position"], 3);
        let status = scene.daemon().get(&route).is(200);
        assert!(
            status["labels"]["commit"] == "4f2a9c1"
                && status["runs"] == 7
                && status["dropped_uploads"] == 1,
            "{status}"
        );
    }
    let old_compiler = scene.daemon().get(&format!("/v1/builds/{project}/gcc-8/profile.tar"));
    assert_eq!(untar(&old_compiler.body).len(), 3);
    scene
}

#[test]
fn a_data_directory_of_format_1_opens_whole() {
    assert_opens_whole("data-v1", "app");
}

#[test]
fn a_data_directory_with_records_of_version_3_opens_whole() {
    let scene = assert_opens_whole("data-v3", "counts");
    for set in ["gcc-7", "gcc-10", "gcc-15", "clang-19"] {
        let pulled = scene.daemon().get(&format!("/v1/builds/counts/{set}/profile.tar"));
        let expected = read_tree(&fixtures().join(format!("sets/{set}/expected")), "");
        let pulled = untar(&pulled.body);
        assert!(pulled.keys().eq(expected.keys()), "{set}");
        // GCC 7 leaves old bytes after the end of a file, and clang undercounts the runs just before it.
        let unsure = if set == "clang-19" { 12 } else { 0 };
        for (ours, runtimes) in pulled.values().zip(expected.values()) {
            assert!(runtimes.starts_with(&ours[..ours.len() - unsure]), "{set}");
        }
    }
}

#[test]
fn old_and_new_records_mix_in_one_journal() {
    let mut scene = assert_opens_whole("data-v1", "app");
    // Runs 1 to 3 stay as data files, and the others come again as counts.
    scene.sh("arcsum drop app/v1 4 5 6 7");
    for number in 4..=6 {
        scene.post(&format!("/uploads?id=new{number}"), &run(number)).is(201);
    }
    scene.post("/uploads?id=new7&cumulative=rack", &run(7)).is(201);
    assert_eq!(scene.profile(""), fixture("expected"));

    scene.stop();
    scene.sh("rm -r data/state");
    scene.start("");
    assert_eq!(scene.profile("?consistent=true"), fixture("expected"));
    scene.sh("arcsum export app/v1 | arcsum import - --as app/mixed; arcsum compact app/mixed; arcsum verify");
    let compacted = scene.daemon().get("/v1/builds/app/mixed/profile.tar");
    assert_eq!(untar(&compacted.body), fixture("expected"));
}

#[test]
fn an_upload_has_the_same_receipt_and_download_as_data_files_and_as_counts() {
    let [old, new] = [("data-v1", "app"), ("data-v3", "counts")].map(|(stored, project)| {
        let scene = assert_opens_whole(stored, project);
        let get = |rest: &str| scene.daemon().get(&format!("/v1/builds/{project}/v1/{rest}"));
        let mut uploads = get("uploads").is(200)["uploads"].take();
        uploads.as_array_mut().unwrap().iter_mut().for_each(|upload| upload["time"] = Value::Null);
        (uploads, get("profile.tar.zst?at=5").header("etag").to_owned())
    });
    assert_eq!(old, new);
}

#[test]
fn uploads_keep_their_layout_when_the_next_has_another() {
    let mut scene = Scene::new();
    // The same notes, but the second program has no value profiles.
    scene.sh(&format!(
        "mkdir full plain; flags='-O2 -frandom-seed=1 -o t'; cp $SRC/service.c full; cp $SRC/service.c plain
         (cd full; gcc $flags {INSTRUMENT} -pthread service.c -ldl; ./t 5)
         (cd plain; gcc $flags {INSTRUMENT} -fno-profile-values -fno-vpt -pthread service.c -ldl; ./t 7)
         arcsum register app/v1 full; arcsum push app/v1 full --id full; arcsum drop app/v1 full
         arcsum push app/v1 plain --id plain"
    ));
    scene.stop();
    scene.sh("rm -r data/state");
    scene.start("");
    let [full, plain] = ["full", "plain"].map(|tree| read_tree(&scene.path(tree), ".gcda"));
    assert_ne!(full.values().next().map(Vec::len), plain.values().next().map(Vec::len));
    assert_eq!([scene.profile("?at=2"), scene.profile("")], [full, plain]);
}
