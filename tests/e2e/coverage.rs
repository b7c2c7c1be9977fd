//! `coverage`: its counts, reports, sources and gates.

use serde_json::Value;

use crate::support::*;

/// A report in the form of a set's `gcov.txt`. Some gcovs only say whether a branch was taken.
fn as_gcov_says(report: &Value, has_branch_counts: bool) -> Vec<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut rows = Vec::new();
    for file in list(&report["files"]) {
        let path = file["path"].as_str().unwrap();
        for function in list(&file["functions"]) {
            rows.push(format!(
                "{path} {} {}",
                function["symbol"].as_str().unwrap(),
                function["count"]
            ));
        }
        for line in list(&file["lines"]) {
            let branch = |branch: &Value| {
                if has_branch_counts {
                    branch["count"].clone()
                } else {
                    (branch["count"] != 0).into()
                }
            };
            let mut row = format!(
                "{path}:{} {} {}",
                line["line"],
                line["count"],
                Value::from_iter(list(&line["branches"]).iter().map(branch))
            );
            let mut conditions = list(&line["conditions"]);
            conditions.sort_by_key(|condition| condition["terms"].as_u64());
            for condition in conditions {
                let unseen = |mask: &str| {
                    Value::from_iter(
                        (0..condition["terms"].as_u64().unwrap())
                            .filter(|term| condition[mask].as_u64().unwrap() >> term & 1 == 0),
                    )
                };
                row += &format!(" {}{}", unseen("seen_true"), unseen("seen_false"));
            }
            rows.push(row);
        }
    }
    rows.sort();
    rows
}

#[test]
fn every_count_is_what_each_producers_own_gcov_says() {
    let (scene, mut sets) = (Scene::new(), 0);
    for set in std::fs::read_dir(fixtures().join("sets")).unwrap() {
        let (set, build) = (set.unwrap().path(), format!("app/{sets}"));
        let expected = std::fs::read_to_string(set.join("gcov.txt")).unwrap();
        let has_branch_counts = !expected.contains("true") && !expected.contains("false");
        let script = format!(
            "cd {}; arcsum -q register {build} notes; for run in runs/*; do arcsum -q push {build} $run; done",
            set.display()
        );
        scene.sh(&script);
        let report = scene.sh(&format!("arcsum coverage {build} --json")).json();
        assert_eq!(
            as_gcov_says(&report, has_branch_counts),
            expected.lines().collect::<Vec<_>>(),
            "{}",
            set.display()
        );
        sets += 1;
    }
    assert!(sets > 20);
}

const PRICE: &str = "#include \"../src/./limit.h\"
int price(int n) {
  if (n > 100)
    return limit(n);
  if (n < 0) // LCOV_EXCL_BR_LINE
    return -1; // GCOVR_EXCL_LINE
  return n;
}
// LCOV_EXCL_START
int debug(int n) { return n ? 1 : 2; }
// LCOV_EXCL_STOP
";

/// Compiled from a directory of its own, with one object that never runs.
fn shop() -> Scene {
    let scene = Scene::new();
    scene.write("shop/src/limit.h", "static int limit(int n) {\n  return n > 500 ? 500 : n;\n}\n");
    scene.write("shop/src/price.c", PRICE.replace('\n', "\r\n"));
    scene.write("shop/src/main.c", "#include <stdlib.h>\n#include \"limit.h\"\nint price(int);\nint main(int n, char **v) {\n  return price(limit(atoi(v[1]))) < 0;\n}\n");
    scene.write("shop/tools/a <&\"b.c", "int unused(void) {\n  return 1;\n}\n");
    scene.write("shop/secret.c", "not compiled");
    scene.sh("mkdir shop/build; cd shop/build; gcc --coverage -c ../src/*.c ../tools/*.c; gcc --coverage main.o price.o -o shop; arcsum register app/v1 .
        arcsum run app/v1 --label test=small --label shard=1 -- ./shop 5; arcsum run app/v1 --label test=large --label shard=2 -- ./shop 200");
    scene
}

fn names(report: &Value) -> Vec<&str> {
    report["files"].as_array().unwrap().iter().map(|file| file["name"].as_str().unwrap()).collect()
}

#[test]
fn a_header_is_one_file_and_an_object_that_never_ran_counts_as_zeros() {
    let scene = shop();
    let report = scene.sh("arcsum coverage app/v1 --json").json();
    let [header, _, _, tool] = &report["files"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(
        header["path"].as_str().unwrap().ends_with("/shop/src/limit.h")
            && header["functions"][0]["count"] == 3
    );
    assert!(tool["totals"]["lines"]["covered"] == 0 && tool["totals"]["lines"]["total"] == 2);
    assert_eq!(scene.get("/coverage.json").is(200), report);
    assert_mentions(
        &scene.sh("arcsum coverage app/v1").out,
        &["shop/src/", "  price.c", "Total", "9/13"],
    );

    scene.sh("cd shop/build; ./shop 5; ./shop 200");
    for (format, route) in [("lcov", "/coverage.info"), ("cobertura", "/coverage.xml")] {
        let of_directory = scene
            .sh(&format!(
                "ARCSUM_SERVER=http://127.0.0.1:{} arcsum coverage shop/build --format {format}",
                free_port()
            ))
            .out;
        assert_eq!(scene.get(route).text(), of_directory);
    }
    assert_mentions(&scene.get("/coverage.xml").text(), &["a &lt;&amp;&quot;b.c"]);
    let chosen = |options: &str| {
        scene.sh(&format!("arcsum coverage app/v1 --json {options}")).json()["files"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        ["--include src", "--include '*.h' --include tools/", "--exclude 'src/p*' --exclude '*.h'"]
            .map(chosen),
        [3, 2, 2]
    );
    scene.exits(1, "arcsum coverage app/v1 --include nothing --fail-under 50");
}

#[test]
fn sources_narrow_a_report_and_no_other_file_is_stored() {
    let scene = shop();
    scene.sh("cp -r shop copy; mv shop/tools outside; ln -s ../outside shop/tools");
    let local = scene.sh("arcsum coverage app/v1 --sources shop --json").json();
    assert_eq!(names(&local), ["src/limit.h", "src/main.c", "src/price.c"]);
    let price = &local["files"][2];
    let lines: Vec<_> = price["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| (line["line"].as_u64().unwrap(), line["branches"].is_array()))
        .collect();
    assert_eq!(lines, [(2, false), (3, true), (4, false), (5, false), (7, false)]);
    assert_eq!(price["totals"]["functions"]["total"], 1);
    assert_eq!(names(&scene.sh("arcsum coverage app/v1 --sources copy --json").json()).len(), 4);

    for _ in 0..2 {
        let registered = scene.sh("arcsum register app/v1 shop/build --sources shop --json").json();
        assert!(registered["sources"] == 3 && registered["position"] == 4);
    }
    scene.sh("arcsum compact app/v1; arcsum export app/v1 | arcsum import - --as app/copy");
    assert_eq!(scene.sh("arcsum coverage app/copy --json").json()["files"], local["files"]);
    let root = scene.path("shop").canonicalize().unwrap();
    let uninvited = Files::from([("secret.c".into(), b"x".to_vec())]);
    scene.post(&format!("/sources?root={}", root.display()), &uninvited).fails(422, "bad_archive");
    assert_mentions(
        &scene.exits(1, "arcsum coverage app/v1 --sources data").err,
        &["none of the files"],
    );
}

const PATCH: &str = "diff --git a/README b/README
--- a/README
+++ b/README
@@ -1 +1 @@
-old
+new
diff --git a/src/price.c b/src/price.c
--- a/src/price.c
+++ b/src/price.c
@@ -3,3 +3,5 @@ int price(int n) {
   if (n > 100)
-    return 100;
+    return limit(n);
+  if (n < 0) // LCOV_EXCL_BR_LINE
+    return -1; // GCOVR_EXCL_LINE
   return n;
\\ No newline at end of file
";

#[test]
fn a_gate_fails_on_the_total_a_patch_or_a_missing_shard() {
    let scene = shop();
    scene.sh("arcsum coverage app/v1 --fail-under 69 --expect shard=1 --expect shard=2");
    assert_mentions(&scene.exits(1, "arcsum coverage app/v1 --fail-under 70").err, &["69.2%"]);
    for patch in
        [PATCH.into(), PATCH.replace('\n', "\r\n"), PATCH.replace(" a/", " ").replace(" b/", " ")]
    {
        scene.write("patch", &patch);
        let gated = scene.exits(1, "arcsum coverage app/v1 --patch - --fail-under 69 <patch");
        assert_eq!(
            gated.out,
            "2 of 3 changed lines ran (66.7%).\nsrc/price.c:6: not run\nsrc/price.c:5: partly taken\n",
            "{patch}"
        );
    }
    scene.sh("arcsum coverage app/v1 --patch patch --sources shop --fail-under 100; arcsum coverage app/v1 --patch /dev/null --fail-under 100");
    assert_eq!(
        scene.daemon().post(&format!("{B}/coverage.json"), PATCH.as_bytes()).is(200)["patch"]["files"]
            [0]["not_run"][0],
        6
    );
    assert_mentions(
        &scene.exits(1, "arcsum coverage app/v1 --patch shop/secret.c").err,
        &["secret.c", "unified diff"],
    );

    scene.sh("arcsum drop app/v1 --label shard=2");
    for command in [
        "coverage app/v1",
        "status app/v1",
        "pull app/v1 --into out",
        "pull app --for app/v1 --into out",
    ] {
        assert_mentions(
            &scene.exits(1, &format!("arcsum {command} --expect shard=1 --expect shard=2")).err,
            &["has shard=2"],
        );
    }
    for command in ["coverage app/v1", "pull app/v1 --into out"] {
        assert_mentions(
            &scene.sh(&format!("arcsum {command} --label test=small --label test=smal")).err,
            &["has the label test=smal\n"],
        );
    }
}

#[test]
fn no_gate_passes_on_a_patch_that_cannot_be_judged() {
    let scene = shop();
    scene.sh("arcsum register app/v1 shop/build --sources shop");
    for (patch, cause) in [
        (PATCH.repeat(2), "twice"),
        ("diff --cc src/price.c\n@@@ -1 -1 +1,2 @@@\n".into(), "combined diff"),
        (PATCH.replace("+3,5", "+2,5"), "differ at src/price.c:2"),
    ] {
        scene.write("patch", patch);
        assert_mentions(&scene.exits(1, "arcsum coverage app/v1 --patch patch").err, &[cause]);
    }
    let utf16 =
        "\u{feff}".chars().chain(PATCH.chars()).flat_map(|c| (c as u16).to_le_bytes()).collect();
    for patch in [
        utf16,
        PATCH.replace("/src/", "/").into_bytes(),
        PATCH.replace("/src/", "/shop/src/").into_bytes(),
    ] {
        scene.write("patch", patch);
        assert_mentions(
            &scene.sh("arcsum coverage app/v1 --patch patch").out,
            &["2 of 2 changed lines"],
        );
    }
    scene.write("patch", PATCH.replace("/src/", "/other/src/"));
    assert_mentions(
        &scene.sh("arcsum -q coverage app/v1 --patch patch --include src --include scr").err,
        &["other/src/price.c", "\"scr\""],
    );
    // A glob goes by the names that are shown.
    scene.get("/coverage.xml?include=shop").fails(422, "no_data");
    scene.get("/coverage.json?include=/src").is(200);
}

#[test]
fn no_source_drops_out_of_a_report_in_silence() {
    let scene = Scene::new();
    scene.write(
        "p/twice.h",
        "static int twice(int n) {\n  if (n > 1)\n    return 4;\n  return 2;\n}\n",
    );
    scene.write("p/app/main.c", "#include \"../twice.h\"\nint lib(int);\nint main(void) { return twice(1) + lib(2) - 6; }\n");
    scene.write("p/lib/lib.c", "#include \"../twice.h\"\nint lib(int n) { return twice(n); }\n");
    scene.sh(r#"cd p; top=$PWD; echo 'int odd(void) { return 1; }' >$'lib/caf\xe9.c'; echo 'int late(void) { return 1; }' >late.c
        for part in app lib; do mkdir -p build/$part; (cd build/$part; gcc --coverage -ffile-prefix-map=$top=. -c $top/$part/*.c); done
        gcc --coverage build/*/*.o -o app/app; arcsum register app/v1 build --sources .; arcsum run app/v1 -- app/app"#);
    let report = scene.get("/coverage.json").is(200);
    assert_eq!(names(&report), ["app/main.c", "lib/caf\\xe9.c", "lib/lib.c", "twice.h"]);
    assert!(
        report["files"][3]["totals"]["lines"]["covered"] == 4
            && codes(&report["warnings"]).is_empty()
    );

    scene.sh("cd p/build/app; gcc --coverage -ffile-prefix-map=$(dirname ${PWD%/*})=. -c $(dirname ${PWD%/*})/late.c; arcsum register app/v1 ..");
    assert_eq!(codes(&scene.get("/coverage.json").is(200)["warnings"]), ["sources_missing"]);
    scene.write("p/lib/lib.c", "");
    let report = scene.sh("arcsum coverage app/v1 --sources p --json").json();
    assert!(names(&report).contains(&"late.c") && codes(&report["warnings"]) == ["sources_differ"]);
}

#[test]
fn covering_names_the_tests_that_ran_some_lines() {
    let mut scene = shop();
    scene.write("patch", PATCH);
    scene.sh("cd shop/build; arcsum run app/v1 --label test=tiny -- ./shop 1; arcsum run app/v1 -- ./shop 1; arcsum run app/v1 --id late --label test=negative -- ./shop -1 || true");
    let ask = |scene: &Scene, question: &str| {
        scene.sh(&format!("arcsum covering app/v1 --by test {question}")).out.replace('\n', " ")
    };
    for (question, answer) in [
        ("src/price.c:4", "large "),
        ("price.c:7", "small tiny "),
        ("price.c:4 price.c:6-7 --not-label test=tiny", "large negative small "),
        ("price.c:7 --at 3", "small "),
        ("price.c:10", ""),
        ("--patch patch --minimal", "negative large "),
        ("--minimal", "negative large small "),
    ] {
        assert_eq!(ask(&scene, question), answer, "{question}");
    }
    // The reverse of a change that only adds lines.
    scene.write("removal", "--- a/src/price.c\n+++ b/src/price.c\n@@ -4,1 +3,0 @@\n-  n /= 0;\n");
    assert_eq!(ask(&scene, "--patch removal"), "large negative small tiny ");
    assert_mentions(&scene.exits(1, "arcsum covering app/v1 --by tset").err, &["has a label tset"]);
    assert_mentions(
        &scene.sh("arcsum covering app/v1 --by test --label test=tiny --label test=none").err,
        &["test=none"],
    );
    assert_mentions(
        &scene.sh("arcsum covering app/v1 --by test price.c:1 price.c:7").err,
        &["no code at price.c:1", "1 upload without the label test"],
    );
    assert_mentions(
        &scene.exits(1, "arcsum covering app/v1 --by test rice.c:4").err,
        &["no code from a file rice.c"],
    );

    // Enough for a page of the index to be saved, and read back.
    scene.sh("arcsum drop app/v1 late; GCOV_PREFIX=$PWD/run shop/build/shop 1");
    (0..300)
        .for_each(|_| drop(scene.post("/uploads?label=test=many", &scene.data_in("run")).is(201)));
    for _ in 0..2 {
        assert_eq!(ask(&scene, "price.c:4-7"), "large many small tiny ");
        scene.stop();
        scene.start("");
    }
    scene.sh("arcsum compact app/v1 --through 3");
    scene.get("/covering?by=test").fails(410, "compacted");
    assert_eq!(ask(&scene, "price.c:7 --not-label shard=1 --not-label shard=2"), "many tiny ");
}

#[test]
fn negative_counts_and_unfinished_calls_are_mended_and_told() {
    let scene = Scene::without_daemon();
    scene.write("spin.c", "#include <pthread.h>\nvolatile long turns;\nstatic void *spin(void *unused) {\n  for (;;) turns++;\n}
        int main(void) { pthread_t thread; pthread_create(&thread, 0, spin, 0); while (turns < 1000); }");
    scene.sh("gcc -O2 -pthread --coverage -c spin.c; gcc -pthread --coverage spin.o; ./a.out");
    let report = scene.sh("arcsum coverage . --json").json();
    assert!(
        report["totals"]["functions"]["covered"] == 2
            && codes(&report["warnings"]).contains(&"unfinished_functions")
    );

    let scene = Scene::without_daemon();
    scene.write("two.c", "int main(int n, char **v) {\n  if (n > 1)\n    n++;\n  return 0;\n}");
    scene.sh("gcc --coverage -c two.c; gcc --coverage two.o; ./a.out 1");
    // More took the branch than came to it.
    let data = std::fs::read(scene.path("two.gcda")).unwrap();
    scene.write("two.gcda", patched(&data, data.len() - 12, 5));
    let report = scene.sh("arcsum coverage . --json").json();
    assert_mentions(&scene.sh("gcov -bct two.gcno").out, &["taken -4"]);
    assert!(
        report["files"][0]["lines"][1]["branches"][1]["count"] == 0
            && codes(&report["warnings"]).contains(&"negative_counts")
    );
}

#[test]
#[ignore = "needs lcov and xmllint"]
fn genhtml_and_an_xml_parser_read_the_reports() {
    let scene = shop();
    let ran = scene.sh("arcsum coverage app/v1 --format lcov -o shop.info >/dev/null; genhtml --branch-coverage shop.info -o html");
    assert_mentions(&ran.out, &["(9 of 13 lines)"]);
    let query = "arcsum coverage app/v1 --sources shop --format cobertura | xmllint --nonet --xpath 'string(//package[2]//class/@filename)' -";
    assert_eq!(scene.sh(query).out.trim(), "tools/a <&\"b.c");
}
