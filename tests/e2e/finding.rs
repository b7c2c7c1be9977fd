//! Functions are found wherever they now live, and namesakes are not mistaken for them.

use serde_json::Value;

use crate::support::*;

const LIBRARY: &str =
    "static __attribute__((noipa)) int helper(int n) { return n % 3 ? n : puts(\"\"); }
__attribute__((noipa)) int first(int n) { return n > 4 ? helper(n) : 0; }
";
const SECOND: &str =
    "int second(int n) { int sum = 0; while (n--) sum += first(n); return sum; }\n";
const DECLARED: &str = "int puts(const char *), first(int), second(int);\n";
const MAIN: &str = "int main(void) { return second(50) < 0; }\n";

/// `lib.c` and `main.c` in both `old` and `new`, and `app/old` trained by `build`, which leaves `program`.
fn trained(build: &str) -> Scene {
    let scene = Scene::new();
    for tree in ["old", "new"] {
        scene.write(&format!("{tree}/lib.c"), [DECLARED, LIBRARY, SECOND].concat());
        scene.write(&format!("{tree}/main.c"), [DECLARED, MAIN].concat());
    }
    in_tree(
        &scene,
        "old",
        &format!("{build}; arcsum register app/old .; arcsum run app/old -- ./program"),
    );
    scene
}

fn in_tree(scene: &Scene, tree: &str, script: &str) {
    scene.sh(&format!("cd {tree}; cc() {{ gcc -O2 {INSTRUMENT} \"$@\"; }}; {script}"));
}

const PLAIN: &str = "cc -c lib.c main.c; cc lib.o main.o -o program";
const UNITY: &str = r#"printf '#include "lib.c"\n#include "main.c"\n' >unity.c; cc -c unity.c; cc unity.o -o program"#;

/// Builds `new`, and expects the carried arcs to be those that running it gives.
fn assert_all_is_found(scene: &Scene, build: &str) {
    in_tree(
        scene,
        "new",
        &format!("{build}; arcsum register app/new .; arcsum run app/new -- ./program"),
    );
    assert_eq!(scene.sh("arcsum check app/old --for new --json").json()["matched_share"], 1.0);
    scene.sh("arcsum pull app/old --for app/new --with-notes --into carried");
    assert_eq!(scene.sh("arcsum diff app/new carried --json").json()["overlap"], 1.0);
}

#[test]
fn in_a_file_that_was_moved_and_split() {
    let scene = trained(PLAIN);
    scene.write("new/core/one.c", [DECLARED, LIBRARY].concat());
    scene.write("new/core/two.c", [DECLARED, SECOND].concat());
    assert_all_is_found(&scene, "cc -c core/*.c main.c; cc *.o -o program");
}

#[test]
fn between_unity_and_plain_builds() {
    assert_all_is_found(&trained(PLAIN), UNITY);
    assert_all_is_found(&trained(UNITY), PLAIN);
}

#[test]
fn between_libtool_twins_and_under_cmake() {
    let twins = "mkdir .libs; cc -c lib.c -fPIC -fno-semantic-interposition -o .libs/libx_la-lib.o; cc -c lib.c -o libx_la-lib.o; cc -c main.c";
    let shared = format!("{twins}; cc main.o .libs/*.o -o program");
    let scene = trained(&shared);
    let report = scene.sh("arcsum check app/old --for app/old --json").json();
    assert_eq!(report["trained"], 7);
    let listed = scene.sh("arcsum functions app/old").out;
    assert_mentions(&listed, &["in .libs/libx_la-lib.gcno", "in libx_la-lib.gcno"]);
    assert_all_is_found(
        &scene,
        "d=CMakeFiles/x.dir; mkdir -p $d; for c in *.c; do cc -c $PWD/$c -o $d/$c.o; done; cc $d/*.o -o program",
    );
}

#[test]
fn an_inline_function_whose_kept_copy_is_in_another_object() {
    let scene = Scene::new();
    scene.write("shared.h", "inline __attribute__((noinline)) int odd(int n) { static volatile int seen; if (n % 7) seen = n; return seen; }");
    scene.write("a.cc", "#include \"shared.h\"\nint a(int n) { return odd(n); }");
    scene.write(
        "b.cc",
        "#include \"shared.h\"\nint a(int); int main() { for (int i = 0; i < 70; i++) a(odd(i)); }",
    );
    scene.sh(&format!("mkdir old new; cd old; g++ -O2 {INSTRUMENT} -c ../a.cc ../b.cc; g++ a.o b.o -lgcov; arcsum register app/old .; arcsum run app/old -- ./a.out"));
    // The copy that ran was in a.o, which no longer has one.
    scene.write("a.cc", "int a(int n) { return n; }");
    scene.sh(&format!("cd new; g++ -O2 {INSTRUMENT} -c ../a.cc ../b.cc"));
    scene.sh("arcsum pull app/old --for new --into new");
    assert!(
        scene
            .gcov_counts("new", "new")
            .iter()
            .any(|line| line.starts_with("function _Z3oddi called 140 "))
    );
}

#[test]
fn a_static_function_never_gets_a_namesakes_counts() {
    let scene = trained(PLAIN);
    let is_new = |report: &Value, source: &str| {
        let mut functions = report["functions"].as_array().unwrap().iter();
        let found = functions
            .find(|function| function["name"] == "helper" && function["source"] == source)
            .unwrap();
        found["status"] == "new" && found["has_profile"] == false
    };
    // The same text, even, in a new file beside the old one; and then in its place.
    scene.write("new/other.c", [DECLARED, &LIBRARY.replace("first", "unrelated")].concat());
    in_tree(&scene, "new", "cc -c *.c");
    let report = scene.sh("arcsum check app/old --for new --json").json();
    assert!(is_new(&report, "other.c") && !is_new(&report, "lib.c"));
    in_tree(&scene, "new", "rm lib.*");
    let pulled = scene.sh("arcsum check app/old --for new --json");
    assert!(is_new(&pulled.json(), "other.c"));
    assert_mentions(&pulled.err, &["the new build does not have", "notes of all of it"]);
}

#[test]
fn nor_of_one_in_another_program_that_shares_a_public_name() {
    let scene = trained(PLAIN);
    scene.write(
        "new/gen.c",
        [
            DECLARED,
            &LIBRARY
                .replace("n % 3 ? n", "n > 9 ? 1 : n % 3 ? n")
                .replace("n > 4 ?", "n > 4 && puts(\"\") ?"),
            MAIN,
        ]
        .concat(),
    );
    in_tree(&scene, "new", "cc -c gen.c");
    assert_eq!(
        by_name(&scene.sh("arcsum check app/old --for new --json").json(), "status")["helper"],
        "new"
    );
}

#[test]
fn where_a_file_has_a_namesake_in_a_subdirectory() {
    let tool = "mkdir -p tools; echo 'int main(void) { return 0; }' >tools/main.c; cc -c tools/main.c -o tools/main.o";
    let scene = trained(&format!("{tool}; {PLAIN}"));
    assert_all_is_found(
        &scene,
        &format!(
            "{tool}; d=CMakeFiles/x.dir; mkdir -p $d; cc -c $PWD/main.c -o $d/start.o; cc -c lib.c; cc lib.o $d/*.o -o program"
        ),
    );
}

#[test]
fn a_new_program_with_the_same_file_changes_no_other_programs_counts() {
    let build = "for p in $programs; do mkdir $p; for c in lib main; do cc -c $c.c -o $p/$c.o; done; cc $p/*.o -o $p/program; done";
    let scene = trained(&format!(
        "programs='a b'; {build}; echo 'a/program; b/program; b/program' >program; chmod +x program"
    ));
    in_tree(
        &scene,
        "new",
        &format!(
            "programs='a b c'; {build}; a/program; arcsum pull app/old --for . --into ../carried"
        ),
    );
    assert_eq!(scene.gcov_counts("new/a", "carried/a"), scene.gcov_counts("new/a", "new/a"));
}

#[test]
fn a_thin_build_without_twins_does_not_hide_a_twins_training() {
    let twins =
        "mkdir .libs; cc -c lib.c -o .libs/lib.o; cc -c main.c; cc main.o .libs/lib.o -o program";
    let scene = trained(&format!("sed -i s/50/1/ main.c; {twins}"));
    in_tree(
        &scene,
        "new",
        &format!(
            "{twins}; cc -c lib.c; arcsum register app/new .; arcsum run app/new -- ./program"
        ),
    );
    scene.sh("arcsum pull app --for app/new --into carried");
    assert_mentions(
        &scene.gcov_counts("new", "carried").join("\n"),
        &["function helper called 45 "],
    );
}
