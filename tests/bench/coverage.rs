//! Coverage of a wide build, and which of many tests ran a line.

use crate::report::{medians, report, timed};
use crate::rig::{Daemon, Rig};

const TESTS: usize = 10_000;

pub(crate) fn measure(rig: &Rig) {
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

    let daemons = ["500", "5000"].map(|program| {
        let daemon = Daemon::start(rig.fresh_path(), &[]);
        rig.register(&daemon, "bench/wide", program);
        daemon.connect().upload("bench/wide", &rig.bodies(program)[0]);
        daemon
    });
    let [narrow, wide] =
        medians(11, |side| timed(|| daemons[side].connect().get("bench/wide", "/coverage.info")));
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
