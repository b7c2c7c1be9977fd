//! What each function of a build directory was compiled from, by GCC's dumps and `cc`'s receipts.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use arcsum_api::{FilePath, Warning, WarningCode, counted, failed_at, printable};
use arcsum_live::entries_under;
use arcsum_profile::{CountsUsed, DumpedFunction, UnitCounts, demangle};
use arcsum_runner::files::name_of;
use rayon::prelude::*;
use serde::Serialize;

use crate::Result;
use crate::input::dumps::{DataPlace, Dump, Undumped, read_dump, unit_of};
use crate::input::receipts::{Output, RECEIPT_EXTENSION, Receipt};

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) name: String,
    symbol: String,
    /// The dump or the receipt, relative to the directory. Null if the function is known only from its notes.
    pub(super) dump: Option<String>,
    has_profile: bool,
    pub(super) counts: UnitCounts,
    /// How often code with counts calls it directly, as far as dumps show.
    pub(super) calls: u64,
    /// 0 if that is not known.
    pub(super) blocks: u32,
}

#[derive(Default)]
pub(super) struct Rows {
    pub(super) functions: Vec<Row>,
    /// How many dumps and receipts they are from.
    pub(super) files: u64,
    pub(super) warnings: Vec<Warning>,
}

struct FoundReceipt {
    path: PathBuf,
    receipt: Receipt,
    is_outdated: bool,
}

/// By the path of their unit, without an extension.
type Receipts = HashMap<PathBuf, FoundReceipt>;

fn receipt_for<'a>(dump: &Path, receipts: &'a Receipts) -> Option<&'a FoundReceipt> {
    let unit = unit_of(dump)?;
    receipts.get(&unit.with_extension("")).or(receipts.get(&unit))
}

fn read_receipt(path: &Path) -> Result<Option<FoundReceipt>> {
    let Some(receipt) = Receipt::read(path)? else { return Ok(None) };
    let output = receipt.output(path)?;
    // After `make clean`, the receipt speaks of nothing.
    let found = FoundReceipt { is_outdated: output == Output::Changed, path: path.into(), receipt };
    Ok((output != Output::Gone).then_some(found))
}

/// By symbol, the calls of functions that the caller's own unit does not have.
fn calls_between(dumps: &[Dump]) -> HashMap<&str, u64> {
    let mut between = HashMap::<_, u64>::new();
    for dump in dumps {
        for (symbol, &calls) in &dump.unit.calls_of_others {
            let sum = between.entry(symbol.as_str()).or_default();
            *sum = sum.saturating_add(calls);
        }
    }
    between
}

fn counts_of(function: &DumpedFunction, dump: &Dump, inferred: &HashSet<&str>) -> UnitCounts {
    let is_inferred = function.ident.is_some_and(|ident| dump.inferred.contains(&ident))
        || inferred.contains(function.symbol.as_str());
    match function.counts {
        CountsUsed::Guessed => UnitCounts::Guessed,
        _ if is_inferred => UnitCounts::Inferred,
        _ if function.ran => UnitCounts::Measured,
        _ => UnitCounts::NeverRan,
    }
}

struct Reader<'a> {
    directory: &'a Path,
    calls_from_others: HashMap<&'a str, u64>,
    rows: Rows,
}

fn relative(path: &Path, directory: &Path) -> FilePath {
    name_of(path.strip_prefix(directory).unwrap_or(path))
}

impl Rows {
    pub(super) fn read(place: DataPlace<'_>) -> Result<Self> {
        let directory = place.build;
        let mut paths =
            Vec::from_iter(entries_under(directory)?.into_iter().map(|entry| entry.into_path()));
        let is_receipt =
            |path: &Path| path.extension().is_some_and(|last| last == RECEIPT_EXTENSION);
        paths.retain(|path| {
            (is_receipt(path) || unit_of(path).is_some())
                && path.is_file()
                && !relative(path, directory).is_compiler_probe()
        });
        let (receipts, mut dumps): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| is_receipt(path));
        let receipts =
            receipts.par_iter().map(|path| read_receipt(path)).collect::<Result<Vec<_>>>()?;
        let receipts: Receipts = receipts
            .into_iter()
            .flatten()
            .map(|found| (found.path.with_extension(""), found))
            .collect();
        // Any other dump is from a compilation before that of the receipt.
        dumps.retain(|dump| {
            receipt_for(dump, &receipts)
                .is_none_or(|found| found.receipt.has_dump || found.is_outdated)
        });
        let read =
            dumps.par_iter().map(|path| read_dump(path, place).map_err(failed_at("read", path)));
        let read = read.collect::<Result<Vec<_>>>()?;

        let mut reader =
            Reader { directory, calls_from_others: calls_between(&read), rows: Self::default() };
        let mut with_dumps = HashSet::new();
        for (path, dump) in dumps.iter().zip(&read) {
            let receipt = receipt_for(path, &receipts);
            with_dumps.extend(receipt.map(|found| &found.path));
            reader.add_dump(path, dump, receipt.filter(|found| !found.is_outdated));
        }
        let mut alone =
            Vec::from_iter(receipts.values().filter(|found| !with_dumps.contains(&found.path)));
        alone.sort_by_key(|found| &found.path);
        reader.add_receipts(&alone);
        if !reader.rows.functions.is_empty() {
            let undumped = Undumped::find(directory, &dumps, &receipts.keys().cloned().collect());
            for symbol in &undumped.functions {
                reader.add(printable(symbol), None, UnitCounts::Guessed, 0);
            }
            let warnings = [undumped.warning(), unsure_warning(&read), hidden_zeros_warning(&read)];
            reader.rows.warnings.extend(warnings.into_iter().flatten());
        }
        Ok(reader.rows)
    }
}

impl Reader<'_> {
    fn calls_from_others(&self, symbol: &str) -> u64 {
        self.calls_from_others.get(symbol).copied().unwrap_or(0)
    }

    fn add(&mut self, symbol: String, file: Option<&Path>, counts: UnitCounts, blocks: u32) {
        self.rows.functions.push(Row {
            name: demangle(symbol.as_bytes()),
            dump: file.map(|path| relative(path, self.directory).to_string()),
            has_profile: counts != UnitCounts::Guessed,
            counts,
            calls: self.calls_from_others(&symbol),
            blocks,
            symbol,
        });
    }

    fn add_dump(&mut self, path: &Path, dump: &Dump, receipt: Option<&FoundReceipt>) {
        let inferred: HashSet<_> = (receipt.iter().flat_map(|found| &found.receipt.functions))
            .filter(|function| function.counts == UnitCounts::Inferred)
            .map(|function| function.symbol.as_str())
            .collect();
        self.rows.files += 1;
        for function in &dump.unit.functions {
            let from_others =
                function.public_symbols.iter().map(|symbol| self.calls_from_others(symbol));
            self.rows.functions.push(Row {
                name: function.name.clone(),
                symbol: function.symbol.clone(),
                dump: Some(relative(path, self.directory).to_string()),
                has_profile: function.counts != CountsUsed::Guessed,
                counts: counts_of(function, dump, &inferred),
                calls: from_others.fold(function.calls, u64::saturating_add),
                blocks: function.blocks,
            });
        }
    }

    fn add_receipts(&mut self, receipts: &[&FoundReceipt]) {
        let (mut outdated, mut unknown) = (Vec::new(), Vec::new());
        for &FoundReceipt { path, receipt, is_outdated } in receipts {
            self.rows.files += 1;
            for function in &receipt.functions {
                let counts = if *is_outdated { UnitCounts::Guessed } else { function.counts };
                self.add(function.symbol.clone(), Some(path), counts, function.blocks);
            }
            let is_guessed =
                receipt.functions.iter().all(|function| function.counts == UnitCounts::Guessed);
            if *is_outdated {
                outdated.push(path);
            } else if is_guessed && !receipt.functions.is_empty() {
                unknown.push(path);
            }
        }
        let example = |path: &Path| relative(&path.with_extension(""), self.directory);
        if let Some(first) = unknown.first() {
            let detail = format!(
                "the bundle has no counts for {}, such as {}, so that code was compiled without a profile",
                counted(unknown.len(), "unit"),
                example(first)
            );
            self.rows.warnings.push(Warning::new(WarningCode::ObjectsWithoutData, detail));
        }
        if let Some(first) = outdated.first() {
            let detail = format!(
                "the output of {}, such as {}, has changed since `arcsum cc` made it, so that code counts as guessed. It was compiled again without the bundle, or stripped",
                counted(outdated.len(), "unit"),
                example(first)
            );
            self.rows.warnings.push(Warning::new(WarningCode::ObjectsWithoutDump, detail));
        }
    }
}

fn unsure_warning(dumps: &[Dump]) -> Option<Warning> {
    let functions = dumps.iter().flat_map(|dump| &dump.unit.functions);
    let unsure = functions.filter(|function| function.counts == CountsUsed::ZerosOrGuessed).count();
    let detail = format!(
        "{} with only zeros counted as measured, but this GCC's dumps look the same for a function that the profile lacks; `arcsum check --for` tells the two apart",
        counted(unsure, "function")
    );
    (unsure > 0).then(|| Warning::new(WarningCode::UnclearDump, detail))
}

fn hidden_zeros_warning(dumps: &[Dump]) -> Option<Warning> {
    let detail = "value profiles were off, and the .gcda files were not found. If the build had -fprofile-partial-training, functions that never ran count as guessed here; give --profile with the directory of a flat layout";
    dumps
        .iter()
        .any(|dump| dump.may_hide_zeros)
        .then(|| Warning::new(WarningCode::UnclearDump, detail))
}
