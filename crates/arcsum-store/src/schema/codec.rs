//! bincode and zstd, set up the one way that stored data uses them.

use std::cell::RefCell;
use std::io::Write;

use bincode::Options;
use serde::{Deserialize, Serialize};
use zstd::zstd_safe::{CCtx, DCtx};

use crate::error::{Result, damaged, unavailable};

thread_local! {
    /// Setting a context up costs more than using it on a small upload.
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

/// A version byte, then the value.
pub(crate) fn encode(version: u8, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![version];
    bincode::options().serialize_into(&mut bytes, value).map_err(unavailable)?;
    Ok(bytes)
}

/// Decodes from a slice only, where a bogus length is an error instead of an allocation.
pub(crate) fn decode<'a, T: Deserialize<'a>>(version: u8, bytes: &'a [u8]) -> Result<T> {
    let value =
        bytes.strip_prefix(&[version]).ok_or_else(|| damaged("a value has an unknown version"))?;
    let options = bincode::options().with_limit(value.len() as u64);
    options
        .deserialize(value)
        .map_err(|error| damaged(format!("a value cannot be decoded ({error})")))
}

/// Compresses the parts end to end, without a joined copy of what may be a very large upload.
pub(crate) fn compress(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut encoder =
        zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL).map_err(unavailable)?;
    encoder
        .set_pledged_src_size(Some(parts.iter().map(|part| part.len() as u64).sum()))
        .map_err(unavailable)?;
    parts
        .iter()
        .try_for_each(|part| encoder.write_all(part))
        .and_then(|()| encoder.finish())
        .map_err(unavailable)
}

/// Compresses at the fastest level, for work that a client is waiting for.
pub(crate) fn compress_quickly(content: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(zstd::zstd_safe::compress_bound(content.len()));
    let result = COMPRESSOR.with_borrow_mut(|context| context.compress(&mut packed, content, 1));
    result.map_err(|code| unavailable(zstd::zstd_safe::get_error_name(code)))?;
    packed.shrink_to_fit();
    Ok(packed)
}

pub(crate) fn decompress(packed: &[u8], length: u64) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    content
        .try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))
        .map_err(unavailable)?;
    match DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut content, packed)) {
        Ok(found) if found as u64 == length => Ok(content),
        _ => Err(damaged("a payload cannot be decompressed")),
    }
}

/// Decompresses a frame that states its own length, as those of [`compress`] do.
pub(crate) fn decompress_whole(packed: &[u8]) -> Result<Vec<u8>> {
    decompress(packed, stated_length(packed).ok_or_else(|| damaged("a payload has no length"))?)
}

pub(super) fn stated_length(packed: &[u8]) -> Option<u64> {
    zstd::zstd_safe::get_frame_content_size(packed).ok().flatten()
}

/// The first 128 bits, which are all that is stored of a hash.
pub(crate) fn short_hash(hash: blake3::Hash) -> [u8; 16] {
    std::array::from_fn(|index| hash.as_bytes()[index])
}
