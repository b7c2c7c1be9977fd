//! A disk that fails at a chosen operation, and loses unsynced writes when the power is cut.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arcsum_api::Timestamp;
use fastrand::Rng;
use parking_lot::Mutex;

use crate::journal::file::disk::{Disk, DiskFile};

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The process stops here: this operation and all later ones fail.
    Stop,
    /// Only this operation fails, with a full disk.
    Once,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Truncate(size) => bytes.resize(*size, 0),
            Self::Write(offset, new) => {
                bytes.resize(bytes.len().max(offset + new.len()), 0);
                bytes[*offset..offset + new.len()].copy_from_slice(new);
            }
        }
    }
}

/// Drops, garbles or keeps each sector of a write.
fn tear(durable: &mut Vec<u8>, mut offset: usize, mut bytes: &[u8], random: &mut Rng) {
    while !bytes.is_empty() {
        let (sector, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
        match random.u8(..5) {
            // A disk writes a sector whole, so bytes that do not change are safe.
            _ if durable.get(offset..offset + sector.len()) == Some(sector) => {}
            0 => {}
            1 => {
                Change::Write(offset, sector.iter().map(|_| random.u8(..)).collect()).apply(durable)
            }
            _ => Change::Write(offset, sector.to_vec()).apply(durable),
        }
        (offset, bytes) = (offset + sector.len(), rest);
    }
}

#[derive(Default)]
struct Inode {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

type Names = BTreeMap<String, usize>;

#[derive(Default)]
pub(super) struct Machine {
    inodes: Vec<Inode>,
    names: Names,
    /// The directory as last synced, and after each change since.
    name_history: Vec<Names>,
    /// Operations that change something, so far.
    pub(super) operations: usize,
    pub(super) fault: Option<(usize, Fault)>,
    /// Syncing a file reports success and does nothing.
    pub(super) skips_file_syncs: bool,
    pub(super) skips_directory_syncs: bool,
}

impl Machine {
    fn operate(&mut self) -> io::Result<()> {
        self.operations += 1;
        match self.fault {
            Some((at, Fault::Stop)) if self.operations > at => Err(io::Error::other("stopped")),
            Some((at, Fault::Once)) if self.operations == at + 1 => {
                Err(io::ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }

    fn change(&mut self, inode: usize, change: Change) {
        change.apply(&mut self.inodes[inode].visible);
        self.inodes[inode].unsynced.push(change);
    }

    fn change_names(&mut self, change: impl FnOnce(&mut Names) -> Option<()>) -> io::Result<()> {
        self.operate()?;
        self.name_history.resize(self.name_history.len().max(1), Names::new());
        change(&mut self.names).ok_or(io::ErrorKind::NotFound)?;
        self.name_history.push(self.names.clone());
        Ok(())
    }

    /// Drops, keeps or tears each unsynced write, and keeps some first part of the directory's changes.
    pub(super) fn cut_power(&mut self, random: &mut Rng) {
        for inode in &mut self.inodes {
            for change in std::mem::take(&mut inode.unsynced) {
                match (random.u8(..3), &change) {
                    (0, _) => {}
                    (1, Change::Write(offset, bytes)) => {
                        tear(&mut inode.durable, *offset, bytes, random)
                    }
                    _ => change.apply(&mut inode.durable),
                }
            }
            inode.visible = inode.durable.clone();
        }
        self.names = random.choice(&self.name_history).cloned().unwrap_or_default();
        self.name_history = vec![self.names.clone()];
    }
}

#[derive(Clone, Default)]
pub(super) struct SimulatedDisk(pub(super) Arc<Mutex<Machine>>);

struct SimulatedFile(SimulatedDisk, usize);

impl Disk for SimulatedDisk {
    fn check_writable(&self) -> io::Result<()> {
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut machine = self.0.lock();
        let inode = machine.inodes.len();
        machine.inodes.push(Inode::default());
        machine.change_names(|names| names.insert(name.into(), inode).is_none().then_some(()))?;
        Ok(Box::new(SimulatedFile(self.clone(), inode)))
    }

    fn open(&self, name: &str) -> io::Result<Option<Box<dyn DiskFile>>> {
        Ok(self
            .0
            .lock()
            .names
            .get(name)
            .map(|&inode| Box::new(SimulatedFile(self.clone(), inode)) as _))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.lock().change_names(|names| {
            names.remove(from).map(|inode| names.extend([(to.into(), inode)]))
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.lock().change_names(|names| names.remove(name).map(drop))
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.0.lock();
        machine.operate()?;
        if !machine.skips_directory_syncs {
            machine.name_history = vec![machine.names.clone()];
        }
        Ok(())
    }
}

impl DiskFile for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.0.lock().inodes[self.1].visible.len() as u64)
    }

    fn modified(&self) -> io::Result<Timestamp> {
        Ok(Timestamp::now())
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let machine = self.0.0.lock();
        let bytes =
            machine.inodes[self.1].visible.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut machine = self.0.0.lock();
        let is_the_fault = machine.fault.is_some_and(|(at, _)| at == machine.operations);
        let result = machine.operate();
        let written = if result.is_ok() {
            bytes.len()
        } else {
            usize::from(is_the_fault) * bytes.len() * 2 / 3
        };
        if written > 0 {
            machine.change(self.1, Change::Write(offset as usize, bytes[..written].to_vec()));
        }
        result
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut machine = self.0.0.lock();
        machine.operate().map(|()| machine.change(self.1, Change::Truncate(size as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.0.0.lock();
        let (result, skips) = (machine.operate(), machine.skips_file_syncs);
        let Inode { durable, unsynced, .. } = &mut machine.inodes[self.1];
        match &result {
            Ok(()) if !skips => unsynced.drain(..).for_each(|change| change.apply(durable)),
            // Linux marks the pages clean after a failed sync: they stay visible and are never written.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => unsynced.clear(),
            _ => {}
        }
        result
    }
}
