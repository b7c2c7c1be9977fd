//! `bundle`, and `carry` without a daemon.

use crate::support::*;

/// Two trained commits, and a third that is not.
fn project() -> Scene {
    let scene = Scene::new();
    for (tree, edit) in [("v1", ""), ("v2", "1i\\\\")] {
        scene.commit(tree, edit);
        scene.train(tree, &["1 60", "9 20"]);
    }
    scene.commit("new", NEW_BRANCH);
    scene
}

#[test]
fn carry_gives_what_pull_gives() {
    let mut scene = project();
    scene.sh("arcsum bundle app --output all; for v in v1 v2; do arcsum bundle app/$v --output $v.bundle; arcsum pull app/$v --with-notes --into $v.tree; done
        tar czf v2.tgz -C v2.tree .");
    let choices = ["", "--no-infer", "--layout flat"];
    let outcome = |scene: &Scene, command: &str, options: &str| {
        let flags = scene
            .sh(&format!("rm -rf out; arcsum {command} --for new/obj --into out {options}"))
            .out;
        (flags, scene.data_in("out"))
    };
    let pulled = choices.map(|options| outcome(&scene, "pull app", options));
    scene.stop();
    for paths in ["all", "v1.bundle v2.bundle", "v1.tree v2.tgz", "v1.bundle all"] {
        assert!(
            choices.map(|options| outcome(&scene, &format!("carry {paths}"), options)) == pulled,
            "{paths}"
        );
    }
    let onto_itself = "arcsum carry v1.tree v2.tree --for v2.tree --into v2.tree";
    assert_mentions(
        &scene.exits(1, &format!("{onto_itself}; {onto_itself}")).err,
        &["would count again"],
    );
    scene.exits(1, "arcsum carry all --for new/obj --into gated --min-match 99");
    assert!(!scene.path("gated").exists());
}

#[test]
fn the_same_inputs_give_the_same_bundle() {
    let mut scene = project();
    scene.sh("arcsum bundle app --output first; arcsum register app/new new/obj");
    scene.stop();
    scene.sh("rm -r data/state");
    scene.start("");
    assert_mentions(
        &scene.sh("arcsum bundle app --output second; cmp first second").err,
        &["app/new"],
    );
    scene.train("v2", &["2 2"]);
    scene.sh("arcsum bundle app --from app/v1@3 app/v2@3 --output pinned; cmp first pinned");
    assert_eq!(
        scene.daemon().get("/v1/projects/app/bundle?from=app/v1&from=app/v2@3").body,
        std::fs::read(scene.path("first")).unwrap()
    );
    scene.exits(1, "arcsum bundle app/new --output first");
    scene.sh("cmp first second");
}

#[test]
fn a_bundle_of_each_version_gives_what_the_runtime_wrote() {
    let scene = Scene::without_daemon();
    for version in ["v1", "v2"] {
        scene.sh(&format!(
            "arcsum carry $SET/../../bundle-{version} --for $SET/notes --into {version}"
        ));
        assert_eq!(scene.data_in(version), fixture("expected"));
    }
}

#[test]
fn a_damaged_bundle_is_named_and_nothing_is_written() {
    for name in ["bundle-v1", "bundle-v2"] {
        refuses_each_damage_to(&std::fs::read(fixtures().join(name)).unwrap());
    }
}

fn refuses_each_damage_to(whole: &[u8]) {
    let scene = Scene::without_daemon();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let with_crlf = [&whole[..7], b"\r", &whole[7..]].concat();
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (whole[..9].to_vec(), "cut short"),
        (flipped(whole.len() / 2), "damaged"),
        (flipped(whole.len() - 1), "damaged"),
        (flipped(8), "newer"),
        (with_crlf, "binary"),
    ] {
        scene.write("team.bundle", bytes);
        assert_mentions(
            &scene.exits(1, "arcsum carry team.bundle --for $SET/notes --into out").err,
            &["team.bundle", cause],
        );
        assert!(!scene.path("out").exists());
    }
}

#[test]
fn a_trained_directory_or_an_old_bundle_is_bundled_without_a_daemon() {
    let scene = Scene::without_daemon();
    scene.lay("tree", &fixture("notes"));
    assert_mentions(&scene.exits(1, "arcsum bundle tree/ -o made").err, &["tree", ".gcda"]);
    scene.lay("tree", &fixture("expected"));
    for (number, path) in ["tree/", "$SET/../../bundle-v1"].iter().enumerate() {
        scene.sh(&format!(
            "arcsum bundle {path} -o made; arcsum carry made --for $SET/notes --into {number}"
        ));
        assert_eq!(scene.data_in(&number.to_string()), fixture("expected"));
    }
    scene.exits(1, "arcsum bundle tree/ --label a=b -o made");
    assert_mentions(
        &Scene::new().exits(1, "mkdir tree; arcsum bundle tree -o made").err,
        &["write tree/"],
    );
}
