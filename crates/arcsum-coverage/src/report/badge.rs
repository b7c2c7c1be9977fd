//! An SVG badge with the share of the lines that ran.

use arcsum_model::{Covered, percent};
use maud::html;

const LABEL_WIDTH: usize = 62;

pub(super) fn badge(lines: Covered) -> String {
    let share = percent(lines.share());
    // Each is dark enough for white text.
    let colour = match lines.share() {
        0.9.. => "#17753c",
        0.75.. => "#5b7a12",
        0.5.. => "#9a6400",
        _ => "#b3261e",
    };
    let (width, title) = (12 + 8 * share.len(), format!("coverage: {share}"));
    let markup = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(LABEL_WIDTH + width) height="20" role="img" aria-label=(title) {
            title { (title) }
            rect width="100%" height="20" rx="3" fill=(colour) {}
            path d={ "M3 0H" (LABEL_WIDTH) "V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" } fill="#555" {}
            g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle" {
                text x=(LABEL_WIDTH / 2) y="14" { "coverage" }
                text x=(LABEL_WIDTH + width / 2) y="14" { (share) }
            }
        }
    };
    markup.into_string() + "\n"
}
