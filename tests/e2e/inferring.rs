//! Counts for the functions that have changed, and value profiles for those that have not.

use crate::support::*;

const RUN: &str = "1 60";

fn edited(edit: &str) -> Scene {
    let scene = Scene::new();
    scene.commit("old", "");
    scene.train("old", &[RUN]);
    scene.commit("new", edit);
    scene
}

#[test]
fn a_function_with_a_new_branch_gets_the_counts_that_training_gives() {
    let scene = edited(NEW_BRANCH);
    let report = scene.sh("arcsum check app/old --for new/obj --json").json();
    assert_eq!(by_name(&report, "status")["classify"], "stale");
    let inferred: Vec<_> =
        by_name(&report, "inferred").into_iter().filter(|(_, is)| **is == true).collect();
    assert!(matches!(inferred[..], [("classify", _)]));
    let [matched, inferred] =
        ["matched_share", "inferred_share"].map(|key| report[key].as_f64().unwrap());
    assert!(inferred > 0.1 && (matched + inferred - 1.0).abs() < 1e-9);
    let text = scene.sh("arcsum check app/old --for new/obj --limit 2").out;
    assert_mentions(text.lines().next().unwrap(), &["still apply", "are inferred"]);
    assert_mentions(&text, &["stale, inferred", "and 10 more"]);

    scene.exits(1, "arcsum pull app/old --for new/obj --min-match 99 --into gated");
    assert!(!scene.path("gated").exists());
    let pulled = scene.sh("arcsum pull app/old --for new/obj --into carried");
    assert_mentions(&pulled.err, &["inferred, not measured", "classify"]);
    scene.sh(&format!("new/alpha {RUN}"));
    assert_eq!(scene.gcov_counts("new/obj", "carried"), scene.gcov_counts("new/obj", "new/obj"));
    scene.sh("cp carried/*.gcda new/obj");
    scene.compile_tree("new", &format!("{} -Werror -fdump-ipa-profile", pulled.out.trim()));
    assert_eq!(scene.sh("arcsum audit new/obj --json").json()["guessed"], 0);
}

#[test]
fn a_new_branch_that_looks_like_the_next_makes_neither_cold() {
    let scene = edited(r"s|if (a & 1)|if (b == 77) return divide(b, 9);\n  &|");
    scene.sh("arcsum pull app/old --for new/obj --into carried");
    let counts = scene.gcov_counts("new/obj", "carried");
    let place = counts.iter().position(|line| line.contains("if (a & 1)")).unwrap();
    assert!(
        counts[place + 1..=place + 2].iter().all(|line| line.contains("taken 19")),
        "{counts:#?}"
    );
}

#[test]
fn a_rewritten_function_is_left_out() {
    let scene = edited(
        r"/if (a > 3/d; s|if (a & 1).*|switch (a) { case 1: b++; break; case 5: b *= 3; break; case 9: return 4; }\n  while (b > 2) b /= 2;\n  do a += divide(b, 2); while (a < 0);|",
    );
    let report = scene.sh("arcsum check app/old --for new/obj --json").json();
    assert_eq!(
        ["has_profile", "inferred"].map(|field| by_name(&report, field)["classify"]),
        [false; 2]
    );
    assert_mentions(&report["warnings"].to_string(), &["changed too much to infer", "classify"]);
}

#[test]
fn estimates_enter_neither_totals_nor_coverage() {
    let scene = edited(NEW_BRANCH);
    scene.train("new", &[]);
    scene
        .sh("arcsum pull app/old --for app/new --into carried; arcsum merge carried --into merged");
    for directory in ["carried", "merged"] {
        assert_mentions(
            &scene.exits(1, &format!("arcsum push app/new {directory} --allow-pulled")).err,
            &["common.gcda", "inferred"],
        );
    }
    let posted = scene
        .daemon()
        .post("/v1/builds/app/new/uploads?allow_pulled=true", &tar(&scene.data_in("carried")));
    assert_mentions(&posted.text(), &["pulled_profile"]);
    scene.sh("arcsum pull app/old --for app/new --into new/obj; new/alpha 200 90");
    assert_mentions(
        &scene.exits(1, "arcsum push app/new new/obj --allow-pulled").err,
        &["common.gcda", "inferred"],
    );
    scene.train("new", &[RUN]);
    assert_eq!(scene.sh("arcsum status app/new --json").json()["runs"], 1);
    let for_gcov =
        scene.sh("arcsum pull app/old --for app/new --with-notes --into covered --json").json();
    assert_eq!(for_gcov["inferred_share"], 0.0);
    assert!(
        scene
            .gcov_counts("covered", "covered")
            .iter()
            .any(|line| line.starts_with("function classify called 0"))
    );
}

/// GCC specialises the division if it knows that the divisor is nearly always the same.
fn keeps_the_common_divisor(scene: &Scene, extra_flags: &str) -> bool {
    scene.compile_tree("new", &format!("{INSTRUMENT} {extra_flags}"));
    let flags = scene.sh("arcsum pull app/old --for new/obj --into new/obj").out;
    scene.compile_tree(
        "new",
        &format!("{} {extra_flags} -Werror -fopt-info-all=new.info", flags.trim()),
    );
    scene.sh("cat new/new.info; rm new/new.info").out.contains("div/mod by constant 7")
}

#[test]
fn an_edit_costs_no_other_function_its_value_profile() {
    let scene = Scene::new();
    scene.commit("old", "");
    scene.train("old", &["7 1"; 3]);
    // `wrap` gains value sites and keeps its checksums, and old sites would crash GCC.
    scene.commit("new", &format!("{NEW_BRANCH}; s|return a % b;|return a % b + 1000 / b;|"));
    assert!(keeps_the_common_divisor(&scene, ""));
    assert!(keeps_the_common_divisor(&scene, "-flto"), "GCC's lto-dump is needed");

    // The objects are now optimised ones, and then those of another compilation.
    let flags = || scene.sh("arcsum pull app/old --for new/obj --into new/obj").out;
    assert_mentions(&flags(), &["-fno-vpt"]);
    scene.sh("cp old/obj/*.o new/obj");
    assert_mentions(&flags(), &["-fno-vpt"]);
}

#[test]
fn value_sites_can_be_registered_later_and_are_stored() {
    let mut scene = edited(NEW_BRANCH);
    scene.sh("mkdir bare; cp new/obj/*.gcno bare; arcsum register app/new bare");
    let flags = |scene: &Scene, target: &str| {
        scene.sh(&format!("arcsum pull app/old --for {target} --into out")).out
    };
    assert_mentions(&flags(&scene, "app/new"), &["-fno-vpt"]);
    for _ in 0..2 {
        assert_eq!(scene.sh("arcsum register app/new new/obj --json").json()["position"], 2);
    }
    scene.sh("arcsum export app/new | arcsum import - --as app/copy");
    scene.stop();
    scene.start("");
    for target in ["app/new", "app/copy"] {
        assert_eq!(flags(&scene, target), flags(&scene, "new/obj"));
    }
    assert!(
        !flags(&scene, "app/new").contains("-fno-vpt")
            && flags(&scene, "app/new@1").contains("-fno-vpt")
    );
}

#[test]
fn an_earlier_pulls_file_that_gcc_would_refuse_is_removed() {
    let scene = edited("");
    scene.sh("arcsum pull app/old --for new/obj --into new/obj; sed -i 's/divide/split/; s/wrap/fold/; s/ copy/ move/; s/classify/sort/; s/never_called/idle/' new/*.c");
    // In another file, the renamed functions are new ones.
    scene.sh(r#"sed -i '1i #line 1 "other.c"' new/common.c"#);
    scene.compile_tree("new", INSTRUMENT);
    let pulled = scene.sh("arcsum pull app/old --for new/obj --into new/obj");
    assert_mentions(&pulled.err, &["removed", "common.gcda"]);
    scene.compile_tree("new", &format!("{} -Werror", pulled.out.trim()));
}
