//! No gate passes, and `covering` gives no answer, with nothing checked.

use serde_json::json;

use crate::support::*;

#[test]
fn branches_and_functions_have_gates_of_their_own() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.write("shop/spare.c", "int spare(void) {\n  return 1;\n}\n");
    scene.test_shop("shop/build", "5");
    scene.sh("arcsum coverage shop/build --fail-under-branches 50 --fail-under-functions 75");
    let failed = scene
        .exits(1, "arcsum coverage shop/build --fail-under-branches 51 --fail-under-functions 76");
    assert_mentions(&failed.err, &["3 of 6 branches", "3 of 4 functions"]);
}

#[test]
fn a_strict_gate_fails_when_git_does_on_an_empty_patch_and_on_code_that_was_not_compiled() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.test_shop("shop/build", "5");
    let gate = "cd shop; git add -A; arcsum coverage build --sources . --fail-under 10 --diff";
    assert_mentions(
        &scene.exits(1, &format!("{gate} origin/main")).err,
        &["git cannot", "origin/main"],
    );
    scene.sh(&format!("{gate} first"));
    assert_mentions(
        &scene.exits(1, &format!("{gate} first --strict")).err,
        &["the patch is empty"],
    );

    let hidden = TAX.replace(
        "  return n *",
        "#ifdef NEVER\n  if (n == 7)\n    return 0;\n#endif\n  return n *",
    );
    for (file, text, uncompiled) in [
        (
            "api.h",
            "/* if (so) { */\nint tax(int);\nstruct rate { int percent; };\n#define MOST 5\n",
            None,
        ),
        ("api.h", "#define A do { \\\n} while (0)\n/*\nif (x) {\n*/\n", None),
        ("README", "if (so) {\n", None),
        (
            "api.h",
            "int tax(int);\nstatic inline int twice(int n) { return 2 * n; }\n",
            Some("api.h:2"),
        ),
        ("tools/new.cpp", "void f()\n{\n  g();\n}\n", Some("tools/new.cpp:2")),
        ("tax.c", &hidden, Some("tax.c:8")),
    ] {
        scene.sh("cd shop; git reset -q --hard; rm -r build");
        scene.write(&format!("shop/{file}"), text);
        scene.test_shop("shop/build", "5");
        let ran = scene.exits(uncompiled.is_some().into(), &format!("{gate} first --strict"));
        assert_mentions(&ran.err, uncompiled.as_slice());
        scene.sh(&format!("{gate} first; {gate} first --strict --exclude {file}").replacen(
            "; cd shop",
            "",
            1,
        ));
    }
}

#[test]
fn a_strict_gate_sees_an_edit_after_the_tests_and_one_that_git_would_hide() {
    let scene = Scene::without_daemon();
    scene.write_shop("shop");
    scene.write("shop/.gitattributes", "*.c -diff\n");
    scene.write("shop/tax.c", TAX.replace("+= 2", "+= 3"));
    scene.test_shop("shop/build", "5");
    let gate = "cd shop; git diff first >../patch; arcsum coverage build --sources . --strict";
    let failed = scene.exits(1, &format!("{gate} --diff first --fail-under 80 --format markdown"));
    assert_mentions(&failed.out, &["### Failed", "0 of 1 changed line"]);
    assert_mentions(
        &scene.exits(1, &format!("{gate} --patch ../patch")).err,
        &["tax.c for binary"],
    );
    let edited = scene.exits(1, &format!("touch -d '1 minute' shop/price.c; {gate} --diff first"));
    assert_mentions(&edited.err, &["changed after the last compilation, such as price.c"]);
}

const LIMITED: &str = "#include <stdlib.h>
static const int limit = 10;
int next(int n) { return n + 1; }
int uses(int n) {
  int table[] = {
    1,
    2};
  return n > limit ? table[0] : table[1];
}
int main(int n, char **v) {
  if (n > 2)
    return 0;
  if (atoi(v[1]))
    return uses(1) > 5;
  return next(1) > 5;
}
";

#[test]
fn covering_errs_towards_more_tests_for_a_line_without_code() {
    let scene = Scene::new();
    scene.write("t.c", LIMITED);
    scene.sh("gcc --coverage -o t t.c; arcsum register app/v1 . --sources .
        arcsum run app/v1 --label test=next -- ./t 0; arcsum run app/v1 --label test=uses -- ./t 1; arcsum run app/v1 --label test=none -- ./t 1 1");
    let all = json!(["next", "none", "uses"]);
    for (from, to, values, unsure) in [
        ("= 10", "= 11", &all, &["t.c:2"][..]),
        ("#include", "#define atoi(s) 0\n#include", &all, &["t.c:1"]),
        ("    1,", "    3,", &json!(["uses"]), &["t.c:6"]),
        (
            "  if (n > 2)\n    return 0;\n",
            "/*\n  if (n > 2)\n    return 0;\n*/\n",
            &all,
            &["t.c:11"],
        ),
        ("n + 1", "n + 2", &json!(["next"]), &[]),
        ("int uses", "// Why.\nint uses", &json!([]), &[]),
    ] {
        scene.write("new/t.c", LIMITED.replace(from, to));
        scene.sh("mkdir -p old; cp t.c old; diff -u new/t.c old/t.c >patch || true");
        for minimal in ["", "--minimal"] {
            let answer = scene
                .sh(&format!("arcsum covering app/v1 --patch patch --by test --json {minimal}"))
                .json();
            assert_eq!(&answer["values"], values, "{to}");
            assert_eq!(places(&answer["unsure"]), unsure, "{to}");
        }
    }
}
