//! A path in a JSON file. Paths are bytes, so what is not plain text is percent-encoded.

use std::ffi::OsString;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

const ENCODED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct StoredPath(PathBuf);

impl From<PathBuf> for StoredPath {
    fn from(path: PathBuf) -> Self {
        Self(path)
    }
}

impl From<StoredPath> for String {
    fn from(path: StoredPath) -> Self {
        percent_encode(path.0.as_os_str().as_bytes(), ENCODED).to_string()
    }
}

impl From<String> for StoredPath {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}

impl Deref for StoredPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}
