//! Against the peer and the floors.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::load::ingest;
use crate::report::{in_turns, medians, note, report, timed};
use crate::rig::{Daemon, Rig, arcsum, execute, listing};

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
    for (program, name, uploads) in [("lua", "Lua", 6000), ("sqlite", "SQLite", 3000)] {
        let (directory, bodies) = (rig.inputs.join(program), rig.bodies(program));
        let runs = listing(&directory.join("runs"), "");
        let files: Vec<_> = runs.iter().flat_map(|run| listing(run, "")).collect();
        let per_run = |command: &mut Command| timed(|| execute(command)) / runs.len() as f64;
        let merged = rig.fresh_path();
        let merge = |options: &[&Path]| {
            per_run(arcsum().arg("merge").args(&runs).arg("--into").arg(&merged).args(options))
        };
        let daemon = Daemon::start(rig.fresh_path(), &[]);
        rig.register(&daemon, "bench/ingest", program);
        let journal = daemon.data.join("journal/bench@ingest.journal");
        let journal_bytes = || journal.metadata().unwrap().len();
        let registered = journal_bytes();
        let [peer, cat, plain, validated, upload] = in_turns(3, |side| match side {
            0 => gcov_tool(rig, &runs),
            1 => per_run(Command::new("cat").args(&files)),
            2 => medians::<1>(5, |_| merge(&[]))[0],
            3 => medians::<1>(5, |_| merge(&["--notes".as_ref(), &directory.join("build")]))[0],
            _ => 1000.0 / ingest(&[&daemon], "bench/ingest", &bodies, uploads),
        });
        execute(Command::new("diff").arg("-r").args([&merged, &directory.join("expected")]));
        let mut file = File::create(rig.fresh_path()).unwrap();
        let appends = 1000.0 * bodies.len() as f64
            / bodies.iter().map(|body| append_and_sync(&mut file, body)).sum::<f64>();
        let floors = format!(
            "gcov-tool {:.1} ms a run; `cat` {:.2} ms; {appends:.0} appends a second, each with `fdatasync`",
            peer.median(),
            cat.median()
        );
        note(&format!("{name}: peer and floors"), &floors);
        let rate = format!(
            "{:.0} a second, with {:.2} ms of CPU time each",
            1000.0 / upload.median(),
            daemon.cpu_time() / (3 * uploads) as f64
        );
        let stored = (journal_bytes() - registered) as f64 / (3 * uploads) as f64;
        let sent = bodies.iter().map(Vec::len).sum::<usize>() as f64 / bodies.len() as f64;
        let sizes = format!("{stored:.0} against {sent:.0} bytes");
        report(
            &format!("{name}: disk for an upload, against its tar.zst"),
            stored / sent,
            "×",
            &sizes,
        );
        peer.over(&upload).report(&format!("{name}: durable uploads, against gcov-tool"), &rate);
        for (how, time) in [("merge", plain), ("merge --notes", validated)] {
            peer.over(&time).report(
                &format!("{name}: `{how}` of 256 runs, against gcov-tool"),
                &format!("{:.2} ms a run", time.median()),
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
