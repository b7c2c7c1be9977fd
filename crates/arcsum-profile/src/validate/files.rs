use std::sync::Arc;

use arcsum_format::{DataFile, is_stream, split_stream};
use arcsum_model::{
    BuildName, Code, File, FilePath, FileProblem, Limits, Problem, Warning, WarningCode, counted,
    grouped,
};
use bytes::Bytes;

use super::matching;
use super::messages::{Mismatch, newer_compiler_warning, unreadable};
use crate::catalog::{Catalog, CheckedLayout, ObjectId};
use crate::flow::Solution;
use crate::health::is_consistent;
use crate::names::demangle;
use crate::shape::Shape;

/// A file that agrees with the notes of its object.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub path: FilePath,
    pub object: ObjectId,
    /// The file as it came: a slice of the upload.
    pub bytes: Bytes,
    pub data: DataFile,
    pub(super) check: FileCheck,
}

/// What validation learned of a file.
#[derive(Clone, Debug)]
pub(super) struct FileCheck {
    pub(super) fit: Arc<CheckedLayout>,
    /// The numbers of the functions whose counts do not add up.
    inconsistent: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Validation {
    /// The accepted files, in merge order.
    pub accepted: Vec<Accepted>,
    pub refused: Vec<FileProblem>,
    pub warnings: Vec<Warning>,
}

/// Fails as a whole only over `limits`. `owner_of_stamp` names the build that has a given stamp.
pub fn validate(
    files: &[File],
    catalog: &Catalog,
    limits: &Limits,
    owner_of_stamp: &mut dyn FnMut(u32) -> Option<BuildName>,
) -> Result<Validation, Problem> {
    let validation = validate_partial(files, catalog, limits, owner_of_stamp)?;
    match validation.refused.iter().find(|file| file.code == Code::LimitExceeded) {
        Some(file) => Err(Problem::new(
            Code::LimitExceeded,
            format!("{}: {}", file.path, file.detail),
            "leave the file out with --partial (partial=true); if it is sound, raise the server's --max-counters",
        )
        .with_files(validation.refused)),
        None => Ok(validation),
    }
}

/// As [`validate`], except that a file which is over the limit of counters by itself is refused
/// alone.
pub fn validate_partial(
    files: &[File],
    catalog: &Catalog,
    limits: &Limits,
    owner_of_stamp: &mut dyn FnMut(u32) -> Option<BuildName>,
) -> Result<Validation, Problem> {
    let mut validation = Validation::default();
    let mut validator =
        Validator { catalog, limits, owner_of_stamp, parts_seen: 0, solution: Solution::default() };
    let mut counters = 0_u64;
    validation.accepted.reserve(files.len());
    for file in files.iter().filter(|file| !DataFile::is_only_clangs_summary(&file.bytes)) {
        let before = validation.accepted.len();
        if let Err(mismatch) = validator.file(file, &mut validation.accepted) {
            validation.accepted.truncate(before);
            validation.refused.push(mismatch.about(&file.path));
        }
        for part in &validation.accepted[before..] {
            counters = counters.saturating_add(part.data.claimed_counters());
        }
        if counters > limits.counters {
            let what = format!("the number of counters claimed, up to {},", file.path);
            return Err(Problem::over_limit(what, limits.counters, "max-counters"));
        }
        if validator.parts_seen > limits.files {
            return Err(Problem::over_limit("the number of files", limits.files, "max-files"));
        }
    }
    validation.warnings.extend(newer_compiler_warning(
        validation.accepted.iter().map(|file| file.data.header().dialect),
    ));
    Ok(validation)
}

struct Validator<'a> {
    catalog: &'a Catalog,
    limits: &'a Limits,
    owner_of_stamp: &'a mut dyn FnMut(u32) -> Option<BuildName>,
    /// Data files so far, counting each of a stream's.
    parts_seen: u64,
    solution: Solution,
}

impl Validator<'_> {
    /// A stream is accepted or refused as a whole, so that `--remove` can treat it as one file.
    fn file(&mut self, file: &File, parts: &mut Vec<Accepted>) -> Result<(), Mismatch> {
        if !is_stream(&file.bytes) {
            return self.part(file, &file.path, file.bytes.clone()).map(|part| parts.push(part));
        }
        for entry in split_stream(&file.bytes) {
            let entry = entry.map_err(|error| unreadable(&error))?;
            let name = FilePath::new(&entry.name);
            parts.push(self.part(file, &name, entry.data).map_err(|cause| cause.within(&name))?);
            if self.parts_seen > self.limits.files {
                break;
            }
        }
        Ok(())
    }

    fn part(&mut self, file: &File, name: &FilePath, bytes: Bytes) -> Result<Accepted, Mismatch> {
        self.parts_seen += 1;
        let data = parse_data(bytes.clone())?;
        let (object, fit) = matching::find_object(name, &data, self.catalog, self.owner_of_stamp)?;
        if data.claimed_counters() > self.limits.counters {
            let detail = format!(
                "a file of {} claims {}, over the limit of {}, so a record's length is probably damaged",
                counted(bytes.len(), "byte"),
                counted(data.claimed_counters(), "counter"),
                grouped(self.limits.counters),
            );
            return Err(Mismatch::new(Code::LimitExceeded, detail));
        }
        let inconsistent = self.inconsistent_functions(&data, &fit.shape, object);
        let check = FileCheck { fit, inconsistent };
        Ok(Accepted { path: file.path.clone(), object, bytes, data, check })
    }

    /// A file read from a running process is not checked, since its functions may be half way through.
    fn inconsistent_functions(&mut self, data: &DataFile, shape: &Shape, id: ObjectId) -> Vec<u32> {
        let is_at_rest = data.leftovers() != DataFile::READ_LIVE;
        let Some((_, object)) = self.catalog.get(id).filter(|_| is_at_rest) else {
            return Vec::new();
        };
        let mut inconsistent = Vec::new();
        for (function, &number) in data.functions().zip(&shape.functions) {
            let Some((function, number)) = function.zip(number) else { continue };
            if !is_consistent(
                object,
                number as usize,
                function.stored_records(),
                &mut self.solution,
            ) {
                inconsistent.push(number);
            }
        }
        inconsistent
    }
}

/// Checks what a data file can show without its notes.
pub(crate) fn parse_data(bytes: Bytes) -> Result<DataFile, Mismatch> {
    let data = DataFile::parse(bytes).map_err(|error| unreadable(&error))?;
    // Bytes inserted into the last record push some of the terminator's zeros past the end. The
    // leftovers of a runtime differ from that in being whole words.
    let leftovers = data.leftovers();
    if leftovers.len() % 4 != 0 && leftovers.ends_with(&[0]) {
        let cause = "the length of the file is no multiple of 4, so bytes were put into it";
        return Err(Mismatch::damage(data.end(), cause));
    }
    Ok(data)
}

/// The warning for an upload whose counts do not add up, if they do not.
pub fn flow_warning<'a>(
    files: impl IntoIterator<Item = &'a Accepted>,
    catalog: &Catalog,
) -> Option<Warning> {
    warn_of_flows(files.into_iter().map(|file| (file.object, &file.check)), catalog)
}

pub(super) fn warn_of_flows<'a>(
    files: impl Iterator<Item = (ObjectId, &'a FileCheck)>,
    catalog: &Catalog,
) -> Option<Warning> {
    const NAMED: usize = 20;
    let mut functions = Vec::new();
    for (object, file) in files {
        let (_, object) = catalog.get(object)?;
        let notes = &object.notes().functions;
        functions.extend(file.inconsistent.iter().filter_map(|&number| notes.get(number as usize)));
    }
    if functions.is_empty() {
        return None;
    }
    let names: Vec<_> =
        functions.iter().take(NAMED).map(|function| demangle(&function.name)).collect();
    let detail = format!(
        "the counts of {} do not add up ({}{}), as happens when threads race on the counters. They were \
         merged, as libgcov would. Compile with -fprofile-update=atomic, or pull with --consistent",
        counted(functions.len(), "function"),
        names.join(", "),
        if functions.len() > NAMED { ", …" } else { "" },
    );
    Some(Warning::new(WarningCode::InconsistentFlow, detail))
}

/// The error for an upload that has bad files. `good` is the number of the others.
pub fn refuse_upload(refused: Vec<FileProblem>, good: usize) -> Problem {
    let detail = format!("{} refused, so nothing was merged", counted(refused.len(), "file"));
    let hint = match good {
        0 => "see each file's verdict".to_owned(),
        _ => format!(
            "see each file's verdict, or take the other {} with --partial (partial=true)",
            counted(good, "file")
        ),
    };
    Problem::new(Code::UploadRefused, detail, hint).with_files(refused)
}
