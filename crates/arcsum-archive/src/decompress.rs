//! Decompression that cannot be made to hold more than the limit.

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::{GzDecoder, ZlibDecoder};
use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::allowance::Allowance;
use crate::error::{Result, bad_archive, out_of_memory};
use crate::sniff::Compression;

/// Content up to this size is kept as it is read. Larger content is first only measured, so that a
/// bomb costs no memory.
const TRUSTED_BYTES: u64 = 4 << 20;

thread_local! {
    /// Setting a context up costs more than decompressing a small upload.
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Whether nothing is left but the zeros with which bsdtar fills its last block.
fn is_padding(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// The members of a gzip file, one after another, up to any padding.
struct GzipMembers<'a>(GzDecoder<&'a [u8]>);

impl Read for GzipMembers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.0.read(buffer)?;
            let rest = *self.0.get_ref();
            if read > 0 || buffer.is_empty() || is_padding(rest) {
                return Ok(read);
            }
            self.0 = GzDecoder::new(rest);
        }
    }
}

/// The frames of a zstd file.
pub(crate) struct ZstdFrames<'a> {
    /// Without any padding.
    pub(crate) bytes: &'a [u8],
    /// The largest window that streaming them needs, as a power of two.
    window_log: u32,
}

impl<'a> ZstdFrames<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        let (mut rest, mut needed) = (bytes, 0);
        while !is_padding(rest) {
            needed = needed.max(window_log(rest));
            // A damaged frame is kept, for the decoder to say what is wrong with it.
            let size = zstd::zstd_safe::find_frame_compressed_size(rest).ok();
            rest = size.and_then(|size| rest.get(size..)).unwrap_or_default();
        }
        // From 2 MiB up to the 128 MiB of `zstd --long`.
        Self { bytes: &bytes[..bytes.len() - rest.len()], window_log: needed.clamp(21, 27) }
    }
}

/// The window of the frame that `bytes` start with.
fn window_log(bytes: &[u8]) -> u32 {
    match *bytes {
        [0x28, _, _, _, flags, window, ..] if flags & 0x20 == 0 => {
            10 + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        // A frame in one segment has its whole content as its window.
        [0x28, ..] => {
            let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
            size.unwrap_or(1).max(1).ilog2() + 1
        }
        _ => 0,
    }
}

fn reader(compression: Compression, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
    Ok(match compression {
        Compression::Gzip => Box::new(GzipMembers(GzDecoder::new(bytes))),
        Compression::Zlib => Box::new(ZlibDecoder::new(bytes)),
        Compression::Zstd => {
            let frames = ZstdFrames::of(bytes);
            let mut decoder = zstd::Decoder::with_buffer(frames.bytes)?;
            decoder.window_log_max(frames.window_log)?;
            Box::new(decoder)
        }
    })
}

/// The usual upload, in one pass and with no window buffer. `None` leaves it to the general way.
fn small_zstd(bytes: &[u8]) -> Option<Vec<u8>> {
    let bound = zstd::zstd_safe::decompress_bound(bytes).ok()?;
    let mut content =
        Vec::with_capacity(Some(bound).filter(|&bound| bound <= TRUSTED_BYTES)? as usize);
    ZSTD.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok()?;
        context.decompress(&mut content, bytes).ok()
    })?;
    content.shrink_to_fit();
    Some(content)
}

pub(crate) fn decompress(
    compression: Compression,
    bytes: &[u8],
    allowance: &mut Allowance<'_>,
) -> Result<Bytes> {
    if compression == Compression::Zstd
        && let Some(content) = small_zstd(bytes)
    {
        allowance.charge(content.len() as u64)?;
        return Ok(content.into());
    }
    if compression == Compression::Zstd {
        (allowance.reserve)(1 << ZstdFrames::of(bytes).window_log)?;
    }
    // The zstd crate passes its errors on as text only.
    let is_memory = |error: &io::Error| {
        error.kind() == io::ErrorKind::OutOfMemory
            || error.to_string().starts_with("Allocation error")
    };
    let damaged = |error| {
        if is_memory(&error) { out_of_memory() } else { bad_archive("compressed body", error) }
    };
    // Profiles pack to about a fifth.
    let mut content = Vec::with_capacity(bytes.len().saturating_mul(8).min(TRUSTED_BYTES as usize));
    let mut measured = reader(compression, bytes).map_err(damaged)?;
    let mut size =
        measured.by_ref().take(TRUSTED_BYTES).read_to_end(&mut content).map_err(damaged)? as u64;
    size += io::copy(&mut measured.take(allowance.room().saturating_add(1)), &mut io::sink())
        .map_err(damaged)?;
    if size == content.len() as u64 {
        allowance.charge(size)?;
        content.shrink_to_fit();
        return Ok(content.into());
    }
    allowance.read_exactly(size, reader(compression, bytes).map_err(damaged)?, "compressed body")
}
