//! One daemon with default settings, 1 GiB of data and 1,024 files, through every kind of overload.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use crate::report::{report, timed};
use crate::rig::{Connection, Daemon, Rig, copied};

const WIDE: &str = "/v1/builds/bench/wide";

/// Each client asks until it is served. Returns the number of 503s.
pub(crate) fn all_at_once(
    daemon: &Daemon,
    method: &str,
    routes: impl Iterator<Item = String>,
    body: &[u8],
) -> usize {
    let refusals = AtomicUsize::new(0);
    let ask = |route: String| loop {
        let mut connection = daemon.connect();
        connection.send(method, &route, body.len(), body);
        match connection.answer() {
            (200 | 201, _) => return,
            (503, _) => assert!(refusals.fetch_add(1, Ordering::Relaxed) < 100),
            (_, answer) => panic!("{}", String::from_utf8_lossy(&answer)),
        }
    };
    std::thread::scope(|scope| routes.for_each(|route| drop(scope.spawn(|| ask(route)))));
    refusals.into_inner()
}

/// Clients that take the first byte of an answer and no more.
fn stalled(daemon: &Daemon, routes: impl Iterator<Item = String>) -> Vec<Connection> {
    let ask = |route: String| {
        let mut connection = daemon.connect();
        connection.send("GET", &route, 0, &[]);
        connection
    };
    let mut connections: Vec<_> = routes.map(ask).collect();
    connections.iter_mut().for_each(Connection::await_first_byte);
    connections
}

/// Runs `case` beside health checks, and uploads and pulls of another build, which must all succeed.
pub(crate) fn watched(daemon: &Daemon, body: &[u8], name: &str, case: impl FnOnce() -> String) {
    let is_over = AtomicBool::new(false);
    let watch = || {
        let (mut slowest, mut data) = (0.0_f64, 0.0_f64);
        while !is_over.load(Ordering::Relaxed) {
            for route in ["/healthz", "/readyz", "/metrics"] {
                slowest = slowest.max(timed(|| daemon.connect().request("GET", route, &[])));
            }
            daemon.connect().upload("bench/lua", body);
            daemon.connect().get("bench/lua", "/profile.tar");
            data = data.max(daemon.megabytes("VmData"));
            std::thread::sleep(Duration::from_millis(20));
        }
        (slowest, data)
    };
    let (outcome, (slowest, data)) = std::thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(case));
        is_over.store(true, Ordering::Relaxed);
        (outcome.unwrap(), watcher.join().unwrap())
    });
    let detail = format!("{outcome}; {data:.0} MB of data at most");
    report(&format!("Slowest health check during {name}"), slowest, " ms", &detail);
}

pub(crate) fn measure(rig: &Rig) {
    let files = rustix::process::Resource::Nofile;
    let most = rustix::process::getrlimit(files).maximum;
    rustix::process::setrlimit(files, rustix::process::Rlimit { current: most, maximum: most })
        .unwrap();
    let daemon = &Daemon::start_limited(rig.fresh_path(), "-d 1048576 -n 1024");
    ["lua", "sqlite"]
        .iter()
        .for_each(|program| rig.register(daemon, &format!("bench/{program}"), program));
    let (lua, wide) = (rig.bodies("lua").remove(0), rig.inputs.join("5000"));
    let case = |name: &str, case: &dyn Fn() -> String| watched(daemon, &lua, name, case);
    let served = |refusals: usize| format!("all were served, after {refusals} answers of 503");
    let hold = |connections: Vec<Connection>| {
        std::thread::sleep(Duration::from_secs(2));
        format!("{} connections", connections.len())
    };

    for copy in 0..4 {
        daemon.connect().request(
            "POST",
            &format!("{WIDE}/notes"),
            &copied(&wide.join("build"), ".gcno", copy..copy + 1),
        );
    }
    let run = copied(&wide.join("runs/001"), ".gcda", 0..4);
    case("16 uploads of 20,000 objects", &|| {
        served(all_at_once(daemon, "POST", (0..16).map(|_| format!("{WIDE}/uploads")), &run))
    });
    let filtered = |number| format!("{WIDE}/profile.tar?not_label=round={number}");
    case("16 different filtered pulls of them", &|| {
        served(all_at_once(daemon, "GET", (0..16).map(filtered), &[]))
    });
    let many_runs = copied(&rig.inputs.join("sqlite/runs/001"), ".gcda", 0..400);
    let to_sqlite = || (0..4).map(|_| "/v1/builds/bench/sqlite/uploads".to_owned());
    case("4 uploads of 400 SQLite runs each", &|| {
        served(all_at_once(daemon, "POST", to_sqlite(), &many_runs))
    });
    let different = |number| format!("{WIDE}/profile.tar?into={number}");
    case("40 different downloads that stall", &|| hold(stalled(daemon, (0..40).map(different))));
    case("128 exports that stall", &|| {
        hold(stalled(daemon, (0..128).map(|_| format!("{WIDE}/export"))))
    });
    case("2 bodies of 320 MiB that stall near their end", &|| {
        let begin = |_| {
            let mut connection = daemon.connect();
            connection.send(
                "POST",
                "/v1/builds/bench/none/uploads",
                320 << 20,
                &vec![0; 300 << 20],
            );
            connection
        };
        hold((0..2).map(begin).collect())
    });
    case("1,050 idle connections", &|| hold((0..1050).map(|_| daemon.connect()).collect()));
    let reports = [
        "check?for=bench/wide",
        "diff?b=bench/wide",
        "functions?limit=100000",
        "objects",
        "profile.zip?for=bench/wide&with_notes=true",
        "profile.tar.gz?at=6",
    ];
    case("24 reports and carried pulls", &|| {
        served(all_at_once(
            daemon,
            "GET",
            reports.iter().cycle().take(24).map(|route| format!("{WIDE}/{route}")),
            &[],
        ))
    });
}
