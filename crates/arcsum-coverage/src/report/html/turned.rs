//! What a commit changed: the lines that were lost and gained, and those of its patch.

use arcsum_model::{PatchCoverage, TurnedLine, counted, grouped, printable};
use maud::{Markup, html};

use super::Views;
use crate::gates::share_that_ran;
use crate::report::wording::{Stretch, stretches};

const SHOWN_TESTS: usize = 10;

impl Views<'_> {
    /// At most `most` places each of what was lost and gained under a directory.
    pub fn lost_and_gained(&self, directory: &str, most: usize) -> Markup {
        let Some(comparison) = self.comparison else { return html! {} };
        let [lost, gained] = [&comparison.lost, &comparison.gained].map(|lines| {
            let from_first = &lines[lines.partition_point(|line| line.file.as_str() < directory)..];
            &from_first[..from_first.partition_point(|line| line.file.starts_with(directory))]
        });
        html! {
            section #lost {
                h2 { (counted(lost.len(), "line")) " lost " small { "against " (printable(comparison.base.names.join(", "))) } }
                @if lost.is_empty() { p.quiet { "Every unchanged line that ran before still does." } } @else {
                    p.quiet { "These are unchanged, and no longer run." }
                    (self.places(lost, most))
                }
                @if !gained.is_empty() { details { summary { (counted(gained.len(), "line")) " gained" } (self.places(gained, most)) } }
            }
        }
    }

    fn places(&self, lines: &[TurnedLine], most: usize) -> Markup {
        let mut all = Stretch::all(lines);
        html! {
            table.turned {
                @for stretch in all.by_ref().take(most) {
                    @let TurnedLine { file, line, tests, .. } = stretch.first;
                    tr {
                        td { a href=(self.links.file(file, Some(*line))) { code { (stretch.place) } } }
                        td {
                            @if !tests.is_empty() { span.quiet { "Ran in " } }
                            @for test in tests.iter().take(SHOWN_TESTS) { span.chip { (printable(test)) } " " }
                            (stretch.more_tests(SHOWN_TESTS))
                        }
                    }
                }
            }
            @if let more @ 1.. = all.count() { p.quiet { "And " (grouped(more as u64)) " more places, which their own directories and files show." } }
        }
    }

    pub(super) fn patch(&self, patch: &PatchCoverage) -> Markup {
        html! {
            section #patch {
                h2 { @if patch.lines.total == 0 { "The patch changes no line that has code" } @else { (share_that_ran(patch.lines, "changed line")) } }
                table.turned {
                    @for file in &patch.files {
                        @for (lines, what) in [(&file.not_run, "Did not run"), (&file.partly_taken, "A branch was never taken")] {
                            @for (stretch, first) in stretches(lines).zip(lines.chunk_by(|a, b| a.checked_add(1) == Some(*b))) {
                                tr { td { a href=(self.links.file(&file.reported_as, Some(first[0]))) { code { (file.name) ":" (stretch) } } } td { (what) } }
                            }
                        }
                    }
                    @for place in &patch.uncompiled { tr { td { code { (place.file) ":" (place.line) } } td { "Was not compiled" } } }
                }
            }
        }
    }
}
