//! Export and import: a journal's records as one stream, whichever kind of journal holds them.

use std::io::{self, Read, Write};
use std::sync::Arc;

use arcsum_api::{BuildChange, BuildName, Code, Problem, Selection};
use bytes::{Buf, BufMut};

use crate::build::Build;
use crate::error::too_new;
use crate::journal::{Draft, FORMAT_VERSION, Parts, RawRecord};
use crate::{Result, Store};

const MAGIC: &[u8; 8] = b"ARCSUMX\n";

/// A build up to the position that it had when the export began.
pub struct Export {
    build: Arc<Build>,
    records: u64,
}

/// A length, the bytes, and a checksum that runs on from the part before, so that a part in the
/// wrong place fails as a damaged one does.
fn write_part(
    out: &mut impl Write,
    running: &mut crc32fast::Hasher,
    part: &[u8],
) -> io::Result<()> {
    running.update(part);
    out.write_all(&u32::try_from(part.len()).map_err(io::Error::other)?.to_le_bytes())?;
    out.write_all(part)?;
    out.write_all(&running.clone().finalize().to_le_bytes())
}

impl Export {
    /// Reads an export to its end, and fails unless it is whole. HTTP/1.0 cannot tell a body that
    /// was cut short from one that has ended.
    pub fn check(input: impl Read) -> Result<()> {
        let mut reader = ExportReader::new(input, u64::MAX);
        let (records, _) = reader.header()?;
        reader.records(records, |_| Ok(()))
    }

    pub fn write_to(self, mut out: impl Write) -> Result<()> {
        let broken = |error| {
            Problem::new(
                Code::Failed,
                format!("the export was not received in full: {error}"),
                "export again",
            )
        };
        let mut header = Vec::new();
        header.put_u64_le(self.records);
        header.put_slice(self.build.name.as_str().as_bytes());
        let mut running = crc32fast::Hasher::new();
        out.write_all(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat()).map_err(broken)?;
        write_part(&mut out, &mut running, &header).map_err(broken)?;
        self.build.watch(self.build.journal.read(
            1..=self.records,
            Parts::All,
            &mut |_, record| {
                [record.meta, record.payload]
                    .iter()
                    .try_for_each(|part| write_part(&mut out, &mut running, part))
                    .map_err(broken)
            },
        ))?;
        out.flush().map_err(broken)
    }
}

fn bad_export(cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::BadArchive,
        format!("the export cannot be imported: {cause}"),
        "nothing was imported; give the whole, unchanged output of `arcsum export`",
    )
}

struct ExportReader<R> {
    input: R,
    running: crc32fast::Hasher,
    largest_part: u64,
}

impl<R: Read> ExportReader<R> {
    fn new(input: R, largest_part: u64) -> Self {
        Self { input, running: crc32fast::Hasher::new(), largest_part }
    }

    /// Reads all that follows the header.
    fn records(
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
        match read.map_err(|error| error.downcast::<Problem>().unwrap_or_else(bad_export))? as u64 {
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
            ));
        }
        let part = self.bytes(length)?;
        self.running.update(&part);
        if self.word()? == self.running.clone().finalize() {
            Ok(part)
        } else {
            Err(bad_export("a checksum fails"))
        }
    }

    /// The number of records, and the build's name.
    fn header(&mut self) -> Result<(u64, BuildName)> {
        if self.bytes(MAGIC.len() as u64)? != MAGIC {
            return Err(bad_export("it does not start as an export does"));
        }
        let version = self.word()?;
        if version > FORMAT_VERSION {
            let Problem { detail, hint, .. } = too_new("the export", version, FORMAT_VERSION);
            return Err(Problem::new(Code::BadArchive, detail, hint));
        }
        let header = self.part()?;
        let (records, name) =
            header.split_first_chunk().ok_or_else(|| bad_export("its header is too short"))?;
        Ok((
            u64::from_le_bytes(*records),
            String::from_utf8_lossy(name).parse().map_err(bad_export)?,
        ))
    }
}

impl Store {
    pub fn export(&self, name: &BuildName) -> Result<Export> {
        self.with_build(name, |build| {
            Ok(Export { build: build.clone(), records: build.journal.head()? })
        })
    }

    /// The build appears whole or not at all. `name_for` turns the exported name into the one to
    /// use, or refuses it.
    pub fn import(
        &self,
        input: impl Read,
        name_for: impl FnOnce(BuildName) -> Result<BuildName>,
    ) -> Result<BuildChange> {
        let largest_part = self.limits().unpacked_bytes.max(self.limits().body_bytes);
        let mut reader = ExportReader::new(input, largest_part);
        let (records, exported_name) = reader.header()?;
        let name = name_for(exported_name)?;
        let exists = || {
            Problem::new(
                Code::BuildExists,
                format!("the build {name} exists already"),
                "delete it first, or import under another name with --as",
            )
        };
        let mut draft = Draft::new(&*self.registry.journals)?;
        reader.records(records, |record| draft.push(record))?;
        draft.flush()?;
        // Folding it once proves that it will not be out of service from the start.
        let folded = Build::load(name.clone(), draft.journal.clone(), Arc::default())
            .and_then(|build| build.view(&Selection::default()));
        folded
            .map_err(|problem| if problem.status == 500 { bad_export(problem) } else { problem })?;
        if draft.publish(&name)? { Ok(BuildChange { build: name }) } else { Err(exists()) }
    }
}
