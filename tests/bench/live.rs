//! What reading its counters costs a program.

use std::process::Command;

use arcsum_live::Image;

use crate::report::{in_turns, medians, note, report, timed};
use crate::rig::{Daemon, Rig, execute};

/// Stops a program once it has done its work.
const STOPPER: &str =
    "#include <signal.h>\n__attribute__((destructor)) static void stop(void) { raise(SIGSTOP); }";

pub(crate) fn measure(rig: &Rig) {
    let (source, stopper) = (rig.fresh_path().with_extension("c"), rig.fresh_path());
    std::fs::write(&source, STOPPER).unwrap();
    execute(Command::new("gcc").args(["-shared", "-fPIC", "-o"]).args([&stopper, &source]));
    for (program, name) in [("sqlite", "SQLite"), ("5000", "5,000 objects")] {
        let mut command = Command::new(rig.inputs.join(program).join("program"));
        let mut child = command
            .env("LD_PRELOAD", &stopper)
            .env("GCOV_PREFIX", rig.fresh_path())
            .spawn()
            .unwrap();
        let process = procfs::process::Process::new(child.id().cast_signed()).unwrap();
        while process.stat().unwrap().state != 'T' {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let read = |image: &Image| assert!(image.snapshot().unwrap().unwrap().objects() > 0);
        let known = Image::open(process.pid).unwrap();
        let [first, later] = medians(21, |side| match side {
            0 => timed(|| read(&Image::open(process.pid).unwrap())),
            _ => timed(|| read(&known)),
        });
        let (measure, detail) = (
            format!("Pause at a fork or an end, for {name}"),
            format!("{later:.1} ms once its counters have been found"),
        );
        match program {
            "sqlite" => report(&measure, first, " ms", &detail),
            _ => note(&measure, &format!("{first:.0} ms ({detail})")),
        }
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    throughput(rig);
}

fn throughput(rig: &Rig) {
    let (daemon, lua) = (Daemon::start(rig.fresh_path(), &[]), rig.inputs.join("lua"));
    rig.register(&daemon, "bench/live", "lua");
    let run = |options: &[&str], rounds: usize| {
        let mut command = daemon.arcsum();
        command
            .args(["run", "bench/live"])
            .args(options)
            .arg("--")
            .args([lua.join("program"), lua.join("workload.lua")]);
        timed(|| execute(command.args(["1", &rounds.to_string()])))
    };
    let rounds = (100.0 * 12_000.0 / run(&[], 100)) as usize;
    // The short interval shows a cost that the machine's noise would hide at the long one.
    for (every, rounds, times) in [("10s", rounds, 5), ("100ms", rounds / 12, 31)] {
        let [plain, periodic] =
            in_turns(times, |side| run(&["--every", every][..2 * side], rounds));
        let detail = format!("{:.0} ms against {:.0} ms", periodic.median(), plain.median());
        periodic
            .over(&plain)
            .report(&format!("Lua's time at `--every {every}`, against plain `run`"), &detail);
    }
}
