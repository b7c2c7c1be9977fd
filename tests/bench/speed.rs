//! Against the peer and the floors.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::rig::{Daemon, Rig, arcsum, execute, ingest, listing, medians, timed};
use crate::{Goal, note, report};

/// Milliseconds a run, folding one at a time with the newer directory first.
fn gcov_tool(rig: &Rig, runs: &[PathBuf]) -> f64 {
    let (outputs, mut total) = ([rig.fresh_path(), rig.fresh_path()], runs[0].clone());
    let time = timed(|| {
        for (run, output) in runs[1..].iter().zip(outputs.iter().cycle()) {
            execute(
                Command::new("gcov-tool").arg("merge").args([run, &total]).arg("-o").arg(output),
            );
            total = output.clone();
        }
    });
    time / (runs.len() - 1) as f64
}

fn append_and_sync(file: &mut File, body: &[u8]) -> f64 {
    timed(|| file.write_all(body).and_then(|()| file.sync_data()).unwrap())
}

pub(crate) fn ingest_and_merge(rig: &Rig) {
    for (program, name, uploads, ingest_goal, merge_goal) in
        [("lua", "Lua", 10_000, 20.0, 10.0), ("sqlite", "SQLite", 4000, 40.0, 50.0)]
    {
        let (directory, bodies) = (rig.inputs.join(program), rig.bodies(program));
        let runs = listing(&directory.join("runs"), "");
        let files: Vec<_> = runs.iter().flat_map(|run| listing(run, "")).collect();
        let per_run = |command: &mut Command| timed(|| execute(command)) / runs.len() as f64;
        let merged = rig.fresh_path();
        let merge = || {
            let mut command = arcsum();
            command.arg("merge").args(&runs).arg("--into").arg(&merged);
            command
        };
        let [cat, plain, validated] = medians(7, |side| match side {
            0 => per_run(Command::new("cat").args(&files)),
            1 => per_run(&mut merge()),
            _ => per_run(merge().arg("--notes").arg(directory.join("build"))),
        });
        execute(Command::new("diff").arg("-r").args([&merged, &directory.join("expected")]));
        let peer = gcov_tool(rig, &runs);
        let mut file = File::create(rig.fresh_path()).unwrap();
        let appends = 1000.0 * bodies.len() as f64
            / bodies.iter().map(|body| append_and_sync(&mut file, body)).sum::<f64>();
        note(
            &format!("{name}: peer and floors"),
            &format!(
                "gcov-tool {peer:.1} ms a run; `cat` {cat:.2} ms; {appends:.0} appends a second, each with `fdatasync`"
            ),
        );

        let daemon = Daemon::start(rig.fresh_path(), &[]);
        rig.register(&daemon, "bench/ingest", program);
        let [rate] = medians(3, |_| ingest(&[&daemon], "bench/ingest", &bodies, uploads));
        report(
            &format!("{name}: durable uploads, against gcov-tool"),
            rate * peer / 1000.0,
            "×",
            &format!("{rate:.0} a second"),
            Goal::AtLeast(ingest_goal),
        );
        for (how, time) in [("merge", plain), ("merge --notes", validated)] {
            report(
                &format!("{name}: `{how}` of 256 runs, against gcov-tool"),
                peer / time,
                "×",
                &format!("{time:.2} ms a run"),
                Goal::AtLeast(merge_goal),
            );
        }
    }
}

pub(crate) fn latency(rig: &Rig) {
    let (daemon, bodies) = (Daemon::start(rig.fresh_path(), &[]), rig.bodies("lua"));
    rig.register(&daemon, "bench/idle", "lua");
    let mut file = File::create(rig.fresh_path()).unwrap();
    let [sync, upload] = medians(201, |side| {
        std::thread::sleep(Duration::from_millis(10));
        let body = fastrand::choice(&bodies).unwrap();
        if side == 0 {
            append_and_sync(&mut file, body)
        } else {
            timed(|| daemon.connect().upload("bench/idle", body))
        }
    });
    report(
        "One upload to an idle daemon, beyond one `fdatasync`",
        upload - sync,
        " ms",
        &format!("{upload:.2} ms against {sync:.2} ms"),
        Goal::AtMost(2.0),
    );

    let lua = rig.inputs.join("lua");
    let test = [lua.join("program"), lua.join("workload.lua"), "1".into()];
    let [bare, wrapped] = medians(101, |side| match side {
        0 => timed(|| {
            execute(Command::new(&test[0]).args(&test[1..]).env("GCOV_PREFIX", rig.fresh_path()))
        }),
        _ => timed(|| execute(daemon.arcsum().args(["run", "bench/idle", "--"]).args(&test))),
    });
    report(
        "What `arcsum run` adds to a Lua test",
        wrapped - bare,
        " ms",
        &format!("{wrapped:.1} ms against {bare:.1} ms"),
        Goal::AtMost(15.0),
    );
}

pub(crate) fn postgres(rig: &Rig) {
    let Ok(url) = std::env::var("ARCSUM_TEST_POSTGRES") else {
        return note("PostgreSQL", "not measured: run under `tests/with-postgres`");
    };
    let daemons = [(); 2].map(|()| Daemon::start(rig.fresh_path(), &["--journal", &url]));
    let (build, bodies) = (format!("bench/{:x}", fastrand::u64(..)), rig.bodies("lua"));
    rig.register(&daemons[0], &build, "lua");
    let [two] = medians(3, |_| ingest(&daemons.each_ref(), &build, &bodies, 4000));
    let [first, second] = daemons;
    drop(second);
    let [one] = medians(3, |_| ingest(&[&first], &build, &bodies, 4000));
    note(
        "Lua uploads on PostgreSQL, all on the same cores",
        &format!("{one:.0} a second with one daemon, {two:.0} with two"),
    );
}

pub(crate) fn payoff(rig: &Rig) {
    let lua = rig.inputs.join("lua");
    let [plain, optimised] = medians(11, |side| {
        timed(|| {
            execute(
                Command::new(lua.join(["program-plain", "program-optimised"][side]))
                    .arg(lua.join("workload.lua"))
                    .args(["1000", "60"]),
            )
        })
    });
    note(
        "Lua with the pulled profile, against plain `-O2`",
        &format!("**{:.2}×** as fast ({optimised:.0} ms against {plain:.0} ms)", plain / optimised),
    );
}
