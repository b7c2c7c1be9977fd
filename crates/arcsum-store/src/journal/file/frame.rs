//! The bytes of a journal file: a header, then frames. Numbers are little-endian.

use std::io;

use bytes::{Buf, BufMut, Bytes};

use super::disk::DiskFile;
use crate::error::{Result, damaged, io_failure, too_new};
use crate::journal::{JournalId, Parts};
use crate::schema::{FORMAT_VERSION, RawRecord};

const FILE_MAGIC: &[u8; 8] = b"ARCSUMJ\n";
pub(super) const FRAME_MAGIC: &[u8; 4] = b"arcR";
pub(super) const HEADER_BYTES: u64 = 32;
pub(super) const FRAME_BYTES: u64 = 40;

pub(super) fn file_header(id: JournalId) -> Vec<u8> {
    let mut bytes = [&FILE_MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &id.0].concat();
    bytes.put_u32_le(crc32fast::hash(&bytes));
    bytes
}

pub(super) fn read_file_header(file: &dyn DiskFile, name: &str) -> Result<JournalId> {
    let mut bytes = [0; HEADER_BYTES as usize];
    let bad_header = || damaged(format!("{name} does not start with a journal's header"));
    read_at(file, 0, &mut bytes)?.ok_or_else(bad_header)?;
    let mut fields = &bytes[8..];
    let (version, id) = (fields.get_u32_le(), JournalId(fields.get_u128_le().to_le_bytes()));
    let expected = file_header(id);
    // A checksum that fits our own version shows a damaged version word, not a newer file.
    if bytes.starts_with(FILE_MAGIC) && version > FORMAT_VERSION && bytes[28..] != expected[28..] {
        return Err(too_new(format!("the journal {name}"), version, FORMAT_VERSION));
    }
    if bytes[..] == expected { Ok(id) } else { Err(bad_header()) }
}

/// `None` if the file ends first.
pub(super) fn read_at(file: &dyn DiskFile, offset: u64, buffer: &mut [u8]) -> Result<Option<()>> {
    match file.read(offset, buffer) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        other => other.map(Some).map_err(io_failure),
    }
}

/// The header of a record. One at position 0 is a seal, which has no record and only states `synced`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub(super) offset: u64,
    pub(super) position: u64,
    /// The file was known to be durable up to here when the frame was written.
    pub(super) synced: u64,
    lengths: [u32; 2],
    checksums: [u32; 2],
}

/// Covers the journal and the offset too, so that a frame is valid in one place only.
fn checksum(id: JournalId, offset: u64, fields: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [&id.0, &offset.to_le_bytes()[..], fields].iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

impl Frame {
    pub(super) fn seal(offset: u64) -> Self {
        Self { offset, position: 0, synced: offset, lengths: [0; 2], checksums: [0; 2] }
    }

    pub(super) fn of(
        record: &RawRecord,
        offset: u64,
        position: u64,
        synced: u64,
    ) -> io::Result<Self> {
        let length = |part: &Bytes| u32::try_from(part.len()).map_err(io::Error::other);
        let checksums = [&record.meta, &record.payload].map(|part| crc32fast::hash(part));
        Ok(Self {
            offset,
            position,
            synced,
            lengths: [length(&record.meta)?, length(&record.payload)?],
            checksums,
        })
    }

    pub(super) fn is_seal(self) -> bool {
        self.position == 0
    }

    pub(super) fn end(self) -> u64 {
        self.offset + FRAME_BYTES + u64::from(self.lengths[0]) + u64::from(self.lengths[1])
    }

    pub(super) fn write(self, id: JournalId, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_slice(FRAME_MAGIC);
        out.put_u64_le(self.position);
        out.put_u64_le(self.synced);
        self.lengths.iter().chain(&self.checksums).for_each(|&word| out.put_u32_le(word));
        out.put_u32_le(checksum(id, self.offset, &out[start..]));
    }

    pub(super) fn parse(id: JournalId, offset: u64, bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.get(..FRAME_BYTES as usize)?.strip_prefix(FRAME_MAGIC)?;
        let frame = Self {
            offset,
            position: fields.get_u64_le(),
            synced: fields.get_u64_le(),
            lengths: [fields.get_u32_le(), fields.get_u32_le()],
            checksums: [fields.get_u32_le(), fields.get_u32_le()],
        };
        (fields.get_u32_le() == checksum(id, offset, &bytes[..FRAME_BYTES as usize - 4]))
            .then_some(frame)
    }

    /// `None` if there is no valid frame at `offset`.
    pub(super) fn read(file: &dyn DiskFile, id: JournalId, offset: u64) -> Result<Option<Self>> {
        let mut bytes = [0; FRAME_BYTES as usize];
        Ok(read_at(file, offset, &mut bytes)?.and_then(|()| Self::parse(id, offset, &bytes)))
    }

    /// `None` if the record is cut short or fails its checksums.
    pub(super) fn record(self, file: &dyn DiskFile, parts: Parts) -> Result<Option<RawRecord>> {
        let [meta_length, payload_length] = self.lengths.map(|length| length as usize);
        let mut bytes = vec![0; meta_length + if parts == Parts::All { payload_length } else { 0 }];
        let whole = read_at(file, self.offset + FRAME_BYTES, &mut bytes)?.is_some();
        let mut payload = Bytes::from(bytes);
        let meta = payload.split_to(meta_length);
        let intact = whole
            && crc32fast::hash(&meta) == self.checksums[0]
            && (parts == Parts::Meta || crc32fast::hash(&payload) == self.checksums[1]);
        Ok(intact.then_some(RawRecord { meta, payload }))
    }
}
