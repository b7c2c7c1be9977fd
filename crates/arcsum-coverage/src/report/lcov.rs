//! An LCOV tracefile. It has no place for conditions.

use std::fmt::Write;

use arcsum_model::{CoverageReport, Covered, FileCoverage, FunctionCoverage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LcovVersion {
    Any,
    Two,
}

/// Most of a tracefile is such lines, so they are written without the formatting machinery.
fn numbers(text: &mut String, tag: &str, numbers: &[u64]) {
    text.push_str(tag);
    for (place, &number) in numbers.iter().enumerate() {
        text.extend((place > 0).then_some(','));
        text.push_str(itoa::Buffer::new().format(number));
    }
}

/// lcov 2 takes a function without an end to go on until the next, and refuses the file if one that
/// never ran then has a line that did. That is so for a lambda within a function that ran.
fn needs_its_end(file: &FileCoverage, first: u32, last: u32) -> bool {
    let later = file.functions.partition_point(|other| other.line <= first);
    let next = file.functions.get(later).map_or(u32::MAX, |next| next.line);
    let after = &file.lines[file.lines.partition_point(|line| line.line <= last)..];
    after.iter().take_while(|line| line.line < next).any(|line| line.count > 0)
}

/// From 2.2 on, lcov refuses a file whose lines disagree with their functions or branches. gcov's
/// counts do that for inlined code, and for a line that is shared by the instances of a template.
fn reconciled(file: &FileCoverage) -> FileCoverage {
    let mut file = file.clone();
    for line in &mut file.lines {
        if line.branches_taken().covered > 0 {
            line.count = line.count.max(1);
        } else if line.count > 0 {
            line.branches.clear();
        }
    }
    let run: Vec<_> =
        file.lines.iter().filter(|line| line.count > 0).map(|line| line.line).collect();
    for of_line in file.functions.chunk_by_mut(|a, b| a.line == b.line) {
        let last = of_line.iter().map(|function| function.last_line).max().unwrap_or(0);
        let (has_calls, first) = (of_line.iter().any(|it| it.count > 0), &mut of_line[0]);
        // A lambda's first line runs when the lambda is made.
        let start = first.line.saturating_add(first.symbol.contains("Ul").into());
        let has_run_line =
            run.get(run.partition_point(|&line| line < start)).is_some_and(|&line| line <= last);
        first.count += u64::from(has_run_line && !has_calls);
    }
    file.totals = file.add_up();
    file
}

fn write_functions(text: &mut String, file: &FileCoverage, version: LcovVersion) -> Covered {
    let (mut counts, mut covered) = (String::new(), Covered::default());
    // To lcov 2, those that begin on one line are one function, and must have one end.
    for of_line in file.functions.chunk_by(|a, b| a.line == b.line) {
        let first = of_line[0].line;
        let last = of_line.iter().map(|function| function.last_line).max().unwrap_or(0);
        let has_run = of_line.iter().any(|function| function.count > 0);
        let has_end = last >= first
            && (version == LcovVersion::Two || (!has_run && needs_its_end(file, first, last)));
        for (place, FunctionCoverage { symbol, count, .. }) in of_line.iter().enumerate() {
            // lcov 1 takes an end for the name. So it gets as few as will do, and no count with
            // one, which it would take for a second function.
            let is_in_full = version == LcovVersion::Two;
            let is_ended = has_end && (is_in_full || place == 0);
            let end = if is_ended { format!("{last},") } else { String::new() };
            let _ = writeln!(text, "FN:{first},{end}{symbol}");
            if is_in_full || !is_ended {
                let _ = writeln!(counts, "FNDA:{count},{symbol}");
            }
            covered.count(*count > 0);
        }
    }
    text.push_str(&counts);
    covered
}

/// Undoes the escapes for bytes that are not UTF-8, which only the names of files can have.
pub(super) fn with_raw_names(text: String) -> Vec<u8> {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match byte.filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    bytes
}

pub(super) fn tracefile(report: &CoverageReport, version: LcovVersion) -> String {
    let mut text = String::new();
    let summary = |text: &mut String, tag: &str, Covered { covered, total }| {
        _ = writeln!(text, "{tag}F:{total}\n{tag}H:{covered}")
    };
    for file in &report.files {
        let reconciled = (version == LcovVersion::Two).then(|| reconciled(file));
        let file = reconciled.as_ref().unwrap_or(file);
        let _ = writeln!(text, "TN:\nSF:{}", file.path);
        let functions = write_functions(&mut text, file, version);
        summary(&mut text, "FN", functions);
        for line in &file.lines {
            let was_reached = line.count > 0 || line.branches.iter().any(|branch| branch.count > 0);
            for (branch, number) in line.branches.iter().zip(0..) {
                let is_marked = branch.throws && version == LcovVersion::Two;
                numbers(&mut text, "BRDA:", &[line.line.into()]);
                let fields = [number, branch.count];
                numbers(
                    &mut text,
                    if is_marked { ",e0," } else { ",0," },
                    &fields[..1 + usize::from(was_reached)],
                );
                text.push_str(if was_reached { "\n" } else { ",-\n" });
            }
        }
        summary(&mut text, "BR", file.totals.branches);
        for line in &file.lines {
            numbers(&mut text, "DA:", &[line.line.into(), line.count]);
            text.push('\n');
        }
        summary(&mut text, "L", file.totals.lines);
        text.push_str("end_of_record\n");
    }
    text
}
