//! Where a process has the two functions of the C library that are watched.

use std::ffi::CStr;

use memchr::memmem;
use object::elf::{DT_STRSZ, DT_STRTAB, DT_SYMTAB, Sym64};
use object::read::elf::Sym;
use object::{NativeEndian, Object, ObjectSymbol};

use crate::error::{ReadError, Result};
use crate::memory::Memory;
use crate::modules::Module;
use crate::reader::Reader;

#[derive(Clone, Copy, Default)]
pub(super) struct Functions {
    pub(super) execve: Option<u64>,
    /// The runtime calls it for each data file, once it has the file's lock and before it reads it.
    pub(super) fdopen: Option<u64>,
}

impl Functions {
    pub(super) fn find(reader: &mut Reader) -> Result<Self> {
        let (mut memory, modules) = reader.modules()?;
        if let Some(library) = modules.iter().find(|module| module.is_c_library()) {
            return Self::exported_by(library, &mut memory);
        }
        let linked_in = || Self::linked_into(&reader.read_file("exe").ok()?, entry_point(reader)?);
        Ok(linked_in().unwrap_or_default())
    }

    /// From memory, since the library's file may have been replaced or be out of reach.
    fn exported_by(library: &Module, memory: &mut Memory<'_>) -> Result<Self> {
        let table = library.dynamic.clone().ok_or(ReadError::Damaged)?;
        let words = memory.words(table.start, (table.end - table.start) / 8)?;
        let value_of = |wanted: i64| {
            let entry = words.as_chunks().0.iter().find(|[tag, _]| tag.cast_signed() == wanted);
            entry.map(|&[_, value]| value).ok_or(ReadError::Damaged)
        };
        // glibc's loader relocates the table, and musl's does not.
        let address_of = |tag| {
            value_of(tag)
                .map(|it| if library.contains(it) { it } else { it.wrapping_add(library.shift) })
        };
        let (symbols, names) = (address_of(DT_SYMTAB.0)?, address_of(DT_STRTAB.0)?);
        // The table does not give the number of symbols, but the names follow them.
        let symbols = memory.bytes(symbols, names.saturating_sub(symbols))?;
        let names = memory.bytes(names, value_of(DT_STRSZ.0)?)?;
        let count = symbols.len() / size_of::<Sym64<NativeEndian>>();
        let (symbols, _) = object::slice_from_bytes::<Sym64<NativeEndian>>(&symbols, count)
            .map_err(|()| ReadError::Damaged)?;
        let find = |wanted: &CStr| {
            let symbol = symbols.iter().find(|symbol| {
                let name = names.get(symbol.st_name(NativeEndian) as usize..).unwrap_or_default();
                name.starts_with(wanted.to_bytes_with_nul()) && !symbol.is_undefined(NativeEndian)
            })?;
            Some(library.shift.wrapping_add(symbol.st_value(NativeEndian)))
        };
        Ok(Self { execve: find(c"execve"), fdopen: find(c"fdopen") })
    }

    /// For a static executable that has a runtime, and has not been stripped.
    fn linked_into(executable: &[u8], entry_point: u64) -> Option<Self> {
        memmem::find(executable, b"GCOV_PREFIX")?;
        let file = object::File::parse(executable).ok()?;
        let shift = entry_point.wrapping_sub(file.entry());
        let find = |name| {
            let symbol = file.symbol_by_name(name).filter(ObjectSymbol::is_definition)?;
            Some(shift.wrapping_add(symbol.address()))
        };
        Some(Self { execve: find("execve"), fdopen: find("fdopen") })
    }
}

/// Where the executable starts, once its libraries have been loaded.
pub(super) fn entry_point(reader: &Reader) -> Option<u64> {
    let vector = reader.read_file("auxv").ok()?;
    let words: Vec<_> = vector.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    let entry = words.as_chunks().0.iter().find(|[key, _]| *key == nix::libc::AT_ENTRY)?;
    Some(entry[1])
}
