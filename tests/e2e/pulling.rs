//! What `pull` writes, and what it guards against.

use crate::support::*;

fn trained() -> Scene {
    let scene = Scene::new();
    scene.compile_alpha("build/obj", INSTRUMENT);
    scene.sh("arcsum register app/v1 build; for _ in 1 2; do arcsum run app/v1 -- build/obj/alpha 1 9; done");
    scene
}

#[test]
fn the_flat_layout_is_found_by_the_printed_flags() {
    let scene = trained();
    let flags = scene.sh("arcsum pull app/v1 --layout flat --into profile").out;
    assert_eq!(
        Vec::from_iter(scene.data_in("profile").into_keys()),
        ["obj#alpha.gcda", "obj#common.gcda"]
    );
    scene.compile_alpha("build/obj", &format!("{} -Werror -fdump-ipa-profile", flags.trim()));
    assert_eq!(scene.profiled_functions("build"), 12);
}

#[test]
fn a_pulled_profile_cannot_be_pushed_back_even_after_growing() {
    let scene = trained();
    scene.sh("arcsum pull app/v1 --into build");
    assert_mentions(
        &scene.exits(1, "arcsum push app/v1 build").err,
        &["pulled_profile", "this file is one"],
    );
    scene.sh("build/obj/alpha 1 9");
    for push in ["build", "build/obj", "build/obj/alpha.gcda", "- < <(tar -c build)"] {
        assert_mentions(
            &scene.exits(1, &format!("arcsum push app/v1 {push}")).err,
            &["has grown from"],
        );
    }
    let problem =
        scene.post("/uploads", &read_tree(&scene.path("build"), "")).fails(422, "upload_refused");
    assert_eq!(codes(&problem["files"]), ["pulled_profile"; 2]);
    assert_eq!(scene.status()["runs"], 2);

    scene.sh("arcsum push app/v1 build --allow-pulled; rm build/obj/*.gcda; build/obj/alpha 1 9; arcsum push app/v1 build");
    assert_eq!(scene.status()["runs"], 2 + 3 + 1);
}

#[test]
fn pull_deletes_nothing_and_names_other_data() {
    let scene = trained();
    scene.write("out/old.gcda", "old");
    scene.write("out/obj/notes.txt", "mine");
    assert_mentions(&scene.sh("arcsum pull app/v1 --into out").err, &["old.gcda", "left alone"]);
    let names = Vec::from_iter(read_tree(&scene.path("out"), "").into_keys());
    assert_eq!(
        names,
        [".arcsum-pull.json", "obj/alpha.gcda", "obj/common.gcda", "obj/notes.txt", "old.gcda"]
    );
}

#[test]
fn nothing_is_written_outside_the_directory() {
    let scene = trained();
    scene.write("outside/precious", "kept");
    scene.sh("mkdir a; ln -s ../outside a/obj; mkdir -p b/obj; ln -s ../../outside/precious b/obj/alpha.gcda");
    assert_mentions(&scene.exits(1, "arcsum pull app/v1 --into a").err, &["would land outside"]);
    scene.sh("arcsum pull app/v1 --into b");
    assert_eq!(
        read_tree(&scene.path("outside"), ""),
        Files::from([("precious".into(), b"kept".to_vec())])
    );

    for name in ["../x.gcno", r"a\..\..\x.gcno"] {
        let problem = scene
            .post("/notes", &Files::from([(name.into(), fixture("notes")["beta.gcno"].clone())]))
            .fails(422, "notes_refused");
        assert_eq!(codes(&problem["files"]), ["unsafe_path"]);
    }
}

#[test]
fn a_server_that_sends_an_unsafe_name_is_not_obeyed() {
    let scene = Scene::without_daemon();
    let info =
        br#"{"position":2,"uploads":1,"runs":1,"files":1,"warnings":[],"flags":[],"balance":[]}"#;
    let body = tar(&Files::from([
        ("../escaped.gcda".into(), vec![1]),
        (".arcsum-profile.json".into(), info.to_vec()),
    ]));
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
    let address = Mock::answering([head.as_bytes(), &body].concat()).address;
    assert_mentions(
        &scene.exits(1, &format!("arcsum pull app/v1 --into out --server {address}")).err,
        &["would land outside"],
    );
    assert!(!scene.path("escaped.gcda").exists());
}
