//! The files beside an object. GCC's names for a unit's notes and data cannot be changed in every
//! version, so what a training build left there is moved away, and put back afterwards.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use arcsum_api::failed_at;
use arcsum_profile::is_for_one_unit;
use arcsum_runner::files::SET_ASIDE;

use crate::Result;
use crate::input::receipts::{RECEIPT_EXTENSION, Receipt};

/// Keeps a path free until it is dropped.
pub(super) struct SetAside {
    path: PathBuf,
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn aside(path: &Path) -> PathBuf {
    path.with_added_extension(SET_ASIDE)
}

impl SetAside {
    pub(super) fn notes(base: &Path) -> Result<Self> {
        let path = base.with_added_extension("gcno");
        let is_leftover = aside(&path).exists();
        Self::new(path, is_leftover)
    }

    fn data(base: &Path) -> Result<Self> {
        let path = base.with_added_extension("gcda");
        let is_leftover = fs::read(&path).is_ok_and(|bytes| is_for_one_unit(&bytes));
        Self::new(path, is_leftover)
    }

    /// A leftover is the file of a launcher that was killed.
    fn new(path: PathBuf, is_leftover: bool) -> Result<Self> {
        let freed =
            if is_leftover { fs::remove_file(&path) } else { fs::rename(&path, aside(&path)) };
        unless_missing(freed).map_err(failed_at("move", &path))?;
        Ok(Self { path })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // If either fails, the next compilation of the unit puts it right.
        let _ = fs::remove_file(&self.path);
        let _ = fs::rename(aside(&self.path), &self.path);
    }
}

/// The right to a unit's files. Commands with different outputs can have the same ones.
pub(super) struct UnitFiles {
    /// The lock is on this file.
    receipt: File,
    receipt_path: PathBuf,
    has_receipt: bool,
    base: PathBuf,
    data: Option<SetAside>,
}

impl UnitFiles {
    pub(super) fn lock(base: &Path) -> io::Result<Self> {
        let receipt_path = base.with_added_extension(RECEIPT_EXTENSION);
        loop {
            let receipt = File::options().append(true).create(true).open(&receipt_path)?;
            receipt.lock()?;
            // The last holder may have removed it.
            if receipt.metadata()?.nlink() > 0 {
                receipt.set_len(0)?;
                let base = base.into();
                return Ok(Self { receipt, receipt_path, has_receipt: false, base, data: None });
            }
        }
    }

    /// Removes what an optimising compilation has left, even one that was killed.
    pub(super) fn clear(base: &Path) -> Result<()> {
        let receipt = base.with_added_extension(RECEIPT_EXTENSION);
        if receipt.exists() {
            let mut files = Self::lock(base).map_err(failed_at("lock", &receipt))?;
            files.set_data_aside()?;
            drop(SetAside::notes(base)?);
        }
        Ok(())
    }

    pub(super) fn set_data_aside(&mut self) -> Result<()> {
        self.data = Some(SetAside::data(&self.base)?);
        Ok(())
    }

    pub(super) fn write_data(&self, bytes: &[u8]) -> Result<()> {
        let path = self.base.with_added_extension("gcda");
        fs::write(&path, bytes).map_err(failed_at("write", &path))
    }

    pub(super) fn write_receipt(&mut self, receipt: &Receipt) -> Result<()> {
        let bytes = serde_json::to_vec(receipt).map_err(failed_at("write", &self.receipt_path))?;
        self.receipt.write_all(&bytes).map_err(failed_at("write", &self.receipt_path))?;
        self.has_receipt = true;
        Ok(())
    }
}

impl Drop for UnitFiles {
    fn drop(&mut self) {
        self.data = None;
        if !self.has_receipt {
            let _ = fs::remove_file(&self.receipt_path);
        }
    }
}
