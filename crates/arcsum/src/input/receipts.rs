//! What `cc` leaves beside an object, for `audit`. A dump would tell as much, but ccache does not
//! cache a compilation that writes one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use arcsum_api::failed_at;
use arcsum_profile::UnitFunction;
use serde::{Deserialize, Serialize};

use crate::Result;

pub(crate) const RECEIPT_EXTENSION: &str = "arcsum-cc";

#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The file that the code went into, from the receipt's directory.
    output: String,
    /// The BLAKE3 hash of that file, in hex.
    digest: Option<String>,
    /// GCC was told to write its own account too.
    pub(crate) has_dump: bool,
    pub(crate) functions: Vec<UnitFunction>,
}

/// `None` for anything but a file, such as the standard output.
fn digest_of(path: &Path) -> io::Result<Option<String>> {
    if !path.is_file() || path.starts_with("/dev/stdout") {
        return Ok(None);
    }
    Ok(Some(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string()))
}

impl Receipt {
    /// The receipt's own path starts with `base`.
    pub(crate) fn new(
        base: &Path,
        output: &Path,
        functions: Vec<UnitFunction>,
        has_dump: bool,
    ) -> Result<Self> {
        let digest = digest_of(output).map_err(failed_at("read", output))?;
        let output = match output.file_name().filter(|_| output.parent() == base.parent()) {
            Some(name) => PathBuf::from(name),
            None => std::path::absolute(output).map_err(failed_at("resolve", output))?,
        };
        Ok(Self { output: output.to_string_lossy().into(), digest, has_dump, functions })
    }

    /// `None` for the empty file of a compilation that has not ended.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = fs::read(path).map_err(failed_at("read", path))?;
        let parsed = (!bytes.is_empty()).then(|| serde_json::from_slice(&bytes));
        parsed.transpose().map_err(failed_at("read", path))
    }

    pub(crate) fn output(&self, own_path: &Path) -> Result<Output> {
        let output = own_path.parent().unwrap_or(own_path).join(&self.output);
        Ok(match digest_of(&output).map_err(failed_at("read", &output))? {
            digest if digest == self.digest => Output::AsMade,
            Some(_) => Output::Changed,
            None => Output::Gone,
        })
    }
}

/// What has become of the file that a receipt speaks of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    AsMade,
    Changed,
    Gone,
}
