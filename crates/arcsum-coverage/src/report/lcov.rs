//! An LCOV tracefile, in the form that lcov 1 and 2 both read. It has no place for conditions.

use std::fmt::Write;

use arcsum_model::{CoverageReport, Covered};

/// Most of a tracefile is such lines, so they are written without the formatting machinery.
fn numbers(text: &mut String, tag: &str, numbers: &[u64]) {
    text.push_str(tag);
    for (place, &number) in numbers.iter().enumerate() {
        text.push(if place == 0 { ':' } else { ',' });
        text.push_str(itoa::Buffer::new().format(number));
    }
}

pub(crate) fn tracefile(report: &CoverageReport) -> String {
    let mut text = String::new();
    let summary = |text: &mut String, tag: &str, Covered { covered, total }| {
        _ = writeln!(text, "{tag}F:{total}\n{tag}H:{covered}")
    };
    for file in &report.files {
        let _ = writeln!(text, "TN:\nSF:{}", file.path);
        for function in &file.functions {
            let _ = writeln!(text, "FN:{},{}", function.line, function.symbol);
        }
        for function in &file.functions {
            let _ = writeln!(text, "FNDA:{},{}", function.count, function.symbol);
        }
        summary(&mut text, "FN", file.totals.functions);
        for line in &file.lines {
            let was_reached = line.count > 0 || line.branches.iter().any(|branch| branch.count > 0);
            for (branch, number) in line.branches.iter().zip(0..) {
                let fields = [line.line.into(), 0, number, branch.count];
                numbers(&mut text, "BRDA", &fields[..3 + usize::from(was_reached)]);
                text.push_str(if was_reached { "\n" } else { ",-\n" });
            }
        }
        summary(&mut text, "BR", file.totals.branches);
        for line in &file.lines {
            numbers(&mut text, "DA", &[line.line.into(), line.count]);
            text.push('\n');
        }
        summary(&mut text, "L", file.totals.lines);
        text.push_str("end_of_record\n");
    }
    text
}
