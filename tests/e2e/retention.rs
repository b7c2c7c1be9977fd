//! Deleting, compacting, moving and unloading builds.

use crate::support::*;

fn full(options: &str) -> Scene {
    let scene = Scene::serving(options).register();
    (1..=7).for_each(|number| {
        drop(
            scene
                .post(&format!("/uploads?id={number}&label=late={}", number > 5), &run(number))
                .is(201),
        )
    });
    scene
}

#[test]
fn delete_returns_the_space_and_the_name_starts_afresh() {
    let scene = full("");
    let etag = scene.get("/profile.tar").header("etag").to_owned();
    scene.sh("arcsum delete app/v1");
    assert!(read_tree(&scene.path("data/journal"), "").is_empty());
    assert!(
        !scene.sh(&format!("ls -l /proc/{}/fd", scene.daemon().pid())).out.contains(".journal")
    );
    scene.get("").fails(404, "build_not_found");
    let scene = scene.register();
    (1..=7).for_each(|number| drop(scene.post(&format!("/uploads?id={number}"), &run(1)).is(201)));
    assert!(
        scene.get("/profile.tar").header("etag") != etag
            && scene.profile("") == scene.profile_of(&[1; 7])
    );
}

#[test]
fn idle_builds_are_deleted_after_the_set_age() {
    let scene = full("--delete-after 3s");
    eventually("the journal is gone", || read_tree(&scene.path("data/journal"), "").is_empty());
    scene.get("").fails(404, "build_not_found");
}

#[test]
fn compaction_keeps_what_it_can_answer_and_says_410_to_the_rest() {
    let scene = full("");
    let convergence = scene.status()["convergence"].clone();
    assert_mentions(&scene.sh("arcsum compact app/v1 --through 6").out, &["compacted 5 uploads"]);
    assert_eq!(
        (scene.profile(""), &scene.status()["convergence"]),
        (fixture("expected"), &convergence)
    );
    assert_eq!(scene.profile("?label=late=true"), scene.profile_of(&[6, 7]));
    assert_eq!(scene.profile("?label=late=false"), scene.profile("?at=6"));
    for route in ["/profile.tar?at=5", "/profile.tar?weight=late=false:2"] {
        scene.get(route).fails(410, "compacted");
    }
    scene.daemon().request("DELETE", &format!("{B}/uploads/2"), &[], &[]).fails(410, "compacted");
    scene.post("/uploads?id=2", &run(2)).is(200);
    scene.post("/uploads?id=2", &run(3)).fails(409, "id_conflict");
    scene.sh("arcsum drop app/v1 7");
    assert_eq!(scene.profile(""), scene.profile_of(&[1, 2, 3, 4, 5, 6]));
}

#[test]
fn old_uploads_are_compacted_unasked_and_the_journal_shrinks() {
    let mut scene = Scene::registered();
    (0..110).for_each(|_| drop(scene.post("/uploads", &run(5)).is(201)));
    let size = |scene: &Scene| scene.path("data/journal/app@v1.journal").metadata().unwrap().len();
    let (before, profile) = (size(&scene), scene.profile(""));
    scene.start("--compact-after 1ms");
    eventually("the journal has shrunk", || size(&scene) < before / 2);
    assert_eq!(scene.profile(""), profile);
}

#[test]
fn export_and_import_move_a_build_with_its_history() {
    let (scene, other) = (full(""), Scene::new());
    scene.sh(&format!("arcsum drop app/v1 4; arcsum export app/v1 -o backup; arcsum export app/v1 | arcsum import - --server {}", other.url));
    assert_eq!(
        (other.get("/uploads").is(200), other.profile("?at=8")),
        (scene.get("/uploads").is(200), fixture("expected"))
    );
    assert_mentions(&scene.exits(1, "arcsum import backup").err, &["exists already", "--as"]);
    assert_mentions(
        &scene.exits(1, "head -c -9 backup | arcsum import - --as app/cut").err,
        &["cut short"],
    );
    scene.exits(1, "arcsum export app/none -o none");
    assert!(read_tree(&scene.path("data/journal"), "").len() == 1 && !scene.path("none").exists());
}

#[test]
fn idle_builds_leave_memory_and_come_back_whole() {
    let scene = full("--unload-after 100ms");
    let is_unloaded = || scene.daemon().get("/metrics").text().contains("arcsum_loaded_builds 0");
    eventually("the build is unloaded", is_unloaded);
    assert!(
        scene.daemon().get("/v1/builds").is(200)["builds"][0]["runs"] == 7 && is_unloaded(),
        "listing loads nothing"
    );
    scene.post("/uploads?id=1", &run(1)).is(200);
    assert_eq!(scene.profile(""), fixture("expected"));
}
