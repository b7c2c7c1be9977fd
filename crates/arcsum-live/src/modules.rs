//! The executable and the shared libraries of a process.

use std::ops::Range;

use object::NativeEndian;
use object::elf::{FileHeader64, PF_W, PT_DYNAMIC, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::memory::Memory;
use crate::reading::base_name;

/// A line of `/proc/PID/maps`, for a mapping that is private and can be read.
pub(crate) struct Mapping<'a> {
    pub(crate) range: Range<u64>,
    offset: u64,
    inode: u64,
    /// Any bytes, which is why the `procfs` crate does not read them.
    path: &'a [u8],
}

fn number(text: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}

fn private_mapping(line: &[u8]) -> Option<Mapping<'_>> {
    let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
    let [range, [b'r', _, _, b'p'], offset, _device, inode, path] = fields[..] else { return None };
    let (start, end) = range.split_at(memchr::memchr(b'-', range)?);
    let range = number(start, 16)?..number(&end[1..], 16)?;
    Some(Mapping {
        range,
        offset: number(offset, 16)?,
        inode: number(inode, 10)?,
        path: path.trim_ascii_start(),
    })
}

pub(crate) fn private_mappings(maps: &[u8]) -> Vec<Mapping<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(private_mapping).collect()
}

/// Which file is loaded where.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ModuleId {
    address: u64,
    inode: u64,
}

pub(crate) struct Module {
    pub(crate) id: ModuleId,
    pub(crate) path: Vec<u8>,
    /// Its variables that have a first value, and those that start as zero.
    pub(crate) data: Vec<Range<u64>>,
    pub(crate) zeroed: Vec<Range<u64>>,
    /// What is added to an address in its file to give that in memory.
    pub(crate) shift: u64,
    /// Its table for the dynamic linker.
    pub(crate) dynamic: Option<Range<u64>>,
}

impl Module {
    /// `None` unless `mapping` is the start of a 64-bit ELF file.
    pub(crate) fn at(mapping: &Mapping<'_>, memory: &mut Memory<'_>) -> Option<Self> {
        if mapping.offset != 0
            || mapping.inode == 0
            || mapping.path.starts_with(b"/dev/") && !mapping.path.starts_with(b"/dev/shm/")
        {
            return None;
        }
        let (address, endian) = (mapping.range.start, NativeEndian);
        let page = memory.rest_of_page(address).ok()?;
        let headers =
            FileHeader64::<NativeEndian>::parse(page).ok()?.program_headers(endian, page).ok()?;
        let mut loads = headers.iter().filter(|header| header.p_type(endian) == PT_LOAD).peekable();
        let first = loads.peek()?;
        let shift =
            address.wrapping_sub(first.p_vaddr(endian).wrapping_sub(first.p_offset(endian)));
        let id = ModuleId { address, inode: mapping.inode };
        let mut module = Self {
            id,
            path: mapping.path.into(),
            data: Vec::new(),
            zeroed: Vec::new(),
            shift,
            dynamic: None,
        };
        if let Some(table) = headers.iter().find(|header| header.p_type(endian) == PT_DYNAMIC) {
            let start = shift.wrapping_add(table.p_vaddr(endian));
            module.dynamic = Some(start..start.checked_add(table.p_memsz(endian))?);
        }
        for segment in loads.filter(|header| header.p_flags(endian) & PF_W == PF_W) {
            let start = shift.wrapping_add(segment.p_vaddr(endian));
            let filled = start.checked_add(segment.p_filesz(endian))?;
            module.data.push(start..filled);
            module.zeroed.push(filled..start.checked_add(segment.p_memsz(endian))?);
        }
        Some(module)
    }

    /// One whose variables are all of `range`.
    #[cfg(feature = "fuzzing")]
    pub(crate) fn of_variables(range: Range<u64>) -> Self {
        let id = ModuleId { address: range.start, inode: 1 };
        Self {
            id,
            path: Vec::new(),
            data: vec![range.clone()],
            zeroed: vec![range],
            shift: 0,
            dynamic: None,
        }
    }

    /// Its code lies between its start and the end of its variables.
    pub(crate) fn contains(&self, address: u64) -> bool {
        self.zeroed.last().is_some_and(|last| (self.id.address..last.end).contains(&address))
    }

    pub(crate) fn is_c_library(&self) -> bool {
        let name = base_name(&self.path);
        [&b"libc.so"[..], b"libc-2.", b"ld-musl"].iter().any(|start| name.starts_with(start))
    }
}
