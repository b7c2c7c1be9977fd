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
fn needs_its_end(file: &FileCoverage, function: &FunctionCoverage) -> bool {
    if function.count > 0 || function.last_line < function.line {
        return false;
    }
    let later = file.functions.partition_point(|other| other.line <= function.line);
    let next = file.functions.get(later).map_or(u32::MAX, |next| next.line);
    let after = &file.lines[file.lines.partition_point(|line| line.line <= function.last_line)..];
    after.iter().take_while(|line| line.line < next).any(|line| line.count > 0)
}

fn write_functions(text: &mut String, file: &FileCoverage, version: LcovVersion) -> Covered {
    let (mut counts, mut covered) = (String::new(), Covered::default());
    for function @ FunctionCoverage { symbol, line, last_line, count, .. } in &file.functions {
        let has_end = match version {
            LcovVersion::Any => needs_its_end(file, function),
            LcovVersion::Two => last_line >= line,
        };
        let _ = match has_end {
            true => writeln!(text, "FN:{line},{last_line},{symbol}"),
            false => writeln!(text, "FN:{line},{symbol}"),
        };
        // lcov 1 takes an end for the name, so with a count it would see two functions.
        if !has_end || version == LcovVersion::Two {
            let _ = writeln!(counts, "FNDA:{count},{symbol}");
        }
        covered.count(*count > 0);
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
