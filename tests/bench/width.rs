//! A program of 5,000 objects against one of 500.

use crate::rig::{Daemon, Rig, copied, execute, ingest, listing, medians, timed};
use crate::{Goal, note, report};

const BUILD: &str = "bench/wide";
const PROGRAMS: [&str; 2] = ["500", "5000"];

pub(crate) fn measure(rig: &Rig) {
    let mut samples = [Vec::new(), Vec::new()];
    for (side, program) in PROGRAMS.into_iter().enumerate().cycle().take(14) {
        let daemon = Daemon::start(rig.fresh_path(), &[]);
        samples[side].push([
            timed(|| rig.register(&daemon, BUILD, program)),
            timed(|| {
                execute(
                    daemon
                        .arcsum()
                        .args(["push", BUILD])
                        .arg(rig.inputs.join(program).join("runs/001")),
                )
            }),
            timed(|| {
                execute(daemon.arcsum().args(["pull", BUILD, "--into"]).arg(rig.fresh_path()))
            }),
            daemon.peak_megabytes(),
        ]);
    }
    for (step, (name, unit)) in
        [("`register`", "ms"), ("`push`", "ms"), ("`pull`", "ms"), ("Daemon memory", "MB")]
            .into_iter()
            .enumerate()
    {
        let mut sides = samples.each_ref().map(|side| side.iter());
        let [narrow, wide] = medians(7, |side| sides[side].next().unwrap()[step]);
        report(
            &format!("{name}, for 5,000 objects against 500"),
            wide / narrow,
            "×",
            &format!("{wide:.0} {unit} against {narrow:.0} {unit}"),
            Goal::AtMost(12.0),
        );
    }
    equal_objects(rig);
    pages(rig);
}

/// Copies of one object, which only their paths tell apart.
fn equal_objects(rig: &Rig) {
    let (daemon, program) = (Daemon::start(rig.fresh_path(), &[]), rig.inputs.join("500"));
    let bodies = [400, 4000].map(|copies| {
        let notes = copied(&program.join("build"), "1000.gcno", 0..copies);
        daemon.connect().request("POST", &format!("/v1/builds/equal/{copies}/notes"), &notes);
        (format!("equal/{copies}"), copied(&program.join("runs/001"), "1000.gcda", 0..copies))
    });
    let [few, many] =
        medians(7, |side| timed(|| daemon.connect().upload(&bodies[side].0, &bodies[side].1)));
    let detail = format!("{many:.0} ms against {few:.1} ms");
    report(
        "An upload of 4,000 equal objects against 400",
        many / few,
        "×",
        &detail,
        Goal::AtMost(12.0),
    );
}

/// The large build has one whole upload, and then 100,000 of one file each.
fn pages(rig: &Rig) {
    let (daemon, builds) = (Daemon::start(rig.fresh_path(), &[]), ["bench/small", BUILD]);
    let files: Vec<_> = listing(&rig.inputs.join("5000/runs/001"), "")
        .iter()
        .map(|path| std::fs::read(path).unwrap())
        .collect();
    let bodies = [rig.bodies("lua"), files];
    for (build, program) in builds.into_iter().zip(["lua", "5000"]) {
        rig.register(&daemon, build, program);
        daemon.connect().upload(build, &rig.bodies(program)[0]);
    }
    ingest(&[&daemon], builds[0], &bodies[0], 32);
    ingest(&[&daemon], builds[1], &bodies[1], 100_000);
    for (when, is_fresh) in [("", false), (", first view after an upload", true)] {
        let [small, large] = medians(31, |side| {
            is_fresh.then(|| daemon.connect().upload(builds[side], &bodies[side][1]));
            timed(|| daemon.connect().request("GET", &format!("/builds/{}", builds[side]), &[]))
        });
        note(
            &format!("A build's page{when}"),
            &format!(
                "{large:.1} ms for 5,000 objects and 100,000 uploads, {small:.1} ms for Lua with 33"
            ),
        );
    }
}
