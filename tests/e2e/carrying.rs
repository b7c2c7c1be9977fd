//! `functions`, `diff`, `check` and `pull --for`.

use crate::support::*;

fn trained() -> Scene {
    let scene = Scene::new();
    scene.sh("for tree in old new; do mkdir $tree; cp $SRC/alpha.c $SRC/common.c $tree; done");
    scene.compile_tree("old", INSTRUMENT);
    scene.sh("arcsum register app/v1 old/obj; arcsum run app/v1 -- old/alpha 1 60");
    scene
}

#[test]
fn a_profile_moved_to_another_path_equals_one_trained_there() {
    let scene = trained();
    assert_eq!(
        by_name(&scene.sh("arcsum check app/v1 --for app/v1 --json").json(), "status")["step1"],
        "used"
    );
    scene.compile_tree("new", INSTRUMENT);
    scene.sh("arcsum register app/v2 new/obj");
    assert_mentions(
        &scene.sh("arcsum pull app/v1 --into new/obj").err,
        &["Pull again with --for new/obj"],
    );
    assert_mentions(
        &scene.sh("arcsum pull app/v1 --for new/obj --into typo").err,
        &["no object file is beside"],
    );
    let report = scene.sh("arcsum check app/v1 --for new/obj --min-match 100 --json").json();
    assert_eq!(
        ["step1", "never_called"].map(|name| by_name(&report, "status")[name]),
        ["retarget", "never_ran"]
    );
    assert_eq!(scene.get("/check?for=app/v2").is(200), report);

    scene.sh("mkdir bare; cp new/obj/*.gcno bare; arcsum register app/bare bare");
    let flags =
        |options: &str| scene.sh(&format!("arcsum pull app/v1 {options} --into new/obj")).out;
    assert_mentions(&flags("--for app/bare"), &["-fno-profile-values -fno-vpt"]);
    let pinned = flags("--at 2 --for app/bare");
    scene.sh("arcsum run app/bare -- new/alpha 1 60; arcsum pull app/bare --into native");
    assert_eq!(flags("--at 2 --for app/bare"), pinned);
    assert_eq!(flags("--for bare --same-source"), "-fprofile-use\n");
    for shows_value_sites in ["app/bare", "app/v2", "new/obj"] {
        assert_eq!(
            flags(&format!("--for {shows_value_sites}")),
            "-fprofile-use -fprofile-correction\n"
        );
    }
    // alpha.c has the indirect calls to static functions, and no addresses that vary between runs.
    assert_eq!(scene.data_in("new/obj")["alpha.gcda"], scene.data_in("native")["alpha.gcda"]);
    assert_eq!(scene.sh("arcsum diff app/v1 app/bare --json").json()["overlap"], 1.0);
    scene.compile_tree("new", "-fprofile-use -Werror -fdump-ipa-profile");
    assert_eq!(scene.profiled_functions("new"), 12);
}

#[test]
fn without_inference_only_changed_functions_lose_their_profile() {
    let scene = trained();
    scene.sh(r"cd new; sed -i '1i\\n' alpha.c common.c
        sed -i 's|if (a & 1)|if (b == 77) return divide(b, 9);\n  &|; s|return a % b;|return a % b + 1000 / b;|' common.c
        echo 'int added(int n) { return n > 1 ? n : 0; }' >>common.c");
    scene.compile_tree("new", INSTRUMENT);
    let checked = scene.exits(1, "arcsum check app/v1 --for new/obj --min-match 99 --json");
    let report = checked.json();
    assert_eq!(
        ["classify", "added", "wrap", "main"].map(|name| by_name(&report, "status")[name]),
        ["stale", "new", "retarget", "retarget"]
    );
    assert!(
        (0.5..0.99).contains(&report["matched_share"].as_f64().unwrap())
            && checked.err.contains("--min-match")
    );

    let report = scene.sh("arcsum check app/v1 --for new/obj --no-infer --json").json();
    let flags = scene.sh("arcsum pull app/v1 --for new/obj --no-infer --into new/obj").out;
    scene.compile_tree("new", &format!("{} -Werror -fdump-ipa-profile", flags.trim()));
    let foretold = report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|function| function["has_profile"] == true)
        .count();
    assert_eq!((scene.profiled_functions("new"), foretold), (11, 11));
}

#[test]
fn objects_are_paired_when_their_paths_change() {
    let scene = Scene::registered();
    scene.post("/uploads", &fixture("expected")).is(201);
    let moved = |name: &str| {
        format!("CMakeFiles/app.dir/{}", name.replace("common", "shared").replace(".gc", ".c.gc"))
    };
    let answer = scene.post("/profile.tar", &renamed(fixture("notes"), moved));
    assert_eq!(untar(&answer.body), renamed(fixture("expected"), moved));
    scene
        .post("/check", &read_tree(&fixtures().join("sets/gcc-8/notes"), ""))
        .fails(422, "version_mismatch");
}

#[test]
fn functions_are_demangled_hottest_first_and_listed_once() {
    let scene = Scene::new();
    scene.sh("cd $SET/../gcc-15-cxx; arcsum register app/v1 notes; arcsum push app/v1 runs/1");
    let functions =
        scene.sh("arcsum functions app/v1 --json").json()["functions"].as_array().unwrap().clone();
    assert!(functions.is_sorted_by(|a, b| a["counts"].as_u64() >= b["counts"].as_u64()));
    assert!(
        (functions.iter().map(|function| function["share"].as_f64().unwrap()).sum::<f64>() - 1.0)
            .abs()
            < 1e-9
    );
    let measure =
        functions.iter().find(|function| function["name"] == "measure(Shape const&, int)").unwrap();
    assert_eq!((measure["entry_count"].as_u64(), measure["line"].as_u64()), (Some(5), Some(3)));
    let copies: Vec<_> = functions
        .iter()
        .filter(|function| function["name"] == "int larger<int>(int, int)")
        .collect();
    assert!(!copies.is_empty() && copies.iter().all(|copy| copy["executed"] == true));
}

#[test]
fn computed_gotos_do_not_count_as_calls() {
    let scene = Scene::new();
    scene.write(
        "vm.c",
        "__attribute__((noipa)) int execute(const char *code) {
           static void *const labels[] = {&&stop, &&add, &&twice}; int value = 0;
           goto *labels[*code++];
           add: value++; goto *labels[*code++];
           twice: value *= 2; goto *labels[*code++];
           stop: return value; }
         int main(void) { return execute(\"\\1\\2\\1\\2\") + execute(\"\\1\\1\") - 8; }",
    );
    scene.sh(&format!("gcc -O2 {INSTRUMENT} -c vm.c; gcc vm.o -lgcov; arcsum register app/v1 .; arcsum run app/v1 -- ./a.out"));
    assert_eq!(scene.get("/functions?filter=execute").is(200)["functions"][0]["entry_count"], 2);
}

#[test]
fn diff_agrees_between_builds_selections_and_directories() {
    let scene = Scene::registered();
    scene.post("/uploads?label=n=1", &run(1)).is(201);
    scene.post("/uploads?label=n=3", &run(3)).is(201);
    let diffs = [
        "app/v1 app/v1 --a-label n=1 --b-label n=3",
        "app/v1 $SET/runs/3 --a-at 2",
        "$SET/runs/1 $SET/runs/3",
    ];
    let diffs = diffs
        .map(|arguments| scene.sh(&format!("arcsum diff {arguments} --limit 99 --json")).json());
    let overlap = diffs[0]["overlap"].as_f64().unwrap();
    assert!(
        overlap > 0.05
            && overlap < 0.9
            && diffs.iter().all(|diff| (diff["overlap"].as_f64().unwrap() - overlap).abs() < 1e-12)
    );
    let moved: f64 = diffs[0]["functions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|function| function["distance"].as_f64().unwrap())
        .sum();
    assert!((moved + overlap - 1.0).abs() < 1e-9 && diffs[0]["functions"] == diffs[1]["functions"]);
}

#[test]
fn counts_follow_their_arcs_when_the_compiler_counts_other_ones() {
    let scene = Scene::new();
    scene.write(
        "pick.c",
        "volatile int a, b;
         __attribute__((noipa)) void pick(int n) {
           if (__builtin_expect(n % 10 == 0, LIKELY)) a++; else b++;
           if (__builtin_expect(n % 3 == 0, LIKELY)) a++;
         }
         int main(void) { for (int i = 0; i < 100; i++) pick(i); return 0; }",
    );
    scene.sh(&format!(
        "for n in 0 1; do
           gcc -O2 -DLIKELY=$n {INSTRUMENT} -c pick.c; gcc pick.o -lgcov; arcsum register app/v$n pick.gcno
           ./a.out; mkdir run$n; mv pick.gcda run$n; arcsum push app/v$n run$n
         done"
    ));
    let report = scene.sh("arcsum check app/v0 --for app/v1 --json").json();
    assert_eq!(["pick", "main"].map(|name| by_name(&report, "status")[name]), ["retarget", "used"]);
    scene.sh("arcsum pull app/v0 --for app/v1 --into carried");
    assert_eq!(scene.data_in("carried"), scene.data_in("run1"));
    assert_eq!(scene.sh("arcsum diff app/v0 app/v1 --json").json()["overlap"], 1.0);
    assert_mentions(&scene.sh("arcsum pull app/v0 --into .").err, &["wrong branches", "--for ."]);
}
