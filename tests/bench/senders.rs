//! A build of 2,000 cumulative senders against one of as many plain uploads.

use crate::load::ingest;
use crate::report::{medians, report, timed};
use crate::rig::{Daemon, Rig};

const BUILDS: [&str; 2] = ["bench/plain", "bench/senders"];
const SENDERS: usize = 2000;

pub(crate) fn measure(rig: &Rig) {
    let (daemon, bodies) = (Daemon::start(rig.fresh_path(), &[]), rig.bodies("lua"));
    BUILDS.iter().for_each(|build| rig.register(&daemon, build, "lua"));
    ingest(&[&daemon], BUILDS[0], &bodies, SENDERS);
    let snapshot = |sender: usize| {
        let route = format!(
            "/v1/builds/{}/uploads?cumulative=host{sender}&label=host={}",
            BUILDS[1],
            sender % 100
        );
        daemon.connect().request("POST", &route, &bodies[sender % bodies.len()]);
    };
    (0..SENDERS).for_each(snapshot);
    for (upload, is_snapshot) in [("a snapshot", true), ("a plain upload", false)] {
        for (read, route) in [("Pull", "/profile.tar.zst"), ("Status", "")] {
            let [none, many] = medians(101, |side| {
                match side == 1 && is_snapshot {
                    true => snapshot(fastrand::usize(..SENDERS)),
                    false => drop(daemon.connect().upload(BUILDS[side], &bodies[0])),
                }
                timed(|| daemon.connect().get(BUILDS[side], route))
            });
            report(
                &format!("{read} after {upload}, with 2,000 cumulative senders against none"),
                many / none,
                "×",
                &format!(
                    "{many:.1} ms against {none:.2} ms; the daemon's peak is {:.0} MB",
                    daemon.peak_megabytes()
                ),
            );
        }
    }
    // A balance weighs each snapshot anew, and so reads them all.
    let [stacked, read] = medians(21, |side| {
        snapshot(fastrand::usize(..SENDERS));
        let route = ["/profile.tar.zst", "/profile.tar.zst?balance=nothing"][side];
        timed(|| daemon.connect().get(BUILDS[1], route))
    });
    let detail = format!("{read:.0} ms against {stacked:.1} ms");
    report(
        "A pull that reads every snapshot, against one from their stacks",
        read / stacked,
        "×",
        &detail,
    );
}
