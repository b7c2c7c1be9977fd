//! A pulled profile reaches the compiler, or `pull` says why not; `audit` shows which it was.

use crate::support::*;

const DUMP: &str = "-fdump-ipa-profile";

fn trained() -> Scene {
    let scene = Scene::built();
    scene.sh("arcsum run app/v1 -- build/alpha 1 9");
    scene
}

#[test]
fn audit_agrees_with_the_compiler_and_needs_no_server() {
    let mut scene = trained();
    let flags = scene.sh("arcsum pull app/v1 --into build").out;
    scene.stop();
    assert_mentions(&scene.exits(1, "arcsum audit build").err, &[DUMP]);
    scene.compile_alpha("build", &format!("{} {DUMP}", flags.trim()));
    let ran = scene.sh("arcsum audit build --min-match 100");
    assert_eq!(
        (ran.out.lines().next(), &*ran.err),
        (
            Some(
                "12 of 12 functions (100%) were compiled from measured counts, and 0 from guesses."
            ),
            ""
        )
    );

    scene.sh("rm build/common.gcda");
    scene.compile_alpha("build", &format!("-fprofile-use -w {DUMP}"));
    let report = scene.exits(1, "arcsum audit build --min-match 60 --json").json();
    let measured = scene.profiled_functions("build");
    assert_eq!(
        (&report["measured"], &report["guessed"]),
        (&measured.into(), &(12 - measured).into())
    );
    assert_mentions(
        &scene.sh("arcsum audit build --min-match 50").out,
        &["guessed", "common.c", "classify"],
    );
    assert_mentions(
        &scene.sh("cp twin.o build; arcsum audit build").err,
        &["no dump is beside", "twin.o"],
    );

    // A part of the build that was trained and then got none of the flags.
    scene.sh("rm build/twin.o build/common.*.profile; cp twin.o build/alpha.ltrans0.ltrans.o");
    let report = scene.exits(1, "arcsum audit build --min-match 100 --json").json();
    assert_eq!(
        (&report["measured"], &report["guessed"]),
        (&measured.into(), &(12 - measured).into())
    );
    assert_mentions(report["warnings"][0]["detail"].as_str().unwrap(), &["1 object,", "common.o"]);
}

#[test]
fn audit_tells_a_function_that_never_ran_from_one_that_the_profile_lacks() {
    let scene = Scene::without_daemon();
    for version in [7, 8, 10, 12, 15] {
        let report =
            scene.sh(&format!("arcsum audit $SET/../../dumps/gcc-{version} --json")).json();
        let guessed = report["functions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["has_profile"] == false);
        let guessed: Vec<_> = guessed.map(|row| row["name"].as_str().unwrap()).collect();
        let found = (guessed, report["measured"].as_u64().unwrap(), codes(&report["warnings"]));
        match version {
            7 => assert_eq!(found, (vec![], 4, vec!["unclear_dump"])),
            // It has made a clone of one function.
            8 => assert_eq!(found, (vec![], 5, vec!["unclear_dump"])),
            _ => assert_eq!(found, (vec!["added(int (*)(int))"], 3, vec![])),
        }
    }
}

/// `edited` changes later, and then calls `rarely` and `often`, which are new.
const EDITED: &str = "#define KEPT __attribute__((noinline))
volatile int sink;
int often(int), rarely(int);
static KEPT int idle(int n) { return n ? sink : 1; }
KEPT int edited(int n) {
  if (n % 10 == 0)
    sink += RARELY;
  for (int i = 0; i < 3; i++)
    sink += OFTEN;
  MORE
  return n;
}
int main(int argc, char **argv) {
  for (int n = 0; n < 100; n++) edited(n);
  return argc > 5 ? idle(argc) : 0;
}
";

#[test]
fn audit_tells_four_kinds_apart_with_and_without_partial_training() {
    let scene = Scene::new();
    let version = |rarely, often, more| {
        EDITED.replace("RARELY", rarely).replace("OFTEN", often).replace("MORE", more)
    };
    scene.write(
        "old/alpha.c",
        version("getpid()", "getpid()", "").replace("int often", "int getpid(void), often"),
    );
    scene
        .write("new/alpha.c", version("rarely(n)", "often(n)", "if (n == 777) __builtin_abort();"));
    scene.write("new/added.c", "int unused(int n) { return n ? 3 / n : 0; }\nint rarely(int n) { return n; }\nint often(int n) { return n; }");
    for tree in ["old", "new"] {
        scene.compile_tree(tree, INSTRUMENT);
    }
    scene.train("old", &[""]);
    scene.sh("arcsum register app/new new/obj; mkdir bare; cp new/obj/*.gcno bare");
    // Without the objects, value profiles are off.
    for (target, option) in
        [("app/new", ""), ("app/new", "--partial-training"), ("bare", "--partial-training")]
    {
        let pulled =
            scene.sh(&format!("arcsum pull app/old --for {target} --into new/obj {option}"));
        assert_eq!(pulled.out.contains("-fprofile-partial-training"), !option.is_empty());
        assert_mentions(
            pulled.err.lines().find(|line| line.contains("same again")).unwrap(),
            &[option],
        );
        scene.compile_tree("new", &format!("{} -Werror {DUMP}", pulled.out.trim()));
        assert_eq!(scene.profiled_functions("new"), if option.is_empty() { 3 } else { 2 });
        let report = scene.sh("arcsum audit new/obj --min-match 50 --json").json();
        let rows = report["functions"].as_array().unwrap().iter();
        let rows: Vec<_> = rows
            .map(|row| {
                format!("{} {} {}", row["name"], row["counts"], row["calls"]).replace('"', "")
            })
            .collect();
        let expected = [
            "often guessed 300",
            "rarely guessed 10",
            "unused guessed 0",
            "edited inferred 100",
            "main measured 0",
            "idle never_ran 0",
        ];
        assert_eq!(rows, expected, "{target} {option}");
    }
    assert_mentions(
        &scene.sh("arcsum audit new/obj").out,
        &["1 from training, 1 inferred", "1 never run"],
    );

    scene.sh("cd new; rm obj/*
        compile() { for unit in alpha added; do gcc -O2 $* -c $unit.c -o obj/$unit.o; done; }
        compile -fprofile-generate -ftest-coverage; rm obj/*.o
        flags=$(arcsum pull app/old --for obj --layout flat --into flat --partial-training)
        compile $flags -fdump-ipa-profile");
    assert_mentions(&scene.sh("arcsum audit new/obj").err, &["give --profile"]);
    let flat = scene.sh("arcsum audit new/obj --profile new/flat --min-match 50");
    assert_mentions(&flat.out, &["1 from training, 1 inferred", "1 never run"]);

    let old = "$SET/../gcc-9";
    scene.sh(&format!("arcsum register old/v1 {old}/notes; arcsum push old/v1 {old}/runs/1"));
    let refused = scene.exits(1, "arcsum pull old/v1 --into nine --partial-training");
    assert_mentions(&refused.err, &["GCC 9", "GCC 10 or later"]);
    assert!(!scene.path("nine").exists());
}

#[test]
fn calls_reach_a_constructor_and_no_static_namesake() {
    let scene = Scene::without_daemon();
    let shared = "struct W { W(int); }; extern \"C\" { extern volatile int sink;";
    scene.write(
        "main.cc",
        format!(
            "{shared} int step(int); }} int main() {{ for (int n = 0; n < 70; n++) W w(step(n)); }}"
        ),
    );
    scene.write(
        "step.cc",
        format!("{shared} volatile int sink; int step(int n) {{ return n; }} }}"),
    );
    scene.write("w.cc", format!("{shared} static __attribute__((noinline)) int step(int n) {{ return sink += n; }} }} W::W(int n) {{ step(n); }}"));
    scene.sh(&format!("g++ -O2 {INSTRUMENT} -c *.cc; g++ *.o -lgcov; ./a.out; rm w.gcda; g++ -O2 -fprofile-use -w {DUMP} -c *.cc"));
    let report = scene.sh("arcsum audit . --json").json();
    let first_two = [0, 1].map(|row| {
        format!("{} {}", report["functions"][row]["name"], report["functions"][row]["calls"])
    });
    assert_eq!(first_two, [r#""W::W(int)" 70"#, r#""step" 0"#]);
}

#[test]
fn data_goes_beside_the_object_wherever_the_notes_were_put() {
    let scene = Scene::new();
    let compile = |flags: &str| {
        format!(
            "gcc -O2 {flags} -c $SRC/common.c -o o/common.o; gcc -O2 {flags} -c $SRC/alpha.c -o o/alpha.o"
        )
    };
    scene.sh(&format!(
        "mkdir o; {}; gcc -O2 {INSTRUMENT} -fprofile-note=t.gcno -c $SRC/common.c -o o/common.o; rm o/common.gcno
         gcc o/*.o -lgcov; arcsum register app/v1 .; arcsum run app/v1 -- ./a.out 1 9; rm o/*
         arcsum pull app/v1 --into .; {}; arcsum audit o --min-match 100",
        compile(INSTRUMENT),
        compile(&format!("-fprofile-use {DUMP}")),
    ));
    assert_mentions(
        &scene.sh("rm o/*.gcda; arcsum pull app/v1 --into o").err,
        &["o/alpha.gcda was written where no object is"],
    );
}

#[test]
fn a_pull_for_another_directory_points_to_for() {
    let scene = trained();
    assert_mentions(
        &scene.sh("arcsum -q pull app/v1 --into other").err,
        &["static functions", "--for other"],
    );
    assert_eq!(scene.sh("rm build/*; arcsum -q pull app/v1 --into build").err, "");
}

#[test]
fn the_flat_layout_works_under_a_symbolic_link() {
    let scene = Scene::new();
    let compile = |flags: &str| {
        format!("for unit in alpha common; do gcc -O2 {flags} -c $SRC/$unit.c -o obj/$unit.o; done")
    };
    scene.sh(&format!(
        "mkdir -p real/obj; ln -s real link; cd link; {}; gcc obj/*.o -lgcov",
        compile(INSTRUMENT)
    ));
    scene.sh("arcsum register app/v1 real/obj; arcsum run app/v1 -- real/a.out 1 9");
    for option in ["", "--for obj", "--prefix-path obj", "--prefix-path $PWD/obj"] {
        scene.sh(&format!(
            "cd link; flags=$(arcsum pull app/v1 --layout flat --into profile {option}); {}; arcsum audit obj --min-match 100",
            compile(&format!("$flags -Werror {DUMP}"))
        ));
    }
    let resolved =
        format!("/v1/builds/app/old/notes?prefix_path={}", scene.path("real/obj").display());
    scene.daemon().post(&resolved, &tar(&read_tree(&scene.path("real/obj"), ".gcno"))).is(201);
    scene.sh("cd link; arcsum run app/old -- ./a.out 1 9");
    assert_mentions(
        &scene.sh("arcsum pull app/old --layout flat --into old").err,
        &["compares the two as text"],
    );
}

#[test]
fn a_flag_that_hides_a_missing_profile_comes_with_a_way_to_check() {
    let scene = Scene::registered();
    scene.post("/uploads", &run(1)).is(201);
    let ran = scene.sh("arcsum -q pull app/v1 --into build");
    assert_mentions(&ran.out, &["-Wno-missing-profile"]);
    assert_mentions(&ran.err, &["deletes *.gcda", "arcsum audit build"]);
}

#[test]
fn a_program_that_dumps_and_resets_keeps_its_cold_code_cold() {
    let scene = Scene::new();
    scene.write("rare.c", "volatile int seen; void rare(void) { seen++; }");
    scene.write(
        "main.c",
        "void rare(void), __gcov_dump(void), __gcov_reset(void); volatile int sum;
         int main(void) {
           __gcov_dump(); __gcov_reset();
           for (int i = 0; i < 20000000; i++) if (i % 1000000) sum++; else rare();
         }",
    );
    let ran = scene.sh(&format!(
        "gcc -O2 {INSTRUMENT} -c main.c rare.c; gcc *.o -lgcov; ./a.out; gcc -O2 -fprofile-use -S rare.c -o libgcov.s -dumpbase rare
         rm *.gcda; arcsum register app/v1 .; arcsum run app/v1 -- ./a.out
         gcc -O2 $(arcsum pull app/v1 --into .) -Werror -S rare.c"
    ));
    assert_mentions(&ran.err, &["dumps and resets"]);
    assert_eq!(scene.sh("grep -l text.hot libgcov.s rare.s").out, "libgcov.s\n");
}

#[test]
fn coverage_data_and_later_dumps_are_spoken_of_as_what_they_are() {
    let scene = Scene::new();
    let ran = scene.sh(
        "cd $SET/../gcc-12-deltas; arcsum register app/v1 notes; arcsum push app/v1 runs/1; arcsum push app/v1 runs/2
         arcsum pull app/v1 --with-notes --into $OLDPWD/tree",
    );
    let said = ran.out + &ran.err;
    assert_mentions(&said, &["a process's further counts", "gcov"]);
    assert!(!said.contains("0 runs") && !said.contains("-fprofile-use"), "{said}");
}
