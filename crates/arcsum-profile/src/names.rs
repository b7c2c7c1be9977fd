//! The names of functions, as people read them.

use std::fmt;

use arcsum_format::FunctionNotes;
use arcsum_model::{FunctionName, ObjectPath, printable};
use cpp_demangle::{DemangleOptions, Symbol};

use crate::outline::mix;

/// Names are cut at so many bytes. A symbol can refer to its own parts, so a few hundred bytes can
/// demangle to gigabytes.
const LONGEST_NAME: usize = 4096;

/// Stops the demangler once it is full.
#[derive(Default)]
struct ShortName {
    text: String,
    is_cut: bool,
}

impl fmt::Write for ShortName {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        let room = if self.is_cut { 0 } else { LONGEST_NAME - self.text.len() };
        self.text.push_str(&more[..more.floor_char_boundary(room)]);
        self.is_cut |= more.len() > room;
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A symbol as people read it; one that is not C++ stays as it is. A name of more than 4,096 bytes
/// is cut there, and ends in `…`.
pub fn demangle(symbol: &[u8]) -> String {
    demangle_with(symbol, &DemangleOptions::default())
}

fn demangle_with(symbol: &[u8], options: &DemangleOptions) -> String {
    let Some(parsed) = symbol.starts_with(b"_Z").then(|| Symbol::new(symbol).ok()).flatten() else {
        return printable(symbol);
    };
    let mut name = ShortName::default();
    match parsed.structured_demangle(&mut name, options) {
        _ if name.is_cut => printable(name.text) + "…",
        Ok(()) => printable(name.text),
        Err(_) => printable(symbol),
    }
}

/// The parts of a function's name other than its parameters and its result's type. They are hashes,
/// since names can be long and are only compared.
pub(crate) struct NameParts {
    /// With its namespaces and classes, such as `std::vector::at`.
    pub(crate) qualified: u64,
    /// Without them.
    pub(crate) last: u64,
    /// The template arguments of all those, if there are any.
    pub(crate) arguments: Option<u64>,
}

impl NameParts {
    pub(crate) fn of(symbol: &[u8]) -> Self {
        let name = demangle_with(symbol, &DemangleOptions::new().no_params().no_return_type());
        let (mut qualified, mut arguments, mut depth) = (String::new(), String::new(), 0_usize);
        for letter in name.chars() {
            if letter == '<' && !qualified.trim_end_matches('<').ends_with("operator") {
                depth += 1;
            }
            if depth == 0 { &mut qualified } else { &mut arguments }.push(letter);
            depth = depth.saturating_sub(usize::from(letter == '>'));
        }
        let hash = |text: &str| text.bytes().map(u64::from).fold(0, mix);
        Self {
            qualified: hash(&qualified),
            last: hash(qualified.rsplit("::").next().unwrap_or_default()),
            arguments: (!arguments.is_empty()).then(|| hash(&arguments)),
        }
    }
}

pub(crate) fn function_name(function: &FunctionNotes, object: &ObjectPath) -> FunctionName {
    FunctionName {
        name: demangle(&function.name),
        symbol: printable(&function.name),
        object: object.to_string(),
        source: printable(&function.source),
        line: function.line,
    }
}

/// The bytes of text in its [`function_name`], without the object's path.
pub(crate) fn bytes_of_name(function: &FunctionNotes) -> usize {
    let FunctionNotes { name, source, .. } = function;
    demangle(name).len() + printable(name).len() + printable(source).len()
}
