//! Another process's memory, which is untrusted: every read is checked, and counts against a limit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::error::{ReadError, Result};

const PAGE: u64 = 4096;

/// For the bytes that are asked for and the pages that hold them, so that neither a loop of pointers
/// nor pointers to the same bytes can make a reading endless.
const MOST_BYTES: u64 = 1 << 30;

/// What memory is read from.
pub(crate) trait Source {
    /// Returns 0 once the program has ended.
    fn read_at(&self, buffer: &mut [u8], address: u64) -> std::io::Result<usize>;
}

impl Source for File {
    fn read_at(&self, buffer: &mut [u8], address: u64) -> std::io::Result<usize> {
        FileExt::read_at(self, buffer, address)
    }
}

/// For one reading: each page is copied once.
pub(crate) struct Memory<'a> {
    source: &'a dyn Source,
    /// Sorted. Shared mappings are left out, since reading one of a device could disturb it.
    private: Vec<Range<u64>>,
    pages: HashMap<u64, Box<[u8]>>,
    bytes_left: u64,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(source: &'a dyn Source, private: Vec<Range<u64>>) -> Self {
        Self { source, private, pages: HashMap::new(), bytes_left: MOST_BYTES }
    }

    pub(crate) fn spend(&mut self, bytes: u64) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(ReadError::TooLarge)?;
        Ok(())
    }

    /// The next read of any page copies it afresh.
    pub(crate) fn forget_pages(&mut self) {
        self.pages.clear();
    }

    pub(crate) fn check_alive(&self) -> Result<()> {
        match self.source.read_at(&mut [0], self.private.first().map_or(0, |range| range.start)) {
            Ok(0) => Err(ReadError::Ended),
            _ => Ok(()),
        }
    }

    /// The bytes from `address` to the end of its page.
    pub(crate) fn rest_of_page(&mut self, address: u64) -> Result<&[u8]> {
        let start = address - address % PAGE;
        let page = match self.pages.entry(start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mapping =
                    self.private.get(self.private.partition_point(|range| range.end <= start));
                if mapping.is_none_or(|range| !range.contains(&start)) {
                    return Err(ReadError::Damaged);
                }
                self.bytes_left = self.bytes_left.checked_sub(PAGE).ok_or(ReadError::TooLarge)?;
                let mut page = vec![0; PAGE as usize].into_boxed_slice();
                match self.source.read_at(&mut page, start) {
                    Ok(0) => return Err(ReadError::Ended),
                    Ok(length) if length == page.len() => place.insert(page),
                    _ => return Err(ReadError::Damaged),
                }
            }
        };
        Ok(&page[(address - start) as usize..])
    }

    pub(crate) fn bytes(&mut self, address: u64, length: u64) -> Result<Vec<u8>> {
        self.spend(length)?;
        let (end, mut bytes) = (address.checked_add(length).ok_or(ReadError::Damaged)?, Vec::new());
        while (bytes.len() as u64) < length {
            let at = address + bytes.len() as u64;
            let page = self.rest_of_page(at)?;
            bytes.extend_from_slice(&page[..page.len().min((end - at) as usize)]);
        }
        Ok(bytes)
    }

    pub(crate) fn words(&mut self, address: u64, count: u64) -> Result<Vec<u64>> {
        let bytes = self.bytes(address, count.saturating_mul(8))?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    pub(crate) fn array<const N: usize>(&mut self, address: u64) -> Result<[u64; N]> {
        self.words(address, N as u64)?.try_into().map_err(|_| ReadError::Damaged)
    }

    /// Up to its NUL.
    pub(crate) fn text(&mut self, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < PAGE as usize {
            let page = self.rest_of_page(address.saturating_add(text.len() as u64))?;
            let length = memchr::memchr(0, page);
            text.extend_from_slice(&page[..length.unwrap_or(page.len())]);
            if length.is_some() {
                return self.spend(text.len() as u64).map(|()| text);
            }
        }
        Err(ReadError::Damaged)
    }
}

/// The two 32-bit fields that share a word, in their order in memory.
pub(crate) fn halves(word: u64) -> [u32; 2] {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    [u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h])]
}
