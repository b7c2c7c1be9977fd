use std::io::Read;

use arcsum_model::{File, FilePath};
use bytes::Buf;
use rawzip::CompressionMethod;

use crate::allowance::Allowance;
use crate::error::{Result, bad_archive};
use crate::sorter::Sorter;

/// Where a zip starts, going by the size and offset of its directory, which its end record gives.
fn start_of_zip(bytes: &[u8], end_record: u64) -> Option<usize> {
    let end_record = usize::try_from(end_record).ok()?;
    let mut fields = bytes.get(end_record + 12..end_record + 20)?;
    let (size, offset) = (fields.get_u32_le() as usize, fields.get_u32_le() as usize);
    let start = end_record.checked_sub(size)?.checked_sub(offset)?;
    bytes[start..].starts_with(b"PK\x03\x04").then_some(start)
}

/// As in a tar, every entry counts: those of one name, and those of archives joined with `cat`.
pub(crate) fn read_zip(
    mut bytes: &[u8],
    sorter: &mut Sorter,
    allowance: &mut Allowance<'_>,
) -> Result<()> {
    let mut archives = Vec::new();
    while !bytes.is_empty() {
        let first_file = sorter.found.files.len();
        bytes = &bytes[..read_last_zip(bytes, sorter, allowance)?];
        archives.push(sorter.found.files.split_off(first_file));
    }
    sorter.found.files.extend(archives.into_iter().rev().flatten());
    Ok(())
}

/// A zip is read from its end. Returns where it starts.
fn read_last_zip(
    bytes: &[u8],
    sorter: &mut Sorter,
    allowance: &mut Allowance<'_>,
) -> Result<usize> {
    let damaged = |error| bad_archive("zip archive", error);
    let archive = rawzip::ZipArchive::from_slice(bytes).map_err(damaged)?;
    // Behind a zip of the same size, this one's offsets would lead into that one.
    if let Some(start @ 1..) = start_of_zip(bytes, archive.eocd_offset()) {
        return read_last_zip(&bytes[start..], sorter, allowance).map(|within| start + within);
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
        allowance.count_entry(&path)?;
        start = start.min(entry.local_header_offset());
        entries += 1;
        if entry.mode().is_symlink() {
            sorter.pass_over_link(&path);
        } else if !entry.is_dir() && sorter.destination(&path).is_some() {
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
                allowance.read_exactly(entry.uncompressed_size_hint(), checked, "zip archive")?;
            sorter.keep_if_wanted(File { path, bytes });
        }
    }
    if entries < archive.entries_hint() || start >= bytes.len() as u64 {
        return Err(bad_archive("zip archive", "its list of entries is damaged"));
    }
    Ok(start as usize)
}
