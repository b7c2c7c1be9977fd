//! The benchmark behind `docs/performance.md`. `cargo bench -p arcsum` runs all of it, and
//! `cargo bench -p arcsum -- NAME…` the named parts. Each target is a ratio within one run.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::zombie_processes)]

mod coverage;
mod history;
mod live;
mod overload;
mod rig;
mod sources;
mod speed;
mod width;

use rig::Rig;

type Part = (&'static str, fn(&Rig));

const PARTS: &[Part] = &[
    ("ingest", speed::ingest_and_merge),
    ("latency", speed::latency),
    ("history", history::measure),
    ("sources", sources::measure),
    ("width", width::measure),
    ("overload", overload::measure),
    ("coverage", coverage::measure),
    ("live", live::measure),
    ("postgres", speed::postgres),
    ("payoff", speed::payoff),
];

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    let rig = Rig::prepare();
    println!("| Measure | Measured | Target | |\n|---|---|---|---|");
    PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
        .for_each(|(_, part)| part(&rig));
}

enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

/// `value` is in `unit`s, and `detail` gives the figures that it comes from.
fn report(measure: &str, value: f64, unit: &str, detail: &str, goal: Goal) {
    let (target, is_met) = match goal {
        Goal::AtLeast(least) => (format!("≥ {least}{unit}"), value >= least),
        Goal::AtMost(most) => (format!("≤ {most}{unit}"), value <= most),
    };
    let digits = if value.abs() < 10.0 { 2 } else { 0 };
    println!(
        "| {measure} | **{value:.digits$}{unit}** ({detail}) | {target} | {} |",
        if is_met { "met" } else { "**missed**" }
    );
}

fn note(measure: &str, figures: &str) {
    println!("| {measure} | {figures} | | |");
}
