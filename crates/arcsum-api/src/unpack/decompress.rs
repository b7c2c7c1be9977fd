//! Decompression that cannot be made to hold more than the limit.

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::Bytes;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::{Result, Unpacker, bad_archive};
use crate::{Code, Problem};

/// Content up to this size is kept as it is read. Larger content is first only measured, so that a
/// bomb costs no memory.
const TRUSTED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zlib,
    Zstd,
}

thread_local! {
    /// Setting a context up costs more than decompressing a small upload.
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

impl Compression {
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, 0x08, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            // A tar whose first name starts with "x^" has the same two bytes.
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] if !super::containers::is_tar(bytes) => {
                Some(Self::Zlib)
            }
            _ => None,
        }
    }

    fn reader(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(bytes)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(bytes)?;
                decoder.window_log_max(window_log(bytes))?;
                Box::new(decoder)
            }
        })
    }
}

/// The size of the window that streaming this zstd needs, as a power of two. The first frame sets
/// it for all, from 2 MiB up to the 128 MiB of `zstd --long`.
fn window_log(bytes: &[u8]) -> u32 {
    let needed = match *bytes {
        [0x28, _, _, _, flags, window, ..] if flags & 0x20 == 0 => {
            10 + u32::from(window >> 3) + u32::from(window & 7 != 0)
        }
        // A frame in one segment has its whole content as its window.
        [0x28, ..] => {
            zstd::zstd_safe::get_frame_content_size(bytes)
                .ok()
                .flatten()
                .unwrap_or(1)
                .max(1)
                .ilog2()
                + 1
        }
        // A skippable frame, as pzstd puts first, says nothing. This covers zstd's levels up to 19.
        _ => 23,
    };
    needed.clamp(21, 27)
}

pub(super) fn unsupported(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz"),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some("bzip2"),
        [b'7', b'z', 0xbc, 0xaf, ..] => Some("7-Zip"),
        _ => None,
    }
}

/// The usual upload, in one pass and with no window buffer. `None` leaves it to the general way.
fn small_zstd(bytes: &[u8]) -> Option<Vec<u8>> {
    let bound = zstd::zstd_safe::get_frame_content_size(bytes).ok()?.unwrap_or(TRUSTED_BYTES / 4);
    let mut content =
        Vec::with_capacity(Some(bound).filter(|&bound| bound <= TRUSTED_BYTES)? as usize);
    ZSTD.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok()?;
        context.decompress(&mut content, bytes).ok()
    })?;
    content.shrink_to_fit();
    Some(content)
}

fn out_of_memory() -> Problem {
    Problem::new(
        Code::Busy,
        "there is not enough memory to unpack the body",
        "try again, or send less at once",
    )
}

impl Unpacker<'_> {
    pub(super) fn decompress(&mut self, compression: Compression, bytes: &[u8]) -> Result<Bytes> {
        if compression == Compression::Zstd
            && let Some(content) = small_zstd(bytes)
        {
            self.charge(content.len() as u64)?;
            return Ok(content.into());
        }
        if compression == Compression::Zstd {
            (self.reserve)(1 << window_log(bytes))?;
        }
        // The zstd crate passes its errors on as text only.
        let is_memory = |error: &io::Error| {
            error.kind() == io::ErrorKind::OutOfMemory
                || error.to_string().starts_with("Allocation error")
        };
        let damaged = |error| {
            if is_memory(&error) { out_of_memory() } else { bad_archive("compressed body", error) }
        };
        let mut content = Vec::new();
        let mut reader = compression.reader(bytes).map_err(damaged)?;
        let mut size =
            reader.by_ref().take(TRUSTED_BYTES).read_to_end(&mut content).map_err(damaged)? as u64;
        size += io::copy(&mut reader.take(self.room().saturating_add(1)), &mut io::sink())
            .map_err(damaged)?;
        if size == content.len() as u64 {
            self.charge(size)?;
            return Ok(content.into());
        }
        self.read_exactly(size, compression.reader(bytes).map_err(damaged)?, "compressed body")
    }

    /// Reads content that is said to be `size` bytes long.
    pub(super) fn read_exactly(
        &mut self,
        size: u64,
        reader: impl Read,
        what: &str,
    ) -> Result<Bytes> {
        self.charge(size)?;
        let mut content = Vec::new();
        content
            .try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX))
            .map_err(|_| out_of_memory())?;
        // Asking for a byte more makes the reader reach its end and check its checksum.
        let read = reader.take(size.saturating_add(1)).read_to_end(&mut content);
        if read.map_err(|error| bad_archive(what, error))? as u64 != size {
            return Err(bad_archive(
                what,
                format!("an entry is not the {size} bytes that it claims"),
            ));
        }
        Ok(content.into())
    }
}
