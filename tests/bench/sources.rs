//! A build of 2,000 cumulative sources against one of as many plain uploads.

use crate::load::ingest;
use crate::report::{medians, report, timed};
use crate::rig::{Daemon, Rig};

const BUILDS: [&str; 2] = ["bench/plain", "bench/sources"];
const SOURCES: usize = 2000;

pub(crate) fn measure(rig: &Rig) {
    let (daemon, bodies) = (Daemon::start(rig.fresh_path(), &[]), rig.bodies("lua"));
    BUILDS.iter().for_each(|build| rig.register(&daemon, build, "lua"));
    ingest(&[&daemon], BUILDS[0], &bodies, SOURCES);
    let snapshot = |source: usize| {
        let route = format!(
            "/v1/builds/{}/uploads?cumulative=host{source}&label=host={}",
            BUILDS[1],
            source % 100
        );
        daemon.connect().request("POST", &route, &bodies[source % bodies.len()]);
    };
    (0..SOURCES).for_each(snapshot);
    for (upload, is_snapshot) in [("a snapshot", true), ("a plain upload", false)] {
        for (read, route) in [("Pull", "/profile.tar.zst"), ("Status", "")] {
            let [none, many] = medians(101, |side| {
                match side == 1 && is_snapshot {
                    true => snapshot(fastrand::usize(..SOURCES)),
                    false => drop(daemon.connect().upload(BUILDS[side], &bodies[0])),
                }
                timed(|| daemon.connect().get(BUILDS[side], route))
            });
            report(
                &format!("{read} after {upload}, with 2,000 cumulative sources against none"),
                many / none,
                "×",
                &format!(
                    "{many:.1} ms against {none:.2} ms; the daemon's peak is {:.0} MB",
                    daemon.peak_megabytes()
                ),
            );
        }
    }
}
