//! The flags that `pull` prints always compile.

use arcsum_format::{CounterKind, DataFile, DataWriter};

use crate::support::*;

fn trained() -> Scene {
    let scene = Scene::new();
    scene.compile_alpha("build", INSTRUMENT);
    scene.sh("arcsum register app/v1 build; GCOV_PREFIX=$PWD/clean build/alpha 1 9; arcsum push app/v1 clean --label kind=clean");
    scene
}

/// Pulls, compiles with the printed flags, and returns them.
fn compile_with_pulled(scene: &Scene, selection: &str) -> String {
    let flags =
        scene.sh(&format!("arcsum pull app/v1 --into build {selection}")).out.trim().to_owned();
    scene.compile_alpha("build", &format!("{flags} -Werror"));
    flags
}

/// The clean run as a race would leave it: `hurt` changes a record's first counter or site total.
fn racy(scene: &Scene, hurt: CounterKind) -> Files {
    let rewrite = |bytes: Vec<u8>| {
        let data = DataFile::parse(bytes.into()).unwrap();
        let mut writer = DataWriter::new(data.header(), data.summary());
        for function in data.functions().flatten() {
            writer.function(function.id(), &[]);
            for record in function.records() {
                let is_hurt = record.kind() == hurt;
                if record.kind().tracks_values() {
                    writer.sites(
                        record.kind(),
                        record.sites().map(|site| {
                            (site.total() + i64::from(is_hurt && site.total() > 0), site.pairs())
                        }),
                    );
                } else {
                    let lost = |(index, count): (usize, i64)| {
                        if is_hurt && index == 0 && record.size() > 3 { 0 } else { count }
                    };
                    writer.counters(
                        record.kind(),
                        record.size(),
                        record.stored().enumerate().map(lost),
                    );
                }
            }
        }
        writer.finish()
    };
    scene.data_in("clean").into_iter().map(|(name, bytes)| (name, rewrite(bytes))).collect()
}

#[test]
fn correction_is_printed_when_and_only_when_the_compiler_needs_it() {
    for kind in [CounterKind::Arcs, CounterKind::TopN] {
        let scene = trained();
        assert_eq!(compile_with_pulled(&scene, ""), "-fprofile-use");
        let receipt = scene.post("/uploads?label=host=racer", &racy(&scene, kind)).is(201);
        assert_eq!(codes(&receipt["warnings"]), ["inconsistent_flow"], "{kind}");
        assert_mentions(
            &receipt.to_string(),
            &[
                "-fprofile-update=atomic",
                if kind == CounterKind::Arcs { "classify" } else { "divide" },
            ],
        );
        assert_mentions(&scene.sh("arcsum status app/v1").out, &["Flagged uploads", "from racer"]);

        assert_eq!(
            compile_with_pulled(&scene, "--label host=racer"),
            "-fprofile-use -fprofile-correction"
        );
        assert_mentions(
            &scene.exits(1, "gcc -O2 -fprofile-use -c $SRC/common.c -o build/common.o").err,
            &["corrupted"],
        );
        assert_eq!(compile_with_pulled(&scene, "--consistent"), "-fprofile-use");
        compile_with_pulled(&scene, "");
    }
}

#[test]
fn a_sum_max_past_32_bits_gets_its_parameter_and_a_saturated_counter_a_warning() {
    let scene = trained();
    assert_mentions(
        &compile_with_pulled(&scene, "--weight kind=clean:1000000000"),
        &["--param=hot-bb-count-fraction="],
    );
    let weights = "weight=kind=clean:4000000000&".repeat(2);
    assert!(
        codes(&scene.get(&format!("/profile.json?{weights}")).is(200)["warnings"])
            .contains(&"counter_saturated")
    );
    let listed = scene.get(&format!("/functions?{weights}")).is(200);
    let with_a_share =
        listed["functions"].as_array().unwrap().iter().filter(|it| it["share"] != 0.0);
    let calls: Vec<_> = with_a_share.map(|function| function["entry_count"].as_u64()).collect();
    assert!(calls.len() > 2 && calls.iter().all(|&calls| calls > Some(0)), "{listed}");
}

#[test]
fn profiles_with_gaps_or_from_plain_coverage_builds_compile() {
    let scene = Scene::new();
    scene.compile_alpha("build", "--coverage");
    scene.sh("arcsum register app/v1 build; build/alpha 1 9; rm build/alpha.gcda; arcsum push app/v1 build --remove");
    assert_eq!(
        compile_with_pulled(&scene, ""),
        "-fprofile-use -Wno-missing-profile -fno-profile-values -fno-vpt"
    );
}

#[test]
fn an_upload_that_dominates_is_flagged() {
    let scene = trained();
    assert_eq!(
        scene.sh("for n in 2 3 4; do arcsum -q run app/v1 -- build/alpha $n 9; done").err,
        ""
    );
    assert_mentions(
        &scene.sh("arcsum run app/v1 -- build/alpha 1 900").err,
        &["of all counts", "--balance"],
    );
    assert_eq!(codes(&scene.status()["warnings"]), ["dominant_upload"]);
}

#[test]
fn a_thread_still_looping_at_exit_ran() {
    let scene = Scene::new();
    scene.write(
        "spin.c",
        "#include <pthread.h>\nvolatile long turns; volatile int stop;
         void *spin(void *unused) { while (!stop) turns++; return unused; }
         int never(int n) { return n ? 1 : 2; }
         int main(void) { pthread_t t; pthread_create(&t, 0, spin, 0); while (turns < 100000) {} return 0; }",
    );
    let ran = scene.sh(&format!("gcc -O2 {INSTRUMENT} -fprofile-update=atomic -c spin.c; gcc spin.o -lgcov -pthread; arcsum -q register app/v1 .; arcsum -q run app/v1 -- ./a.out"));
    assert_eq!(ran.err, "");
    let functions =
        scene.sh("arcsum functions app/v1 --json").json()["functions"].as_array().unwrap().clone();
    let named = |name: &str| functions.iter().find(|function| function["name"] == name).unwrap();
    assert!(
        named("spin")["executed"] == true && named("spin")["counts"].as_u64().unwrap() >= 99_999
    );
    assert!(named("never")["executed"] == false && named("main")["entry_count"] == 1);
    scene.sh("gcc -O2 $(arcsum pull app/v1 --into .) -Werror -c spin.c");
}
