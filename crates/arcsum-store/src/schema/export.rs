//! The bytes of an export: a journal's records as one stream, whichever kind of journal holds them.

use std::io::Read;

use arcsum_api::{BuildName, Code, Problem};
use bytes::{Buf, BufMut};

use super::record::{FORMAT_VERSION, RawRecord};
use crate::error::{Error, Result, refused, too_new, unavailable};

const MAGIC: &[u8; 8] = b"ARCSUMX\n";

pub(crate) struct ExportHeader {
    pub(crate) records: u64,
    pub(crate) build: BuildName,
}

pub(crate) struct ExportWriter {
    /// What has been written and not yet taken out.
    pub(crate) output: Vec<u8>,
    running: crc32fast::Hasher,
}

impl ExportWriter {
    pub(crate) fn begin(build: &BuildName, records: u64) -> Result<Self> {
        let output = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        let mut writer = Self { output, running: crc32fast::Hasher::new() };
        writer.part(&[&records.to_le_bytes(), build.as_str().as_bytes()].concat())?;
        Ok(writer)
    }

    pub(crate) fn record(&mut self, record: &RawRecord) -> Result<()> {
        self.part(&record.meta).and_then(|()| self.part(&record.payload))
    }

    /// A length, the bytes, and a checksum that runs on from the part before, so that a part in the
    /// wrong place fails as a damaged one does.
    fn part(&mut self, part: &[u8]) -> Result<()> {
        self.running.update(part);
        self.output.put_u32_le(part.len().try_into().map_err(unavailable)?);
        self.output.put_slice(part);
        self.output.put_u32_le(self.running.clone().finalize());
        Ok(())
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

    /// Visits the records that follow the header, and fails unless the input ends after them.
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
        read.map_err(|error| error.downcast::<Problem>().map_or_else(bad_export, Error::from))?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(bad_export("it is cut short")) }
    }

    fn word(&mut self) -> Result<u32> {
        Ok(self.bytes(4)?.as_slice().get_u32_le())
    }

    fn part(&mut self) -> Result<Vec<u8>> {
        let length = self.word()?.into();
        if length > self.largest_part {
            let what = "a record's size in bytes";
            return Err(Problem::over_limit(what, self.largest_part, "max-unpacked").into());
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
