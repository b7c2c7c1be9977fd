//! What a toolchain leaves behind is no object, and causes no warning or flag.

use crate::support::*;

#[test]
fn an_lto_links_notes_are_passed_over_wherever_notes_are_read() {
    for lto in ["-flto=2 -flto-partition=max", "-flto", "-flto -flto-partition=none"] {
        let scene = Scene::new();
        let ran = scene.sh(&format!(
            "mkdir build; cd build; gcc -O2 {INSTRUMENT} {lto} -c $SRC/alpha.c $SRC/common.c
             gcc -O2 {INSTRUMENT} {lto} *.o -o alpha 2>/dev/null; cd ..
             arcsum -q register app/v1 build >/dev/null; arcsum -q run app/v1 -- build/alpha 1 60
             arcsum -q check app/v1 --for build --min-match 100 >/dev/null
             arcsum -q pull app/v1 --for build --into build
             arcsum -q merge build --notes build --into merged >/dev/null"
        ));
        assert_eq!((&*ran.out, &*ran.err), ("-fprofile-use\n", ""), "{lto}");
        let notes = read_tree(&scene.path("build"), ".gcno");
        assert_eq!(
            scene.daemon().post("/v1/builds/app/v2/notes", &tar(&notes)).is(201)["objects"],
            2
        );
    }
}

#[test]
fn probes_are_passed_over_and_namesakes_are_not() {
    let scene = Scene::new();
    let (notes, data) = (&fixture("notes")["beta.gcno"], &run(3)["beta.gcda"]);
    let probes = [
        "meson-private/sanitycheckc",
        "CMakeFiles/3.25.1/CompilerIdC/a-CMakeCCompilerId",
        "CMakeFiles/_CMakeLTOTest-C/bin/CMakeFiles/foo.dir/foo.c",
        "CMakeFiles/CMakeScratch/TryCompile-1/CMakeFiles/cmTC_1.dir/src.c",
        "sub/a-conftest",
    ];
    for probe in probes {
        scene.write(&format!("build/{probe}.gcno"), patched(notes, 8, 1));
        scene.write(&format!("build/{probe}.gcda"), patched(data, 8, 1));
    }
    for files in [fixture("notes"), fixture("expected")] {
        scene.lay("build", &renamed(files, |name| name.replace("beta", "supplicant.wpa")));
    }
    let ran = scene.sh(&format!(
        ": >build/app.ltrans0.ltrans.gcno; (cd build; echo 'int main() {{}}' | gcc {INSTRUMENT} -xc - -o /dev/null -dumpdir ./a-)
         arcsum -q register app/v1 build; arcsum -q push app/v1 build; arcsum -q pull app/v1 --into build"
    ));
    assert_mentions(&ran.out, &["4 objects", "in 3 files", "\n-fprofile-use\n"]);
    assert_eq!((&*ran.err, &scene.status()["objects_without_functions"]), ("", &1.into()));
}

#[test]
fn leftovers_that_the_first_release_registered_cause_no_warning() {
    let scene = Scene::on_flawed_data();
    let info = scene.daemon().get("/v1/builds/app/leftovers/profile.json").is(200);
    assert_eq!(
        (&info["flags"], codes(&info["warnings"])),
        (&serde_json::json!(["-fprofile-use"]), vec![])
    );
    assert_eq!(scene.sh("arcsum objects app/leftovers --without-data").out.lines().count(), 1);
}
