//! `cc` behaves as the compiler alone, in all but the profile.

use crate::support::*;

const CC: &str = "arcsum cc --profile $PWD/app.bundle gcc";

/// The output, errors and status of `command`, in which `$CC` is `compiler`.
fn outcome(scene: &Scene, compiler: &str, command: &str) -> String {
    scene.sh(&format!("CC=\"{compiler}\"; set +e; ({command}) 2>errors; echo $?; cat errors")).out
}

#[test]
fn messages_and_statuses_are_the_compilers() {
    let scene = Scene::with_bundle();
    scene.write("warns.c", "int f(void) { int unused; return 0; }\n");
    scene.write("wrong.c", "int f(void) { return nothing; }\n");
    scene.write("code.S", "#define NAME datum\n.data\nNAME: .byte 1\n");
    for command in [
        "$CC --version",
        "$CC -dumpversion",
        "$CC -print-file-name=libgcov.a",
        "$CC --help=params | cksum",
        "$CC",
        "$CC -E alpha.c",
        "$CC -MM alpha.c",
        "$CC -fsyntax-only -Wall warns.c",
        "$CC -Wall -c warns.c",
        "$CC -Wall -Werror -c warns.c",
        "$CC -O2 -Wall -Werror -c alpha.c",
        "$CC -c wrong.c",
        "$CC -c warns.c wrong.c",
        "$CC -c missing.c",
        "$CC -c warns.c -o /dev/null",
        "$CC -c warns.c -fno-such-option",
        "$CC -c warns.c -o",
        "$CC -c warns.c -q --json",
        "$CC -c code.S && cksum code.o",
        "$CC -c -x c <(cat warns.c) -o piped.o && nm -j piped.o | grep -x f",
        "$CC -c -D$'TEXT=\"a\\n b\"' warns.c",
        "$CC warns.c -o none 2>/dev/null",
    ] {
        let alone = outcome(&scene, "gcc", command);
        for launcher in [CC, "arcsum cc gcc", "arcsum cc --instrument -- gcc"] {
            assert_eq!(outcome(&scene, launcher, command), alone, "{launcher}: {command}");
        }
    }
    let nowhere = "$CC -c warns.c -o missing/warns.o";
    assert_eq!(outcome(&scene, CC, nowhere), outcome(&scene, "gcc", nowhere));
    assert!(!scene.path("wrong.arcsum-cc").exists());
    scene.exits(127, "arcsum cc --profile app.bundle no-such-compiler -c alpha.c");
}

#[test]
fn every_way_to_compile_gets_the_profile() {
    let scene = Scene::with_bundle();
    scene.sh("mkdir 'odd dir' 'more dir'; echo '#include <string.h>' >'odd dir/all.h'");
    scene.write("inner", "-I'odd dir' -include all.h \"-DX=\\\"a b\\\"\"\n");
    scene.write("outer", "@inner -c\r\nalpha.c common.c\r\n");
    for command in [
        "$CC -c alpha.c common.c",
        "$CC alpha.c common.c -o out/program; out/program 1 2",
        "$CC -flto alpha.c common.c -o out/program; out/program 1 2",
        "$CC -flto -c alpha.c common.c; $CC -flto alpha.o common.o -o out/program; out/program 1 2",
        "$CC -S alpha.c common.c",
        "$CC -g -pipe -gsplit-dwarf -c alpha.c common.c",
        "$CC -save-temps -c alpha.c common.c",
        "$CC -no-integrated-cpp -c alpha.c common.c",
        "$CC -frandom-seed=1 -ftest-coverage -c alpha.c common.c; test -s alpha.gcno",
        "$CC @outer",
        "$CC -c alpha.c; $CC -x c -c - -o common.o <common.c",
        "$CC -c alpha.c -o 'more dir/a \"b\".o'; cat common.c | $CC -x c -c /dev/stdin -o ./out/../common.o",
        "$CC 'odd dir/all.h'; $CC -Winvalid-pch -H -I'odd dir' -include all.h -c alpha.c common.c 2>said; grep '^!' said",
        "ARCSUM_PROFILE=app.bundle ${CC/gcc/arcsum cc gcc} -c alpha.c common.c",
    ] {
        let run = |flags: &str| {
            scene.sh(&format!(
                "rm -rf out old; mkdir out; find . -name '*.o' -delete -o -name '*.arcsum-cc' -delete -o -name '*i.profile' -delete
                 CC=\"{CC} -O2 -Werror {flags}\"; ({command}) >/dev/null; arcsum -q audit . --json"
            ))
        };
        let (by_receipts, by_dumps) = (run(""), run("-fdump-ipa-profile"));
        assert_eq!(by_receipts.err, "", "{command}");
        assert_eq!(scene.profiled_functions(""), 12, "{command}");
        assert_eq!(by_name(&by_receipts.json(), "counts"), by_name(&by_dumps.json(), "counts"));
        assert!(scene.data_in("").is_empty(), "{command}");
    }
}

#[test]
fn an_lto_link_for_training_writes_only_the_units_notes() {
    let scene = Scene::without_daemon();
    let notes = scene.sh("export ARCSUM_INSTRUMENT=1; arcsum cc gcc -flto -c $SRC/common.c
        arcsum cc gcc -flto common.o $SRC/alpha.c -o app; ./app 1 2; arcsum -q bundle . -o bundle >/dev/null; echo *.gcno");
    assert_eq!(notes.out, "app-alpha.gcno common.gcno\n");
}

#[test]
fn a_new_bundle_rebuilds() {
    let scene = Scene::with_bundle();
    scene.write(
        "Makefile",
        "all: alpha.o common.o\n%.o: %.c\n\t$(CC) -O2 $(DEPS) -c $<\n-include *.d\n",
    );
    scene.sh("mv app.bundle 'my #1 $x.bundle'");
    for flags in ["-MD", "-MMD -MP", "-MD -MF $*-deps.d -MT $@", "-Wp,-MD,$*.d"] {
        scene.sh(&format!(
            "export ARCSUM_PROFILE='my #1 $x.bundle'; rm -f *.o *.d; touch -d '1 min ago' *.c \"$ARCSUM_PROFILE\"
             make -j2 CC='arcsum cc gcc' DEPS='{flags}'; make -q
             touch -d '30 seconds ago' *.o; make -q; touch \"$ARCSUM_PROFILE\"
             if make -q alpha.o || make -q common.o; then exit 1; fi"
        ));
    }
}

#[test]
fn what_cannot_be_optimised_is_an_error_and_leaves_no_object() {
    let scene = Scene::with_bundle();
    scene.sh("head -c 200 app.bundle >short; : >empty; sed 's/$/\\r/' app.bundle >crlf; cp $SET/../../bundle-gcc-9 old-gcc
        cp app.bundle flipped; printf xxxx | dd of=flipped bs=1 seek=400 conv=notrunc
        printf '#!/bin/sh\\necho \"clang version 14\" >&2\\n' >clang; chmod +x clang");
    // It compiles, but not while its notes are in the way.
    scene.sh("cp common.c blocked.c; mkdir -p blocked.gcno/x blocked.gcno.arcsum-aside/x");
    for (command, words) in [
        ("--profile missing gcc -c alpha.c", ["missing", "absolute path"]),
        ("--profile short gcc -c alpha.c", ["short", "cut short"]),
        ("--profile empty gcc -c alpha.c", ["empty", "does not start as a bundle"]),
        ("--profile crlf gcc -c alpha.c", ["crlf", "binary"]),
        ("--profile flipped gcc -c alpha.c", ["flipped", "damaged"]),
        ("--profile old-gcc gcc -c alpha.c", ["old-gcc", "train a new profile"]),
        ("--profile app.bundle ./clang -c alpha.c", ["./clang is not GCC", "unset"]),
        ("--instrument ./clang -c alpha.c", ["./clang is not GCC", "unset"]),
        ("--profile app.bundle gcc --coverage -c alpha.c", ["alpha.o", "-fprofile-arcs"]),
        ("--instrument gcc -fprofile-use -c alpha.c", ["alpha.o", "-fprofile-use"]),
        ("--profile app.bundle gcc -c blocked.c -o blocked.o", ["blocked.gcno", "directory"]),
        (
            "--profile app.bundle gcc -fno-profile-arcs -fdisable-ipa-profile -c alpha.c",
            ["alpha.o compiles, but", "without"],
        ),
    ] {
        assert_mentions(&scene.exits(1, &format!("arcsum cc {command}")).err, &words);
        assert!(!scene.path("alpha.o").exists() && !scene.path("blocked.o").exists(), "{command}");
    }
    let both = "ARCSUM_PROFILE=app.bundle ARCSUM_INSTRUMENT=1 arcsum cc";
    assert_mentions(&scene.exits(1, &format!("{both} gcc -c alpha.c")).err, &["both"]);
    scene.sh(&format!("{both} --instrument gcc -c alpha.c; test -s alpha.gcno"));
    scene.sh("ARCSUM_PROFILE= ARCSUM_INSTRUMENT=0 arcsum cc ./clang");
}

#[test]
fn a_signal_reaches_the_compiler_and_trainings_files_come_back() {
    let scene = Scene::with_bundle();
    // Its real compilation waits to be told.
    scene.write(
        "slow",
        "#!/bin/sh\ncase $* in *-###*) exec gcc \"$@\";; esac\necho $$ >started; exec sleep 60\n",
    );
    scene.sh("chmod +x slow; echo notes >alpha.gcno; echo data >alpha.gcda");
    let start = "rm -f started; arcsum cc --profile app.bundle ./slow -O2 -c alpha.c & until [ -s started ]; do sleep 0.02; done";
    let are_back = "[ \"$(cat alpha.gcno alpha.gcda | xargs)\" = 'notes data' ] && ! ls *aside";
    scene.exits(143, &format!("{start}; kill $!; wait $!"));
    scene.sh(&format!("! kill -0 $(cat started) && {are_back}"));
    for next in [
        "--profile app.bundle gcc -c alpha.c",
        "--instrument gcc -c alpha.c; echo notes >alpha.gcno",
    ] {
        scene.sh(&format!(
            "{start}; kill -KILL $! $(cat started); wait; test -e alpha.gcda.arcsum-aside"
        ));
        scene.sh(&format!("arcsum cc {next}; {are_back}"));
    }
}

#[test]
fn commands_whose_files_have_one_name_take_turns() {
    let scene = Scene::with_bundle();
    scene.sh(&format!(
        "for unit in alpha common; do {CC} -O2 -c $unit.c -o unit.o; mv unit.o $unit.expected; done
         for n in 1 2 3; do for unit in alpha common; do {CC} -O2 -c $unit.c -o unit.${{unit:0:1}}$n & done; done; wait
         for n in 1 2 3; do cmp alpha.expected unit.a$n; cmp common.expected unit.c$n; done"
    ));
}

#[test]
#[ignore = "needs ccache"]
fn ccache_behind_it_follows_the_profile() {
    let scene = Scene::with_bundle();
    let hits = |script: &str| {
        let count = "ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }'";
        scene
            .sh(&format!(
                "export CCACHE_DIR=$PWD/cache; touch -d '1 min ago' *.c; {script}; {count}"
            ))
            .out
    };
    let compile = |bundle: &str, launcher: &str| {
        format!(
            "rm -f common.o; ARCSUM_PROFILE={bundle} {launcher} gcc -O2 -MD -c common.c; grep -c {bundle} common.d | grep -qx 1"
        )
    };
    scene.sh("cp $SET/../../bundle-v2 other.bundle");
    scene.sh(&format!(
        "{}; mv common.o first; {}; mv common.o second; ! cmp first second",
        compile("app.bundle", "arcsum cc"),
        compile("other.bundle", "arcsum cc")
    ));
    for (bundle, expected, so_far) in
        [("app", "first", "0\n"), ("other", "second", "0\n"), ("app", "first", "1\n")]
    {
        let script = compile(&format!("{bundle}.bundle"), "arcsum cc ccache");
        assert_eq!(hits(&format!("{script}; cmp common.o {expected}")), so_far);
    }
    let with_base = "CCACHE_BASEDIR=$PWD arcsum cc --profile app.bundle ccache gcc -O2 -c $PWD/alpha.c -o based.o";
    hits(&format!(
        "{with_base}; arcsum cc --profile app.bundle gcc -O2 -c $PWD/alpha.c; cmp alpha.o based.o"
    ));
    // The wrong way round, nothing is cached.
    for (bundle, expected) in [("app", "first"), ("other", "second")] {
        let script = compile(&format!("{bundle}.bundle"), "ccache arcsum cc");
        assert_eq!(hits(&format!("{script}; cmp common.o {expected}")), "1\n");
    }
}
