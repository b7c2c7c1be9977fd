//! Lets any bytes stand for a process's memory.

use crate::descriptors::Layout;
use crate::memory::{Memory, Source};
use crate::modules::{Module, private_mappings};
use crate::reading::{Content, ModuleCounts, ObjectCounts, Reading};

/// Two pages, at an address that a fuzzer easily finds.
const MAPS: &[u8] = b"10000-12000 rw-p 0 0:0 1 /program";

struct Padded<'a> {
    start: u64,
    bytes: &'a [u8],
}

impl Source for Padded<'_> {
    fn read_at(&self, buffer: &mut [u8], address: u64) -> std::io::Result<usize> {
        let rest = self.bytes.iter().skip((address - self.start) as usize).copied();
        buffer
            .iter_mut()
            .zip(rest.chain(std::iter::repeat(0)))
            .for_each(|(place, byte)| *place = byte);
        Ok(buffer.len())
    }
}

/// They are read as an ELF file if they start as one, and otherwise as variables.
pub fn snapshot_of(bytes: &[u8]) -> Option<Reading> {
    let mapping = private_mappings(MAPS).pop()?;
    let source = Padded { start: mapping.range.start, bytes };
    let memory = &mut Memory::new(&source, vec![mapping.range.clone()]);
    let module =
        Module::at(&mapping, memory).unwrap_or_else(|| Module::of_variables(mapping.range));
    let (layout, mut objects) = (Layout::find(&module, memory).ok()?, Vec::new());
    for object in &layout.objects {
        objects.push(ObjectCounts {
            name: object.name.clone(),
            counts: object.read(memory).ok()?,
            content: Content::Unwatched,
        });
    }
    let module = ModuleCounts { is_dumped: layout.is_dumped(memory).ok()?, objects };
    Some(Reading { modules: vec![module], ..Reading::default() })
}
