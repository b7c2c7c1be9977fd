//! Counts each object, and adds up the objects by file and line.

mod cycles;
mod exceptions;
pub(crate) mod extents;
pub(crate) mod file_names;
mod forest;
pub(crate) mod function;
pub(crate) mod memory;
pub(crate) mod object;
pub(crate) mod solve;
pub(crate) mod sums;

use std::collections::BTreeMap;

use arcsum_format::{CounterKind, Producer};
use arcsum_model::{
    BranchCoverage, BranchKind, CoverageReport, File, FileCoverage, FunctionCoverage, LineCoverage,
    WarningCode, printable,
};
use arcsum_profile::{Entry, demangle};

use self::file_names::{FileId, FileNames, Tables, each_object};
use self::function::{Branch, ENTRY, Solved};
use self::object::{Mention, counting, mentions, shown_functions};
use self::solve::solve;
use self::sums::{LineSums, add_up, in_order};
use crate::cases::Cases;

/// One source file, as far as the objects so far go.
#[derive(Default)]
struct FileSum<'a> {
    lines: LineSums,
    functions: BTreeMap<&'a [u8], FunctionCoverage>,
}

#[derive(Default)]
struct Counter<'a> {
    branch_kind: BranchKind,
    names: FileNames<'a>,
    files: Vec<FileSum<'a>>,
    negative: Cases,
    unfinished: Cases,
    uncounted: Cases,
}

/// `notes` are the entries' files. An object without data counts as one that never ran.
pub fn count(entries: &[Entry<'_>], notes: &[File]) -> CoverageReport {
    count_with(entries, notes, BranchKind::All)
}

/// As [`count`], with the branches of one kind.
pub fn count_with(
    entries: &[Entry<'_>],
    notes: &[File],
    branch_kind: BranchKind,
) -> CoverageReport {
    let mut counter = Counter { branch_kind, names: FileNames::new(entries), ..Counter::default() };
    each_object(entries, notes).for_each(|tables| counter.add(&tables));
    let mut report = counter.finish();
    let first = entries.iter().find_map(|entry| entry.object);
    report.compiler = first.map(|object| object.notes().dialect.to_string());
    report
}

impl<'a> Counter<'a> {
    fn file(&mut self, id: FileId) -> &mut FileSum<'a> {
        self.files.resize_with(self.names.paths.len(), FileSum::default);
        &mut self.files[id as usize]
    }

    fn add(&mut self, tables: &Tables<'a>) {
        let (notes, entry) = (tables.object.notes(), tables.entry);
        for function in notes.functions.iter().skip(tables.functions.len()) {
            self.uncounted.add(|| demangle(&function.name));
        }
        let counters =
            entry.counters(CounterKind::Arcs).zip(entry.counters(CounterKind::Conditions));
        let mut solved = Vec::new();
        for (((number, function), lines), (arcs, masks)) in
            notes.functions.iter().enumerate().zip(&tables.functions).zip(counters)
        {
            let counts =
                if arcs.is_empty() { Some(Vec::new()) } else { solve(tables.object, number, arcs) };
            if counts.is_none() {
                self.uncounted.add(|| demangle(&function.name));
            }
            solved.push(Solved::new(
                function,
                lines,
                counts.unwrap_or_default(),
                masks,
                self.branch_kind,
            ));
        }
        for (number, function, lines) in shown_functions(tables) {
            let mut calls = solved[number].block_count(ENTRY);
            if calls <= 0 && solved[number].has_run() {
                self.unfinished.add(|| demangle(&function.name));
                calls = 1;
            }
            let id = self.names.id(tables, &function.source);
            let new = || FunctionCoverage {
                symbol: printable(&function.name),
                line: function.line,
                last_line: lines.last_line,
                checksum: Some(function.id.cfg_checksum),
                ..FunctionCoverage::default()
            };
            let sum = self.file(id).functions.entry(&function.name).or_insert_with(new);
            sum.count = sum.count.saturating_add(calls.max(0).cast_unsigned());
        }
        let sorts_branches = notes.dialect.producer == Producer::Gcc;
        let mut line = CountedLine::default();
        for mentions in mentions(tables, &mut self.names).chunk_by(Mention::is_of_same_line) {
            line.count_anew(mentions, &solved, sorts_branches);
            self.add_line(mentions[0], &line);
        }
    }

    fn add_line(&mut self, Mention { file, line, .. }: Mention, counted: &CountedLine) {
        if counted.has_negative {
            self.negative.add(|| format!("{}:{line}", self.names.paths[file as usize]));
        }
        self.file(file).lines.add(&counted.line);
    }

    fn finish(self) -> CoverageReport {
        let mut report = CoverageReport::default();
        for (path, sum) in self.names.paths.into_iter().zip(self.files) {
            let functions = in_order(sum.functions.into_values().collect());
            report.files.push(FileCoverage {
                name: path.clone(),
                path,
                lines: sum.lines.into_sorted(),
                functions,
                ..FileCoverage::default()
            });
        }
        report.files.sort_by(|a, b| a.path.cmp(&b.path));
        add_up(&mut report);
        let negative = "came out negative, which threads that race or a reading of a running process can cause, and was taken as 0";
        report.warnings.extend(self.negative.warning(
            WarningCode::NegativeCounts,
            "count",
            negative,
        ));
        let unfinished = "ran with no call counted, as when a thread is still in it at the end, and was taken as called once";
        report.warnings.extend(self.unfinished.warning(
            WarningCode::UnfinishedFunctions,
            "function",
            unfinished,
        ));
        report.warnings.extend(self.uncounted.warning(
            WarningCode::UncountedFunctions,
            "function",
            "could not be counted, since the notes are damaged",
        ));
        report
    }
}

/// One line of one object. One value serves them all, to spare allocations.
#[derive(Default)]
struct CountedLine {
    line: LineCoverage,
    has_negative: bool,
    branches: Vec<Branch>,
    owned: Vec<u32>,
}

impl CountedLine {
    fn count_anew(&mut self, mentions: &[Mention], solved: &[Solved<'_>], sorts_branches: bool) {
        let mut count = 0_i64;
        self.line.line = mentions[0].line;
        self.branches.clear();
        self.line.conditions.clear();
        for mention in counting(mentions).filter(|mention| !mention.role.is_owned) {
            count =
                count.saturating_add(solved[mention.function as usize].block_count(mention.block));
        }
        for of_function in mentions.chunk_by(|a, b| a.function == b.function) {
            let function = &solved[of_function[0].function as usize];
            self.owned.clear();
            self.owned.extend(
                of_function
                    .iter()
                    .filter(|mention| mention.role.is_owned)
                    .map(|mention| mention.block),
            );
            count = count.saturating_add(function.line_count(&self.owned));
            for mention in of_function.iter().filter(|mention| mention.role.has_branches) {
                function.add_branches(mention.block, sorts_branches, &mut self.branches);
                function.add_conditions(mention.block, &mut self.line.conditions);
            }
        }
        self.has_negative = count < 0 || self.branches.iter().any(|branch| branch.count < 0);
        self.line.count = count.max(0).cast_unsigned();
        self.line.branches.clear();
        let shown = |branch: &Branch| BranchCoverage {
            count: branch.count.max(0).cast_unsigned(),
            throws: branch.throws,
        };
        self.line.branches.extend(self.branches.iter().map(shown));
    }
}
