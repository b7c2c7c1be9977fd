//! Reads what `-fdump-ipa-profile` says of each function.

use std::collections::HashMap;

use arcsum_model::printable;

use crate::names::demangle;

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
    /// The symbol whose entry in the symbol table is being read.
    entry: String,
    idents: HashMap<String, u32>,
    calls: HashMap<String, u64>,
}

impl DumpReader {
    pub fn read_line(&mut self, line: &[u8]) {
        let is_indented = line.starts_with(b" ");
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
            });
        } else if let Some(symbol) = symbol_of_entry(line).filter(|_| !is_indented) {
            self.entry = printable(symbol);
        } else if let Some(ident) = line.strip_prefix(b"Profile id: ").and_then(leading_number) {
            self.idents.insert(self.entry.clone(), ident);
        } else if let Some(callers) = line.strip_prefix(b"Called by: ") {
            self.calls.insert(self.entry.clone(), measured_calls(callers));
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

    /// Whether the dump shows each record that GCC found. Without value profiles it does not.
    pub fn shows_records(&self) -> bool {
        self.has_time_profiles
    }

    /// By symbol, how often this unit's code with counts calls each function directly. GCC 7 and 8
    /// do not say.
    pub fn take_calls(&mut self) -> HashMap<String, u64> {
        self.calls.extract_if(|_, calls| *calls > 0).collect()
    }

    pub fn finish(mut self) -> Vec<DumpedFunction> {
        for function in &mut self.functions {
            function.ident = self.idents.get(&function.symbol).copied();
        }
        self.functions
    }
}

fn leading_number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&text[..digits]).ok()?.parse().ok()
}

/// An entry of the symbol table starts with `SYMBOL/NUMBER (NAME)`.
fn symbol_of_entry(line: &[u8]) -> Option<&[u8]> {
    let mut parts = line.split(|&byte| byte == b' ').next()?.split(|&byte| byte == b'/');
    let symbol = parts.next()?;
    leading_number::<u32>(parts.next()?).map(|_| symbol.strip_prefix(b"*").unwrap_or(symbol))
}

/// Each caller is followed by `(COUNT (QUALITY),…`.
fn measured_calls(callers: &[u8]) -> u64 {
    let words = callers.split(|&byte| byte == b' ');
    let mut calls = 0_u64;
    for (count, quality) in words.clone().zip(words.skip(1)) {
        if quality.starts_with(b"(precise)") || quality.starts_with(b"(adjusted)") {
            let count = count.strip_prefix(b"(").and_then(leading_number);
            calls = calls.saturating_add(count.unwrap_or(0));
        }
    }
    calls
}

/// A heading is `;; Function NAME (SYMBOL, funcdef_no=…`, and a C++ name can hold anything.
fn symbol_in(heading: &[u8]) -> &[u8] {
    const AFTER: &[u8] = b", funcdef_no=";
    let end = heading.windows(AFTER.len()).rposition(|window| window == AFTER).unwrap_or(0);
    let symbol = heading[..end].rsplit(|&byte| byte == b'(').next().unwrap_or_default();
    // The star marks a name that is given to the assembler as it is.
    symbol.strip_prefix(b"*").unwrap_or(symbol)
}
