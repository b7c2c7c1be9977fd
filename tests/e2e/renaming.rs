//! Functions that were renamed or got other parameters keep their counts, and no others take them.

use std::collections::BTreeMap;

use crate::support::*;

/// A body with many branches, and one with three.
const LARGE: &str = "{
  for (int i = 0; i < n % 9; i++) {
    if (i % 2) sink++;
    else if (i % 3) sink += 2;
    if (n % 5 == i)
      continue;
    while (sink > 90)
      sink -= 7;
  }
  if (n > 70) return 1;
  return n % 7 ? sink : 0;
}";
const SMALL: &str = "{
  if (n % 3) sink++;
  if (n % 11 == 0) sink--;
  if (n > 60) sink += 2;
  return n;
}";
const TRIVIAL: &str = "{ return n + sink; }";

/// A file of `functions`, whose `main` makes `calls` for each `n`.
fn program(functions: &str, calls: &str) -> String {
    format!(
        "#define KEPT __attribute__((noinline))\nvolatile int sink;\n{functions}\nint main() {{\n  for (int n = 0; n < 99; n++) {calls};\n}}\n"
    )
}

/// The old program is trained as `app/old`, and the new one has run beside its objects.
fn versions(language: &str, old: &str, new: &str) -> Scene {
    let scene = Scene::new();
    for (tree, text) in [("old", old), ("new", new)] {
        scene.write(&format!("{tree}/alpha.c"), text);
        scene.compile_tree(tree, &format!("-x {language} {INSTRUMENT}"));
    }
    scene.train("old", &[""]);
    scene.sh("new/alpha");
    scene
}

/// The old name of each function that has one.
fn pairs(scene: &Scene) -> BTreeMap<String, String> {
    let report = scene.sh("arcsum check app/old --for new/obj --json").json();
    let mut pairs = BTreeMap::new();
    for (name, old) in by_name(&report, "renamed_from") {
        pairs.extend(old.as_str().map(|old| (name.into(), old.into())));
    }
    pairs
}

#[track_caller]
fn assert_carried_as_trained(scene: &Scene, expected: &[(&str, &str)]) {
    let expected = expected.iter().map(|&(new, old)| (new.into(), old.into()));
    assert_eq!(pairs(scene), expected.collect());
    scene.sh("arcsum pull app/old --for new/obj --into pulled
        arcsum bundle app/old --output bundle; arcsum carry bundle --for new/obj --into carried");
    assert_eq!(scene.data_in("pulled"), scene.data_in("carried"));
    assert_eq!(scene.gcov_counts("new/obj", "pulled"), scene.gcov_counts("new/obj", "new/obj"));
}

#[test]
fn renamed_functions_get_the_counts_that_training_gives() {
    let old = format!("static KEPT int small(int n) {SMALL}\nKEPT int large(int n) {LARGE}");
    let edited = LARGE.replace("  for", "  if (n == 777) __builtin_abort();\n  for");
    let new = format!("static KEPT int tiny(int n) {SMALL}\nKEPT int big(int n) {edited}");
    let scene =
        versions("c", &program(&old, "small(n), large(n)"), &program(&new, "tiny(n), big(n)"));
    assert_carried_as_trained(&scene, &[("tiny", "small"), ("big", "large")]);
    assert_mentions(
        &scene.sh("arcsum check app/old --for new/obj").out,
        &["renamed: 2 functions", "  big\n    was large\n"],
    );
    let flags = scene.sh("arcsum pull app/old --for new/obj --into new/obj").out;
    scene.sh("arcsum register app/new new/obj; arcsum pull app/old --for app/new --with-notes --into for-gcov");
    assert_mentions(
        &scene.gcov_counts("new/obj", "for-gcov").concat(),
        &["tiny called 0", "big called 0", "main called 1"],
    );
    scene.compile_tree("new", &format!("{} -Werror -fdump-ipa-profile", flags.trim()));
    assert_eq!(scene.profiled_functions("new"), 3);
}

#[test]
fn other_parameters_and_another_namespace_keep_the_counts() {
    let functions = |space: &str, more: &str| {
        format!(
            "KEPT int parse(int n{more}) {TRIVIAL}\nnamespace {space} {{\nKEPT int get(int n) {TRIVIAL}\nKEPT int put(int n) {TRIVIAL}\n}}"
        )
    };
    let scene = versions(
        "c++",
        &program(&functions("v1", ""), "parse(n), v1::get(n), v1::put(v1::put(n))"),
        &program(&functions("v2", ", bool"), "parse(n, true), v2::get(n), v2::put(v2::put(n))"),
    );
    assert_carried_as_trained(
        &scene,
        &[
            ("parse(int, bool)", "parse(int)"),
            ("v2::get(int)", "v1::get(int)"),
            ("v2::put(int)", "v1::put(int)"),
        ],
    );
}

#[test]
fn counts_follow_the_code_and_not_the_wrapper_that_keeps_its_name() {
    let new = format!(
        "KEPT int work_impl(int n) {LARGE}\nKEPT int work(int n) {{ return work_impl(n); }}"
    );
    let scene = versions(
        "c",
        &program(&format!("KEPT int work(int n) {LARGE}"), "work(n)"),
        &program(&new, "work(n)"),
    );
    assert_eq!(pairs(&scene), [("work_impl".into(), "work".into())].into());
    let report = scene.sh("arcsum check app/old --for new/obj --min-match 100 --json").json();
    assert_eq!(by_name(&report, "status")["work"], "new");
}

#[test]
fn nothing_pairs_in_a_tie_or_by_chance() {
    let function = |name: &str, body: &str| format!("KEPT int {name}(int n) {body}\n");
    let template = format!("template <class T> KEPT int f(T n) {LARGE}");
    let between = function("kept", TRIVIAL);
    let (short, long) =
        ("{ if (n) sink++; return 0; }", "{\n  if (n)\n    sink++;\n  return 0;\n}");
    let overloads = |more: &str, first: &str, second: &str| {
        format!(
            "\n{between}KEPT int put(int n{more}) {first}\nKEPT int put(char *n{more}) {second}\n"
        )
    };
    for (case, old, old_calls, new, new_calls) in [
        (
            "two heirs",
            function("a", LARGE),
            "a(n)",
            function("b", LARGE) + &function("c", LARGE),
            "b(n)",
        ),
        (
            "two donors",
            function("a", LARGE) + &function("b", LARGE),
            "a(n)",
            function("c", LARGE),
            "c(n)",
        ),
        ("no branches", function("a", TRIVIAL), "a(n)", function("b", TRIVIAL), "b(n)"),
        (
            "small and elsewhere",
            function("a", SMALL) + &between,
            "a(n)",
            between.clone() + &function("b", SMALL),
            "b(n)",
        ),
        ("another body", function("a", LARGE), "a(n)", function("b", SMALL), "b(n)"),
        ("small and idle", function("a", SMALL), "sink++", function("b", SMALL), "b(n)"),
        (
            "overloads laid out anew",
            overloads("", short, long),
            "put(n)",
            overloads(", int", long, short),
            "put(n, 1)",
        ),
        ("another instance", template.clone(), "f<int>(n)", template.clone(), "f<long>(n)"),
    ] {
        let scene = versions("c++", &program(&old, old_calls), &program(&new, new_calls));
        assert_eq!(pairs(&scene), BTreeMap::new(), "{case}");
    }
}
