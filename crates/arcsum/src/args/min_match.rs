//! The `--min-match` gate.

use arcsum_api::{Code, Problem, percent};

pub(crate) fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("expected a number from 0 to 100")
}

/// The error for a `share` below `least` percent. `what` follows the share in a sentence.
pub(crate) fn falls_short(
    share: f64,
    least: Option<f64>,
    what: &str,
    hint: &str,
) -> Option<Problem> {
    // 100 × 0.29 is a little less than 29.
    let least = least.filter(|least| share < least / 100.0)?;
    let detail = format!("only {} {what}, and --min-match asks for {least}%", percent(share));
    Some(Problem::new(Code::Failed, detail, hint))
}
