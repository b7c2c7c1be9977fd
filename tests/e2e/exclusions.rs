//! What a report counts: markers, settings, kinds of branches, and the names of files.

use serde_json::Value;

use crate::support::*;

fn compiled(file: &str, text: &str) -> Scene {
    let scene = Scene::new();
    scene.write(file, text);
    scene.sh(&format!("g++ --coverage -c {file}; g++ --coverage t.o; ./a.out"));
    scene
}

/// The lines that have branches, with the number of those.
fn branches_in(file: &Value) -> Vec<(u64, usize)> {
    let of_line = |line: &Value| Some((line["line"].as_u64()?, line["branches"].as_array()?.len()));
    file["lines"].as_array().unwrap().iter().filter_map(of_line).collect()
}

const MARKED: &str = "int a(int n) {
  n++; // GCOV_EXCL_LINE
  // LCOV_EXCL_START
  // GCOVR_EXCL_START
  n++;
  // GCOVR_EXCL_STOP
  n++;
  // LCOV_EXCL_STOP
  if (n > 99) // GCOVR_EXCL_BR_WITHOUT_HIT: 1/2
    n++; // LCOV_UNREACHABLE_LINE
  if (n > 98) // GCOVR_EXCL_BR_WITHOUT_HIT: 3/4
    n++;
  return n;
}
int b(int n) { // GCOVR_EXCL_FUNCTION
  auto inner = [](int m) {
    return m + 1;
  };
  return inner(n);
}
// LCOV_EXCL_START
int main() { return a(0) + b(0) > 99; } // GCOVR_EXCL_BR_SOURCE
";

#[test]
fn every_marker_is_honoured_or_draws_a_warning() {
    let scene = compiled("t.cpp", MARKED);
    let report = scene.coverage(". --sources .");
    let file = &report["files"][0];
    assert_eq!(
        (lines_in(file), branches_in(file)),
        (vec![1, 9, 11, 12, 13, 16, 17, 22], vec![(11, 2)])
    );
    assert_eq!(codes(&report["warnings"]), ["unclosed_marker", "unused_marker"]);
    let phrases = [
        "START at t.cpp:21",
        "2 markers, such as BR_WITHOUT_HIT at t.cpp:11 (its branches without a hit are 1/2)",
    ];
    assert_mentions(&report["warnings"].to_string(), &phrases);
}

const THROWING: &str = r#"#include <stdexcept>
#include <string>
struct Base { virtual ~Base() {} };
void risky(int n) { if (n == 1) throw std::runtime_error("x"); }
int f(int n) {
  try {
    std::string s = std::string("b") + "c";
    risky(n);
  } catch (const std::runtime_error &e) {
    if (n > 3)
      n++;
  } catch (int) {
    if (n > 7) risky(2);
    throw;
  }
  return n;
}
void g(int n) { try { risky(n); } catch (...) { if (n > 4) throw; } }
void h(int n) {
  std::string *made = new std::string(n, 'x');
  delete made;
}
int main() { Base base; g(1); h(1); return f(1) > 5; }
"#;

#[test]
fn source_branches_are_the_ifs_that_a_person_wrote_also_in_a_catch() {
    let scene = compiled("t.cpp", THROWING);
    let [all, written] =
        ["all", "source"].map(|kind| scene.coverage(&format!(". --sources . --branches {kind}")));
    assert_eq!(lines_in(&all["files"][0]), lines_in(&written["files"][0]));
    // Line 21 tests its pointer for null.
    assert_eq!(branches_in(&written["files"][0]), [(4, 2), (10, 2), (13, 2), (18, 2), (21, 2)]);
    assert!(all["totals"]["branches"]["total"].as_u64() > Some(25));

    // The deleting destructor never ran, but it is the same function.
    assert_eq!(all["files"][0]["functions"].as_array().unwrap().len(), 7);
    assert_eq!(all["totals"]["functions"], serde_json::json!({"covered": 6, "total": 6}));
    assert_mentions(
        &scene.sh("arcsum coverage . --sources . --format lcov").out,
        &["FNF:7\nFNH:6"],
    );
    assert_mentions(
        &scene.sh("arcsum coverage . --sources . --format lcov2").out,
        &["FN:5,17,_Z1fi", "BRDA:8,e0,1,1"],
    );
}

const SETTINGS: &str = "[coverage]
exclude = [\"main.c\"]
exclude-lines = ['^\\s*rate [+*]=']
fail-under = 95
";

#[test]
fn stored_settings_give_one_figure_everywhere() {
    let scene = Scene::new();
    scene.write_shop("shop");
    scene.write("shop/.arcsum.toml", SETTINGS);
    scene.test_shop("shop/build", "5");
    scene.upload_shop("shop/build", "app/v1", "5");
    for subject in ["app/v1", "shop/build", "shop/build --sources shop", "app/v1 --sources shop"] {
        assert_mentions(
            &scene.exits(1, &format!("arcsum coverage {subject}")).err,
            &["8 of 10 lines ran (80.0%)", "95%"],
        );
    }
    scene.exits(1, "arcsum coverage shop/build --json -o saved.json");
    for subjects in
        ["saved.json shop/build", "shop/build saved.json", "app/v1 shop/build", "saved.json app/v1"]
    {
        assert_mentions(
            &scene.exits(1, &format!("arcsum coverage {subjects}")).err,
            &["8 of 10 lines"],
        );
    }
    assert_mentions(
        &scene.exits(1, "arcsum coverage saved.json --branches source").err,
        &["--branches all"],
    );
    for page in ["/builds/app", "/builds/app/v1/coverage", "/v1/projects/app/coverage.svg"] {
        assert_mentions(&scene.daemon().get(page).text(), &["80.0%"]);
    }
    assert_eq!(
        scene.coverage("app/v1 --fail-under 0 --exclude tax.c")["totals"]["lines"]["total"],
        6
    );
    scene.write("none.toml", "");
    assert_eq!(scene.coverage("app/v1 --config none.toml")["totals"]["lines"]["total"], 15);
    scene.sh("rm shop/.arcsum.toml; arcsum register app/v1 shop/build --sources shop");
    assert_eq!(scene.coverage("app/v1")["totals"]["lines"]["total"], 15);
}

#[test]
fn settings_are_read_as_editors_save_them_and_a_mistake_names_its_line() {
    let scene = Scene::new();
    scene.write_shop("shop");
    scene.test_shop("shop/build", "5");
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(SETTINGS.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for text in [utf16, format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n")).into_bytes()] {
        scene.write("shop/.arcsum.toml", text);
        assert_eq!(scene.coverage("shop/build --fail-under 0")["totals"]["lines"]["total"], 10);
    }
    for (line, cause) in [
        ("exlude = []", "exlude"),
        ("include = ['a[']", "not a glob"),
        ("fail-under-branches = 101", "percentage"),
        ("branches = 'mine'", "source"),
        ("[coverge]", "coverge"),
    ] {
        scene.write("shop/.arcsum.toml", format!("{SETTINGS}{line}\n"));
        for command in ["coverage shop/build", "register app/v1 shop/build --sources shop"] {
            assert_mentions(
                &scene.exits(1, &format!("arcsum {command}")).err,
                &[".arcsum.toml, line 5", cause],
            );
        }
    }
    assert_mentions(
        &scene.exits(1, "arcsum coverage shop/build --config /dev/null --exclude-lines '('").err,
        &["unclosed group"],
    );
}

#[test]
fn every_format_names_the_file_that_was_found() {
    let scene = Scene::new();
    scene.write(
        "p/real/one.h",
        "static int one(int n) {\n  if (n)\n    return 1;\n  return 0;\n}\n",
    );
    scene.write(
        "p/a.c",
        "#include \"real/one.h\"\nint b(void);\nint main(void) { return one(0) + b() - 1; }\n",
    );
    scene.sh(r#"cd p; ln -s real link; printf '#include "link/one.h"\nint b(void) { return one(1); }\n' >$'gr\xfcn.c'
        mkdir -p build/debug; top=$PWD; cd build/debug; gcc --coverage -ffile-prefix-map=$top=. -c $top/*.c; gcc --coverage *.o; ./a.out
        cd ../../..; mv p moved; arcsum register app/v1 moved/build --sources moved; arcsum push app/v1 moved/build --label test=all"#);
    scene.write("patch", "--- a/real/one.h\n+++ b/real/one.h\n@@ -3,2 +3,2 @@\n-a\n-b\n+    return 1;\n+  return 0;\n");
    for subject in ["moved/build --sources moved", "app/v1"] {
        let script = format!(
            "arcsum coverage {subject} --format lcov | LC_ALL=C sed -n 's/^SF://p' | while read -r file; do cat \"$file\"; done | wc -l
             arcsum coverage {subject} --format cobertura | grep -c \"<source>$(pwd -P)/moved/<\"
             arcsum coverage {subject} --patch patch --fail-under 100 --strict"
        );
        assert_eq!(
            scene.sh(&format!("export LC_ALL=C; {script}")).out,
            "10\n1\n2 of 2 changed lines ran (100%).\n"
        );
    }
    assert_eq!(scene.sh("arcsum covering app/v1 real/one.h:3 --by test").out, "all\n");
    let elsewhere =
        scene.sh("mv moved gone; arcsum coverage app/v1 --format lcov | grep -a '^SF:a'");
    assert_eq!(elsewhere.out, "SF:a.c\n");
}

#[test]
fn lines_that_a_generator_puts_past_the_end_of_a_file_are_left_out() {
    let scene = Scene::without_daemon();
    scene.write("scan.l", "one\ntwo\n");
    scene.write("t.c", "int main(int n, char **v) {\n#line 2 \"scan.l\"\n  n++;\n  n++;\n#line 6 \"t.c\"\n  return 0;\n}\n");
    scene.sh("gcc --coverage -c t.c; gcc --coverage t.o; ./a.out");
    let report = scene.coverage(". --sources .");
    assert!(
        lines_in(file_in(&report, "scan.l")) == [2]
            && codes(&report["warnings"]) == ["lines_past_end"]
    );
}
