//! `coverage --base`, and several builds in one report.

use serde_json::json;

use crate::support::*;

/// Two lines further down, and with its last statement changed.
fn edited_price() -> String {
    format!("/* Prices. */\n\n{}", PRICE.replace("  return n;", "  return n + 1;"))
}

#[test]
fn lost_lines_are_followed_through_edits_by_text_by_a_patch_or_by_the_notes() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.test_shop("shop/build-old", "5 200");
    scene.sh("cp -a shop before; rm -r before/build-old; arcsum coverage shop/build-old --sources shop --json -o base.json");
    scene.test_shop("before/build", "5 200");
    scene.write("shop/price.c", edited_price());
    scene.test_shop("shop/build", "-1");
    for (arguments, lost) in [
        ("--sources shop --base base.json", &["price.c:5"][..]),
        ("--sources shop --base before/build", &["price.c:5"]),
        ("--base before/build", &["price.c:5"]),
        ("--base base.json", &["price.c:5"]),
        ("--sources shop --base shop/build-old --diff first", &["price.c:5"]),
        // The notes do not show an edit that leaves the flow as it was.
        ("--sources shop --base shop/build-old", &["price.c:5", "price.c:8"]),
    ] {
        let report = scene.coverage(&format!("shop/build {arguments}"));
        assert_eq!(
            places(&report["lost"]),
            [lost, &["tax.c:4", "tax.c:5"]].concat(),
            "{arguments}"
        );
        assert_eq!(places(&report["gained"]), ["price.c:7"], "{arguments}");
        assert_eq!(
            (&report["lost"][0]["was"]["line"], &report["warnings"]),
            (&json!(3), &json!([]))
        );
    }
    let gated =
        scene.exits(1, "arcsum coverage shop/build --sources shop --base base.json --max-lost 2");
    assert_mentions(&gated.out, &["CHANGE", "-33.3", "tax.c:4-5: lost", "price.c:7: gained"]);
    assert_mentions(&gated.err, &["3 unchanged lines", "--max-lost allows 2"]);
    scene.sh("arcsum coverage shop/build --sources shop --base base.json --max-lost 3");
}

#[test]
fn moved_code_and_renamed_files_and_functions_keep_their_lines() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.test_shop("shop/build-old", "5 200");
    scene.sh("arcsum coverage shop/build-old --sources shop --json -o base.json; cd shop; git mv price.c cost.c");
    // The body of `tax` moves into a new function of another file.
    scene.write("shop/tax.c", "int levy(int);\nint tax(int n) {\n  return levy(n);\n}\n");
    scene.write("shop/cost.c", TAX.replace("int tax", "int levy") + PRICE);
    scene.test_shop("shop/build", "5");
    for base in ["base.json", "shop/build-old --diff first"] {
        let report = scene.coverage(&format!("shop/build --sources shop --base {base}"));
        assert_eq!(places(&report["lost"]), ["cost.c:4", "cost.c:5", "cost.c:11"], "{base}");
        assert_eq!(report["base"]["files"][0]["renamed_from"], "price.c");
    }
    let by_notes = scene.coverage("shop/build --sources shop --base shop/build-old");
    assert_eq!(places(&by_notes["lost"]), ["cost.c:11"]);
    assert!(
        codes(&by_notes["warnings"]) == ["unpaired_lines"]
            && by_notes["base"]["unpaired_lines"] == 8
    );
}

#[test]
fn a_base_that_does_not_fit_is_said_to() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.test_shop("shop/build-old", "5 200");
    scene.write("shop/price.c", edited_price());
    scene.test_shop("shop/build", "5");
    scene.write("other.diff", "--- a/README\n+++ b/README\n@@ -1 +1 @@\n-a\n+b\n");
    let report = scene.coverage("shop/build --base shop/build-old --patch other.diff");
    assert_eq!(codes(&report["warnings"]), ["base_differs"]);
    assert_eq!(places(&report["lost"])[0], "price.c:5");

    scene.write("alien/a.c", "int main(void) {\n  return 0;\n}\n");
    scene.sh("cd alien; gcc --coverage a.c; ./a.out; echo '{\"files\": 1}' >bad.json");
    scene.sh("cp -r shop/build-old shop/idle; find shop/idle -name '*.gcda' -delete");
    for (base, cause) in [
        ("alien", "no line of this report"),
        ("shop/idle", "has no runs"),
        ("alien/bad.json", "no report of coverage"),
        ("a/none.json", "none.json"),
    ] {
        assert_mentions(
            &scene.exits(1, &format!("arcsum coverage shop/build --base {base} --max-lost 0")).err,
            &[cause],
        );
    }
}

#[test]
fn the_daemon_names_the_tests_of_a_lost_line_and_a_flaky_one_is_not_lost() {
    let scene = Scene::new();
    scene.write_shop("shop");
    scene.test_shop("shop/build-old", "");
    scene.upload_shop("shop/build-old", "app/old", "5 120 200 300");
    scene.upload_shop("shop/build-old", "app/flaky", "5 120");
    scene.write("shop/price.c", edited_price());
    scene.test_shop("shop/build", "5");
    scene.upload_shop("shop/build", "app/v1", "5");

    let report = scene.coverage("app/v1 --base app/old");
    assert_eq!(places(&report["lost"]), ["price.c:5", "tax.c:4", "tax.c:5"]);
    assert_eq!(report["lost"][0]["tests"], json!(["t120", "t200", "t300"]));
    assert_eq!(report["lost"][1]["tests"], json!(["t200", "t300"]));
    assert_eq!(scene.get("/coverage.json?base=app/old").is(200), report);
    assert_eq!(scene.coverage("shop/build --sources shop --base app/old")["lost"], report["lost"]);
    assert_eq!(
        places(&scene.coverage("app/v1 --base app/old --base app/flaky")["lost"]),
        ["price.c:5"]
    );
    assert_mentions(
        &scene.sh("arcsum coverage app/v1 --base app/old").out,
        &["tax.c:4-5: lost; it ran in t200, t300"],
    );

    let page = |path: &str| scene.daemon().get(&format!("/builds/app{path}")).text();
    assert_mentions(&page(""), &["v1/coverage?base=app%2Fflaky#lost"]);
    assert_mentions(
        &page("/v1/coverage?base=old"),
        &["3 lines lost", "file=tax.c&amp;near=4#L4", "t300"],
    );
    assert_mentions(&page("/v1/source?base=old&file=tax.c"), &[r#"id="L4" class="missed lost""#]);

    scene.sh("arcsum compact app/old");
    let compacted = scene.coverage("app/v1 --base app/old");
    assert!(
        places(&compacted["lost"]).len() == 3
            && codes(&compacted["warnings"]) == ["unlabelled_uploads"]
    );
}

const OPTIONAL: &str = "int pick(int n) {
#ifdef A
  n += 1;
#else
  n += 2;
#endif
  return n;
}
int main(void) { return pick(0) > 5; }
";

#[test]
fn builds_with_other_options_or_from_other_places_add_up_by_file_and_line() {
    let scene = Scene::new();
    scene.write("here/t.c", OPTIONAL);
    scene.sh("cp -r here there
        for build in here/a:-DA there/b:-DB; do mkdir ${build%:*}; (cd ${build%:*}; gcc --coverage ${build#*:} -c ../t.c; gcc --coverage t.o; ./a.out); done
        arcsum register app/a here/a --sources here; arcsum push app/a here/a
        arcsum register app/b there/b --sources there; arcsum push app/b there/b");
    for subjects in
        ["here/a there/b", "here/a there/b --sources there", "app/a app/b", "app/a there/b"]
    {
        let report = scene.coverage(subjects);
        let [file] = &report["files"].as_array().unwrap()[..] else { panic!("{report}") };
        let counts: Vec<_> =
            file["lines"].as_array().unwrap().iter().map(|line| &line["count"]).collect();
        assert_eq!(
            (lines_in(file), json!(counts)),
            (vec![1, 3, 5, 7, 9], json!([2, 1, 1, 2, 2])),
            "{subjects}"
        );
        assert!(report["runs"] == 2 && codes(&report["warnings"]).is_empty(), "{report}");
    }
    assert_mentions(&scene.exits(1, "arcsum coverage here/a ./here").err, &["twice"]);

    // Their checksums are equal, so one body would get both runs.
    for option in ["", "--ignore-stamps"] {
        let refused = scene.exits(1, &format!("arcsum register app/a there/b {option}")).err;
        assert!(
            refused.contains("other code or other options") && !refused.contains("--ignore-stamps"),
            "{refused}"
        );
    }
}

#[test]
fn other_code_on_the_same_lines_is_not_added_up() {
    let scene = Scene::without_daemon();
    scene.write_shop("one");
    scene.write_shop("two");
    scene.write("two/tax.c", TAX.replace("rate = 5", "rate = 6"));
    scene.test_shop("one/build", "5");
    scene.test_shop("two/build", "5");
    let refused = scene.exits(1, "arcsum coverage one/build two/build --sources one").err;
    assert_mentions(&refused, &["different versions of", "tax.c"]);
    scene.sh("arcsum coverage one/build two/build --sources one --exclude tax.c");

    scene.write("one/price.c", edited_price());
    scene.test_shop("one/build-new", "5");
    assert_mentions(
        &scene.exits(1, "arcsum coverage one/build one/build-new").err,
        &["price ends at line 7"],
    );
}
