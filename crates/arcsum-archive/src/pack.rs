//! Writes archives. The same files always give the same bytes.

use std::ffi::OsStr;
use std::io::{self, Cursor, Write};
use std::os::unix::ffi::OsStrExt;

use arcsum_model::{File, FilePath, Problem, failed};
use bytes::Bytes;

use crate::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArchiveFormat {
    Tar,
    TarGz,
    TarZst,
    Zip,
}

impl ArchiveFormat {
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "tar" => Some(Self::Tar),
            "tar.gz" => Some(Self::TarGz),
            "tar.zst" => Some(Self::TarZst),
            "zip" => Some(Self::Zip),
            _ => None,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Tar => "application/x-tar",
            Self::TarGz => "application/gzip",
            Self::TarZst => "application/zstd",
            Self::Zip => "application/zip",
        }
    }
}

/// The paths must be relative, without `..`.
pub fn pack(files: &[File], format: ArchiveFormat) -> io::Result<Vec<u8>> {
    match format {
        ArchiveFormat::Tar => tar(files),
        ArchiveFormat::TarGz => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(&tar(files)?)?;
            encoder.finish()
        }
        ArchiveFormat::TarZst => {
            let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
            compressor.include_checksum(true)?;
            compressor.compress(&tar(files)?)
        }
        ArchiveFormat::Zip => zip(files),
    }
}

/// The name under which a file is sent. It is only a hint, so what tar refuses can be left out.
pub fn sent_name(path: &FilePath) -> FilePath {
    let names = path.as_bytes().split(|&byte| byte == b'/');
    let names: Vec<_> = names.filter(|name| !matches!(*name, b"" | b"." | b"..")).collect();
    // The server would pass over a file that was named on purpose but has another extension.
    let extension = if Role::of(path) == Role::Data { "" } else { ".gcda" };
    FilePath::new([&names.join(&b'/'), extension.as_bytes()].concat())
}

/// Data files under their [`sent_name`], as a tar.zst.
pub fn pack_data(files: &[File]) -> Result<Bytes, Problem> {
    let renamed = files.iter().map(|file| File { path: sent_name(&file.path), ..file.clone() });
    let packed = pack(&renamed.collect::<Vec<_>>(), ArchiveFormat::TarZst);
    packed.map(Bytes::from).map_err(failed("pack the files"))
}

fn tar(files: &[File]) -> io::Result<Vec<u8>> {
    let size = files.iter().map(|file| file.bytes.len() + 1024).sum::<usize>() + 1024;
    let mut builder = tar::Builder::new(Vec::with_capacity(size));
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        // GNU tar warns of a time of 0.
        header.set_mtime(946_684_800);
        builder.append_data(
            &mut header,
            OsStr::from_bytes(file.path.as_bytes()),
            &file.bytes[..],
        )?;
    }
    builder.into_inner()
}

fn zip(files: &[File]) -> io::Result<Vec<u8>> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::DEFAULT.unix_permissions(0o644);
    for file in files {
        writer.start_file_with_options(options.name(file.path.as_bytes()))?;
        writer.write_all(&file.bytes)?;
    }
    Ok(writer.finish()?.into_inner())
}
