//! Reads what `-fdump-ipa-profile` says of each function.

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
    functions: Vec<DumpedFunction>,
}

impl DumpReader {
    pub fn read_line(&mut self, line: &[u8]) {
        let line = line.trim_ascii();
        let after_number = &line[line.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
        if line.starts_with(b";; Function ") {
            self.heading = line.to_vec();
        } else if after_number == b" instrumentation edges" {
            // A heading can come again with the function's body, but this line comes once.
            let heading = std::mem::take(&mut self.heading);
            let symbol = symbol_in(&heading);
            let (symbol, name) = (arcsum_model::printable(symbol), demangle(symbol));
            self.functions.push(DumpedFunction { symbol, name, counts: CountsUsed::Guessed });
        } else if let Some(DumpedFunction { counts, .. }) = self.functions.last_mut() {
            let reads_a_count = line.starts_with(b"Read edge from ");
            *counts = match line {
                b"Profile feedback for function is available" => CountsUsed::Measured,
                b"Profile feedback for function is not available" => CountsUsed::Guessed,
                _ if reads_a_count && !line.ends_with(b"count:0") => CountsUsed::Measured,
                _ if reads_a_count && *counts == CountsUsed::Guessed => CountsUsed::ZerosOrGuessed,
                _ => *counts,
            };
        }
    }

    pub fn finish(self) -> Vec<DumpedFunction> {
        self.functions
    }
}

/// A heading is `;; Function NAME (SYMBOL, funcdef_no=…`, and a C++ name can hold anything.
fn symbol_in(heading: &[u8]) -> &[u8] {
    const AFTER: &[u8] = b", funcdef_no=";
    let end = heading.windows(AFTER.len()).rposition(|window| window == AFTER).unwrap_or(0);
    let symbol = heading[..end].rsplit(|&byte| byte == b'(').next().unwrap_or_default();
    // The star marks a name that is given to the assembler as it is.
    symbol.strip_prefix(b"*").unwrap_or(symbol)
}
