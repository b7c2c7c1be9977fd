//! Coverage of a wide build, and which of many tests ran a line.

use crate::report::{in_turns, medians, report, timed};
use crate::rig::{Daemon, Rig, execute};

const TESTS: usize = 10_000;

pub(crate) fn measure(rig: &Rig) {
    covering(rig);
    repeated(rig);
    tracefile_of_wide_build(rig);
}

fn repeated(rig: &Rig) {
    for (program, name, file) in [("lua", "Lua", "lvm.c"), ("sqlite", "SQLite", "sqlite3.c")] {
        let (daemon, body) = (Daemon::start(rig.fresh_path(), &[]), rig.bodies(program).remove(0));
        let tree = rig.inputs.join(program);
        let mut register = daemon.arcsum();
        register.args(["register", "bench/again"]).arg(tree.join("build"));
        execute(register.arg("--sources").arg(tree.join("src")));
        let routes = [
            ("tracefile", "/v1/builds/bench/again/coverage.info".into()),
            ("coverage page", "/builds/bench/again/coverage".into()),
            ("source page", format!("/builds/bench/again/source?file={file}")),
        ];
        for (what, route) in routes {
            let mut connection = daemon.connect();
            let [first, again] = in_turns(21, |side| {
                if side == 0 {
                    connection.upload("bench/again", &body);
                }
                timed(|| assert!(connection.request("GET", &route, &[]).len() > 2000))
            });
            let detail = format!("{:.2} ms against {:.1} ms", again.median(), first.median());
            again
                .over(&first)
                .report(&format!("{name}: a repeated {what}, against the first"), &detail);
        }
    }
}

fn covering(rig: &Rig) {
    let (daemon, bodies) = (Daemon::start(rig.fresh_path(), &[]), rig.bodies("lua"));
    rig.register(&daemon, "bench/tests", "lua");
    let mut connection = daemon.connect();
    for (test, body) in bodies.iter().cycle().take(TESTS).enumerate() {
        connection.request(
            "POST",
            &format!("/v1/builds/bench/tests/uploads?label=test={test}"),
            body,
        );
    }
    let mut ask = |route: &str| timed(|| assert!(connection.get("bench/tests", route).len() > 200));
    let fold = ask("/profile.json?consistent=true");
    // Every test runs this line, which gives the longest answer.
    let source = std::fs::read_to_string(rig.inputs.join("lua/src/lvm.c")).unwrap();
    let line = 1 + source.lines().position(|line| line.starts_with("void luaV_execute")).unwrap();
    let question = format!("/covering?by=test&line=lvm.c:{line}");
    let first = ask(&question);
    let [later] = medians(21, |_| ask(&question));
    let detail = format!(
        "{later:.1} ms against {fold:.0} ms; the first question, which makes the index, takes {first:.0} ms"
    );
    report(
        "`covering` among 10,000 tests, against a whole fold",
        100.0 * later / fold,
        "%",
        &detail,
    );
}

fn tracefile_of_wide_build(rig: &Rig) {
    let bodies = ["500", "5000"].map(|program| rig.bodies(program).remove(0));
    let daemons = ["500", "5000"].map(|program| {
        let daemon = Daemon::start(rig.fresh_path(), &[]);
        rig.register(&daemon, "bench/wide", program);
        daemon
    });
    let [narrow, wide] = medians(11, |side| {
        daemons[side].connect().upload("bench/wide", &bodies[side]);
        timed(|| daemons[side].connect().get("bench/wide", "/coverage.info"))
    });
    report(
        "A tracefile, for 5,000 objects against 500",
        wide / narrow,
        "×",
        &format!("{wide:.0} ms against {narrow:.1} ms"),
    );
    let [narrow, wide] = daemons.each_ref().map(Daemon::peak_megabytes);
    report(
        "Daemon memory for it, likewise",
        wide / narrow,
        "×",
        &format!("{wide:.0} MB against {narrow:.0} MB"),
    );
}
