//! The benchmark behind `docs/performance.md`. `cargo bench -p arcsum` runs all of it, and
//! `cargo bench -p arcsum -- NAME…` the named parts. Each ratio is of figures from one run.
//!
//! A ratio's range is of all its rounds, or of their middle half if there are more than seven.
//! Without `tests/with-postgres`, the parts that need PostgreSQL are left out.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::zombie_processes)]

mod baseline;
mod coverage;
#[path = "../e2e/support/crafted.rs"]
mod crafted;
mod history;
mod launcher;
mod live;
mod load;
mod overload;
mod postgres;
mod reads;
mod report;
mod reports;
mod rig;
mod senders;
mod speed;
mod width;

use rig::Rig;

type Part = (&'static str, fn(&Rig));

const PARTS: &[Part] = &[
    ("ingest", speed::ingest_and_merge),
    ("baseline", baseline::measure),
    ("latency", speed::latency),
    ("history", history::measure),
    ("senders", senders::measure),
    ("width", width::measure),
    ("overload", overload::measure),
    ("reads", reads::measure),
    ("coverage", coverage::measure),
    ("reports", reports::measure),
    ("live", live::measure),
    ("daemons", postgres::more_daemons),
    ("newcomer", postgres::empty_disk),
    ("launcher", launcher::measure),
    ("payoff", speed::payoff),
];

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    let rig = Rig::prepare();
    for (name, part) in PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n| Part `{name}` | Measured |\n|---|---|");
        part(&rig);
    }
}
