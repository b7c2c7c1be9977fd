//! Register, push, pull, compile.

use serde_json::json;

use crate::support::*;

#[test]
fn the_loop_equals_libgcov_and_the_compiler_uses_the_result() {
    let scene = Scene::new();
    assert_mentions(&scene.daemon().banner, &["listening on http://127.0.0.1:", "arcsum register"]);
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh(r#"arcsum register app/v1 build/
        for arguments in "1 3" "2 20" "15 30" "40 60"; do
          GCOV_PREFIX="$PWD/host $arguments" TWIN_PREFIX=$PWD/twin build/alpha $arguments
          arcsum push app/v1 "host $arguments"
        done"#);
    assert_mentions(
        &scene.sh("arcsum status app/v1").out,
        &["4 runs in 4 uploads", "2 registered, 2 with data"],
    );

    let pulled = scene.sh("arcsum pull app/v1 --into build/ --json").json();
    assert_eq!(
        [&pulled["position"], &pulled["runs"], &pulled["files"], &pulled["flags"]],
        [&json!(5), &json!(4), &json!(2), &json!(["-fprofile-use"])]
    );
    assert!(scene.data_in("build").values().eq(scene.data_in("twin").values()));
    scene.compile_alpha("build", "-fprofile-use -Werror -fdump-ipa-profile");
    assert_eq!(scene.profiled_functions("build"), 12);
}

#[test]
fn every_producer_comes_back_as_the_offline_merge_gives_it() {
    let scene = Scene::new();
    let checked = scene.sh(r#"for set in $SET/../*; do
          name=$(basename $set)
          arcsum -q register p/$name $set/notes >/dev/null
          for run in $set/runs/*; do arcsum push p/$name $run >/dev/null; done
          arcsum -q pull p/$name --into pulled/$name >/dev/null
          arcsum -q merge $set/runs/* --into merged/$name >/dev/null
          diff -r -x '.arcsum*' pulled/$name merged/$name
          echo $name
        done"#);
    assert_eq!(checked.out.lines().count(), 21);
    assert_eq!(scene.data_in("pulled/gcc-12"), fixture("expected"));
    assert_eq!(scene.daemon().get("/v1/builds/p/gcc-8-deltas").is(200)["runs"], 1);
    assert_eq!(scene.daemon().get("/v1/builds/p/clang-22").is(200)["runs"], 7);
}

#[test]
fn programs_that_share_an_object_have_their_own_run_counts() {
    let scene = Scene::registered();
    (1..=7).for_each(|number| drop(scene.post("/uploads", &run(number)).is(201)));
    let objects = scene.sh("arcsum objects app/v1 --json").json();
    let runs: Vec<_> = objects["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|object| json!([object["path"], object["runs"]]))
        .collect();
    assert_eq!(json!(runs), json!([["alpha.gcno", 5], ["beta.gcno", 2], ["common.gcno", 7]]));
    assert_eq!(
        (scene.status()["runs"].as_u64(), scene.profile("")),
        (Some(7), fixture("expected"))
    );
}

#[test]
fn an_id_counts_once_whatever_the_archive() {
    let scene = Scene::registered();
    let first = scene.post("/uploads?id=job%2F7", &run(1)).is(201);
    assert_eq!(
        (&first["id"], &first["position"], &first["runs"], &first["files"]),
        (&json!("job/7"), &json!(2), &json!(1), &json!(2))
    );
    let repacked =
        zstd::encode_all(&tar(&renamed(run(1), |name| format!("./{name}")))[..], 1).unwrap();
    assert_eq!(
        scene
            .daemon()
            .request("POST", &format!("{B}/uploads"), &[("idempotency-key", "job/7")], &repacked)
            .is(200),
        first
    );
    assert_eq!(scene.sh("arcsum push app/v1 $SET/runs/1 --id job/7 --json").json(), first);
    scene.post("/uploads?id=job%2F7", &run(2)).fails(409, "id_conflict");
    assert_eq!(scene.status()["runs"], 1);
    (0..2).for_each(|_| drop(scene.post("/uploads", &run(1)).is(201)));
    assert_eq!(scene.status()["runs"], 3, "without an id, every POST counts");
}

#[test]
fn an_untouched_directory_counts_once_and_an_identical_run_again() {
    let scene = Scene::registered();
    scene.lay("host", &run(1));
    scene.sh("arcsum push app/v1 host");
    assert_mentions(
        &scene.sh("cd host; arcsum push app/v1 . ../host/alpha.gcda").out,
        &["nothing was added"],
    );
    scene.sh("touch -d '1 second ago' host/*; arcsum push app/v1 host");
    assert_eq!(scene.status()["runs"], 2);
}

#[test]
fn downloads_have_stable_etags_in_every_format() {
    let scene = Scene::registered();
    let twin = "/v1/builds/app/twin";
    scene.daemon().post(&format!("{twin}/notes"), &tar(&fixture("notes"))).is(201);
    scene.daemon().post(&format!("{twin}/uploads?label=a=b"), &tar(&run(2))).is(201);
    scene.post("/uploads", &run(2)).is(201);
    let held = |route: &str, etag: &str| {
        scene
            .daemon()
            .request("GET", &format!("{B}{route}"), &[("if-none-match", etag)], &[])
            .status
    };
    let routes = [
        "/profile.tar",
        "/profile.tar.gz",
        "/profile.tar.zst",
        "/profile.zip",
        "/profile/alpha.gcda",
    ];
    let etags = routes.map(|route| {
        let (ours, twins) = (scene.get(route), scene.daemon().get(&format!("{twin}{route}")));
        assert!(ours.status == 200 && ours.body == twins.body && ours.header("etag") == twins.header("etag"), "{route}");
        assert_eq!(held(route, &format!("\"other\", W/{}", ours.header("etag"))), 304);
        scene.write("download", &ours.body);
        scene.sh("rm -rf out; cp download alpha.gcda; arcsum merge alpha.gcda --notes $SET/notes --into out");
        assert_eq!(scene.data_in("out")["alpha.gcda"], run(2)["alpha.gcda"]);
        ours.header("etag").to_owned()
    });
    scene.get("/profile/beta.gcda").fails(404, "not_found");
    scene.post("/uploads", &run(1)).is(201);
    assert!(routes.iter().zip(etags).all(|(route, etag)| held(route, &etag) == 200));
}

#[test]
fn exit_statuses_tell_usage_from_refusal_from_absence() {
    let mut scene = Scene::new();
    scene.exits(2, "arcsum push not-a-build-name .");
    assert_eq!(scene.exits(1, "arcsum status app/v1 --json").json()["code"], "build_not_found");
    scene.stop();
    let away = scene.exits(75, "arcsum push app/v1 $SET/runs/1 --retries 2");
    assert_eq!(away.err.matches("trying again").count(), 2);
    assert_mentions(&away.err, &["cannot reach", "arcsum serve"]);
    assert_mentions(&scene.sh("arcsum completions bash").out, &["--cumulative"]);
}
