//! Against another binary, which `ARCSUM_BASELINE` names.

use std::io::Write;
use std::process::Command;

use crate::load::ingest;
use crate::report::{in_turns, note, timed};
use crate::rig::{Daemon, Rig};
use crate::width::{fill_wide_build, first_view};

const BUILD: &str = "bench/baseline";

fn as_gzip(body: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&zstd::decode_all(body).unwrap()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn measure(rig: &Rig) {
    let Ok(baseline) = std::env::var("ARCSUM_BASELINE") else {
        return note("Another binary", "not measured: name one in `ARCSUM_BASELINE`");
    };
    let start = || {
        [
            Daemon::start(rig.fresh_path(), &[]),
            Daemon::start_by(Command::new(&baseline), rig.fresh_path(), &[]),
        ]
    };
    for (program, name, uploads) in [("lua", "Lua", 2000), ("sqlite", "SQLite", 1200)] {
        let (daemons, zstd) = (start(), rig.bodies(program));
        daemons.iter().for_each(|daemon| rig.register(daemon, BUILD, program));
        let gzip = zstd.iter().map(|body| as_gzip(body)).collect();
        for (format, bodies) in [("tar.zst", zstd), ("tar.gz", gzip)] {
            let [ours, theirs] =
                in_turns(5, |side| ingest(&[&daemons[side]], BUILD, &bodies, uploads));
            let detail = format!("{:.0} against {:.0} a second", ours.median(), theirs.median());
            ours.over(&theirs).report(&format!("{name}: durable uploads as {format}"), &detail);
        }
        // A fold is not carried on to an earlier position.
        let mut positions = (0..5 * uploads).rev();
        let mut fold = |daemon: &Daemon| {
            daemon.connect().get(
                BUILD,
                &format!("/profile.tar.zst?consistent=true&at={}", positions.next().unwrap()),
            )
        };
        let [ours, theirs] = in_turns(3, |side| timed(|| fold(&daemons[side])));
        let per_second = |time: f64| 5000.0 * uploads as f64 / time;
        let detail = format!(
            "{:.0} against {:.0} uploads a second",
            per_second(ours.median()),
            per_second(theirs.median())
        );
        theirs.over(&ours).report(&format!("{name}: a whole fold"), &detail);
    }
    let daemons = start();
    let [bodies, _] = daemons.each_ref().map(|daemon| fill_wide_build(rig, daemon));
    for (what, body) in [("one file", &bodies.one_file), ("all files", &bodies.all_files)] {
        let [ours, theirs] = in_turns(21, |side| first_view(&daemons[side], body));
        let detail = format!("{:.1} ms against {:.1} ms", ours.median(), theirs.median());
        theirs.over(&ours).report(
            &format!("A page of 5,000 objects, first view after an upload of {what}"),
            &detail,
        );
    }
}
