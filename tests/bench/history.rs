//! A build of 100,000 uploads against one of 10,000.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;

use crate::load::ingest;
use crate::report::{medians, note, report, timed};
use crate::rig::{Daemon, Rig};

const BUILD: &str = "bench/history";
const UPLOADS: [usize; 2] = [10_000, 100_000];

fn flat(measure: &str, [short, long]: [f64; 2]) {
    report(
        &format!("{measure}, at 100,000 uploads against 10,000"),
        long / short,
        "×",
        &format!("{long:.2} ms against {short:.2} ms"),
    );
}

pub(crate) fn measure(rig: &Rig) {
    let bodies = rig.bodies("lua");
    let mut daemons = UPLOADS.map(|_| Daemon::start(rig.fresh_path(), &[]));
    let [_, rate] = [0, 1].map(|side| {
        rig.register(&daemons[side], BUILD, "lua");
        ingest(&[&daemons[side]], BUILD, &bodies, UPLOADS[side])
    });
    report(
        "Daemon memory through 100,000 Lua uploads",
        daemons[1].peak_megabytes(),
        " MB",
        "peak resident",
    );
    let files = walkdir::WalkDir::new(&daemons[1].data)
        .into_iter()
        .map(|entry| entry.unwrap().metadata().unwrap());
    let stored = files.map(|file| file.len()).sum::<u64>() as f64 / UPLOADS[1] as f64;
    let sent = bodies.iter().map(Vec::len).sum::<usize>() as f64 / bodies.len() as f64;
    report(
        "Disk for an upload, against its tar.zst",
        stored / sent,
        "×",
        &format!("{stored:.0} bytes against {sent:.0}, journal and state"),
    );

    let upload =
        |daemon: &Daemon| daemon.connect().upload(BUILD, fastrand::choice(&bodies).unwrap());
    flat("Upload", medians(201, |side| timed(|| upload(&daemons[side]))));
    for (name, route) in [("Pull", "/profile.tar.zst"), ("Status", "")] {
        // An upload comes first each time, so that no cache can answer.
        flat(
            name,
            medians(101, |side| {
                (upload(&daemons[side]), timed(|| daemons[side].connect().get(BUILD, route))).1
            }),
        );
    }
    let mut restart = |side: usize, signal| {
        upload(&daemons[side]);
        daemons[side].end(signal);
        let until_status = timed(|| {
            daemons[side] = Daemon::start(daemons[side].data.clone(), &[]);
            daemons[side].connect().get(BUILD, "")
        });
        (until_status, timed(|| upload(&daemons[side])))
    };
    flat("Clean restart, until status answers", medians(21, |side| restart(side, Signal::TERM).0));
    let [short, long] = medians(11, |side| restart(side, Signal::TERM).1);
    flat("Restart after `kill -9`, likewise", medians(21, |side| restart(side, Signal::KILL).0));
    note(
        "The first upload after a restart, which reads the ids",
        &format!("{long:.1} ms at 100,000 uploads, {short:.1} ms at 10,000"),
    );

    let [_, mut daemon] = daemons;
    skipping(&daemon, &bodies[0]);
    refolds(&mut daemon, &bodies[0], rate);
    for number in 1..200 {
        let build = format!("bench/{number}");
        rig.register(&daemon, &build, "lua");
        ingest(&[&daemon], &build, &bodies, bodies.len());
    }
    daemon.connect().request("GET", "/v1/builds?limit=200", &[]);
    report(
        "Daemon memory with 200 builds",
        daemon.peak_megabytes(),
        " MB",
        "peak resident; one has 100,000 uploads, the rest 256",
    );
}

/// Each read against one fold of the whole history, which a selection that keeps everything needs.
fn skipping(daemon: &Daemon, body: &[u8]) {
    let pull =
        |query: &str| timed(|| daemon.connect().get(BUILD, &format!("/profile.tar.zst{query}")));
    let whole = pull("?consistent=true");
    let share = |measure: &str, time: f64| {
        let detail = format!("{time:.0} ms against {whole:.0} ms");
        report(&format!("{measure}, against a whole fold"), 100.0 * time / whole, "%", &detail);
    };
    let slowest = |times: &mut dyn Iterator<Item = f64>| times.fold(0.0, f64::max);
    let mut earlier = (0..30).map(|_| pull(&format!("?at={}", fastrand::usize(1..UPLOADS[1]))));
    share("Pull at an earlier position, the slowest of 30", slowest(&mut earlier));
    let [rare] = medians(5, |_| {
        pull(&format!("?label=host=runner-7&not_label=round={}", fastrand::u64(..)))
    });
    share("Pull of a label that 1% of the uploads have", rare);
    let connection = &mut daemon.connect();
    let [again] = medians(11, |_| {
        connection.upload(BUILD, body);
        pull("?consistent=true")
    });
    share("The same selection after one more upload", again);
    let mut drops = (0..5).map(|_| {
        let ids: Vec<_> = (0..1000).map(|_| connection.upload(BUILD, body)).collect();
        connection.request("DELETE", &format!("/v1/builds/{BUILD}/uploads/{}", ids[0]), &[]);
        pull("")
    });
    share(
        "Pull after dropping the 1,000th upload from the end, the slowest of 5",
        slowest(&mut drops),
    );
}

/// Each is timed until its pull answers, while another client keeps uploading to the same build.
fn refolds(daemon: &mut Daemon, body: &[u8], ingest_rate: f64) {
    let refold = |name: &str, daemon: &Daemon, work: &dyn Fn()| {
        let done = AtomicBool::new(false);
        let (time, (uploads, slowest)) = std::thread::scope(|scope| {
            let uploader = scope.spawn(|| {
                let (mut connection, mut uploads, mut slowest) = (daemon.connect(), 0, 0.0_f64);
                while !done.load(Ordering::Relaxed) {
                    (uploads, slowest) =
                        (uploads + 1, slowest.max(timed(|| connection.upload(BUILD, body))));
                    std::thread::sleep(Duration::from_millis(2));
                }
                (uploads, slowest)
            });
            let time = timed(work);
            done.store(true, Ordering::Relaxed);
            (time, uploader.join().unwrap())
        });
        let rate = 1000.0 * UPLOADS[1] as f64 / time;
        let detail = format!(
            "{rate:.0} against {ingest_rate:.0} a second; {uploads} uploads came meanwhile, the slowest in {slowest:.0} ms"
        );
        report(&format!("{name}, against ingest"), rate / ingest_rate, "×", &detail);
    };
    refold("Filtered pull that selects all 100,000", daemon, &|| {
        drop(daemon.connect().get(BUILD, "/profile.tar.zst?label=suite=bench"))
    });
    refold("Drop of the first upload", daemon, &|| {
        let mut connection = daemon.connect();
        let list: serde_json::Value =
            serde_json::from_slice(&connection.get(BUILD, "/uploads?limit=1")).unwrap();
        let id = list["uploads"][0]["id"].as_str().unwrap();
        connection.request("DELETE", &format!("/v1/builds/{BUILD}/uploads/{id}"), &[]);
        connection.get(BUILD, "/profile.tar.zst");
    });
    daemon.end(Signal::TERM);
    std::fs::remove_dir_all(daemon.data.join("state")).unwrap();
    *daemon = Daemon::start(daemon.data.clone(), &[]);
    refold("Rebuild of `state/`", daemon, &|| {
        drop(daemon.connect().get(BUILD, "/profile.tar.zst"))
    });
}
