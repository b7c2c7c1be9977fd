//! How much of the limits one body has used.

use std::io::Read;

use arcsum_model::{FilePath, Limits, Problem};
use bytes::Bytes;

use crate::error::{Result, bad_archive, out_of_memory};

pub(crate) struct Allowance<'a> {
    pub(crate) limits: &'a Limits,
    pub(crate) reserve: &'a mut dyn FnMut(u64) -> Result<()>,
    unpacked_bytes: u64,
    entries: u64,
}

impl<'a> Allowance<'a> {
    pub(crate) fn new(limits: &'a Limits, reserve: &'a mut dyn FnMut(u64) -> Result<()>) -> Self {
        Self { limits, reserve, unpacked_bytes: 0, entries: 0 }
    }

    pub(crate) fn count_entry(&mut self, path: &FilePath) -> Result<()> {
        self.entries += 1;
        if self.entries > self.limits.files {
            return Err(Problem::over_limit("the number of files", self.limits.files, "max-files"));
        }
        if path.as_bytes().len() as u64 > self.limits.path_bytes {
            let what = format!("the length of the path {:.60}…", path.to_string());
            return Err(Problem::over_limit(what, self.limits.path_bytes, "max-path-length"));
        }
        Ok(())
    }

    pub(crate) fn room(&self) -> u64 {
        self.limits.unpacked_bytes.saturating_sub(self.unpacked_bytes)
    }

    /// Accounts for `bytes` more of unpacked content.
    pub(crate) fn charge(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.room() {
            let limit = self.limits.unpacked_bytes;
            return Err(Problem::over_limit("the unpacked size in bytes", limit, "max-unpacked"));
        }
        self.unpacked_bytes += bytes;
        (self.reserve)(bytes)
    }

    /// Reads content that is said to be `size` bytes long.
    pub(crate) fn read_exactly(
        &mut self,
        size: u64,
        reader: impl Read,
        what: &str,
    ) -> Result<Bytes> {
        self.charge(size)?;
        let mut content = Vec::new();
        content
            .try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX))
            .map_err(|_| out_of_memory())?;
        // Asking for a byte more makes the reader reach its end and check its checksum.
        let read = reader.take(size.saturating_add(1)).read_to_end(&mut content);
        if read.map_err(|error| bad_archive(what, error))? as u64 != size {
            return Err(bad_archive(
                what,
                format!("an entry is not the {size} bytes that it claims"),
            ));
        }
        Ok(content.into())
    }
}
