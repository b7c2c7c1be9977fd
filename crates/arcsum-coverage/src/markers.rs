//! The comments with which lcov and gcovr are told to leave code out.

use arcsum_model::{FileCoverage, Warning, WarningCode};
use memchr::memmem;

/// What a marker leaves out.
#[derive(Clone, Copy, Default)]
struct Excluded {
    line: bool,
    branches: bool,
    throwing_branches: bool,
}

impl Excluded {
    /// The flag that the start of a marker's name stands for, and the rest of the name.
    fn flag<'a, 'b>(&'a mut self, name: &'b [u8]) -> (&'a mut bool, &'b [u8]) {
        match (name.strip_prefix(b"BR_"), name.strip_prefix(b"EXCEPTION_BR_")) {
            (Some(rest), _) => (&mut self.branches, rest),
            (_, Some(rest)) => (&mut self.throwing_branches, rest),
            _ => (&mut self.line, name),
        }
    }
}

/// What follows each `LCOV_EXCL_` and `GCOVR_EXCL_`.
fn marker_names(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    const MIDDLE: &[u8] = b"_EXCL_";
    let places = memmem::find_iter(line, MIDDLE)
        .filter(|&at| line[..at].ends_with(b"LCOV") || line[..at].ends_with(b"GCOVR"));
    places.map(|at| &line[at + MIDDLE.len()..])
}

/// As in both tools, a section has the line that starts it and not the one that stops it.
pub(crate) fn apply_markers(file: &mut FileCoverage, text: &[u8]) -> Option<Warning> {
    memmem::find(text, b"_EXCL_")?;
    let (mut open, mut by_line, mut functions) =
        (Excluded::default(), vec![Excluded::default()], Vec::new());
    for line in text.split(|&byte| byte == b'\n') {
        for name in marker_names(line) {
            let (is_open, rest) = open.flag(name);
            *is_open = rest.starts_with(b"START") || (*is_open && !rest.starts_with(b"STOP"));
        }
        let mut here = open;
        for name in marker_names(line) {
            let (flag, rest) = here.flag(name);
            *flag |= rest.starts_with(b"LINE");
            functions.extend(name.starts_with(b"FUNCTION").then_some(by_line.len() as u32));
        }
        by_line.push(here);
    }
    for marked in functions {
        // Those that begin there, or else the innermost around it.
        let around = file.functions.iter().filter(|function| {
            (function.line..=function.last_line.max(function.line)).contains(&marked)
        });
        let start = around.clone().map(|function| function.line).max();
        for function in around.filter(|function| Some(function.line) == start) {
            let lines = by_line.iter_mut().take(function.last_line.max(function.line) as usize + 1);
            lines.skip(function.line as usize).for_each(|excluded| excluded.line = true);
        }
    }
    let excluded = |line: u32| by_line.get(line as usize).copied().unwrap_or_default();
    file.functions.retain(|function| !excluded(function.line).line);
    file.lines.retain_mut(|line| {
        let excluded = excluded(line.line);
        line.branches
            .retain(|branch| !(excluded.branches || (excluded.throwing_branches && branch.throws)));
        line.conditions.retain(|_| !excluded.branches);
        !excluded.line
    });
    let detail = || {
        format!(
            "{} has a START marker without a STOP, so it holds to the end of the file",
            file.name
        )
    };
    (open.line || open.branches || open.throwing_branches)
        .then(|| Warning::new(WarningCode::UnclosedMarker, detail()))
}
