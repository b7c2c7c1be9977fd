//! The bytes of an export: a journal's records as one stream, whichever kind of journal holds them.

use std::io::{self, Read, Write};

use arcsum_api::{BuildName, Code, Problem};
use bytes::Buf;

use super::record::{FORMAT_VERSION, RawRecord};
use crate::error::{Error, Result, refused, too_new};

const MAGIC: &[u8; 8] = b"ARCSUMX\n";

pub(crate) struct ExportHeader {
    pub(crate) records: u64,
    pub(crate) build: BuildName,
}

pub(crate) struct ExportWriter<W> {
    output: W,
    running: crc32fast::Hasher,
}

pub(crate) fn not_received(error: io::Error) -> Error {
    refused(Code::Failed, format!("the export was not received in full: {error}"), "export again")
}

impl<W: Write> ExportWriter<W> {
    pub(crate) fn begin(mut output: W, build: &BuildName, records: u64) -> Result<Self> {
        output
            .write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat())
            .map_err(not_received)?;
        let mut writer = Self { output, running: crc32fast::Hasher::new() };
        writer
            .part(&[&records.to_le_bytes(), build.as_str().as_bytes()].concat())
            .map_err(not_received)?;
        Ok(writer)
    }

    pub(crate) fn record(&mut self, record: &RawRecord) -> Result<()> {
        self.part(&record.meta).and_then(|()| self.part(&record.payload)).map_err(not_received)
    }

    pub(crate) fn output(&mut self) -> &mut W {
        &mut self.output
    }

    /// A length, the bytes, and a checksum that runs on from the part before, so that a part in the
    /// wrong place fails as a damaged one does.
    fn part(&mut self, part: &[u8]) -> io::Result<()> {
        self.running.update(part);
        self.output
            .write_all(&u32::try_from(part.len()).map_err(io::Error::other)?.to_le_bytes())?;
        self.output.write_all(part)?;
        self.output.write_all(&self.running.clone().finalize().to_le_bytes())
    }
}

pub(crate) fn bad_export(cause: impl std::fmt::Display) -> Error {
    refused(
        Code::BadArchive,
        format!("the export cannot be imported: {cause}"),
        "nothing was imported; give the whole, unchanged output of `arcsum export`",
    )
}

pub(crate) struct ExportReader<R> {
    input: R,
    running: crc32fast::Hasher,
    largest_part: u64,
}

impl<R: Read> ExportReader<R> {
    pub(crate) fn new(input: R, largest_part: u64) -> Self {
        Self { input, running: crc32fast::Hasher::new(), largest_part }
    }

    /// Reads all that follows the header.
    pub(crate) fn records(
        &mut self,
        count: u64,
        mut visit: impl FnMut(RawRecord) -> Result<()>,
    ) -> Result<()> {
        for _ in 0..count {
            visit(RawRecord { meta: self.part()?.into(), payload: self.part()?.into() })?;
        }
        if count == 0 || self.bytes(1).is_ok() {
            return Err(bad_export("it does not end after its last record"));
        }
        Ok(())
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.input.by_ref().take(length).read_to_end(&mut bytes);
        match read
            .map_err(|error| error.downcast::<Problem>().map_or_else(bad_export, Error::from))?
            as u64
        {
            read if read == length => Ok(bytes),
            _ => Err(bad_export("it is cut short")),
        }
    }

    fn word(&mut self) -> Result<u32> {
        Ok(self.bytes(4)?.as_slice().get_u32_le())
    }

    fn part(&mut self) -> Result<Vec<u8>> {
        let length = self.word()?.into();
        if length > self.largest_part {
            return Err(Problem::over_limit(
                "a record's size in bytes",
                self.largest_part,
                "max-unpacked",
            )
            .into());
        }
        let part = self.bytes(length)?;
        self.running.update(&part);
        if self.word()? == self.running.clone().finalize() {
            Ok(part)
        } else {
            Err(bad_export("a checksum fails"))
        }
    }

    pub(crate) fn header(&mut self) -> Result<ExportHeader> {
        if self.bytes(MAGIC.len() as u64)? != MAGIC {
            return Err(bad_export("it does not start as an export does"));
        }
        let version = self.word()?;
        if version > FORMAT_VERSION {
            let Problem { detail, hint, .. } =
                too_new("the export", version, FORMAT_VERSION).into();
            return Err(refused(Code::BadArchive, detail, hint));
        }
        let header = self.part()?;
        let (records, name) =
            header.split_first_chunk().ok_or_else(|| bad_export("its header is too short"))?;
        Ok(ExportHeader {
            records: u64::from_le_bytes(*records),
            build: String::from_utf8_lossy(name).parse().map_err(bad_export)?,
        })
    }
}
