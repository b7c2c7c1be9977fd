//! Merging without a server: against notes if there are any, otherwise by relative path.

use std::collections::HashMap;

use arcsum_format::{
    CounterKind, DataFile, DataLayout, FunctionId, Header, StreamEntry, is_stream, split_stream,
};
use arcsum_model::{Code, File, FilePath, FileProblem, Limits, ObjectPath, Problem, Warning};

use crate::shape::SiteRecord;
use crate::validate::{Mismatch, check_header_checksum, newer_compiler_warning, unreadable};
use crate::{Batch, Catalog, Entry, ObjectId, ObjectTotal, Profile, Shape, ShapeClaims, Verdict};
use crate::{flow_warning, parse_notes, plan_registration, refuse_upload, validate};

/// One input, checked as far as it can be on its own. Many can be read at once.
pub struct LocalUpload(Checked);

enum Checked {
    AgainstNotes(Verdict),
    ByPath(Vec<Result<(ObjectPath, DataFile), FileProblem>>),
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
                Checked::AgainstNotes(validate(files, catalog, &Limits::NONE, &mut |_| None)?)
            }
            None => Checked::ByPath(files.iter().flat_map(read_alone).collect()),
        }))
    }
}

fn read_alone(file: &File) -> Vec<Result<(ObjectPath, DataFile), FileProblem>> {
    let read = |name: &FilePath, bytes| {
        let data = DataFile::parse(bytes).map_err(|error| unreadable(&error))?;
        check_header_checksum(
            &data,
            FunctionId::header_checksum(data.functions().flatten().map(|f| f.id())),
        )?;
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
        Ok((ObjectPath::of(name).map_err(|cause| Mismatch::new(Code::UnsafePath, cause))?, data))
    };
    let read_entry = |entry: Result<StreamEntry, _>| {
        entry
            .map_err(|error| unreadable(&error))
            .and_then(|entry| read(&FilePath::new(&entry.name), entry.data))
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
    /// Later files like these need no check.
    first_files: HashMap<ObjectId, (Header, DataLayout)>,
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
        let (mut files, mut refused, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        match upload.0 {
            Checked::AgainstNotes(verdict) => {
                let empty = Catalog::default();
                let (catalog, mut claims) =
                    (self.catalog.unwrap_or(&empty), ShapeClaims::default());
                (refused, warnings) = (verdict.refused, verdict.warnings);
                warnings.extend(flow_warning(&verdict.accepted, catalog));
                for file in verdict.accepted {
                    refused
                        .extend(claims.admit(&file, self.shapes.get(&file.object), catalog).err());
                    files.push((file.object, file.data));
                }
                self.shapes.extend(claims.into_shapes());
            }
            Checked::ByPath(parts) => {
                for part in parts {
                    match part.and_then(|(path, data)| Ok((self.place(path, &data)?, data))) {
                        Ok(file) => files.push(file),
                        Err(problem) => refused.push(problem),
                    }
                }
                warnings.extend(newer_compiler_warning(
                    files.iter().map(|(_, data)| data.header().dialect),
                ));
            }
        }
        if !refused.is_empty() {
            return Err(refuse_upload(refused, 0));
        }
        let batch = Batch::new(files);
        self.runs += batch.runs();
        self.profile.add(&batch, 1).map(|()| warnings)
    }

    /// The object for `path`, which the first file under that path defines.
    fn place(&mut self, path: ObjectPath, data: &DataFile) -> Result<ObjectId, FileProblem> {
        if let Some((id, (header, layout))) =
            self.paths.get(&path).and_then(|id| self.first_files.get_key_value(id))
            && (*header, layout) == (data.header(), data.layout())
        {
            return Ok(*id);
        }
        let shape = shape_by_position(data);
        if let Some(&id) = self.paths.get(&path)
            && let (Some(total), Some(known)) = (self.profile.get(id), self.shapes.get_mut(&id))
        {
            let name = |position| {
                let function = data.functions().nth(position as usize).flatten();
                function.map(|function| by_ident(function.id())).unwrap_or_default()
            };
            let about = |mismatch: Mismatch| mismatch.about(path.data_file());
            check_as_notes_would(total, data).map_err(about)?;
            *known = known.joined(&shape, name).map_err(|difference| {
                about(Mismatch::other_build(
                    Code::CounterMismatch,
                    format!("{difference}, going by {SOURCE}"),
                ))
            })?;
            return Ok(id);
        }
        let id = ObjectId::from_index(self.paths.len());
        self.profile.set(id, ObjectTotal::like(data));
        self.shapes.insert(id, shape);
        self.first_files.insert(id, (data.header(), data.layout().clone()));
        self.paths.insert(path, id);
        Ok(id)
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
        let mut entries: Vec<_> = self
            .paths
            .iter()
            .map(|(path, &id)| Entry { path, object: None, total: self.profile.get(id) })
            .collect();
        entries.sort_by_key(|entry| entry.path);
        entries
    }
}

const SOURCE: &str = "the first file of this name";

fn by_ident(function: FunctionId) -> String {
    format!("with ident {}", function.ident)
}

/// Without notes, a function's position stands for its number.
fn shape_by_position(data: &DataFile) -> Shape {
    let (mut functions, mut sites) = (Vec::new(), Vec::new());
    for (found, function) in data.functions().zip(0..) {
        functions.push(found.map(|_| function));
        for record in found.into_iter().flat_map(|found| found.records()) {
            let (kind, size) = (record.kind(), record.size());
            if kind != CounterKind::Arcs && size > 0 {
                sites.push(SiteRecord { function, kind, size });
            }
        }
    }
    Shape { order: data.header().dialect.order, functions, kinds: data.kinds().to_vec(), sites }
}

/// The earlier files, as `total` holds them, stand in for the notes.
fn check_as_notes_would(total: &ObjectTotal, data: &DataFile) -> Result<(), Mismatch> {
    let (expected, found) = (total.header, data.header());
    if expected.dialect != found.dialect {
        return Err(Mismatch::dialect(expected.dialect, found.dialect, SOURCE));
    }
    if expected.stamp != found.stamp {
        let (expected, found) = (expected.stamp, found.stamp);
        let detail = format!(
            "expected stamp {expected:#010x}, as in {SOURCE}, found {found:#010x}. The file is from another compilation: \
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
            if total.functions().flatten().any(|function| function.id == found.id()) {
                let difference =
                    format!("the function {} is elsewhere in {SOURCE}", by_ident(found.id()));
                return Err(Mismatch::other_build(Code::CounterMismatch, difference));
            }
            continue;
        };
        if expected.id != found.id() {
            return Err(Mismatch::function(
                &by_ident(expected.id),
                expected.id,
                found.id(),
                SOURCE,
            ));
        }
        if let (Some(ours), Some(theirs)) = (expected.arcs(), found.arcs())
            && ours.size != theirs.size()
        {
            return Err(Mismatch::counters(
                &by_ident(expected.id),
                ours.kind,
                ours.size,
                theirs.size(),
                SOURCE,
            ));
        }
    }
    Ok(())
}
