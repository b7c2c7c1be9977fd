//! Reads what `-fdump-ipa-profile` says of each function.

use std::collections::HashMap;

use arcsum_format::FunctionNotes;
use arcsum_model::printable;

use crate::catalog::Object;
use crate::dump_symbols::SymbolTable;
use crate::names::demangle;
use crate::value_sites::{SITE_KINDS, ValueSites};

/// A function that the compiler's profile pass went over.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DumpedFunction {
    /// The name that the linker sees. It is empty for GCC 7, whose dumps do not name functions.
    pub symbol: String,
    /// The demangled name.
    pub name: String,
    pub counts: CountsUsed,
    /// Some count of it is not zero.
    pub ran: bool,
    /// The number by which a data file knows it.
    pub ident: Option<u32>,
    pub blocks: u32,
    /// How often its own unit's code with counts calls it directly. GCC 7 and 8 do not say.
    pub calls: u64,
    /// The symbols by which other units can call it.
    pub public_symbols: Vec<String>,
}

/// All that one dump says.
#[derive(Debug)]
#[non_exhaustive]
pub struct DumpedUnit {
    pub functions: Vec<DumpedFunction>,
    /// By symbol, how often its code with counts calls the functions of other units.
    pub calls_of_others: HashMap<String, u64>,
    /// The dump shows each record that GCC found. Without value profiles it does not.
    pub shows_records: bool,
}

/// What the compiler went by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CountsUsed {
    /// The profile has counts for the function, if only zeros.
    Measured,
    Guessed,
    /// The object has a profile, but an old GCC shows the same zeros for a function that never ran
    /// as for one that the profile lacks.
    ZerosOrGuessed,
}

/// Takes a dump line by line, since one can be far larger than its object.
#[derive(Debug, Default)]
pub struct DumpReader {
    heading: Vec<u8>,
    blocks: u32,
    functions: Vec<DumpedFunction>,
    has_time_profiles: bool,
    pub(crate) symbols: SymbolTable,
}

impl DumpReader {
    pub fn read_line(&mut self, line: &[u8]) {
        self.symbols.read_line(line);
        let line = line.trim_ascii();
        let after_number = &line[line.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        if line.starts_with(b";; Function ") {
            self.heading = line.to_vec();
        } else if after_number == b" basic blocks" {
            self.blocks = leading_number(line).unwrap_or(0);
        } else if after_number == b" instrumentation edges" {
            // A heading can come again with the function's body, but this line comes once.
            let heading = std::mem::take(&mut self.heading);
            let symbol = symbol_in(&heading);
            self.functions.push(DumpedFunction {
                symbol: printable(symbol),
                name: demangle(symbol),
                counts: CountsUsed::Guessed,
                ran: false,
                ident: None,
                blocks: self.blocks,
                calls: 0,
                public_symbols: Vec::new(),
            });
        } else {
            self.read_counts(line);
        }
    }

    fn read_counts(&mut self, line: &[u8]) {
        let Some(function) = self.functions.last_mut() else { return };
        let reads_a_count = line.starts_with(b"Read edge from ");
        function.ran |= reads_a_count && !line.ends_with(b"count:0");
        // With -fprofile-partial-training GCC calls a record of zeros "not available", and only
        // this later line shows that it found one.
        let has_time_profile = line.starts_with(b"Read tp_first_run: ");
        self.has_time_profiles |= has_time_profile;
        function.counts = match line {
            b"Profile feedback for function is available" => CountsUsed::Measured,
            b"Profile feedback for function is not available" => CountsUsed::Guessed,
            _ if has_time_profile || (reads_a_count && function.ran) => CountsUsed::Measured,
            _ if reads_a_count => CountsUsed::ZerosOrGuessed,
            _ => function.counts,
        };
    }

    /// For the dump of a compilation with `-fprofile-generate`, whose notes `object` has. `None` if
    /// the dump lacks one of its functions.
    pub(crate) fn value_sites(&self, object: &Object) -> Option<ValueSites> {
        let (by_symbol, mut functions) = (self.symbols.sites(), Vec::new());
        for function in &object.notes().functions {
            let sites = by_symbol.get(symbol_of(function).as_str())?;
            functions.push(Some(std::array::from_fn(|at| sites[at] * SITE_KINDS[at].site_width())));
        }
        ValueSites::from_sizes(functions, object)
    }

    pub fn finish(self) -> Vec<DumpedFunction> {
        self.into_unit().functions
    }

    pub fn into_unit(mut self) -> DumpedUnit {
        let calls_of_others = self.symbols.describe(&mut self.functions);
        DumpedUnit {
            functions: self.functions,
            calls_of_others,
            shows_records: self.has_time_profiles,
        }
    }
}

/// As a dump's is read.
pub(crate) fn symbol_of(function: &FunctionNotes) -> String {
    printable(function.name.strip_prefix(b"*").unwrap_or(&function.name))
}

pub(crate) fn leading_number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&text[..digits]).ok()?.parse().ok()
}

/// A heading is `;; Function NAME (SYMBOL, funcdef_no=…`, and a C++ name can hold anything.
fn symbol_in(heading: &[u8]) -> &[u8] {
    const AFTER: &[u8] = b", funcdef_no=";
    let end = heading.windows(AFTER.len()).rposition(|window| window == AFTER).unwrap_or(0);
    let symbol = heading[..end].rsplit(|&byte| byte == b'(').next().unwrap_or_default();
    // The star marks a name that is given to the assembler as it is.
    symbol.strip_prefix(b"*").unwrap_or(symbol)
}
