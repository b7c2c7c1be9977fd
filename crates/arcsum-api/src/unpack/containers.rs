//! tar, zip and `multipart/form-data`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Cursor;

use bytes::Bytes;
use futures_util::FutureExt;
use tar::EntryType;

use super::decompress::Compression;
use super::{Result, Role, Unpacker, bad_archive};
use crate::{File, FilePath, Problem};

const BLOCK: usize = 512;

pub(super) fn is_tar(bytes: &[u8]) -> bool {
    let Some(block) = bytes.get(..BLOCK) else { return false };
    let is_empty_archive =
        || bytes.len() >= 2 * BLOCK && bytes.len().is_multiple_of(BLOCK) && block == [0; BLOCK];
    let has_valid_checksum = || {
        let outside_field = block[..148].iter().chain(&block[156..]).map(|&byte| u32::from(byte));
        tar::Header::from_byte_slice(block)
            .cksum()
            .is_ok_and(|sum| sum == outside_field.sum::<u32>() + 256)
    };
    block[257..].starts_with(b"ustar") || is_empty_archive() || has_valid_checksum()
}

pub(super) fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

/// The boundary, if the bytes open as a form does.
pub(super) fn form_boundary(bytes: &[u8]) -> Option<String> {
    let start = bytes.strip_prefix(b"\r\n").unwrap_or(bytes).strip_prefix(b"--")?;
    let length = start.windows(2).take(72).position(|pair| pair == b"\r\n")?;
    String::from_utf8(start[..length].to_vec()).ok().filter(|boundary| !boundary.is_empty())
}

impl Unpacker<'_> {
    pub(super) fn read_tar(&mut self, bytes: &Bytes) -> Result<()> {
        let damaged = |error| bad_archive("tar archive", error);
        let cut_short =
            |path: &FilePath| bad_archive("tar archive", format!("it is cut short, at {path}"));
        let mut archive = tar::Archive::new(Cursor::new(&bytes[..]));
        // Archives joined with `cat` would otherwise lose all but the first.
        archive.set_ignore_zeros(true);
        let (mut end, mut last) = (0, FilePath::default());
        let mut link_targets = HashMap::new();
        for entry in archive.entries_with_seek().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let path = FilePath::new(entry.path_bytes());
            self.count_entry(&path)?;
            let start = usize::try_from(entry.raw_file_position()).unwrap_or(usize::MAX);
            let stored = entry.header().entry_size().map_err(damaged)?;
            end = start.saturating_add(usize::try_from(stored).unwrap_or(usize::MAX));
            let content = match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => {
                    if entry.size() > self.limits.unpacked_bytes {
                        self.charge(entry.size())?;
                    }
                    end = start.saturating_add(usize::try_from(entry.size()).unwrap_or(usize::MAX));
                    Some(bytes.slice_ref(bytes.get(start..end).ok_or_else(|| cut_short(&path))?))
                }
                EntryType::GNUSparse if self.wanted.takes(Role::of(&path)) => {
                    Some(self.read_exactly(entry.size(), entry, "tar archive")?)
                }
                EntryType::Link => {
                    let target = FilePath::new(entry.link_name_bytes().unwrap_or_default());
                    // tar writes a file that was named twice as a link to itself.
                    let content: Option<&Bytes> =
                        link_targets.get(&target).filter(|_| target != path);
                    // A link takes no room, but its content is worked on and stored like any other.
                    self.charge(content.map_or(0, |content| content.len() as u64))?;
                    content.cloned()
                }
                EntryType::Symlink => {
                    self.pass_over_link(&path);
                    None
                }
                _ => None,
            };
            if let Some(bytes) = content {
                link_targets.insert(path.clone(), bytes.clone());
                if let Some(files) = self.destination(&path) {
                    files.push(File { path: path.clone(), bytes });
                }
            }
            last = path;
        }
        // Without its closing block, an archive may have lost whole files.
        match end.checked_next_multiple_of(BLOCK).and_then(|end| bytes.get(end..)) {
            Some(rest) if rest.len() >= BLOCK => Ok(()),
            _ => Err(cut_short(&last)),
        }
    }

    pub(super) fn read_zip(&mut self, bytes: &[u8]) -> Result<()> {
        let damaged = |error| bad_archive("zip archive", error);
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index).map_err(damaged)?;
            let path = FilePath::new(entry.name_raw());
            self.count_entry(&path)?;
            if entry.is_symlink() {
                self.pass_over_link(&path);
            } else if !entry.is_dir() && self.destination(&path).is_some() {
                let entry = archive.by_index(index).map_err(damaged)?;
                let bytes = self.read_exactly(entry.size(), entry, "zip archive")?;
                if let Some(files) = self.destination(&path) {
                    files.push(File { path, bytes });
                }
            }
        }
        Ok(())
    }

    /// Each part is a body of its own: an archive, or one file.
    pub(super) fn read_form(&mut self, bytes: Bytes, boundary: String, layers: u32) -> Result<()> {
        let damaged = |error| bad_archive("form", error);
        // The whole body is at hand, so the parser never has to wait.
        let stalled = || bad_archive("form", "it is cut short");
        self.charge(bytes.len() as u64)?;
        let body = futures_util::stream::iter([Ok::<_, Infallible>(bytes)]);
        let mut form = multer::Multipart::new(body, boundary);
        while let Some(part) =
            form.next_field().now_or_never().ok_or_else(stalled)?.map_err(damaged)?
        {
            let has_file_name = part.file_name().is_some();
            let name = FilePath::new(part.file_name().or(part.name()).unwrap_or_default());
            let content = part.bytes().now_or_never().ok_or_else(stalled)?.map_err(damaged)?;
            let is_packed =
                Compression::of(&content).is_some() || is_tar(&content) || is_zip(&content);
            let is_text = !content.contains(&0);
            if !has_file_name && is_text && !is_packed {
                let detail = format!(
                    "the form field {name} is not a file; parameters go in the URL's query"
                );
                return Err(Problem::bad_request(detail));
            }
            if is_packed || !has_file_name || has_gcov_magic(&content, &name) {
                self.read(content, &name, layers + 1)?;
            } else {
                self.count_entry(&name)?;
                if let Some(files) = self.destination(&name) {
                    files.push(File { path: name, bytes: content });
                }
            }
        }
        Ok(())
    }

    fn pass_over_link(&mut self, path: &FilePath) {
        if self.wanted.takes(Role::of(path)) {
            self.links.push(path.clone());
        }
    }
}

/// A part was attached on purpose, so one with a name that says nothing is judged by its bytes.
fn has_gcov_magic(content: &[u8], name: &FilePath) -> bool {
    Role::of(name) == Role::Other
        && matches!(content, [b'g', b'c', ..] | [_, _, b'c', b'g', ..])
        && content.contains(&0)
}
