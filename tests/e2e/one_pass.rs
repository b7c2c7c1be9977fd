//! The counts that `cc` gives each unit.

use std::collections::BTreeMap;

use crate::support::*;

const RELEASE: &str =
    "export ARCSUM_PROFILE=$PWD/app.bundle; CC='arcsum cc gcc -O2 -Werror'; CXX=${CC/gcc/g++}";

/// Runs `script` in a new directory `new`, and returns what GCC says of each function.
fn counts_after(scene: &Scene, script: &str) -> BTreeMap<String, String> {
    let script = format!(
        "{RELEASE}; CC+=' -fdump-ipa-profile'; CXX+=' -fdump-ipa-profile'; rm -rf new; mkdir new; cd new\n{script}\narcsum audit . --json"
    );
    let report = scene.sh(&script).json();
    let counts = by_name(&report, "counts").into_iter();
    counts.map(|(name, counts)| (name.into(), counts.as_str().unwrap().into())).collect()
}

#[test]
fn unchanged_sources_give_the_program_that_gccs_own_profile_gives() {
    let scene = Scene::with_bundle();
    for lto in ["", "-flto"] {
        scene.sh(&format!(
            "(cd old; rm -f *.gcda; ./program 1 60; gcc -O2 {lto} -fprofile-use -c *.c; gcc -O2 {lto} -fprofile-use *.o -o ../expected)
             {RELEASE}; $CC {lto} -c alpha.c common.c; $CC {lto} alpha.o common.o -o found; strip found expected -R .note.gnu.build-id; cmp found expected
             gcc -O2 {lto} alpha.c common.c -o plain; strip plain -R .note.gnu.build-id; ! cmp plain found"
        ));
    }
}

/// Under LTO, GCC follows an indirect call to a static function of another unit if its ident fits,
/// as it would only in the directory that was trained.
#[test]
fn the_program_is_the_same_in_any_directory() {
    let build = "echo 'static int f(int x) { return x + 1; } int (*volatile hook)(int) = f;' >hook.c
        echo 'extern int (*volatile hook)(int); int main() { int n = 0; while (n < 99999) n = hook(n); }' >main.c
        for unit in hook main; do $CC -flto -c $PWD/$unit.c -o $PWD/$unit.o; done; $CC -flto hook.o main.o -o program";
    let scene = Scene::bundle_of(build, "");
    scene.sh(&format!(
        "{RELEASE}; for tree in old deeper/still; do (mkdir -p $tree; cd $tree\n{build}\narcsum audit . --min-match 100); done
         cmp old/program deeper/still/program"
    ));
}

#[test]
fn edited_renamed_and_moved_functions_keep_their_counts() {
    let scene = Scene::with_bundle();
    let edited = counts_after(
        &scene,
        &format!(
            "cp ../*.c .; sed -i '{NEW_BRANCH}' common.c; echo 'int added(void) {{ return 1; }}' >>common.c; $CC -c *.c"
        ),
    );
    assert_eq!(
        [&edited["classify"], &edited["added"], &edited["never_called"]],
        ["inferred", "guessed", "never_ran"]
    );
    let renamed = counts_after(&scene, "cp ../*.c .; sed -i s/classify/sort_out/ *.c; $CC -c *.c");
    assert_eq!(renamed["sort_out"], "measured");
    let moved = counts_after(
        &scene,
        "(cat ../alpha.c; grep -e include -e 'void copy' ../common.c) >main.c; $CC -c main.c",
    );
    assert_eq!([&moved["copy"], &moved["step3"], &moved["main"]], ["measured"; 3]);
}

#[test]
fn a_unit_that_the_bundle_does_not_know_is_compiled_as_without_it() {
    let scene = Scene::with_bundle();
    scene.write("tools/alpha.c", "static unsigned step1(unsigned x) { return x; } void *p = step1;\nint main(int n, char **words) { while (n--) if (*words[n]) return n; return 0; }\n");
    scene.sh(&format!(
        "{RELEASE}; rm -r old; $CC -c alpha.c common.c; $CC -c tools/alpha.c -o tools/alpha.o
         gcc -O2 -c tools/alpha.c -o plain; cmp plain tools/alpha.o"
    ));
    let audit = scene.exits(1, "arcsum audit . --min-match 100");
    assert_mentions(&audit.out, &["12 of 14 functions"]);
    assert_mentions(&audit.err, &["no counts for 1 unit, such as tools/alpha"]);
    // A receipt does not speak for an object that has been replaced.
    let audit = scene.sh("gcc -O2 -c common.c; arcsum audit .");
    assert_mentions(&audit.out, &["7 of 14 functions"]);
    assert_mentions(&audit.err, &["such as common, has changed"]);
}

#[test]
fn files_of_one_name_get_their_own_counts_under_a_recursive_make() {
    let lay_out = "for part in a b; do mkdir $part; (cd $part
          echo 'static __attribute__((noipa)) int work(int x) { return x > 3 ? x : -x; }' >part.c
          echo \"static int run(int x) { return work(x); } int (*const $part)(int) = run;\" >>part.c
          $CC -c part.c); done";
    let scene = Scene::bundle_of(
        &format!(
            "{lay_out}; echo 'extern int (*const a)(int); int main() {{ return a(0); }}' >main.c; $CC main.c */part.o -o program"
        ),
        "",
    );
    counts_after(&scene, lay_out);
    let of = |part: &str| scene.sh(&format!("arcsum audit new/{part} --json")).json();
    assert_eq!(by_name(&of("a"), "counts")["work"], "measured");
    assert_eq!(by_name(&of("b"), "counts")["work"], "never_ran");
}

/// The linker keeps the first copy of an inline function, and only that one counts.
#[test]
fn an_inline_function_has_its_counts_in_whichever_unit_is_compiled() {
    let lay_out = "echo 'inline __attribute__((noinline)) int shared(int x) { return x % 3 ? x : 0; }' >shared.h
        for unit in one two; do printf '#include \"shared.h\"\\nint %s(int x) { return shared(x); }\\n' $unit >$unit.cpp; done
        echo 'int one(int), two(int); int main(int n, char **) { return one(n) - two(n); }' >main.cpp";
    // With 300 objects that never ran before them, their functions are in a later group of records.
    for others in [0, 300] {
        let build = format!(
            "{lay_out}; $CXX -c *.cpp; $CXX one.o two.o main.o -o program
             for n in $(seq {others}); do cp two.gcno idle$n.gcno; done"
        );
        let scene = Scene::bundle_of(&build, "");
        for unit in ["one", "two"] {
            let counts = counts_after(&scene, &format!("{lay_out}; $CXX -c {unit}.cpp"));
            assert_eq!(counts["shared(int)"], "measured");
            assert_eq!(counts[&format!("{unit}(int)")], "measured");
        }
    }
}

#[test]
fn libtools_twin_and_its_link_without_standard_libraries_work() {
    let build = "cp $SRC/alpha.c $SRC/common.c .; mkdir .libs; $CC -c alpha.c; $CC -fPIC -c alpha.c -o .libs/alpha.o; $CC -fPIC -c common.c";
    let link = "$CC -shared -nostdlib .libs/alpha.o common.o -lc -lgcc -Wl,-z,defs -o libalpha.so; $CC -L. -lalpha -Wl,-rpath,$PWD -o program";
    let scene = Scene::bundle_of(&format!("{build}; {link}"), "1 60");
    let counts = counts_after(&scene, "cp $SRC/alpha.c .; $CC -c alpha.c");
    assert_eq!([&counts["main"], &counts["step2"]], ["measured"; 2]);
}

#[test]
fn both_versions_of_a_bundle_give_the_same_object() {
    let scene = Scene::without_daemon();
    scene.sh("for version in v1 v2; do arcsum cc --profile $SET/../../bundle-$version gcc -O2 -c $SRC/common.c -o $version.o; done
        gcc -O2 -c $SRC/common.c -o plain; cmp v1.o v2.o; ! cmp v1.o plain");
}

#[test]
fn partial_training_optimises_what_never_ran_as_usual() {
    let scene = Scene::with_bundle();
    let is_cold = |option: &str| {
        let script = format!("{option} --profile app.bundle gcc -O2 -S common.c -o -");
        scene.sh(&script).out.contains(".text.unlikely")
    };
    assert!(is_cold("arcsum cc"));
    assert!(
        !is_cold("arcsum cc --partial-training") && !is_cold("ARCSUM_PARTIAL_TRAINING=1 arcsum cc")
    );
}

#[test]
fn a_new_program_under_a_recursive_make_is_not_taken_for_its_neighbour() {
    let program = |body: &str| {
        format!(
            "echo 'static __attribute__((noipa)) void usage(void) {{}} int main(int n, char **w) {{ usage(); {body} }}' >main.c; $CC -c main.c"
        )
    };
    let scene =
        Scene::bundle_of(&format!("mkdir a; (cd a; {}); $CC a/main.o -o program", program("")), "");
    let counts =
        counts_after(&scene, &format!("mkdir b; (cd b; {})", program("while (n--) usage();")));
    assert_eq!([&counts["main"], &counts["usage"]], ["guessed"; 2]);
    scene.exits(1, "rm new/b/main.o; arcsum audit new");
}
