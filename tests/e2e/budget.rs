//! A read either fits the memory budget or is refused with the limit's name, and the daemon lives.
//! `cargo bench -p arcsum -- reads` does the same at full size.

use crate::overload::with_wide_build;
use crate::support::*;

fn capped(options: &str) -> Scene {
    let mut scene = Scene::without_daemon();
    scene.start_after("ulimit -d 1048576", options);
    scene
}

#[track_caller]
fn assert_over_limit(answer: &Answer) {
    assert_mentions(&answer.fails(413, "limit_exceeded").to_string(), &["--max-memory"]);
}

/// `t.c` is its one source.
fn with_small_program(options: &str) -> Scene {
    let scene = capped(options);
    scene.write("t.c", "int main(void) { return 0; }\n");
    scene.sh("gcc --coverage -o t t.c; arcsum register app/v1 . --sources .; arcsum run app/v1 --label test=a -- ./t");
    scene
}

#[test]
fn a_name_that_demangles_to_gigabytes_is_cut() {
    let scene = capped("");
    scene.write("t.cpp", program_with_a_huge_name());
    scene.sh("g++ --coverage -o t t.cpp; arcsum register app/v1 .; arcsum run app/v1 -- ./t");
    let listed = scene.get("/functions?filter=deep").is(200);
    let name = listed["functions"][0]["name"].as_str().unwrap();
    assert!(name.starts_with("deep(P<P<P<") && name.ends_with('…'), "{name}");
    assert_eq!(name.chars().count(), 4097);
    for route in ["/coverage.xml", "/check?for=app/v1", "/diff?b=app/v1"] {
        scene.get(route).is(200);
    }
    scene.daemon().get("/builds/app/v1").is(200);
}

#[test]
fn a_patch_of_very_many_lines_is_refused() {
    let scene = with_small_program("--max-memory 64MiB");
    let patch = |lines: usize| {
        format!("--- /dev/null\n+++ b/x\n@@ -0,0 +1,{lines} @@\n{}", "+\n".repeat(lines))
    };
    for route in ["coverage.json", "covering?by=test"] {
        let post = |lines| scene.daemon().post(&format!("{B}/{route}"), patch(lines).as_bytes());
        post(10_000).is(200);
        assert_over_limit(&post(1_000_000));
    }
}

#[test]
fn notes_whose_report_would_be_huge_are_refused_and_still_take_uploads() {
    let (scene, plain) = (capped("--max-memory 64MiB").register(), CraftedNotes::default());
    let directory = [b'd'; 4000];
    let many_branches = CraftedNotes { arcs: 3000, line_records: 3000, ..plain };
    let long_paths =
        CraftedNotes { directory: &directory, line_records: 9000, files: 9000, ..plain };
    for (name, notes) in [("v1", many_branches), ("paths", long_paths)] {
        let build = format!("/v1/builds/app/{name}");
        scene.daemon().post(&format!("{build}/notes?path=x.gcno"), &notes.bytes()).is(201);
        assert_over_limit(&scene.daemon().get(&format!("{build}/coverage.info")));
        assert_over_limit(&scene.daemon().get(&format!("{build}/covering?by=test")));
        assert_over_limit(&scene.daemon().post(&format!("{build}/sources"), &tar(&run(1))));
    }
    scene.post("/uploads", &run(1)).is(201);
}

#[test]
fn a_source_page_shows_a_bounded_part_of_any_text() {
    let scene = with_small_program("--max-memory 64MiB");
    for (text, shown) in [("\n".repeat(2 << 20), "of 2,097,152"), ("é".repeat(2 << 20), "éé…")]
    {
        scene.write("t.c", &text);
        scene.sh("arcsum register app/v1 . --sources .");
        let page = scene.daemon().get("/builds/app/v1/source?file=t.c&line=1");
        assert!(page.status == 200 && page.body.len() < 500_000, "{}", page.body.len());
        assert_mentions(&page.text(), &[shown]);
    }
}

#[test]
fn replaced_versions_of_a_source_take_no_memory() {
    let mut scene = with_small_program("--max-memory 32MiB");
    for version in 0..16 {
        scene.write("t.c", format!("version {version}\n{}", "x".repeat(2 << 20)));
        scene.sh("arcsum register app/v1 . --sources .");
    }
    scene.start("--max-memory 32MiB");
    let page = |rest: &str| scene.daemon().get(&format!("/builds/app/v1/source?file=t.c{rest}"));
    assert_mentions(&page("").text(), &["version 15"]);
    assert_mentions(&page("&at=6").text(), &["version 2"]);
}

#[test]
fn a_report_is_kept_only_until_its_build_changes() {
    let scene = with_small_program("");
    let tracefile = |query: &str| scene.get(&format!("/coverage.info{query}")).text();
    assert!(tracefile("").contains("DA:1,1\n") && tracefile("") == tracefile(""));
    scene.get("/coverage.info?exclude=t.c").fails(422, "no_data");
    scene.sh("arcsum run app/v1 -- ./t");
    assert!(tracefile("").contains("DA:1,2\n") && tracefile("?at=3").contains("DA:1,1\n"));
}

#[test]
fn a_pool_of_builds_that_fit_only_a_few_at_a_time_succeeds() {
    let mut scene = with_wide_build("");
    let one_build = scene.daemon().metric("memory_used_bytes");
    scene.sh("arcsum delete app/v1; arcsum export app/wide >export
              for copy in $(seq 7); do arcsum import export --as app/copy$copy; done");
    let routes = ["/v1/projects/app/profile.tar?for=app/wide", "/v1/projects/app/bundle"];
    let roomy = routes.map(|route| scene.daemon().get(route).body);
    scene.start(&format!("--max-memory {}", (48 << 20) + 5 * one_build));
    for (route, expected) in routes.into_iter().zip(roomy) {
        let answer = scene.daemon().get(route);
        answer.is(200);
        assert!(answer.body == expected, "{route}");
    }
    assert_mentions(&scene.daemon().get("/builds/app").text(), &["Of the counts of 8 builds"]);
    assert!(scene.daemon().metric("loaded_builds") < 8);
}

#[test]
fn audit_reads_a_dump_whose_heading_is_larger_than_its_memory() {
    let scene = Scene::without_daemon();
    let found = scene.sh("{ printf ';; Function '; head -c 150M /dev/zero | tr '\\0' P
           printf ' (_Z1fv, funcdef_no=0)\\n1 instrumentation edges\\n'; } >t.cpp.074i.profile
         ulimit -d 100000; RAYON_NUM_THREADS=2 arcsum audit .");
    assert_mentions(&found.out, &["0 of 1 function", "f()"]);
}
