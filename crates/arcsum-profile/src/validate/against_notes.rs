//! Checks one data file against one object's notes.

use arcsum_format::{
    ByteOrder, DataFile, DataLayout, Dialect, FunctionId, FunctionNotes, Notes, Producer, Summary,
};
use arcsum_model::{Code, ObjectPath};

use super::Mismatch;
use crate::names::demangle;
use crate::shape::{Shape, SiteRecord};

pub(super) fn check_dialect(
    data: &DataFile,
    notes: &Notes,
    path: &ObjectPath,
) -> Result<(), Mismatch> {
    // A cross compiler writes notes in its own byte order, whatever the target's.
    let found = Dialect { order: notes.dialect.order, ..data.header().dialect };
    // Only its summary shows that a file is clang's. A kernel's has none, nor has one cut short.
    if *data.summary() == Summary::Absent
        && (Dialect { producer: Producer::Clang, ..found }) == notes.dialect
    {
        return match data.is_terminated() {
            false => Ok(()),
            true => Err(Mismatch::damage(data.end(), "a stray zero word ends the file early")),
        };
    }
    if found == notes.dialect { Ok(()) } else { Err(Mismatch::dialect(notes.dialect, found, path)) }
}

/// The data's functions must be among the notes', in order, with the counters that the notes imply.
pub(super) fn check_functions(
    data: &DataLayout,
    order: ByteOrder,
    notes: &Notes,
    path: &ObjectPath,
) -> Result<Shape, Mismatch> {
    let functions = Vec::with_capacity(data.functions().len());
    let mut shape = Shape { order, functions, kinds: data.kinds().to_vec(), sites: Vec::new() };
    let mut remaining = notes.functions.iter().zip(0..);
    for function in data.functions() {
        let Some(function) = function else {
            shape.functions.push(None);
            continue;
        };
        let position = shape.functions.len();
        let (expected, number) = remaining
            .find(|(expected, _)| expected.id == function.id)
            .ok_or_else(|| unknown_function(function.id, position, notes, path))?;
        for (&kind, &size) in data.kinds().iter().zip(function.sizes) {
            match expected.implied_counters(kind) {
                Some(implied) if implied != size => {
                    let name = demangle(&expected.name);
                    return Err(Mismatch::counters(&name, kind, implied, size, path));
                }
                None if size > 0 => shape.sites.push(SiteRecord { function: number, kind, size }),
                _ => {}
            }
        }
        shape.functions.push(Some(number));
    }
    let (found, expected) = (shape.functions.len(), notes.functions.len());
    if found > expected || (found < expected && found > 0 && shape.kinds.is_empty()) {
        let difference = format!("expected {expected} functions, as in {path}, found {found}");
        return Err(Mismatch::other_build(Code::CounterMismatch, difference));
    }
    Ok(shape)
}

#[cold]
fn unknown_function(
    found: FunctionId,
    position: usize,
    notes: &Notes,
    path: &ObjectPath,
) -> Mismatch {
    let same_ident = notes.functions.iter().find(|function| function.id.ident == found.ident);
    let difference = match same_ident.or(notes.functions.get(position)) {
        Some(expected) if expected.id != found => {
            return Mismatch::function(&demangle(&expected.name), expected.id, found, path);
        }
        Some(expected) => {
            format!("function {} comes twice, or later than in {path}", demangle(&expected.name))
        }
        None => format!("{path} has no function with ident {:#010x}", found.ident),
    };
    Mismatch::other_build(Code::IdentMismatch, difference)
}

/// A file may list fewer functions than its notes, so a lost function must show in other ways.
pub(super) fn check_whole(
    data: &DataFile,
    shape: &Shape,
    notes: &Notes,
    list_checksum: u32,
) -> Result<(), Mismatch> {
    check_header_checksum(data, list_checksum)?;
    if shape.functions.iter().flatten().count() == notes.functions.len() {
        return Ok(());
    }
    check_positions(shape, notes)?;
    let last = shape.functions.iter().rev().flatten().next();
    let later = &notes.functions[last.map_or(0, |&number| number as usize + 1)..];
    let leftovers = data.leftovers();
    let cause = if !data.is_terminated() {
        "cut short: the file ends without its terminator"
    } else if shape.functions.is_empty() || notes.dialect.producer == Producer::Clang {
        "the list of functions ends"
    } else if later.first().is_some_and(|next| holds_record_of(leftovers, next, shape.order)) {
        "a stray zero word ends the file early"
    } else if !later.is_empty() && is_zero_filled(leftovers, notes.dialect) {
        "the rest of the file is zeros"
    } else {
        return Ok(());
    };
    let (found, expected) = (shape.functions.len(), notes.functions.len());
    let cause = format!("{cause}, after {found} of the notes' {expected} functions");
    Err(Mismatch::damage(data.end(), cause))
}

/// A position without data still stands for one of the notes' functions.
fn check_positions(shape: &Shape, notes: &Notes) -> Result<(), Mismatch> {
    let not_emitted = notes.functions.len() - shape.functions.len();
    for (position, number) in shape.functions.iter().enumerate() {
        let Some(number) = number.map(|number| number as usize) else { continue };
        if !(position..=position + not_emitted).contains(&number) {
            let detail = format!(
                "function {} is number {} in the notes and number {} in the file. The file is damaged: repeat the run",
                demangle(&notes.functions[number].name),
                number + 1,
                position + 1,
            );
            return Err(Mismatch::new(Code::Malformed, detail));
        }
    }
    Ok(())
}

/// The header checksum that the functions of `data` should give it.
pub(crate) fn list_checksum(data: &DataFile) -> u32 {
    FunctionId::header_checksum(data.functions().flatten().map(|function| function.id()))
}

/// Compares the header's checksum with the file's [`list_checksum`], wherever the two must agree.
pub(crate) fn check_header_checksum(data: &DataFile, list_checksum: u32) -> Result<(), Mismatch> {
    let header = data.header();
    let is_kernel_file = header.checksum == 0 && *data.summary() == Summary::Absent;
    let has_gaps = || data.functions().any(|function| function.is_none());
    if !header.dialect.has_header_checksum()
        || header.checksum == list_checksum
        || is_kernel_file
        || has_gaps()
    {
        return Ok(());
    }
    let cause = format!(
        "the header checksum is {:#010x}, but the {} functions up to offset {} give {list_checksum:#010x}, so some are missing or changed",
        header.checksum,
        data.functions().len(),
        data.end(),
    );
    Err(Mismatch::damage(12, cause))
}

fn holds_record_of(bytes: &[u8], function: &FunctionNotes, order: ByteOrder) -> bool {
    let encode = if order == ByteOrder::Little { u32::to_le_bytes } else { u32::to_be_bytes };
    let id = [function.id.ident, function.id.lineno_checksum].map(encode);
    bytes.windows(8).any(|window| window == id.as_flattened())
}

/// A shrinking histogram leaves a few old counters behind, and those can be zeros.
fn is_zero_filled(leftovers: &[u8], dialect: Dialect) -> bool {
    !leftovers.is_empty() && dialect.has_object_summary() && leftovers.iter().all(|&byte| byte == 0)
}
