//! Finds where a journal file ends, and tells a torn tail from corruption.

use super::disk::DiskFile;
use super::frame::{FRAME_BYTES, FRAME_MAGIC, Frame, HEADER_BYTES, read_at};
use crate::error::{Result, damaged, io_failure};
use crate::journal::{Bookmark, JournalId, Parts};

/// One record in this many has its offset stored. The rest are found by stepping from there.
const STRIDE: u64 = 32;

/// A journal this small is read whole at every open, since that costs next to nothing.
const SMALL_BYTES: u64 = 4 << 20;

const CHUNK: u64 = 1 << 20;

/// The durable records of a file.
#[derive(Clone)]
pub(super) struct Extent {
    pub(super) head: u64,
    /// The end of the last frame, which may be a seal.
    pub(super) end: u64,
    pub(super) offsets: Vec<u64>,
}

impl Extent {
    pub(super) fn empty() -> Self {
        Self { head: 0, end: HEADER_BYTES, offsets: Vec::new() }
    }

    pub(super) fn push(&mut self, frame: Frame) {
        if !frame.is_seal() {
            self.offsets.extend(self.head.is_multiple_of(STRIDE).then_some(frame.offset));
            self.head += 1;
        }
        self.end = frame.end();
    }

    /// An offset from which stepping forward reaches `position`.
    pub(super) fn offset_before(&self, position: u64) -> Option<u64> {
        self.offsets
            .get((position.checked_sub(1)? / STRIDE) as usize)
            .copied()
            .filter(|_| position <= self.head)
    }

    /// Trusts a bookmark up to its last offset, if the frame there is the one it expects.
    fn resume(file: &dyn DiskFile, id: JournalId, mut bookmark: Bookmark) -> Result<Option<Self>> {
        let Some(end) = bookmark.offsets.pop() else { return Ok(None) };
        let head = bookmark.offsets.len() as u64 * STRIDE;
        let fits = Frame::read(file, id, end)?.is_some_and(|frame| frame.position == head + 1);
        Ok(fits.then_some(Self { head, end, offsets: bookmark.offsets }))
    }
}

/// Returns the extent of the records, which are durable by then, and whether a seal follows them.
pub(super) fn recover(
    file: &dyn DiskFile,
    id: JournalId,
    name: &str,
    bookmark: Option<Bookmark>,
) -> Result<(Extent, bool)> {
    let size = file.size().map_err(io_failure)?;
    let resumed =
        bookmark.filter(|_| size > SMALL_BYTES).map(|bookmark| Extent::resume(file, id, bookmark));
    let mut extent = resumed.transpose()?.flatten().unwrap_or_else(Extent::empty);
    let (mut sealed, mut known_synced) = (false, extent.end);
    while let Some(frame) = Frame::read(file, id, extent.end)? {
        let is_next = || frame.position == extent.head + 1 && frame.end() <= size;
        if !(frame.is_seal() || (is_next() && frame.record(file, Parts::All)?.is_some())) {
            break;
        }
        extent.push(frame);
        (sealed, known_synced) = (frame.is_seal(), known_synced.max(frame.synced));
    }
    if extent.end < size {
        // A journal is published only after its first record is durable.
        if extent.head == 0 || was_synced_past(file, id, extent.end, size)? {
            let (offset, record) = (extent.end, extent.head + 1);
            return Err(damaged(format!(
                "{name} is corrupt at offset {offset}, where record {record} should be"
            )));
        }
        tracing::warn!(
            journal = name,
            offset = extent.end,
            bytes = size - extent.end,
            "cutting off a torn tail"
        );
        file.truncate(extent.end).map_err(io_failure)?;
    }
    // A killed daemon's last records may be only in the page cache, and are about to be relied on.
    // If a sync of them once failed, the kernel will not try again unless they are written anew.
    extent.end -= if sealed { FRAME_BYTES } else { 0 };
    for start in (known_synced..extent.end).step_by(CHUNK as usize) {
        let mut bytes = vec![0; (extent.end - start).min(CHUNK) as usize];
        file.read(start, &mut bytes)
            .and_then(|()| file.write(start, &bytes))
            .map_err(io_failure)?;
    }
    file.sync().map_err(io_failure)?;
    Ok((extent, sealed))
}

/// Whether some later frame says that the bytes at `damage` had been durable.
fn was_synced_past(file: &dyn DiskFile, id: JournalId, damage: u64, size: u64) -> Result<bool> {
    for start in (damage..size).step_by(CHUNK as usize) {
        let mut bytes = vec![0; (size - start).min(CHUNK + FRAME_BYTES) as usize];
        read_at(file, start, &mut bytes)?;
        let candidates = bytes.windows(4).enumerate().filter(|(_, window)| window == FRAME_MAGIC);
        let mut frames =
            candidates.filter_map(|(at, _)| Frame::parse(id, start + at as u64, &bytes[at..]));
        if frames.any(|frame| frame.synced > damage) {
            return Ok(true);
        }
    }
    Ok(false)
}
