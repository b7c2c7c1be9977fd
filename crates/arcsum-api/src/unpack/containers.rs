//! tar, zip and `multipart/form-data`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{Cursor, Read};

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use rawzip::CompressionMethod;
use tar::EntryType;

use super::sniff::{Packing, TAR_BLOCK, has_gcov_magic};
use super::{Result, Role, Unpacker, bad_archive};
use crate::{Code, File, FilePath, Problem, Warning};

/// The file's true name, if the entry is one of pax's sparse ones, whose content is not the file's.
fn pax_sparse_name(entry: &mut tar::Entry<'_, impl Read>) -> Option<FilePath> {
    let (mut name, mut is_sparse) = (FilePath::new(entry.path_bytes()), false);
    // Asked of a global header, this would read the entry's content.
    if !entry.header().entry_type().is_file() {
        return None;
    }
    for extension in entry.pax_extensions().ok()??.flatten() {
        is_sparse |= extension.key_bytes().starts_with(b"GNU.sparse.");
        if extension.key_bytes() == b"GNU.sparse.name" {
            name = FilePath::new(extension.value_bytes());
        }
    }
    is_sparse.then_some(name)
}

/// Where a zip starts, going by the size and offset of its directory, which its end record gives.
fn start_of_zip(bytes: &[u8], end_record: u64) -> Option<usize> {
    let end_record = usize::try_from(end_record).ok()?;
    let mut fields = bytes.get(end_record + 12..end_record + 20)?;
    let (size, offset) = (fields.get_u32_le() as usize, fields.get_u32_le() as usize);
    let start = end_record.checked_sub(size)?.checked_sub(offset)?;
    bytes[start..].starts_with(b"PK\x03\x04").then_some(start)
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
            let mut entry = entry.map_err(damaged)?;
            let path = FilePath::new(entry.path_bytes());
            if let Some(name) = pax_sparse_name(&mut entry)
                && self.wanted.takes(Role::of(&name))
            {
                return Err(Problem::new(
                    Code::BadArchive,
                    format!(
                        "the tar archive holds {name} as a pax sparse entry, which is not read"
                    ),
                    "make the archive without --sparse, or with bsdtar's --no-read-sparse",
                ));
            }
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
                EntryType::Fifo | EntryType::Char | EntryType::Block => {
                    if self.wanted.takes(Role::of(&path)) {
                        self.found.warnings.push(Warning::not_a_file(&path));
                    }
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
        match end.checked_next_multiple_of(TAR_BLOCK).and_then(|end| bytes.get(end..)) {
            Some(rest) if rest.len() >= TAR_BLOCK => Ok(()),
            _ => Err(cut_short(&last)),
        }
    }

    /// As in a tar, every entry counts: those of one name, and those of archives joined with `cat`.
    pub(super) fn read_zip(&mut self, mut bytes: &[u8]) -> Result<()> {
        let mut archives = Vec::new();
        while !bytes.is_empty() {
            let first_file = self.found.files.len();
            bytes = &bytes[..self.read_last_zip(bytes)?];
            archives.push(self.found.files.split_off(first_file));
        }
        self.found.files.extend(archives.into_iter().rev().flatten());
        Ok(())
    }

    /// A zip is read from its end. Returns where it starts.
    fn read_last_zip(&mut self, bytes: &[u8]) -> Result<usize> {
        let damaged = |error| bad_archive("zip archive", error);
        let archive = rawzip::ZipArchive::from_slice(bytes).map_err(damaged)?;
        // Behind a zip of the same size, this one's offsets would lead into that one.
        if let Some(start @ 1..) = start_of_zip(bytes, archive.eocd_offset()) {
            return self.read_last_zip(&bytes[start..]).map(|within| start + within);
        }
        if archive.end_offset() < bytes.len() as u64
            && bytes[archive.end_offset() as usize..].starts_with(b"PK")
        {
            return Err(bad_archive("zip archive", "another follows it that is cut short"));
        }
        let (mut start, mut entries) = (archive.directory_offset(), 0);
        for entry in archive.entries() {
            let entry = entry.map_err(damaged)?;
            let path = FilePath::new(entry.file_path().as_bytes());
            self.count_entry(&path)?;
            start = start.min(entry.local_header_offset());
            entries += 1;
            if entry.mode().is_symlink() {
                self.pass_over_link(&path);
            } else if !entry.is_dir() && self.destination(&path).is_some() {
                let stored = archive.get_entry(entry.wayfinder()).map_err(damaged)?;
                let content: Box<dyn Read> = match entry.compression_method() {
                    _ if entry.flags().is_encrypted() => {
                        return Err(bad_archive("zip archive", format!("{path} is encrypted")));
                    }
                    CompressionMethod::STORE => Box::new(stored.data()),
                    CompressionMethod::DEFLATE => {
                        Box::new(flate2::bufread::DeflateDecoder::new(stored.data()))
                    }
                    other => {
                        let cause = format!("{path} is compressed with {other}, not deflate");
                        return Err(bad_archive("zip archive", cause));
                    }
                };
                let checked = stored.verifying_reader(content);
                let bytes =
                    self.read_exactly(entry.uncompressed_size_hint(), checked, "zip archive")?;
                if let Some(files) = self.destination(&path) {
                    files.push(File { path, bytes });
                }
            }
        }
        if entries < archive.entries_hint() || start >= bytes.len() as u64 {
            return Err(bad_archive("zip archive", "its list of entries is damaged"));
        }
        Ok(start as usize)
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
            let is_packed = !matches!(Packing::of(&content), None | Some(Packing::Form { .. }));
            let is_text = !content.contains(&0);
            if !has_file_name && is_text && !is_packed {
                let detail = format!(
                    "the form field {name} is not a file; parameters go in the URL's query"
                );
                return Err(Problem::bad_request(detail));
            }
            // A part was attached on purpose, so one whose name says nothing is judged by its bytes.
            let is_gcov_file = Role::of(&name) == Role::Other
                && !name.is_compiler_probe()
                && has_gcov_magic(&content);
            if is_packed || !has_file_name || is_gcov_file {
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
