//! The symbol table near the end of a dump of `-fdump-ipa-profile`.

use std::collections::HashMap;

use arcsum_model::printable;

use crate::dump::{DumpedFunction, leading_number};

#[derive(Debug, Default)]
struct Entry {
    symbol: String,
    ident: Option<u32>,
    is_public: bool,
    /// Its code is another unit's.
    is_external: bool,
    has_body: bool,
    /// A constructor, for one, is called through an alias of the symbol that has its code.
    alias_of: Option<String>,
    calls: u64,
    /// How many value sites of each kind its instrumented code has.
    sites: [u32; 6],
}

#[derive(Debug, Default)]
pub(crate) struct SymbolTable(Vec<Entry>);

impl SymbolTable {
    pub(crate) fn read_line(&mut self, line: &[u8]) {
        if let Some(symbol) = symbol_at(line) {
            return self.0.push(Entry { symbol, ..Entry::default() });
        }
        let (Some(entry), line) = (self.0.last_mut(), line.trim_ascii()) else { return };
        if let Some(ident) = line.strip_prefix(b"Profile id: ") {
            entry.ident = leading_number(ident);
        } else if let Some(callers) = line.strip_prefix(b"Called by: ") {
            entry.calls = measured_calls(callers);
        } else if let Some(words) = line.strip_prefix(b"Visibility: ") {
            entry.is_public = has_word(words, b"public");
            entry.is_external = has_word(words, b"external");
        } else if let Some(words) = line.strip_prefix(b"Function flags: ") {
            entry.has_body = has_word(words, b"body");
        } else if let Some(targets) = line.strip_prefix(b"References: ") {
            if targets.ends_with(b"(alias)") {
                entry.alias_of = symbol_at(targets);
            }
            entry.sites = count_sites(targets);
        }
    }

    /// By symbol, how many value sites of each kind the instrumented functions have.
    pub(crate) fn sites(&self) -> HashMap<&str, [u32; 6]> {
        self.0.iter().map(|entry| (entry.symbol.as_str(), entry.sites)).collect()
    }

    /// The functions that are here only to be inlined.
    pub(crate) fn external_bodies(&self) -> impl Iterator<Item = &str> {
        let entries = self.0.iter().filter(|entry| entry.is_external && entry.has_body);
        entries.map(|entry| entry.symbol.as_str())
    }

    /// Completes `functions`, and returns the calls of all other symbols.
    pub(crate) fn describe(self, functions: &mut [DumpedFunction]) -> HashMap<String, u64> {
        let numbered = functions.iter().enumerate();
        let numbers: HashMap<_, _> =
            numbered.map(|(number, function)| (function.symbol.clone(), number)).collect();
        let mut others = HashMap::new();
        for entry in self.0 {
            let Some(&number) = numbers.get(entry.alias_of.as_ref().unwrap_or(&entry.symbol))
            else {
                others.extend((entry.calls > 0).then_some((entry.symbol, entry.calls)));
                continue;
            };
            let function = &mut functions[number];
            if entry.alias_of.is_none() {
                function.ident = entry.ident;
            }
            function.calls = function.calls.saturating_add(entry.calls);
            function.public_symbols.extend(entry.is_public.then_some(entry.symbol));
        }
        others
    }
}

fn has_word(words: &[u8], wanted: &[u8]) -> bool {
    words.split(|&byte| byte == b' ').any(|word| word == wanted)
}

/// The symbol in a leading `SYMBOL/NUMBER`, with which an entry starts.
fn symbol_at(text: &[u8]) -> Option<String> {
    let mut parts = text.split(|&byte| byte == b' ').next()?.split(|&byte| byte == b'/');
    let symbol = parts.next()?;
    leading_number::<u32>(parts.next()?)
        .map(|_| printable(symbol.strip_prefix(b"*").unwrap_or(symbol)))
}

/// Each site takes the address of its function's counters of that kind, `__gcovKIND.SYMBOL`, once.
/// Up to GCC 9, no space comes between one reference and the next.
fn count_sites(references: &[u8]) -> [u32; 6] {
    let mut sites = [0; 6];
    for reference in references.split(|&byte| byte == b')').map(<[u8]>::trim_ascii) {
        if let Some([kind @ b'1'..=b'6', b'.', ..]) = reference.strip_prefix(b"__gcov")
            && reference.ends_with(b" (addr")
        {
            sites[usize::from(kind - b'1')] += 1;
        }
    }
    sites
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

/// The ends of what GCC 9.5 and 10.4 write for `a % b`, whose data has one site of each of three kinds.
#[cfg(test)]
#[test]
fn sites_are_counted_with_or_without_spaces() {
    for references in [
        "wrap/1 (addr)__gcov0.wrap/16 (read)__gcov3.wrap/19 (addr)__gcov2.wrap/18 (addr)__gcov1.wrap/17 (addr)",
        "wrap/1 (addr) __gcov0.wrap/16 (read) __gcov3.wrap/19 (addr) __gcov2.wrap/18 (addr) __gcov1.wrap/17 (addr)",
    ] {
        assert_eq!(count_sites(references.as_bytes()), [1, 1, 1, 0, 0, 0]);
    }
}
