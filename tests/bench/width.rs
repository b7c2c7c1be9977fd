//! A program of 5,000 objects against one of 500.

use std::process::Stdio;

use crate::load::ingest;
use crate::report::{medians, report, timed};
use crate::rig::{Daemon, Rig, copied, execute, listing};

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
                // It warns that this is not where the build was compiled.
                let mut pull = daemon.arcsum();
                execute(
                    pull.args(["pull", BUILD, "--into"])
                        .arg(rig.fresh_path())
                        .stderr(Stdio::null()),
                )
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
        );
    }
    equal_objects(rig);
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
    report("An upload of 4,000 equal objects against 400", many / few, "×", &detail);
}

pub(crate) struct WideBodies {
    pub(crate) one_file: Vec<u8>,
    pub(crate) all_files: Vec<u8>,
}

/// With one whole upload, and then 100,000 of one file each.
pub(crate) fn fill_wide_build(rig: &Rig, daemon: &Daemon) -> WideBodies {
    let paths = listing(&rig.inputs.join("5000/runs/001"), "");
    let mut files: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    let all_files = rig.bodies("5000").remove(0);
    rig.register(daemon, BUILD, "5000");
    daemon.connect().upload(BUILD, &all_files);
    ingest(&[daemon], BUILD, &files, 100_000);
    WideBodies { one_file: files.remove(1), all_files }
}

/// The time of its page after `body`.
pub(crate) fn first_view(daemon: &Daemon, body: &[u8]) -> f64 {
    daemon.connect().upload(BUILD, body);
    timed(|| daemon.connect().request("GET", &format!("/builds/{BUILD}"), &[]))
}
