//! Clocks, medians, and the rows that are printed.

use std::time::Instant;

/// In milliseconds, like every time here.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// One figure for each round.
pub(crate) struct Samples(Vec<f64>);

impl Samples {
    fn sorted(&self) -> Vec<f64> {
        let mut all = self.0.clone();
        all.sort_by(f64::total_cmp);
        all
    }

    pub(crate) fn median(&self) -> f64 {
        self.sorted()[self.0.len() / 2]
    }

    /// Round by round.
    pub(crate) fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect())
    }

    /// A ratio, with the range of the middle half of the rounds, or of all if those are few.
    pub(crate) fn report(&self, measure: &str, detail: &str) {
        let (all, cut) = (self.sorted(), if self.0.len() > 7 { self.0.len() / 4 } else { 0 });
        let spread =
            format!("{} to {}; {detail}", shown(all[cut]), shown(all[all.len() - 1 - cut]));
        report(measure, self.median(), "×", &spread);
    }
}

/// The sides take turns, so that a slow moment hurts them alike.
pub(crate) fn in_turns<const N: usize>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> f64,
) -> [Samples; N] {
    let samples: Vec<[f64; N]> = (0..rounds).map(|_| std::array::from_fn(&mut measure)).collect();
    std::array::from_fn(|side| Samples(samples.iter().map(|sample| sample[side]).collect()))
}

pub(crate) fn medians<const N: usize>(
    rounds: usize,
    measure: impl FnMut(usize) -> f64,
) -> [f64; N] {
    in_turns(rounds, measure).map(|side| side.median())
}

fn shown(value: f64) -> String {
    let digits = if value.abs() < 10.0 { 2 } else { 0 };
    format!("{value:.digits$}")
}

/// `value` is in `unit`s, and `detail` gives the figures that it comes from.
pub(crate) fn report(measure: &str, value: f64, unit: &str, detail: &str) {
    note(measure, &format!("**{}{unit}** ({detail})", shown(value)));
}

pub(crate) fn note(measure: &str, figures: &str) {
    println!("| {measure} | {figures} |");
}
