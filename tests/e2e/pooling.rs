//! A project's builds, added up for one commit.

use serde_json::Value;

use crate::support::*;

fn pooled(info: &Value) -> Vec<&str> {
    info["builds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|build| build["build"].as_str().unwrap())
        .collect()
}

#[test]
fn builds_of_the_same_code_give_the_exact_sums() {
    let scene = Scene::new();
    let runs = ["1 60", "200 9", "5 31"];
    for (tree, run) in ["c", "b", "a"].into_iter().zip(runs) {
        scene.commit(tree, "");
        scene.train(tree, &[run]);
    }
    scene.commit("new", "");
    let info = scene.sh("arcsum pull app --for new/obj --into pooled --json").json();
    assert_eq!((pooled(&info), &info["runs"]), (vec!["app/c", "app/b", "app/a"], &3.into()));
    for run in runs {
        scene.sh(&format!("new/alpha {run}"));
    }
    assert_eq!(scene.gcov_counts("new/obj", "pooled"), scene.gcov_counts("new/obj", "new/obj"));
    // alpha.c has no addresses that vary between runs, so even its value profiles are the runtime's.
    assert_eq!(scene.data_in("pooled")["alpha.gcda"], scene.data_in("new/obj")["alpha.gcda"]);
    let shares =
        info["builds"].as_array().unwrap().iter().map(|build| build["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9);
    let listed = scene.sh("arcsum status app --json").json();
    assert_eq!(pooled(&listed), ["app/a", "app/b", "app/c"]);
}

#[test]
fn the_newest_usable_builds_are_taken_and_the_others_named() {
    let scene = Scene::new();
    scene.sh("for n in $(seq 18); do arcsum register app/v$n $SET/notes --label odd=$((n % 2)); arcsum push app/v$n $SET/runs/1 --label n=$n; done
        arcsum register app/ancient $SET/../gcc-8/notes; arcsum push app/ancient $SET/../gcc-8/runs/1
        arcsum register app/new $SET/notes; arcsum register other/v1 $SET/notes; arcsum push other/v1 $SET/runs/1");
    let pull = |options: &str| {
        scene.sh(&format!("arcsum pull app --for app/new --into out --json {options}")).json()
    };
    let all = pull("");
    assert_eq!(pooled(&all), (3..=18).map(|n| format!("app/v{n}")).collect::<Vec<_>>());
    assert_mentions(
        &all["warnings"].to_string(),
        &["without uploads: app/new", "other counters: app/ancient"],
    );
    assert_eq!(pooled(&pull("--last 2 --build-label odd=1")), ["app/v15", "app/v17"]);
    assert_eq!(
        pooled(&pull("--from other/v1 app/v2 --from app/v1")),
        ["app/v1", "app/v2", "other/v1"]
    );
    assert_eq!(pooled(&pull("--label n=1")), ["app/v1"]);
    for (wrong, cause) in [
        ("app --for app/new --at 2", "BUILD@POSITION"),
        ("app --for app/new --from app/v1 app/v1@2", "twice"),
        ("app --for app/new --from app/ancient", "other counters"),
        ("app --for app/new --build-label odd=2", "build labels"),
        ("app/v1 --for app/new --last 2", "name the project"),
        ("app", "--for"),
        ("ap --for app/new", "has no builds"),
    ] {
        assert_mentions(&scene.exits(1, &format!("arcsum pull {wrong} --into none")).err, &[cause]);
    }
}

#[test]
fn the_printed_command_gives_the_same_bytes_and_flags_later() {
    let scene = Scene::new();
    for (tree, edit) in [("v1", ""), ("v2", NEW_BRANCH)] {
        scene.commit(tree, edit);
        scene.train(tree, &["1 60"]);
    }
    scene.commit("new", NEW_BRANCH);
    scene.sh("mkdir bare; cp new/obj/*.gcno bare; arcsum register app/new bare");
    let first =
        scene.sh("arcsum pull app --for app/new --since 1h --consistent --into 'first pull'");
    let before = scene.data_in("first pull");
    let (_, command) =
        first.err.lines().find_map(|line| line.split_once("To get the same again: ")).unwrap();
    scene.sh("rm -r 'first pull'");
    ["v1", "v2", "new"].iter().for_each(|tree| scene.train(tree, &["3 9"]));
    assert_eq!((scene.sh(command).out, scene.data_in("first pull")), (first.out, before));
}

#[test]
fn a_thin_build_displaces_nothing_and_its_new_functions_are_not_cold() {
    let scene = Scene::new();
    let unused = r"s|^int never_called|int unused(int n) { return n - 1; }\n&|";
    scene.commit("old", unused);
    scene.train("old", &["1 400"; 4]);
    let added = r"s|int never_called|__attribute__((noipa)) int fresh(int n) { return n % 3 ? n : wrap(n, 2); }\nint untried(int n) { return n + 1; }\n&|; s|return a / b;|int fresh(int); return fresh(a) / b;|";
    scene.commit("new", &format!("{unused}; {added}"));
    scene.train("new", &["1 10"]);
    let info = scene.sh("arcsum pull app --for app/new --into pooled --json").json();
    assert!(
        info["builds"][0]["share"].as_f64().unwrap() > 0.95
            && codes(&info["warnings"]).contains(&"counts_scaled")
    );
    let counts = scene.gcov_counts("new/obj", "pooled");
    let calls = |name: &str| -> f64 {
        let rest = counts
            .iter()
            .find_map(|line| line.strip_prefix(&format!("function {name} called ")))
            .unwrap();
        rest.split(' ').next().unwrap().parse().unwrap()
    };
    // In any real run `fresh` is called as often as `divide`.
    assert!((0.5..2.0).contains(&(calls("fresh") / calls("divide"))), "{counts:#?}");
    let report = scene.sh("arcsum check app --for app/new --json").json();
    assert_eq!(
        ["untried", "unused"].map(|name| by_name(&report, "has_profile")[name]),
        [false, true]
    );

    let verdict = |subject: &str| {
        scene
            .sh(&format!("arcsum check {subject} --for app/new"))
            .out
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    assert!(verdict("app/new").contains("thin") && !verdict("app").contains("thin"));
}

#[test]
fn a_token_pools_only_what_it_may_read() {
    let mut scene = Scene::registered();
    scene.sh("arcsum push app/v1 $SET/runs/1; arcsum register secret/v1 $SET/notes; arcsum push secret/v1 $SET/runs/2");
    let token = scene.sh("arcsum token --data data --scope read --project app").out;
    scene.stop();
    scene.start("");
    let with_token = |code, command: &str| {
        scene.exits(code, &format!("ARCSUM_TOKEN={} arcsum {command}", token.trim()))
    };
    assert_eq!(pooled(&with_token(0, "check app --for app/v1 --json").json()), ["app/v1"]);
    for command in [
        "check app --for app/v1 --from secret/v1",
        "check app --for secret/v1",
        "check secret --for app/v1",
        "bundle secret --output b",
        "bundle app --from secret/v1 --output b",
        "status secret",
    ] {
        assert_mentions(&with_token(1, command).err, &["token"]);
    }
}

#[test]
fn what_was_cold_or_runs_once_is_not_multiplied_into_hot() {
    let scene = Scene::new();
    scene.commit("old", "");
    scene.train("old", &["1 400"]);
    scene.commit("new", r"s|  int sum = 0;|& if (n == 5) __builtin_abort();|; s|^int main|int never_called(int); __attribute__((noipa)) void once(void) { sink++; }\n&|; s|return argc != 3;|once(); never_called(1); &|");
    scene.train("new", &["1 1"]);
    scene.sh("arcsum pull app --for app/new --into pooled");
    let counts = scene.gcov_counts("new/obj", "pooled").join("\n");
    assert_mentions(&counts, &["function never_called called 1 ", "function once called 2 "]);
}

#[test]
fn builds_with_different_value_sites_void_the_promise_of_the_same_source() {
    let scene = Scene::new();
    for (tree, edit) in [("v1", ""), ("v2", "s|return a % b;|return a % b + 1000 / b;|")] {
        scene.commit(tree, edit);
        scene.train(tree, &["1 60"]);
    }
    scene.sh("rm v2/obj/*.o");
    assert_mentions(
        &scene.sh("arcsum pull app --for v2/obj --same-source --into out").out,
        &["-fno-vpt"],
    );
    assert_mentions(
        &scene.sh("arcsum check app --from app/v1 --no-infer --for v2/obj").err,
        &["pull app --from app/v1 --no-infer --for v2/obj --into v2/obj"],
    );
}
