//! Export and import.

use std::io::{Read, Write};
use std::sync::Arc;

use arcsum_api::{BuildChange, BuildName, Code, Limits, Problem, Selection};

use crate::build::{Build, LoadedBuilds};
use crate::error::{Result, refused};
use crate::journal::{Draft, Parts};
use crate::schema::{ExportReader, ExportWriter, bad_export};

/// A build up to the position that it had when the export began.
pub struct Export {
    build: Arc<Build>,
    records: u64,
}

impl Export {
    /// Reads an export to its end, and fails unless it is whole. HTTP/1.0 cannot tell a body that
    /// was cut short from one that has ended.
    pub fn check(input: impl Read) -> std::result::Result<(), Problem> {
        let mut reader = ExportReader::new(input, u64::MAX);
        let header = reader.header()?;
        Ok(reader.records(header.records, |_| Ok(()))?)
    }

    pub fn write_to(self, out: impl Write) -> std::result::Result<(), Problem> {
        let Self { build, records } = self;
        let mut writer = ExportWriter::begin(out, &build.name, records)?;
        build.watch(
            build.journal.read(1..=records, Parts::All, &mut |_, record| writer.record(&record)),
        )?;
        Ok(writer.finish()?)
    }
}

pub(crate) fn export(builds: &LoadedBuilds, name: &BuildName) -> Result<Export> {
    builds.with(name, |build| Ok(Export { build: build.clone(), records: build.journal.head()? }))
}

pub(crate) fn import(
    builds: &LoadedBuilds,
    input: impl Read,
    name_for: impl FnOnce(BuildName) -> Result<BuildName>,
    limits: &Limits,
) -> Result<BuildChange> {
    let mut reader = ExportReader::new(input, limits.unpacked_bytes.max(limits.body_bytes));
    let header = reader.header()?;
    let name = name_for(header.build)?;
    let mut draft = Draft::new(&*builds.journals)?;
    reader.records(header.records, |record| draft.push(record))?;
    draft.flush()?;
    // Folding it once proves that it will not be out of service from the start.
    Build::load(name.clone(), draft.journal.clone(), Arc::default())
        .and_then(|build| build.view(&Selection::default()))
        .map_err(|error| if error.is_unreadable() { bad_export(error) } else { error })?;
    if !draft.publish(&name)? {
        let hint = "delete it first, or import under another name with --as";
        return Err(refused(Code::BuildExists, format!("the build {name} exists already"), hint));
    }
    Ok(BuildChange { build: name })
}
