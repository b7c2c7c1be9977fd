//! Several daemons on one database.

use crate::load::ingest;
use crate::report::{in_turns, note, report, timed};
use crate::rig::{Daemon, Rig};

fn database() -> Option<String> {
    let url = std::env::var("ARCSUM_TEST_POSTGRES");
    url.inspect_err(|_| note("PostgreSQL", "not measured: run under `tests/with-postgres`")).ok()
}

fn new_build(rig: &Rig, daemon: &Daemon) -> String {
    let build = format!("bench/{:x}", fastrand::u64(..));
    rig.register(daemon, &build, "lua");
    build
}

pub(crate) fn more_daemons(rig: &Rig) {
    const UPLOADS: usize = 8000;
    let Some(url) = database() else { return };
    let (bodies, mut rates) = (rig.bodies("lua"), [0.0; 2]);
    let [one, four] = in_turns(3, |side| {
        let daemons: Vec<_> = (0..[1, 4][side])
            .map(|_| Daemon::start(rig.fresh_path(), &["--journal", &url]))
            .collect();
        let build = new_build(rig, &daemons[0]);
        rates[side] += ingest(&Vec::from_iter(&daemons), &build, &bodies, UPLOADS) / 3.0;
        daemons.iter().map(Daemon::cpu_time).sum::<f64>() / UPLOADS as f64
    });
    let detail = format!("{:.2} ms against {:.2} ms", four.median(), one.median());
    four.over(&one)
        .report("CPU time for a Lua upload, summed over four daemons, against one", &detail);
    note(
        "Lua uploads, with PostgreSQL and all on the same cores",
        &format!("{:.0} a second with one daemon, {:.0} with four", rates[0], rates[1]),
    );
}

pub(crate) fn empty_disk(rig: &Rig) {
    let Some(url) = database() else { return };
    let start = || Daemon::start(rig.fresh_path(), &["--journal", &url]);
    let first = start();
    let build = new_build(rig, &first);
    ingest(&[&first], &build, &rig.bodies("lua"), 100_000);
    let expected = first.connect().get(&build, "/profile.tar.zst");
    // A fold is not carried on to an earlier position.
    let mut positions = (0..=100_001).rev();
    let [whole, newcomer] = in_turns(3, |side| match side {
        0 => timed(|| {
            first.connect().get(
                &build,
                &format!("/profile.tar.zst?consistent=true&at={}", positions.next().unwrap()),
            )
        }),
        _ => timed(|| assert!(start().connect().get(&build, "/profile.tar.zst") == expected)),
    });
    let detail = format!("{:.0} ms against {:.0} ms", newcomer.median(), whole.median());
    report(
        "A daemon with an empty disk, from its start to its first pull of 100,000 uploads, against a whole fold",
        100.0 * newcomer.over(&whole).median(),
        "%",
        &detail,
    );
}
