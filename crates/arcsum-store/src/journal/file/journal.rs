//! One open journal file.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::disk::{Disk, DiskFile};
use super::frame::Frame;
use super::recover::Extent;
use crate::error::{Error, Result, damaged, io_failure};
use crate::journal::{
    Bookmark, Journal, JournalId, Parts, Reader, Records, Revision, Sharing, Visit, Writer,
};
use crate::schema::RawRecord;

pub(super) fn draft_name(id: JournalId) -> String {
    format!("{}.draft", hex::encode(id.0))
}

pub(super) struct FileJournal {
    disk: Arc<dyn Disk>,
    file: Box<dyn DiskFile>,
    name: String,
    id: JournalId,
    extent: RwLock<Extent>,
    tail: Mutex<Tail>,
    closed: AtomicBool,
}

struct Tail {
    synced: u64,
    /// A write or a sync failed, so nothing past `synced` can be trusted to be on the disk.
    in_doubt: bool,
}

impl FileJournal {
    /// `extent` must be durable.
    pub(super) fn new(
        disk: Arc<dyn Disk>,
        file: Box<dyn DiskFile>,
        name: String,
        id: JournalId,
        extent: Extent,
    ) -> Self {
        let tail = Mutex::new(Tail { synced: extent.end, in_doubt: false });
        Self {
            disk,
            file,
            name,
            id,
            extent: RwLock::new(extent),
            tail,
            closed: AtomicBool::new(false),
        }
    }

    /// Ends the file with a seal, unless one `is_there`. A seal says that all before it is durable, so
    /// that damage to the last records is not later taken for a torn tail. It is not synced itself,
    /// since losing it loses nothing else.
    pub(super) fn seal(&self, is_there: bool) {
        let mut tail = self.tail.lock();
        if is_there {
            self.extent.write().push(Frame::seal(tail.synced))
        } else {
            self.write_seal(&mut tail)
        }
    }

    fn write_seal(&self, tail: &mut Tail) {
        let (seal, mut bytes) = (Frame::seal(tail.synced), Vec::new());
        seal.write(self.id, &mut bytes);
        match self.file.write(seal.offset, &bytes) {
            Ok(()) => self.extent.write().push(seal),
            Err(_) => tail.in_doubt = true,
        }
    }

    /// Cuts off what a failed write left. Without the sync, a power cut could mix the failed group's
    /// records with the next group's.
    fn cut_back(&self, tail: &mut Tail) -> io::Result<()> {
        self.extent.write().end = tail.synced;
        self.file.truncate(tail.synced)?;
        self.file.sync()?;
        tail.in_doubt = false;
        Ok(())
    }

    fn write_group(&self, tail: &mut Tail, records: &[RawRecord]) -> io::Result<()> {
        if tail.in_doubt {
            self.cut_back(tail)?;
        }
        let (head, start) = (self.extent.read().head, tail.synced);
        let mut bytes =
            Vec::with_capacity(records.iter().map(|r| r.meta.len() + r.payload.len() + 80).sum());
        // The last seal is written again, since it has not been synced yet.
        Frame::seal(start).write(self.id, &mut bytes);
        let mut frames = Vec::with_capacity(records.len());
        for (record, position) in records.iter().zip(head + 1..) {
            let frame = Frame::of(record, start + bytes.len() as u64, position, tail.synced)?;
            frame.write(self.id, &mut bytes);
            bytes.extend_from_slice(&record.meta);
            bytes.extend_from_slice(&record.payload);
            frames.push(frame);
        }
        if let Err(error) = self.file.write(start, &bytes).and_then(|()| self.file.sync()) {
            tail.in_doubt = true;
            // This gives a full disk its space back at once. If it fails, the next group retries.
            let _ = self.cut_back(tail);
            return Err(error);
        }
        tail.synced = start + bytes.len() as u64;
        let mut extent = self.extent.write();
        frames.into_iter().for_each(|frame| extent.push(frame));
        drop(extent);
        self.write_seal(tail);
        Ok(())
    }

    fn check_open(&self) -> Result<()> {
        if self.closed.load(Ordering::Acquire) { Err(Error::Gone) } else { Ok(()) }
    }
}

impl Records for FileJournal {
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        let (mut next, last) = positions.into_inner();
        if next > last {
            return Ok(());
        }
        let start = self.extent.read().offset_before(next);
        let mut offset = start.ok_or_else(|| damaged(format!("record {next} is missing")))?;
        while next <= last {
            let corrupt = || {
                damaged(format!(
                    "{} is corrupt at offset {offset}, on the way to record {next}",
                    self.name
                ))
            };
            let frame = Frame::read(&*self.file, self.id, offset)?
                .filter(|frame| frame.position <= next)
                .ok_or_else(corrupt)?;
            if frame.position == next {
                visit(next, frame.record(&*self.file, parts)?.ok_or_else(corrupt)?)?;
                next += 1;
            }
            offset = frame.end();
        }
        Ok(())
    }
}

impl Journal for FileJournal {
    fn id(&self) -> JournalId {
        self.id
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    fn head(&self) -> Result<u64> {
        self.check_open().map(|()| self.extent.read().head)
    }

    fn bookmark(&self) -> Result<Bookmark> {
        self.check_open()?;
        let Extent { head, end, offsets } = self.extent.read().clone();
        Ok(Bookmark { head, revision: Revision { id: self.id, extent: end }, offsets })
    }

    fn bytes(&self, positions: RangeInclusive<u64>) -> Result<u64> {
        let extent = self.extent.read();
        let near = |position| extent.offset_before(position).unwrap_or(extent.end);
        Ok(near(positions.end() + 1).saturating_sub(near(*positions.start())))
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(FileReader { head: self.head()?, journal: self }))
    }

    fn lock(&self) -> Result<Box<dyn Writer + '_>> {
        let tail = self.tail.lock();
        self.check_open()?;
        Ok(Box::new(FileWriter { journal: self, tail }))
    }

    fn close(&self) {
        let _tail = self.tail.lock();
        self.closed.store(true, Ordering::Release);
    }
}

/// The file stays open, whatever becomes of its name.
struct FileReader {
    journal: Arc<FileJournal>,
    head: u64,
}

impl Reader for FileReader {
    fn head(&self) -> u64 {
        self.head
    }

    fn records_from(&mut self, first: u64) -> Result<Vec<RawRecord>> {
        const ENOUGH_BYTES: usize = 256 << 10;
        let (mut records, mut bytes) = (Vec::new(), 0);
        for position in first..=self.head {
            let record = self.journal.read_one(position, Parts::All)?;
            bytes += record.meta.len() + record.payload.len();
            records.push(record);
            if bytes >= ENOUGH_BYTES {
                break;
            }
        }
        Ok(records)
    }
}

struct FileWriter<'a> {
    journal: &'a FileJournal,
    tail: MutexGuard<'a, Tail>,
}

impl Records for FileWriter<'_> {
    fn read(&self, positions: RangeInclusive<u64>, parts: Parts, visit: Visit<'_>) -> Result<()> {
        self.journal.read(positions, parts, visit)
    }
}

impl Writer for FileWriter<'_> {
    fn head(&self) -> u64 {
        self.journal.extent.read().head
    }

    fn append(mut self: Box<Self>, records: &[RawRecord]) -> Result<()> {
        self.journal.write_group(&mut self.tail, records).map_err(io_failure)
    }

    fn replace_with(self: Box<Self>, draft: JournalId) -> Result<()> {
        let FileJournal { disk, name, closed, .. } = self.journal;
        disk.rename(&draft_name(draft), name).map_err(io_failure)?;
        closed.store(true, Ordering::Release);
        disk.sync().map_err(io_failure)
    }
}
