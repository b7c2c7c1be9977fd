//! Reads at ten times their usual size and beyond, each on a daemon with 1 GiB of data.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::crafted::{CraftedNotes, program_with_a_huge_name};
use crate::overload::{all_at_once, watched};
use crate::report::{medians, note, report, timed};
use crate::rig::{Daemon, Rig, arcsum, copied, execute, peak_megabytes_of};

pub(crate) fn measure(rig: &Rig) {
    beyond_limits(rig);
    growth(rig);
    pools(rig);
    neighbours(rig);
}

/// With `bench/lua`, which [`watched`] keeps using.
fn capped(rig: &Rig) -> Daemon {
    let daemon = Daemon::start_limited(rig.fresh_path(), "-d 1048576");
    rig.register(&daemon, "bench/lua", "lua");
    daemon
}

/// Compiles one file, registers it with its source, and runs it.
fn train(rig: &Rig, daemon: &Daemon, build: &str, file: &str, text: &str) -> std::path::PathBuf {
    let tree = rig.fresh_path();
    std::fs::create_dir(&tree).and_then(|()| std::fs::write(tree.join(file), text)).unwrap();
    execute(Command::new("gcc").args(["--coverage", "-o", "t", file]).current_dir(&tree));
    execute(daemon.arcsum().args(["register", build, ".", "--sources", "."]).current_dir(&tree));
    execute(daemon.arcsum().args(["run", build, "--", "./t"]).current_dir(&tree));
    tree
}

fn register_crafted(daemon: &Daemon, build: &str, notes: CraftedNotes<'_>) {
    daemon.connect().request(
        "POST",
        &format!("/v1/builds/{build}/notes?path=x.gcno"),
        &notes.bytes(),
    );
}

fn patch_of(lines: usize, line: &str) -> Vec<u8> {
    format!("--- /dev/null\n+++ b/x\n@@ -0,0 +1,{lines} @@\n{}", line.repeat(lines)).into()
}

fn beyond_limits(rig: &Rig) {
    let (daemon, lua) = (&capped(rig), rig.bodies("lua").remove(0));
    let case = |name: &str, case: &dyn Fn() -> String| watched(daemon, &lua, name, case);
    let ask = |route: &str, body: &[u8], expected: u16| {
        let mut connection = daemon.connect();
        let time = timed(|| {
            connection.send(if body.is_empty() { "GET" } else { "POST" }, route, body.len(), body);
            let (status, answer) = connection.answer();
            assert_eq!(status, expected, "{:.500}", String::from_utf8_lossy(&answer));
        });
        format!("{expected} after {time:.0} ms")
    };
    train(rig, daemon, "odd/name", "t.cpp", &program_with_a_huge_name());
    case("the page of a name with 8⁹ parts", &|| ask("/builds/odd/name", &[], 200));

    let (route, short_lines) = ("/v1/builds/bench/lua/coverage.json", patch_of(20_000_000, "+\n"));
    case("a patch of 20 million lines", &|| ask(route, &short_lines, 413));
    let large = patch_of(1 << 20, &format!("+{}\n", "x".repeat(36)));
    case("4 patches of 38 MiB", &|| {
        let refusals = all_at_once(daemon, "POST", (0..4).map(|_| route.into()), &large);
        format!("all were served, after {refusals} answers of 503")
    });

    let tree = train(rig, daemon, "odd/text", "t.c", "int main(void) { return 0; }\n");
    let replace_source = |text: String| {
        std::fs::write(tree.join("t.c"), text).unwrap();
        execute(
            daemon
                .arcsum()
                .args(["register", "odd/text", ".", "--sources", "."])
                .current_dir(&tree),
        );
    };
    let page = || ask("/builds/odd/text/source?file=t.c", &[], 200);
    replace_source("x".repeat(50_000_000));
    case("the source page of one line of 50 MB", &page);
    (0..8).for_each(|version| replace_source("\n".repeat(40_000_000 + version)));
    case("the source page of 40 million lines, in their eighth version", &page);

    let plain = CraftedNotes::default();
    register_crafted(
        daemon,
        "odd/arcs",
        CraftedNotes { arcs: 10_000, line_records: 10_000, ..plain },
    );
    case("a report of one block with 10,000 arcs and 10,000 line records", &|| {
        ask("/v1/builds/odd/arcs/coverage.json", &[], 413)
    });
    let (directory, files) = (&[b'd'; 4000], 150_000);
    register_crafted(
        daemon,
        "odd/paths",
        CraftedNotes { directory, files, line_records: files, ..plain },
    );
    case("a report of 150,000 files in a directory of 4,000 bytes", &|| {
        ask("/v1/builds/odd/paths/coverage.json", &[], 413)
    });
}

fn growth(rig: &Rig) {
    const SIZES: [u32; 2] = [1000, 10_000];
    let daemon = &capped(rig);
    for size in SIZES {
        let gotos: String = (0..size).map(|n| format!("if (!seen[{n}]++) goto top; ")).collect();
        let text = format!("int seen[{size}];\nint main(void) {{ top: {gotos} return 0; }}\n");
        train(rig, daemon, &format!("gotos/{size}"), "t.c", &text);
        let notes = CraftedNotes { blocks: size, has_conditions: true, ..CraftedNotes::default() };
        register_crafted(daemon, &format!("conditions/{size}"), notes);
    }
    for what in ["gotos", "conditions"] {
        let [usual, large] = medians(11, |side| {
            // Other parameters each time, so that it is counted anew.
            let route = format!("/coverage.json?exclude={}", fastrand::u64(..));
            timed(|| daemon.connect().get(&format!("{what}/{}", SIZES[side]), &route))
        });
        let detail = format!("{large:.1} ms against {usual:.2} ms");
        report(
            &format!("A report of 10,000 {what} on one line, against 1,000"),
            large / usual,
            "×",
            &detail,
        );
    }
}

fn pools(rig: &Rig) {
    let (daemon, lua) = (&capped(rig), rig.bodies("lua").remove(0));
    let sqlite = rig.inputs.join("sqlite");
    let notes = copied(&sqlite.join("build"), ".gcno", 0..10);
    let run = copied(&sqlite.join("runs/001"), ".gcda", 0..10);
    for number in 0..16 {
        daemon.connect().request("POST", &format!("/v1/builds/pool/{number}/notes"), &notes);
        daemon.connect().upload(&format!("pool/{number}"), &run);
    }
    let get = |route: &str| daemon.connect().request("GET", route, &[]);
    for (what, route) in [
        ("a pooled pull", "/v1/projects/pool/profile.tar.zst?for=pool/15"),
        ("the bundle", "/v1/projects/pool/bundle"),
        ("the project's page", "/builds/pool"),
        ("a second visit to that page", "/builds/pool"),
    ] {
        watched(daemon, &lua, &format!("{what} of 16 builds of ten SQLites each"), || {
            format!("served after {:.0} ms", timed(|| get(route)))
        });
    }
    let [one, sixteen] = [1, 16].map(|builds| {
        let bundle = rig.fresh_path();
        std::fs::write(&bundle, get(&format!("/v1/projects/pool/bundle?last={builds}"))).unwrap();
        let mut carry = arcsum();
        carry.arg("carry").arg(&bundle).arg("--for").arg(sqlite.join("build"));
        peak_megabytes_of(carry.arg("--into").arg(rig.fresh_path()))
    });
    let detail = format!("{sixteen:.0} MB against {one:.0} MB");
    report(
        "Memory of `carry` for a bundle of those 16 builds, against one",
        sixteen / one,
        "×",
        &detail,
    );
}

/// One project's uploads and pooled pull, while 64 clients read another's coverage.
fn neighbours(rig: &Rig) {
    const BUILDS: usize = 20;
    let daemon = &capped(rig);
    let bodies = ["lua", "sqlite"].map(|program| rig.bodies(program).remove(0));
    rig.register(daemon, "bench/sqlite", "sqlite");
    for number in 0..BUILDS {
        rig.register(daemon, &format!("heavy/{number}"), "sqlite");
        daemon.connect().upload(&format!("heavy/{number}"), &bodies[1]);
    }
    let uploads = || {
        medians::<2>(101, |side| {
            std::thread::sleep(Duration::from_millis(20));
            timed(|| daemon.connect().upload(["bench/lua", "bench/sqlite"][side], &bodies[side]))
        })
    };
    let pooled_pull = || {
        let route = "/v1/projects/bench/profile.tar?for=bench/lua";
        medians::<1>(5, |_| timed(|| daemon.connect().request("GET", route, &[])))[0]
    };
    let (idle, idle_pull, is_over) = (uploads(), pooled_pull(), AtomicBool::new(false));
    let read = || {
        while !is_over.load(Ordering::Relaxed) {
            let (build, other) = (fastrand::usize(..BUILDS), fastrand::u64(..));
            let route = format!("/v1/builds/heavy/{build}/coverage.json?exclude={other}");
            all_at_once(daemon, "GET", [route].into_iter(), &[]);
        }
    };
    let (loaded, loaded_pull) = std::thread::scope(|scope| {
        (0..64).for_each(|_| drop(scope.spawn(read)));
        std::thread::sleep(Duration::from_secs(1));
        let measured =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (uploads(), pooled_pull())));
        is_over.store(true, Ordering::Relaxed);
        measured.unwrap()
    });
    for (side, name) in ["Lua", "SQLite"].into_iter().enumerate() {
        report(
            &format!(
                "{name}: an upload beside 64 readers of another project's coverage, against idle"
            ),
            loaded[side] / idle[side],
            "×",
            &format!("{:.1} ms against {:.1} ms", loaded[side], idle[side]),
        );
    }
    note("A pooled pull beside them", &format!("{loaded_pull:.0} ms against {idle_pull:.0} ms"));
}
