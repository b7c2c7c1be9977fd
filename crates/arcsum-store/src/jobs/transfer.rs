//! Export and import.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::{Arc, Weak};

use arcsum_api::{BuildChange, BuildName, Code, Limits, Problem, Selection};
use bytes::Bytes;

use crate::budget::{BuildBudget, Reservation};
use crate::build::{Build, LoadedBuilds};
use crate::error::{Result, refused};
use crate::journal::{Draft, Reader};
use crate::schema::{
    Content, Event, ExportReader, ExportWriter, Meta, NewLayout, RawRecord, bad_export,
};

/// A build as it stood when the export began, even if it is then compacted or deleted.
pub struct Export {
    records: Box<dyn Reader>,
    writer: ExportWriter,
    next: u64,
    budget: BuildBudget,
    /// The build is told of any damage. The reference is weak, so that a slow export does not hold it
    /// in memory.
    build: Weak<Build>,
}

impl Export {
    /// Reads an export to its end, and fails unless it is whole. HTTP/1.0 cannot tell a body that
    /// was cut short from one that has ended.
    pub fn check(input: impl Read) -> Result<(), Problem> {
        let mut reader = ExportReader::new(input, u64::MAX);
        let header = reader.header()?;
        Ok(reader.records(header.records, |_| Ok(()))?)
    }

    /// The next part of the export, or `None` after the last. After `busy` the call can be repeated.
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        let records = self.records.records_from(self.next);
        let records = match self.build.upgrade() {
            Some(build) => build.watch(records)?,
            None => records?,
        };
        let bytes =
            records.iter().map(|record| record.meta.len() + record.payload.len() + 16).sum();
        let memory = self.budget.reserve(bytes as u64)?;
        self.writer.output.reserve_exact(bytes);
        self.next += records.len() as u64;
        records.into_iter().try_for_each(|record| self.writer.record(&record))?;
        let chunk = std::mem::take(&mut self.writer.output).into_boxed_slice();
        Ok((!chunk.is_empty()).then(|| memory.hold(chunk.into())))
    }

    pub fn write_to(mut self, mut out: impl Write) -> Result<(), Problem> {
        while let Some(chunk) = self.next_chunk()? {
            out.write_all(&chunk).map_err(not_received)?;
        }
        out.flush().map_err(not_received)
    }
}

fn not_received(error: io::Error) -> Problem {
    Problem::new(
        Code::Failed,
        format!("the export was not received in full: {error}"),
        "export again",
    )
}

pub(crate) fn export(builds: &LoadedBuilds, name: &BuildName) -> Result<Export> {
    builds.with(name, |build| {
        let records = build.journal.clone().reader()?;
        let writer = ExportWriter::begin(name, records.head())?;
        Ok(Export {
            records,
            writer,
            next: 1,
            budget: build.budget.clone(),
            build: Arc::downgrade(build),
        })
    })
}

/// Counts the record that is being read against the budget.
struct Metered<'a, R> {
    input: R,
    builds: &'a LoadedBuilds,
    memory: &'a RefCell<Reservation>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        // A buffer that grows may take twice its length, and is then copied to be written.
        let grown = self.builds.making_room(None, || self.memory.borrow_mut().add(3 * read as u64));
        grown.map(|()| read).map_err(|error| io::Error::other(Problem::from(error)))
    }
}

/// Empty value sites take no room in a record, but 16 bytes each in a download. So a layout may have
/// only as many as an upload could.
fn check_layouts(record: &RawRecord, limits: &Limits) -> Result<()> {
    let Ok(Meta { event: Event::Upload(upload), .. }) = Meta::decode(&record.meta) else {
        return Ok(());
    };
    let Content::Counts(layouts) = &upload.content else { return Ok(()) };
    let mut bytes = 0_u64;
    for NewLayout { layout, .. } in layouts {
        let records =
            layout.functions().flatten().flat_map(|it| it.sizes.iter().zip(layout.kinds()));
        bytes += records
            .filter(|(_, kind)| kind.tracks_values())
            .map(|(&sites, _)| 16 * u64::from(sites))
            .sum::<u64>();
    }
    if bytes > limits.unpacked_bytes {
        return Err(Problem::over_limit(
            "the size of an upload's value sites in bytes",
            limits.unpacked_bytes,
            "max-unpacked",
        )
        .into());
    }
    Ok(())
}

pub(crate) fn import(
    builds: &LoadedBuilds,
    input: impl Read,
    name_for: impl FnOnce(BuildName) -> Result<BuildName>,
    limits: &Limits,
) -> Result<BuildChange> {
    let memory = RefCell::new(builds.budget.of_build(None).empty());
    let input = Metered { input, builds, memory: &memory };
    let mut reader = ExportReader::new(input, limits.unpacked_bytes.max(limits.body_bytes));
    let header = reader.header()?;
    let name = name_for(header.build)?;
    let mut draft = Draft::new(&*builds.journals)?;
    reader.records(header.records, |record| {
        check_layouts(&record, limits)?;
        draft.push(record).map(|()| memory.borrow_mut().set(0))
    })?;
    draft.flush()?;
    // Folding it once proves that it will not be out of service from the start.
    let folded = builds.making_room(None, || {
        let build =
            Build::load(name.clone(), draft.journal.clone(), None, builds.budget_of(&name))?;
        build.view(&Selection::default())
    });
    folded.map_err(|error| if error.is_unreadable() { bad_export(error) } else { error })?;
    if !draft.publish(&name)? {
        let hint = "delete it first, or import under another name with --as";
        return Err(refused(Code::BuildExists, format!("the build {name} exists already"), hint));
    }
    Ok(BuildChange { build: name })
}
