//! The verdict fits the job: coverage, or a pool for a release. Commands can gate on it.

use crate::support::*;

#[test]
fn a_coverage_build_leads_with_its_coverage_and_gets_no_advice_on_optimising() {
    let scene = Scene::new();
    scene.compile_alpha("build", "--coverage");
    let said = scene.sh("arcsum register app/v1 build; for n in 2 3 4 900000; do arcsum run app/v1 -- build/alpha 1 $n; done");
    assert!(!said.err.contains("optimise"));
    let (verdict, report) =
        (scene.status()["verdict"].take(), scene.sh("arcsum coverage app/v1 --json").json());
    assert_eq!((&verdict["ready"], &verdict["coverage"]), (&true.into(), &report["totals"]));
    let page = |address| scene.daemon().get(address).text();
    let status = |subject| scene.sh(&format!("arcsum status {subject} --require-ready")).out;
    for text in [status("app/v1"), status("app"), page("/builds/app/v1"), page("/builds/app")] {
        assert_mentions(&text, &["The data is complete"]);
        for advice in ["ship", "optimis", "drop", "arcsum pull", "onvergence"] {
            assert!(!text.contains(advice), "{advice} in {text}");
        }
    }
    assert!(status("app/v1").lines().nth(1).unwrap().starts_with("Covered: "));

    scene.post("/uploads?id=lost", &run(1)).is(422);
    assert_mentions(
        &scene.exits(1, "arcsum status app/v1 --require-ready").out,
        &["The data is incomplete"],
    );
}

/// Two commits with two runs each, and a third that is registered and not trained.
fn project() -> Scene {
    let scene = Scene::new();
    for (tree, runs) in [("v1", ["1 3000", "1 3001"]), ("v2", ["1 3002", "1 3003"])] {
        scene.commit(tree, "");
        scene.train(tree, &runs);
    }
    scene.commit("new", NEW_BRANCH);
    scene.train("new", &[]);
    scene
}

const GATED: [&str; 3] =
    ["status app", "bundle app --output out", "pull app --for new/obj --into out"];

#[test]
fn a_pool_is_ready_when_its_builds_are_enough_together() {
    let scene = project();
    scene.exits(1, "arcsum status app/v2 --require-ready");
    scene.exits(1, "arcsum status app --last 1 --require-ready");
    for command in GATED {
        let ran = scene.sh(&format!("rm -rf out; arcsum {command} --require-ready"));
        assert_mentions(&(ran.out + &ran.err), &["Ready to ship"]);
    }
    let said = scene.sh("rm -rf out; arcsum pull app --for new/obj --into new/obj").err;
    assert!(!said.contains("warning"), "{said}");
    assert_mentions(
        said.lines().find(|line| line.starts_with("app: ")).unwrap(),
        &["2 builds", "inferred", "Ready"],
    );
    assert_mentions(&scene.daemon().get("/builds/app").text(), &["Ready to ship", "no runs"]);
}

#[test]
fn wrong_counts_in_any_build_fail_the_pools_gates_before_anything_is_written() {
    let scene = project();
    scene.sh("for n in 1 2; do GCOV_PREFIX=$PWD/w v1/alpha 1 3000; arcsum push app/v1 w --id push-$n; done");
    let finding = scene.sh("arcsum status app --json").json()["verdict"]["findings"][0].take();
    assert_eq!((&finding["build"], &finding["uploads"][0]), (&"app/v1".into(), &"push-1".into()));
    for command in GATED {
        let said = scene.exits(1, &format!("arcsum {command} --require-ready")).err;
        assert_mentions(&said, &["looks_cumulative", "arcsum drop app/v1 -- push-1"]);
        assert!(!scene.path("out").exists());
        scene.sh(&format!("arcsum {command} --require-ready --allow looks_cumulative; rm -rf out"));
    }
    scene.sh("arcsum status app --from app/v1@3 app/v2 --require-ready");
    scene.sh("arcsum drop app/v1 push-1; arcsum status app --require-ready");
}

#[test]
fn every_refusal_can_be_reached_and_its_advice_fits() {
    let scene = Scene::registered();
    let bad: Files = (0..31).map(|number| (format!("{number}.gcda"), b"junk".to_vec())).collect();
    (0..26).for_each(|_| drop(scene.post("/uploads", &bad).is(422)));
    let finding = scene.status()["verdict"]["findings"][0].to_string();
    assert_mentions(&finding, &["--since", "--all-refusals"]);
    assert!(!finding.contains("spool") && !finding.contains("under its id"));
    assert_mentions(
        &scene.daemon().get("/builds/app/v1").text(),
        &["20 of 26", "28 more", "all_refusals=true"],
    );
    assert_eq!(
        scene.daemon().get("/builds/app/v1?all_refusals=true").text().matches("28 more").count(),
        26
    );
    assert_eq!(scene.sh("arcsum status app/v1 --all-refusals").out.matches("28 more").count(), 26);
    assert_mentions(&scene.sh("arcsum status").out, &["refused_uploads"]);
}

#[test]
fn a_build_whose_only_upload_was_refused_fails_its_projects_gates() {
    let scene = project();
    scene.exits(1, "echo junk >alpha.gcda; arcsum push app/new alpha.gcda");
    for command in GATED {
        assert_mentions(
            &scene.exits(1, &format!("arcsum {command} --require-ready")).err,
            &["app/new: the runs of 1 upload"],
        );
    }
}

#[test]
fn the_list_of_builds_has_the_findings_of_each_verdict_also_when_they_are_not_loaded() {
    let mut scene = Scene::built();
    let codes = |warnings: &serde_json::Value| {
        Vec::from_iter(warnings.as_array().unwrap().iter().map(|warning| warning["code"].clone()))
    };
    for (sizes, expected) in
        [("", "no_uploads"), ("3000", "unsettled_profile"), ("3001 3002 3003", "")]
    {
        scene.sh(&format!("for n in {sizes}; do arcsum run app/v1 -- build/alpha 1 $n; done"));
        let in_verdict = codes(&scene.status()["verdict"]["findings"]);
        assert_eq!(in_verdict, Vec::from_iter(expected.split_whitespace()));
        for _ in 0..2 {
            let list = scene.daemon().get("/v1/builds").is(200);
            assert_eq!(codes(&list["findings"]["app/v1"]), in_verdict);
            assert_mentions(&scene.sh("arcsum status").out, &[expected]);
            let page = scene.daemon().get("/").text();
            assert_eq!(page.contains(">ready<"), expected.is_empty());
            assert_mentions(&page, &[&expected.replace('_', " ")]);
            scene.stop();
            scene.start("");
        }
    }
}
