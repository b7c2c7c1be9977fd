//! A table of records that are sorted by key, and compressed in pages.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use arcsum_model::Problem;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use zstd::bulk::{Compressor, Decompressor};

use super::stored::{Page, PageHead, decode, encode};
use super::{bad_bundle, damaged};

/// A page ends with the record that takes it past so many bytes.
const PAGE_BYTES: usize = 48 << 10;

/// Writes frames, each with a checksum.
pub(super) struct Packer(Compressor<'static>);

impl Packer {
    pub(super) fn new(level: i32) -> io::Result<Self> {
        let mut compressor = Compressor::new(level)?;
        compressor.include_checksum(true)?;
        Ok(Self(compressor))
    }

    pub(super) fn pack(&mut self, value: &impl Serialize) -> io::Result<Vec<u8>> {
        self.0.compress(&encode(value)?)
    }

    /// Appends the pages of `records`, which are sorted, to `output`.
    pub(super) fn pack_table(
        &mut self,
        records: impl Iterator<Item = (Vec<u8>, impl Serialize)>,
        output: &mut Vec<u8>,
    ) -> io::Result<Vec<PageHead>> {
        let (mut heads, mut key_before) = (Vec::new(), ByteBuf::new());
        let mut records = records.peekable();
        while let Some((first_key, _)) = records.peek() {
            // C++ symbols are long, and every reader reads all the heads.
            let shared = first_key.iter().zip(&key_before[..]).take_while(|(a, b)| a == b).count();
            let lowest_key = first_key.get(..=shared).unwrap_or(first_key).to_vec().into();
            let (mut page, mut bytes) = (Page::default(), 0);
            while let Some((key, record)) = records.next_if(|_| bytes < PAGE_BYTES) {
                let value = encode(&record)?;
                bytes += key.len() + value.len();
                page.keys.push(key.into());
                page.values.push(value.into());
            }
            let packed = self.pack(&page)?;
            let length = packed.len().try_into().map_err(io::Error::other)?;
            heads.push(PageHead { lowest_key, records: page.keys.len() as u32, length });
            output.extend(packed);
            key_before = page.keys.pop().unwrap_or_default();
        }
        Ok(heads)
    }
}

/// Reads the frames that a [`Packer`] wrote.
pub(super) struct Unpacker<R> {
    pub(super) input: R,
    decompressor: Decompressor<'static>,
}

impl<R: Read + Seek> Unpacker<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, decompressor: Decompressor::default() }
    }

    pub(super) fn bytes_at(&mut self, offset: u64, length: u32) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        self.input.seek(SeekFrom::Start(offset)).map_err(bad_bundle)?;
        self.input.by_ref().take(length.into()).read_to_end(&mut bytes).map_err(bad_bundle)?;
        if bytes.len() == length as usize { Ok(bytes) } else { Err(bad_bundle("it is cut short")) }
    }

    pub(super) fn unpack<T: DeserializeOwned>(
        &mut self,
        offset: u64,
        length: u32,
    ) -> Result<T, Problem> {
        let packed = self.bytes_at(offset, length)?;
        let mut read = || {
            let stated = zstd::zstd_safe::get_frame_content_size(&packed).ok()??;
            let mut content = Vec::new();
            content.try_reserve_exact(stated.try_into().ok()?).ok()?;
            self.decompressor.decompress_to_buffer(&packed, &mut content).ok()?;
            decode(&content)
        };
        read().ok_or_else(damaged)
    }
}

pub(super) struct Record<T> {
    pub(super) key: Vec<u8>,
    pub(super) value: T,
}

struct PagePlace {
    head: PageHead,
    offset: u64,
    first_record: u64,
    page: Option<Page>,
}

/// It keeps the pages and records that it has read.
pub(super) struct Table<T> {
    places: Vec<PagePlace>,
    records: HashMap<u32, Arc<Record<T>>>,
    pub(super) length: u64,
    /// The offset of the byte after its last page.
    pub(super) end: u64,
}

impl<T: DeserializeOwned> Table<T> {
    pub(super) fn new(heads: Vec<PageHead>, start: u64) -> Self {
        let mut table = Self { places: Vec::new(), records: HashMap::new(), length: 0, end: start };
        for head in heads {
            let (offset, first_record) = (table.end, table.length);
            table.end += u64::from(head.length);
            table.length += u64::from(head.records);
            table.places.push(PagePlace { head, offset, first_record, page: None });
        }
        table
    }

    /// The number of the first record whose key does not sort before `key`.
    pub(super) fn first_from(
        &mut self,
        key: &[u8],
        from: &mut Unpacker<impl Read + Seek>,
    ) -> Result<u32, Problem> {
        let after = self.places.partition_point(|place| place.head.lowest_key[..] <= *key);
        let Some(place) = self.places[..after].last_mut() else { return Ok(0) };
        let index = place.read(from)?.keys.partition_point(|other| other[..] < *key);
        (place.first_record + index as u64).try_into().map_err(|_| damaged())
    }

    /// The last page that starts at or before that record, and the record's place in it.
    fn locate(
        &mut self,
        number: u32,
        from: &mut Unpacker<impl Read + Seek>,
    ) -> Result<Option<(&mut Page, usize)>, Problem> {
        let after = self.places.partition_point(|place| place.first_record <= number.into());
        let Some(place) = self.places[..after].last_mut() else { return Ok(None) };
        let index = (u64::from(number) - place.first_record) as usize;
        Ok(Some((place.read(from)?, index)))
    }

    /// `None` after the last record.
    pub(super) fn key(
        &mut self,
        number: u32,
        from: &mut Unpacker<impl Read + Seek>,
    ) -> Result<Option<&[u8]>, Problem> {
        let Some((page, index)) = self.locate(number, from)? else { return Ok(None) };
        Ok(page.keys.get(index).map(|key| &key[..]))
    }

    pub(super) fn get(
        &mut self,
        number: u32,
        from: &mut Unpacker<impl Read + Seek>,
    ) -> Result<Arc<Record<T>>, Problem> {
        if let Some(record) = self.records.get(&number) {
            return Ok(record.clone());
        }
        let (page, index) = self.locate(number, from)?.ok_or_else(damaged)?;
        let (key, value) =
            page.keys.get(index).zip(page.values.get_mut(index)).ok_or_else(damaged)?;
        let value = decode(&std::mem::take(value)).ok_or_else(damaged)?;
        let record = Arc::new(Record { key: key.to_vec(), value });
        self.records.insert(number, record.clone());
        Ok(record)
    }
}

impl PagePlace {
    fn read(&mut self, from: &mut Unpacker<impl Read + Seek>) -> Result<&mut Page, Problem> {
        let page = match self.page.take() {
            Some(page) => page,
            None => from.unpack(self.offset, self.head.length)?,
        };
        Ok(self.page.insert(page))
    }
}
