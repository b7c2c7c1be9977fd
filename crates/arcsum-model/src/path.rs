//! Paths are bytes. A [`FilePath`] is whatever a sender called a file, and only ever a hint; an
//! [`ObjectPath`] is checked, and safe to join to a directory.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{VALUE_SITES_EXTENSION, printable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub path: FilePath,
    pub bytes: Bytes,
}

/// A name as sent, less any leading `./`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FilePath(Vec<u8>);

impl FilePath {
    pub fn new(path: impl AsRef<[u8]>) -> Self {
        let mut path = path.as_ref();
        while let Some(rest) = path.strip_prefix(b"./") {
            path = rest;
        }
        Self(path.to_vec())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn file_name(&self) -> &[u8] {
        self.0.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default()
    }

    /// The part ahead of the file name, with its final separator.
    pub fn directory(&self) -> &[u8] {
        &self.0[..self.0.len() - self.file_name().len()]
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        strip_extension(&self.0, extension).is_some()
    }

    /// The names from the file's own (less its extension) up to the root, whether they are parted
    /// by `/`, by `\` or by the `#` of a mangled name.
    pub fn names_from_end(&self) -> impl Iterator<Item = &[u8]> {
        names_from_end(without_gcov_extension(&self.0))
    }

    /// Whether the file comes from a program that a build system compiled, with the user's flags,
    /// only to try the compiler out.
    pub fn is_compiler_probe(&self) -> bool {
        let mut names = self.names_from_end().peekable();
        if names
            .next()
            .is_some_and(|file| file == b"a-conftest" || file.starts_with(b"a-conftest."))
        {
            return true;
        }
        let mut below_is_compiler_id = false;
        while let Some(directory) = names.next() {
            let is_cmakes_own = matches!(directory, b"CMakeTmp" | b"CMakeScratch")
                || directory.starts_with(b"_CMakeLTOTest-")
                || below_is_compiler_id;
            if directory == b"meson-private"
                || (is_cmakes_own && names.peek().is_some_and(|above| *above == b"CMakeFiles"))
            {
                return true;
            }
            below_is_compiler_id = directory.starts_with(b"CompilerId");
        }
        false
    }

    /// Whether the file is named as the steps of an LTO link name theirs.
    pub fn is_named_as_link_step(&self) -> bool {
        let name = self.names_from_end().next().unwrap_or_default();
        [&b".wpa"[..], b".ltrans", b".lto", b".lto.o"].iter().any(|ending| name.ends_with(ending))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.0))
    }
}

fn strip_extension<'a>(path: &'a [u8], extension: &str) -> Option<&'a [u8]> {
    let (stem, end) = path.split_at_checked(path.len().checked_sub(extension.len())?)?;
    end.eq_ignore_ascii_case(extension.as_bytes()).then_some(stem)
}

fn without_gcov_extension(path: &[u8]) -> &[u8] {
    strip_extension(path, ".gcda").or_else(|| strip_extension(path, ".gcno")).unwrap_or(path)
}

fn names_from_end(stem: &[u8]) -> impl Iterator<Item = &[u8]> {
    stem.rsplit(|byte| b"/\\#".contains(byte)).filter(|name| !matches!(*name, b"" | b"."))
}

/// An object's place in its build, without extension: relative, and free of `..`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct ObjectPath(Vec<u8>);

impl ObjectPath {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Drops the extension, a drive letter and a leading separator, and reads `\` as `/`.
    pub fn of(file: &FilePath) -> Result<Self, String> {
        let stem = match without_gcov_extension(&file.0) {
            [drive, b':', b'/' | b'\\', rest @ ..] if drive.is_ascii_alphabetic() => rest,
            stem => stem,
        };
        let names = stem.split(|byte| b"/\\".contains(byte));
        names.filter(|name| !matches!(*name, b"" | b".")).collect::<Vec<_>>().join(&b'/').try_into()
    }

    pub fn notes_file(&self) -> FilePath {
        FilePath([&self.0, &b".gcno"[..]].concat())
    }

    pub fn data_file(&self) -> FilePath {
        FilePath([&self.0, &b".gcda"[..]].concat())
    }

    pub fn value_sites_file(&self) -> FilePath {
        FilePath([&self.0, VALUE_SITES_EXTENSION.as_bytes()].concat())
    }

    /// The name that `-fprofile-use=DIR -fprofile-prefix-path=…` looks for in `DIR`.
    pub fn flat_data_file(&self) -> FilePath {
        FilePath(self.data_file().0.iter().map(|&b| if b == b'/' { b'#' } else { b }).collect())
    }

    pub fn is_mangled(&self) -> bool {
        self.0.contains(&b'#')
    }

    /// As [`FilePath::names_from_end`].
    pub fn names_from_end(&self) -> impl Iterator<Item = &[u8]> {
        names_from_end(&self.0)
    }
}

impl TryFrom<Vec<u8>> for ObjectPath {
    type Error = String;

    fn try_from(path: Vec<u8>) -> Result<Self, String> {
        for name in path.split(|&byte| byte == b'/') {
            match name {
                b".." => return Err("the path leads out of its directory through ..".into()),
                b"" | b"." => return Err("the path has an empty name".into()),
                _ if name.contains(&0) => return Err("the path holds a NUL byte".into()),
                // With its extension, a name must fit the 255 bytes that file systems allow.
                _ if name.len() > 250 => return Err("a name in the path is over 255 bytes".into()),
                _ => {}
            }
        }
        Ok(Self(path))
    }
}

/// Shown as the notes file that it stands for.
impl fmt::Display for ObjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes_file().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(path: &str) -> Result<String, String> {
        ObjectPath::of(&FilePath::new(path)).map(|path| path.to_string())
    }

    #[test]
    fn an_object_path_stays_inside_its_directory() {
        assert_eq!(object("./a//b.c.gcno").unwrap(), "a/b.c.gcno");
        assert_eq!(object("/etc/x.GCNO").unwrap(), "etc/x.gcno");
        assert_eq!(object(r"C:\w\x.gcda").unwrap(), "w/x.gcno");
        for bad in ["../x.gcno", "a/../../x.gcno", r"a\..\..\x.gcno", ".gcno", "a\0.gcno"] {
            assert!(object(bad).is_err(), "{bad}");
        }
    }
}
