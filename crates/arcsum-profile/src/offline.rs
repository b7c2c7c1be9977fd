//! Merging without a server: against notes if there are any, otherwise by relative path.

use std::collections::HashMap;
use std::sync::Arc;

use arcsum_format::{
    CounterKind, DataFile, DataLayout, FunctionId, Header, StreamEntry, is_stream, split_stream,
};
use arcsum_model::{Code, File, FilePath, FileProblem, Limits, ObjectPath, Problem, Warning};

use crate::catalog::{Catalog, ObjectId};
use crate::counts::{Counts, FileCounts};
use crate::merge::{Entry, ObjectTotal, Profile};
use crate::register::{parse_notes, plan_registration};
use crate::shape::{Shape, SiteRecord};
use crate::validate::{
    Mismatch, ValidUpload, Validation, check_header_checksum, list_checksum,
    newer_compiler_warning, parse_data, refuse_upload, unreadable, validate,
};

/// One input, checked as far as it can be on its own. Many can be read at once.
pub struct LocalUpload(Checked);

enum Checked {
    AgainstNotes { valid: ValidUpload, refused: Vec<FileProblem>, warnings: Vec<Warning> },
    ByPath(Vec<Result<NamedFile, FileProblem>>),
}

/// A file whose object is not yet known.
struct NamedFile {
    path: ObjectPath,
    counts: FileCounts,
}

impl Catalog {
    /// The catalog that registering these notes files would give.
    pub fn from_files(files: &[File]) -> Result<(Self, Vec<Warning>), Problem> {
        let (notes, warnings) = parse_notes(files)?;
        let mut catalog = Self::default();
        for new in plan_registration(&catalog, &notes, false)?.added {
            catalog.add(new.path.clone(), new.object);
            if let Some(sites) = new.value_sites {
                catalog.set_value_sites(&new.path, sites);
            }
        }
        Ok((catalog, warnings))
    }
}

impl LocalUpload {
    pub fn read(files: &[File], catalog: Option<&Catalog>) -> Result<Self, Problem> {
        Ok(Self(match catalog {
            Some(catalog) => {
                let Validation { accepted, refused, warnings } =
                    validate(files, catalog, &Limits::NONE, &mut |_| None)?;
                Checked::AgainstNotes { valid: ValidUpload::new(accepted), refused, warnings }
            }
            None => Checked::ByPath(files.iter().flat_map(read_alone).collect()),
        }))
    }
}

fn read_alone(file: &File) -> Vec<Result<NamedFile, FileProblem>> {
    let read = |name: &FilePath, bytes| {
        let data = parse_data(bytes)?;
        check_header_checksum(&data, list_checksum(&data))?;
        if data.functions().len() == 0 {
            return Err(Mismatch::damage(data.end(), "cut short: the file holds no function"));
        }
        if !data.is_terminated() {
            let detail = format!(
                "at offset {}: the file has no summary and no terminator, so it is cut short or from a kernel. Only its notes can tell which: give --notes",
                data.end()
            );
            return Err(Mismatch::new(Code::Malformed, detail));
        }
        let path = ObjectPath::of(name).map_err(|cause| Mismatch::new(Code::UnsafePath, cause))?;
        Ok(NamedFile { path, counts: FileCounts::of(ObjectId::from_index(0), &data) })
    };
    let read_entry = |entry: Result<StreamEntry, _>| {
        let entry = entry.map_err(|error| unreadable(&error))?;
        read(&FilePath::new(&entry.name), entry.data)
    };
    let parts = if DataFile::is_only_clangs_summary(&file.bytes) {
        Vec::new()
    } else if is_stream(&file.bytes) {
        split_stream(&file.bytes).map(read_entry).collect()
    } else {
        vec![read(&file.path, file.bytes.clone())]
    };
    parts.into_iter().map(|part| part.map_err(|mismatch| mismatch.about(&file.path))).collect()
}

#[derive(Default)]
pub struct LocalMerge<'a> {
    catalog: Option<&'a Catalog>,
    shapes: HashMap<ObjectId, Shape>,
    paths: HashMap<ObjectPath, ObjectId>,
    /// The header and layout of each object's first file. Later files that equal it need no check.
    first_files: HashMap<ObjectId, (Header, Arc<DataLayout>)>,
    profile: Profile,
    runs: u64,
}

impl<'a> LocalMerge<'a> {
    /// The uploads must have been read with the same `catalog`.
    pub fn new(catalog: Option<&'a Catalog>) -> Self {
        Self { catalog, ..Self::default() }
    }

    /// Merges `upload` as the newest execution. After an error, the merge is not to be used.
    pub fn add(&mut self, upload: LocalUpload) -> Result<Vec<Warning>, Problem> {
        let (counts, refused, warnings) = match upload.0 {
            Checked::AgainstNotes { mut valid, mut refused, mut warnings } => {
                let empty = Catalog::default();
                let catalog = self.catalog.unwrap_or(&empty);
                warnings.extend(valid.flow_warning(catalog));
                let claimed = valid.claim_shapes(|object| self.shapes.get(&object), catalog);
                self.shapes.extend(claimed.shapes);
                refused.extend(claimed.refused);
                (valid.into_counts(), refused, warnings)
            }
            Checked::ByPath(parts) => {
                let (mut files, mut refused) = (Vec::new(), Vec::new());
                for part in parts {
                    match part.and_then(|file| self.place(file)) {
                        Ok(file) => files.push(file),
                        Err(problem) => refused.push(problem),
                    }
                }
                let newer = newer_compiler_warning(files.iter().map(|file| file.header.dialect));
                (Counts::of_files(files), refused, newer.into_iter().collect())
            }
        };
        if !refused.is_empty() {
            return Err(refuse_upload(refused, 0));
        }
        self.runs += counts.runs();
        self.profile.add(&counts, 1).map(|()| warnings)
    }

    /// Gives a file its object, which the first file under its path defines.
    fn place(&mut self, file: NamedFile) -> Result<FileCounts, FileProblem> {
        let NamedFile { path, mut counts } = file;
        let next = ObjectId::from_index(self.paths.len());
        counts.object = self.paths.get(&path).copied().unwrap_or(next);
        let (id, file) = (counts.object, (counts.header, counts.layout.clone()));
        if self.first_files.get(&id) == Some(&file) {
            return Ok(counts);
        }
        let shape = shape_by_position(&counts);
        if let (Some(total), Some(known)) = (self.profile.get(id), self.shapes.get_mut(&id)) {
            let name = |position| {
                let function = counts.layout.function(position as usize);
                function.map(|function| by_ident(function.id)).unwrap_or_default()
            };
            let about = |mismatch: Mismatch| mismatch.about(path.data_file());
            check_as_notes_would(total, &counts).map_err(about)?;
            *known = known.joined(&shape, name).map_err(|difference| {
                let difference = format!("{difference}, going by {FIRST_FILE}");
                about(Mismatch::other_build(Code::CounterMismatch, difference))
            })?;
        } else {
            self.profile.set(id, ObjectTotal::shaped_like(&counts));
            self.shapes.insert(id, shape);
            self.first_files.insert(id, file);
            self.paths.insert(path, id);
        }
        Ok(counts)
    }

    pub fn runs(&self) -> u64 {
        self.runs
    }

    pub fn into_profile(self) -> Profile {
        self.profile
    }

    pub fn entries(&self) -> Vec<Entry<'_>> {
        if let Some(catalog) = self.catalog {
            return self.profile.entries(catalog);
        }
        let entry = |(path, &id)| Entry { path, object: None, total: self.profile.get(id) };
        let mut entries: Vec<_> = self.paths.iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.path);
        entries
    }
}

const FIRST_FILE: &str = "the first file of this name";

fn by_ident(function: FunctionId) -> String {
    format!("with ident {}", function.ident)
}

/// Without notes, a function's position stands for its number.
fn shape_by_position(data: &FileCounts) -> Shape {
    let (mut functions, mut sites) = (Vec::new(), Vec::new());
    for (found, function) in data.functions().zip(0..) {
        functions.push(found.map(|_| function));
        for (&kind, &size) in data.kinds().iter().zip(found.map_or(&[][..], |it| it.sizes)) {
            if kind != CounterKind::Arcs && size > 0 {
                sites.push(SiteRecord { function, kind, size });
            }
        }
    }
    Shape { order: data.header.dialect.order, functions, kinds: data.kinds().to_vec(), sites }
}

/// The earlier files, as `total` holds them, stand in for the notes.
fn check_as_notes_would(total: &ObjectTotal, data: &FileCounts) -> Result<(), Mismatch> {
    let (expected, found) = (total.header, data.header);
    if expected.dialect != found.dialect {
        return Err(Mismatch::dialect(expected.dialect, found.dialect, FIRST_FILE));
    }
    if expected.stamp != found.stamp {
        let (expected, found) = (expected.stamp, found.stamp);
        let detail = format!(
            "expected stamp {expected:#010x}, as in {FIRST_FILE}, found {found:#010x}. The file is from another compilation: \
             leave it out, or, for a rebuild of the same code, give --notes and --ignore-stamps"
        );
        return Err(Mismatch::new(Code::StampMismatch, detail));
    }
    // Lists of different lengths are told apart by their shapes.
    if total.functions().len() != data.functions().len() {
        return Ok(());
    }
    for (expected, found) in total.functions().zip(data.functions()) {
        let Some(found) = found else { continue };
        let Some(expected) = expected else {
            if total.functions().flatten().any(|function| function.id == found.id) {
                let difference =
                    format!("the function {} is elsewhere in {FIRST_FILE}", by_ident(found.id));
                return Err(Mismatch::other_build(Code::CounterMismatch, difference));
            }
            continue;
        };
        if expected.id != found.id {
            return Err(Mismatch::function(
                &by_ident(expected.id),
                expected.id,
                found.id,
                FIRST_FILE,
            ));
        }
        if let (Some(ours), Some(&theirs)) = (expected.arcs(), found.sizes.first())
            && data.kinds().first() == Some(&CounterKind::Arcs)
            && ours.size != theirs
        {
            let name = by_ident(expected.id);
            return Err(Mismatch::counters(&name, ours.kind, ours.size, theirs, FIRST_FILE));
        }
    }
    Ok(())
}
