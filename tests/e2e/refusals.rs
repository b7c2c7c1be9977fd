//! Every refusal says why, and leaves the totals untouched.

use crate::support::*;

#[test]
fn one_bad_file_refuses_the_upload() {
    let scene = Scene::registered();
    scene.post("/uploads", &run(1)).is(201);
    let (before, good) = (scene.profile(""), &run(2)["common.gcda"]);
    let other_set = |name: &str| std::fs::read(fixtures().join("sets").join(name)).unwrap();
    let cases = [
        ("empty", Vec::new(), "killed"),
        ("malformed", good[..good.len() - 4].to_vec(), "terminator"),
        ("version_mismatch", other_set("gcc-15/runs/1/common.gcda"), "found GCC 15."),
        ("stamp_mismatch", patched(good, 8, 1), "--ignore-stamps"),
        ("ident_mismatch", patched(good, 40, 1), "never_called"),
        ("lineno_checksum_mismatch", patched(good, 44, 1), "never_called"),
        ("cfg_checksum_mismatch", patched(good, 48, 1), "never_called"),
        ("counter_mismatch", patched(good, 56, -800_i32 as u32), "found 100"),
        (
            "counter_mismatch",
            with_ior_counters(run(2), 1).remove("common.gcda").unwrap(),
            "expected 0 ior sites, found 1",
        ),
        ("unknown_counter_kind", patched(good, 52, 0x01b7_0000), "kind 11"),
    ];
    for (code, bytes, phrase) in cases {
        let mut files = run(2);
        files.insert("common.gcda".into(), bytes);
        let problem =
            scene.post("/uploads?id=one&label=host=h17", &files).fails(422, "upload_refused");
        assert_eq!(
            (codes(&problem["files"]), problem["files"][0]["path"].as_str()),
            (vec![code], Some("common.gcda"))
        );
        assert_mentions(&problem.to_string(), &[phrase, "--partial"]);
        assert_eq!(
            (scene.profile(""), scene.status()["position"].as_u64()),
            (before.clone(), Some(2))
        );
    }
    let stranger = Files::from([
        ("draw.gcda".into(), other_set("gcc-15-cxx/runs/1/draw.gcda")),
        ("x.gcda".into(), Vec::new()),
    ]);
    assert_eq!(
        codes(&scene.post("/uploads?partial=true", &stranger).is(422)["files"]),
        ["unknown_object", "empty"]
    );
    assert_mentions(
        &scene.sh("arcsum status app/v1").out,
        &["Recent refusals", "from h17", "from 127.0.0.1", "stamp_mismatch"],
    );
    scene.post("/uploads?id=one", &run(2)).is(201);
}

#[test]
fn partial_takes_the_good_files_and_remembers_the_rest() {
    let scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.write("host/beta.gcda", "<html>");
    assert_mentions(
        &scene.exits(1, "arcsum push app/v1 host --remove").err,
        &["beta.gcda [malformed]", "HTML"],
    );
    assert_eq!(scene.data_in("host").len(), 3);
    let receipt = scene.sh("arcsum push app/v1 host --partial --json").json();
    assert_eq!(
        (codes(&receipt["warnings"]), codes(&receipt["left_out"])),
        (vec!["files_left_out"], vec!["malformed"])
    );
    assert_mentions(
        &scene.sh("arcsum push app/v1 host --remove").err,
        &["beta.gcda", "under a new id"],
    );
    assert_eq!(
        (Vec::from_iter(scene.data_in("host").into_keys()), scene.profile("")),
        (vec!["beta.gcda".to_owned()], run(1))
    );
}

#[test]
fn a_stamp_mismatch_names_the_build_that_the_file_is_from() {
    let mut scene = Scene::registered();
    let restamped = |files: Files| {
        files.into_iter().map(|(name, bytes)| (name, patched(&bytes, 8, 77))).collect::<Files>()
    };
    for build in ["app/v2", "secret/v2"] {
        scene
            .daemon()
            .post(&format!("/v1/builds/{build}/notes"), &tar(&restamped(fixture("notes"))))
            .is(201);
    }
    for _ in 0..2 {
        let problem =
            scene.post("/uploads", &restamped(run(1))).fails(422, "upload_refused").to_string();
        assert!(
            problem.contains("belongs to the build app/v2") && !problem.contains("secret"),
            "{problem}"
        );
        scene.stop();
        scene.start("");
    }
}

#[test]
fn empty_trees_and_conflicting_notes_say_what_to_do() {
    let scene = Scene::registered();
    scene.compile_alpha("bare", "-fprofile-generate");
    assert_mentions(
        &scene.exits(1, "arcsum register app/v2 bare").err,
        &["no .gcno files", "-ftest-coverage"],
    );
    assert_mentions(
        &scene.exits(1, "arcsum push app/v1 bare").err,
        &["no .gcda files", "killed by a signal"],
    );
    assert_mentions(
        &scene.post("/uploads", &fixture("notes")).fails(422, "no_data").to_string(),
        &["arcsum register"],
    );
    assert_mentions(
        &scene.exits(1, "arcsum pull app/v1 --into out").err,
        &["the profile is empty"],
    );

    let mut notes = fixture("notes");
    assert_eq!(scene.post("/notes", &notes).is(200)["added"], 0);
    notes.insert("new.gcno".into(), notes["beta.gcno"].clone());
    notes.insert("beta.gcno".into(), patched(&notes["beta.gcno"], 8, 1));
    assert_mentions(
        &scene.post("/notes", &notes).fails(409, "notes_conflict").to_string(),
        &["beta.gcno", "new build name"],
    );
    assert_eq!(scene.status()["objects"], 3);
}

#[test]
fn a_misspelt_parameter_is_refused_instead_of_ignored() {
    let scene = Scene::registered();
    for route in [
        "/profile.tar?lable=a=b",
        "/profile.tar?label=a",
        "/profile.tar?at=9",
        "/profile.tar?weight=a=b:0.5",
        "/uploads?cursor=x",
        "/check",
    ] {
        scene.get(route).fails(400, "bad_request");
    }
    scene.post("/uploads?partial=maybe", &run(1)).fails(400, "bad_request");
    scene.daemon().get("/v1/builds/app").fails(404, "not_found");
    scene.daemon().get("/v1/builds/..%2F..%2Fetc/x").fails(400, "bad_request");
    scene
        .daemon()
        .request("DELETE", &format!("{B}/notes"), &[], &[])
        .fails(405, "method_not_allowed");
}

#[test]
fn refusals_are_counted_outlive_the_state_and_a_compaction_and_go_with_their_build() {
    let mut scene = Scene::registered();
    scene.post("/uploads", &run(1)).is(201);
    for number in 1..=45 {
        scene.post(&format!("/uploads?id=job{number}&label=suite=s"), &fixture("notes")).is(422);
    }
    scene.daemon = None;
    scene.sh("rm -r data/state");
    scene.start("");
    assert_mentions(&scene.sh("arcsum compact app/v1; arcsum status app/v1").out, &["20 of 45"]);
    let status = scene.status();
    let (newest, oldest) = (&status["refusals"][0], &status["refusals"][19]);
    assert_eq!([&newest["id"], &newest["labels"]["suite"], &oldest["id"]], ["job45", "s", "job26"]);
    scene.sh("arcsum delete app/v1");
    assert_eq!(scene.register().status()["refused_uploads"], 0);
}
