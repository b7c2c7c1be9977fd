//! The reports to publish: a site, Markdown, a badge and tracefiles.

use serde_json::json;

use crate::support::*;

const ODD_NAME: &str = "<img src=x>|`@you`.c";

/// Against `app/old`, the build `app/v1` has lost two lines of a file with an odd name.
fn with_odd_names() -> Scene {
    let scene = Scene::new();
    scene.write_shop("shop");
    scene.sh("rm shop/tax.c");
    scene.write(
        &format!("shop/{ODD_NAME}"),
        TAX.replace("rate += 2;", "rate += 2; // <script>alert(1)</script>"),
    );
    scene.test_shop("shop/build", "5");
    scene.upload_shop("shop/build", "app/old", "5");
    scene.sh("arcsum run app/old --label 'test=<b>[big](x)' -- shop/build/a.out 200");
    scene.upload_shop("shop/build", "app/v1", "5 120");
    scene
}

#[test]
fn a_site_is_whole_and_keeps_outside_text_as_text() {
    let scene = with_odd_names();
    for subject in ["app/v1", "shop/build --sources shop", "shop/build"] {
        scene.write("site/notes.txt", "not ours");
        scene.sh(&format!("arcsum coverage {subject} --base app/old --format html --output site"));
        let pages = read_tree(&scene.path("site"), "");
        let all = String::from_utf8(pages.values().flatten().copied().collect()).unwrap();
        assert_mentions(
            &all,
            &[
                "&lt;script&gt;alert",
                "&lt;b&gt;[big]",
                "missed lost",
                "<summary class=\"partial\">1/2",
                "not ours",
            ],
        );
        assert!(!all.contains("<script") && !all.contains("<img") && !all.contains("<b>"));
        for link in all.split("href=\"").skip(1).map(|rest| rest.split(['"', '#']).next().unwrap())
        {
            assert!(matches!(link, "" | "data:,") || pages.contains_key(link), "{link}");
        }
        assert_eq!(pages.keys().filter(|name| name.starts_with("file-")).count(), 3, "{subject}");
    }
    assert_mentions(&scene.exits(1, "arcsum coverage app/v1 --format html").err, &["--output"]);
}

#[test]
fn markdown_has_outside_text_only_in_code_spans_and_a_badge_shows_the_newest_build() {
    let scene = with_odd_names();
    let markdown = scene.sh("arcsum coverage app/v1 --base app/old --format markdown").out;
    assert_eq!(scene.get("/coverage.md?base=app/old").text(), markdown);
    assert_mentions(
        &markdown,
        &[
            "| Lines | 80.0% (12 of 15) | 93.3% (14 of 15) | -13.3 |",
            "- `` <img src=x>|`@you`.c:4-5 ``, which ran in `<b>[big](x)`",
            "| `` <img src=x>\\|`@you`.c `` |",
        ],
    );
    scene.sh("arcsum register app/untested shop/build");
    let badge = scene.daemon().get("/v1/projects/app/coverage.svg");
    assert!(badge.header("content-type") == "image/svg+xml" && badge.text().contains(">80.0%<"));
    assert_eq!(scene.sh("arcsum coverage app/v1 --format badge").out, badge.text());
}

#[test]
fn long_markdown_says_what_it_left_out() {
    let scene = Scene::without_daemon();
    let body: String = (0..6000).map(|n| format!("  if (n == {n} || all)\n    sum++;\n")).collect();
    let text = format!(
        "int main(int n, char **v) {{\n  int sum = 0, all = n > 1;\n{body}  return 0;\n}}\n"
    );
    scene.write("a-file-with-a-long-name.c", text);
    scene.sh("gcc --coverage -o t *.c; ./t all; arcsum coverage . --sources . --json -o base.json; rm *.gcda; ./t");
    let markdown = scene.sh("arcsum coverage . --sources . --base base.json --format markdown").out;
    let left_out = 5999 - markdown.matches("\n- `").count();
    assert!((50_000..60_000).contains(&markdown.len()), "{}", markdown.len());
    assert_mentions(
        &markdown,
        &[
            "5,999 lines lost",
            &format!("{} more places", arcsum_api::grouped(left_out as u64)),
            "### Files that changed",
        ],
    );
}

#[test]
#[ignore = "needs lcov"]
fn genhtml_counts_a_lambda_that_never_ran_once() {
    let scene = Scene::without_daemon();
    scene.write("t.cpp", "int main(int n, char **) {\n  auto never = [](int x) {\n    return x;\n  };\n  return n > 5 ? never(1) : 0;\n}\n");
    let ran = scene.sh("g++ --coverage -o t t.cpp; ./t; arcsum coverage . --format lcov -o t.info; cat t.info; genhtml t.info -o html");
    assert_mentions(&ran.out, &["FN:2,4,_ZZ4main", "(1 of 2 functions)"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_browser_opens_the_site_from_a_file_and_it_fits_a_phone() {
    let scene = with_odd_names();
    scene.sh("arcsum coverage app/v1 --base app/old --format html --output site");
    let browser = Browser::open(&scene);
    for width in [1280, 390] {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.emulate("setDeviceMetricsOverride", screen);
        let fits = || {
            browser.evaluate("document.documentElement.scrollWidth <= innerWidth && !document.querySelector('img, script, b')") == true
        };
        browser.visit(&format!("file://{}", scene.path("site/index.html").display()));
        assert_mentions(&browser.text("#lost"), &["2 lines lost", ODD_NAME, "<b>[big](x)"]);
        assert!(fits() && browser.evaluate("getComputedStyle(document.body).margin") == "0px");
        browser.navigate("document.querySelector('#lost a').click()");
        assert_mentions(&browser.text("tr:target"), &["<script>alert(1)</script>", "lost"]);
        browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");
        assert_mentions(&browser.text("#functions"), &["tax"]);
        assert!(fits(), "{width}");
    }
}
