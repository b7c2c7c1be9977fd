//! Files go to the right objects.

use crate::support::*;

#[test]
fn equal_objects_are_told_apart_by_path_and_a_tie_is_refused() {
    let scene = Scene::new();
    scene.sh(&format!(
        r#"mkdir -p build/{{a,b,c}}; echo 'int main(int n, char **v) {{ return n > 9; }}' >main.c
        echo 'int main(void) {{ return 0; }}' >other.c
        for d in a b; do (cd build/$d; cp ../../main.c .; gcc {INSTRUMENT} -frandom-seed=1 -c main.c; gcc main.o -lgcov); done
        gcc {INSTRUMENT} -c other.c -o build/c/main.o; gcc build/c/main.o -lgcov -o build/c/a.out
        arcsum register app/v1 build
        for d in a b b c c c; do arcsum run app/v1 -- build/$d/a.out; done"#
    ));
    let profile = scene.profile("");
    assert_eq!(
        ["a", "b", "c"].map(|directory| runs_in(&profile[&format!("{directory}/main.gcda")])),
        [1, 2, 3]
    );

    let send = |name: &str, from: &str| {
        scene.post("/uploads", &Files::from([(name.into(), profile[from].clone())]))
    };
    let problem = send("main.gcda", "a/main.gcda").is(422);
    assert_eq!(codes(&problem["files"]), ["ambiguous_object"]);
    assert_mentions(&problem.to_string(), &["a/main.gcno, b/main.gcno"]);
    send(r"D:\W\BUILD\B\MAIN.GCDA", "a/main.gcda").is(201);
    send("#w#build#b#main.gcda", "a/main.gcda").is(201);
    send("a/main.gcda", "c/main.gcda").is(201);
    assert_eq!(scene.profile("").values().map(|data| runs_in(data)).collect::<Vec<_>>(), [1, 4, 6]);
}

#[test]
fn a_plain_and_a_mangled_name_are_one_object_in_either_order() {
    let mangled = renamed(fixture("notes"), |name| format!("#tmp#w#{name}"));
    let together: Files = mangled.clone().into_iter().chain(fixture("notes")).collect();
    for registrations in
        [vec![together], vec![fixture("notes"), mangled.clone()], vec![mangled, fixture("notes")]]
    {
        let scene = Scene::new();
        registrations.iter().for_each(|notes| assert!(scene.post("/notes", notes).status < 300));
        scene.post("/uploads", &run(1)).is(201);
        assert_eq!((scene.status()["objects"].as_u64(), scene.profile("")), (Some(3), run(1)));
    }
}

#[test]
fn an_incremental_rebuild_shares_its_unchanged_objects() {
    let scene = Scene::new();
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh(&format!(
        "arcsum register app/v1 build; GCOV_PREFIX=$PWD/old build/alpha 1 3
         gcc -O2 {INSTRUMENT} -c $SRC/alpha.c -o build/alpha.o; arcsum register app/v2 build"
    ));
    let receipt = scene.sh("arcsum push app/v2 old --partial --json").json();
    assert_eq!(
        (receipt["files"].as_u64(), codes(&receipt["left_out"])),
        (Some(1), vec!["stamp_mismatch"])
    );
    assert_mentions(&receipt.to_string(), &["alpha.gcda", "belongs to the build app/v1"]);
}

#[test]
fn ignoring_stamps_accepts_a_rebuild_and_serves_the_registered_stamp() {
    let scene = Scene::new();
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh("arcsum register app/v1 build --ignore-stamps");
    let notes = read_tree(&scene.path("build"), ".gcno");
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh("arcsum run app/v1 -- build/alpha 1 3; arcsum pull app/v1 --with-notes --into tree");
    assert_eq!(read_tree(&scene.path("tree"), ".gcno"), notes);
    assert_mentions(&scene.sh("cd tree; gcov common.gcda").out, &["Lines executed:6"]);

    scene.compile_alpha("build", &format!("{INSTRUMENT} -O0"));
    assert_mentions(
        &scene.exits(1, "arcsum run app/v1 -- build/alpha 1 3").err,
        &["cfg_checksum_mismatch"],
    );
}

#[test]
fn stamps_can_be_ignored_after_the_notes_were_overwritten() {
    let scene = Scene::new();
    scene.compile_alpha("build", INSTRUMENT);
    scene.write(
        "build/CMakeFiles/3.25.1/CompilerIdC/a-CMakeCCompilerId.gcno",
        &fixture("notes")["beta.gcno"],
    );
    assert_eq!(
        scene.sh("arcsum register app/v1 build --json").json()["objects"],
        2,
        "CMake's probe is no object"
    );
    scene.compile_alpha("build", INSTRUMENT);
    scene.exits(1, "arcsum register app/v1 build");
    scene.sh("arcsum register app/v1 build --ignore-stamps; arcsum run app/v1 -- build/alpha 1 3");
    scene.compile_alpha("build", &format!("{INSTRUMENT} -O0"));
    scene.exits(1, "arcsum register app/v1 build --ignore-stamps");
}

#[test]
fn notes_without_bytes_or_without_functions_are_fine() {
    let scene = Scene::new();
    scene.lay("build", &fixture("notes"));
    scene.sh(&format!(
        "cd build; : >app.ltrans0.gcno; echo 'int table[4];' >data.c; gcc {INSTRUMENT} -c data.c"
    ));
    let done = scene.sh("arcsum register app/v1 build --json").json();
    assert_eq!(
        (done["objects"].as_u64(), codes(&done["warnings"])),
        (Some(4), vec!["empty_notes"])
    );
    scene.post("/uploads", &fixture("expected")).is(201);
    assert_eq!(scene.get("/profile.json").is(200)["flags"], serde_json::json!(["-fprofile-use"]));

    let bare = &fixture("notes")["beta.gcno"];
    scene.daemon().post("/v1/builds/app/bare/notes", bare).fails(400, "bad_request");
    scene.daemon().post("/v1/builds/app/bare/notes?path=obj/beta.gcno", bare).is(201);
    scene.sh("arcsum register app/bare build/alpha.gcno build/common.gcno");
    assert_mentions(&scene.sh("arcsum objects app/bare").out, &[" obj/beta.gcno", " alpha.gcno"]);
}

#[test]
fn many_equal_objects_are_told_apart_as_a_few_are() {
    let scene = Scene::new();
    let at = |path: String, bytes: &Vec<u8>| (path, bytes.clone());
    let (notes, data) = (&fixture("notes")["alpha.gcno"], &run(1)["alpha.gcda"]);
    scene
        .post("/notes", &(0..40).map(|number| at(format!("d{number}/alpha.gcno"), notes)).collect())
        .is(201);
    scene.post("/uploads", &Files::from([at("elsewhere/D27/alpha.gcda".into(), data)])).is(201);
    assert_eq!(scene.profile("").into_keys().collect::<Vec<_>>(), ["d27/alpha.gcda"]);
    for (path, bytes, said) in [
        ("alpha.gcda", data.clone(), "more than 10 objects"),
        ("other.gcda", data.clone(), "more than 10 objects"),
        ("d33/alpha.gcda", patched(data, 8, 1), "as in d33/alpha.gcno"),
    ] {
        assert_mentions(
            &scene.post("/uploads", &Files::from([(path.into(), bytes)])).is(422).to_string(),
            &[said],
        );
    }
}
