//! Inline SVG. Widths are percentages, so a chart fits any screen and its text keeps its size.

use arcsum_api::{ConvergencePoint, Timeline, Timestamp, counted, grouped, percent};
use maud::{Markup, html};

const HEIGHT: f64 = 150.0;
const TOP: f64 = 22.0;
const BASELINE: f64 = 128.0;

fn across(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

fn up(fraction: f64) -> f64 {
    (BASELINE - fraction.clamp(0.0, 1.0) * (BASELINE - TOP)).round()
}

fn rule(y: f64) -> Markup {
    html! { line.rule x1="0" x2="100%" y1=(y) y2=(y) {} }
}

pub(super) fn runs_over_time(timeline: &Timeline) -> Markup {
    let Some((first, last)) = timeline.buckets.first().zip(timeline.buckets.last()) else {
        return html! {};
    };
    let slot = |start: Timestamp| {
        ((start.nanos() - first.start.nanos()) / 1_000_000_000 / timeline.bucket_seconds) as f64
    };
    let slots = (slot(last.start) + 1.0).max(12.0);
    let most = timeline.buckets.iter().map(|bucket| bucket.runs).max().unwrap_or(0).max(1);
    let period =
        humantime::format_duration(std::time::Duration::from_secs(timeline.bucket_seconds));
    let clock = |time: Timestamp| time.to_string().replace('T', " ").replace('Z', "");
    let end =
        Timestamp::from_nanos(first.start.nanos().saturating_add(
            (slots as u64 * timeline.bucket_seconds).saturating_mul(1_000_000_000),
        ));
    html! {
        svg.chart height=(HEIGHT) role="img" aria-label="Runs over time" {
            (rule(TOP)) (rule(BASELINE))
            text x="0" y=(TOP - 7.0) { (counted(most, "run")) " in " (period) }
            @for bucket in &timeline.buckets {
                @let top = up(bucket.runs as f64 / most as f64).min(BASELINE - 1.0);
                rect x=(across(slot(bucket.start) / slots)) width=(across(0.8 / slots)) y=(top) height=(BASELINE - top) {
                    title { (counted(bucket.runs, "run")) " from " (bucket.start) }
                }
            }
            text x="0" y=(HEIGHT - 4.0) { (clock(first.start)) }
            text x="100%" y=(HEIGHT - 4.0) text-anchor="end" { (clock(end)) " UTC" }
        }
    }
}

pub(super) struct Column<'a> {
    pub(super) name: &'a str,
    /// From 0 to 1. Without one, its place is left empty.
    pub(super) height: Option<f64>,
    pub(super) value: String,
}

/// `full` says what the whole height stands for.
pub(super) fn columns(title: &str, full: &str, columns: &[Column<'_>]) -> Markup {
    const NAME_CHARACTERS: usize = 14;
    let slots = columns.len().max(2) as f64;
    let short = |column: &Column<'_>| match column.name.char_indices().nth(NAME_CHARACTERS) {
        Some((end, _)) => format!("{}…", &column.name[..end]),
        None => column.name.into(),
    };
    html! {
        svg.chart height=(HEIGHT) role="img" aria-label=(title) {
            (rule(TOP)) (rule(BASELINE))
            text x="0" y=(TOP - 7.0) { (full) }
            @for (slot, column) in columns.iter().enumerate() {
                @if let Some(top) = column.height.map(|height| up(height).min(BASELINE - 1.0)) {
                    rect x=(across((slot as f64 + 0.1) / slots)) width=(across(0.8 / slots)) y=(top) height=(BASELINE - top) { title { (column.name) ": " (column.value) } }
                }
            }
            @if let Some(first) = columns.first() { text x="0" y=(HEIGHT - 4.0) { (short(first)) } }
            @if let [_, .., last] = columns { text x="100%" y=(HEIGHT - 4.0) text-anchor="end" { (short(last)) } }
        }
    }
}

/// Uploads go along a logarithmic axis.
pub(super) fn convergence(points: &[ConvergencePoint]) -> Markup {
    let Some(now) = points.last() else { return html! {} };
    let lowest = points.iter().map(|point| point.overlap).fold(1.0, f64::min);
    let floor = ((lowest * 10.0).floor() / 10.0).min(0.9);
    let along = |point: &ConvergencePoint| {
        (point.uploads as f64).log2() / (now.uploads as f64).log2().max(1.0)
    };
    let x = |point: &ConvergencePoint| across(0.14 + 0.8 * along(point));
    let y = |point: &ConvergencePoint| up((point.overlap - floor) / (1.0 - floor));
    let labelled_every = points.len().div_ceil(6);
    html! {
        svg.chart height=(HEIGHT) role="img" aria-label="Overlap with the present profile, by number of uploads" {
            (rule(TOP)) (rule(BASELINE))
            text x="0" y=(TOP - 7.0) { "100%" }
            text x="0" y=(BASELINE - 7.0) { (format!("{:.0}%", 100.0 * floor)) }
            @for (from, to) in points.iter().zip(points.iter().skip(1)) {
                line.trend x1=(x(from)) y1=(y(from)) x2=(x(to)) y2=(y(to)) {}
            }
            @for (index, point) in points.iter().enumerate() {
                circle cx=(x(point)) cy=(y(point)) r="4" { title { (percent(point.overlap)) " after " (counted(point.uploads, "upload")) } }
                @if point == now || (index % labelled_every == 0 && along(point) < 0.86) {
                    text x=(x(point)) y=(HEIGHT - 4.0) text-anchor="middle" { (grouped(point.uploads)) }
                }
            }
        }
    }
}
