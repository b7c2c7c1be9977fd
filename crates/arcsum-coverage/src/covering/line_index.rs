//! Gives each line of a build a number, so that the lines that an upload ran are a set of numbers.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use arcsum_format::DataFile;
use arcsum_model::{Code, File, FileLine, LineRange, Problem};
use arcsum_profile::{Catalog, Counts, Object, ObjectId, Profile};
use roaring::RoaringBitmap;

use crate::count::extents::Extents;
use crate::count::file_names::{FileId, FileNames, each_object};
use crate::count::function::ENTRY;
use crate::count::object::{Mention, counting, mentions, shown_functions};
use crate::count::solve::solve;
use crate::patch::placing::root_of;
use crate::sources::{SourceFile, SourceIndex};

/// The numbers depend only on the notes.
pub struct LineIndex {
    pub(super) paths: Vec<String>,
    pub(super) sources: SourceIndex,
    /// For each file.
    pub(super) functions: Vec<Extents>,
    /// Sorted. A line's number is its place here.
    lines: Vec<(FileId, u32)>,
    /// For each object and each of its functions: a block, and a line that ran if that did.
    blocks: Vec<Vec<Vec<(u32, u32)>>>,
}

impl LineIndex {
    /// `notes` are the catalog's files.
    pub fn new(catalog: &Catalog, notes: &[File], sources: &[SourceFile]) -> Self {
        let no_data = Profile::default();
        let entries = no_data.entries(catalog);
        let (mut names, mut by_object) = (FileNames::new(&entries), Vec::new());
        let mut ranges = HashMap::<_, Vec<_>>::new();
        for tables in each_object(&entries, notes) {
            let all = mentions(&tables, &mut names);
            for (_, notes, lines) in shown_functions(&tables) {
                // GCC 7 and clang give no last line.
                let own = lines.runs.iter().filter(|run| run.source == notes.source);
                let highest = own.flat_map(|run| &lines.lines[run.lines.clone()]).max();
                let last = if lines.last_line == 0 {
                    highest.copied().unwrap_or(0)
                } else {
                    lines.last_line
                };
                let of_file = ranges.entry(names.id(&tables, &notes.source)).or_default();
                of_file.push(LineRange { first: notes.line, last });
            }
            by_object.push(
                all.chunk_by(Mention::is_of_same_line)
                    .flat_map(counting)
                    .copied()
                    .collect::<Vec<_>>(),
            );
        }
        let lines = Vec::from_iter(
            by_object
                .iter()
                .flatten()
                .map(|mention| (mention.file, mention.line))
                .collect::<BTreeSet<_>>(),
        );
        let mut blocks = Vec::new();
        for (mentions, (_, _, object)) in by_object.into_iter().zip(catalog.iter()) {
            let mut functions = vec![Vec::new(); object.notes().functions.len()];
            for Mention { file, line, function, block, .. } in mentions {
                functions[function as usize]
                    .push((block, lines.partition_point(|&known| known < (file, line)) as u32));
            }
            blocks.push(functions);
        }
        let extents = |file| Extents::new(ranges.remove(&file).unwrap_or_default());
        let functions = (0..names.paths.len() as FileId).map(extents).collect();
        Self { functions, paths: names.paths, sources: SourceIndex::new(sources), lines, blocks }
    }

    /// About how many bytes it takes.
    pub fn memory(&self) -> u64 {
        let of_blocks: usize =
            self.blocks.iter().flatten().map(|blocks| 24 + 8 * blocks.capacity()).sum();
        let of_paths: usize = self.paths.iter().map(|path| 50 + path.len()).sum();
        (of_blocks + 8 * self.lines.len() + of_paths + self.sources.memory()) as u64
    }

    /// The lines that these files of `catalog`'s objects show to have run.
    pub fn lines_run(&self, files: &[(ObjectId, DataFile)], catalog: &Catalog) -> RoaringBitmap {
        self.lines_of_counts(&Counts::new(files.iter().cloned()), catalog)
    }

    /// The same, for an upload's counts.
    pub fn lines_of_counts(&self, counts: &Counts, catalog: &Catalog) -> RoaringBitmap {
        let mut run = vec![0_u8; self.lines.len().div_ceil(8)];
        for file in counts.files() {
            let id = file.object();
            let Some(((_, object), functions)) = catalog.get(id).zip(self.blocks.get(id.index()))
            else {
                continue;
            };
            // A file has some of its notes' functions, in their order.
            let mut in_notes = object.notes().functions.iter().enumerate();
            let numbers: Vec<_> = file
                .functions()
                .map(|found| found.and_then(|found| in_notes.find(|(_, it)| it.id == found.id)))
                .collect();
            file.each_arcs(|position, arcs| {
                let Some(&Some((number, _))) = numbers.get(position) else { return };
                let has_run = blocks_run(object, number, arcs);
                let blocks = functions.get(number).into_iter().flatten();
                for &(_, line) in blocks.filter(|(block, _)| has_run[*block as usize]) {
                    run[line as usize / 8] |= 1 << (line % 8);
                }
            });
        }
        let mut run = RoaringBitmap::from_lsb0_bytes(0, &run);
        run.optimize();
        run
    }

    /// If there are sources, only theirs.
    pub fn all_lines(&self) -> RoaringBitmap {
        let files = (0..self.paths.len()).filter(|&file| {
            self.sources.is_empty() || self.sources.get(&self.paths[file]).is_some()
        });
        files.flat_map(|file| self.numbers(file, 0..=u32::MAX)).collect()
    }

    pub(super) fn numbers(&self, file: usize, lines: RangeInclusive<u32>) -> std::ops::Range<u32> {
        let start = self.lines.partition_point(|&known| known < (file as FileId, *lines.start()));
        start as u32
            ..self.lines.partition_point(|&known| known <= (file as FileId, *lines.end())) as u32
    }

    /// Those with code at `FILE:LINE` or `FILE:FIRST-LAST`.
    pub fn lines_at(&self, place: &str) -> Result<RoaringBitmap, Problem> {
        let parse = || {
            let (name, lines) = place.rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            Some((name.trim_start_matches("./"), first.parse().ok()?..=last.parse().ok()?))
        };
        let (name, lines) = parse().filter(|(_, lines)| !lines.is_empty()).ok_or_else(|| {
            Problem::bad_request(format!("{place:?} is not FILE:LINE or FILE:FIRST-LAST"))
        })?;
        Ok(self
            .files_named(name)?
            .into_iter()
            .flat_map(|file| self.numbers(file, lines.clone()))
            .collect())
    }

    /// Those of each of `places`, which are none if the build has no such line.
    pub fn lines_of_each(&self, places: &[FileLine]) -> Vec<Vec<u32>> {
        let mut by_name = HashMap::<&str, Vec<_>>::new();
        for (file, path) in self.paths.iter().enumerate() {
            let name =
                self.sources.get(path).map(|source| &source.name).filter(|name| *name != path);
            name.into_iter()
                .chain([path])
                .for_each(|name| by_name.entry(name).or_default().push(file));
        }
        let of_place = |FileLine { file, line }: &FileLine| {
            let files = by_name.get(file.as_str()).into_iter().flatten();
            files.flat_map(|&file| self.numbers(file, *line..=*line)).collect()
        };
        places.iter().map(of_place).collect()
    }

    /// `name` is any end of a path. It is several files only if the notes have one under several paths.
    fn files_named(&self, name: &str) -> Result<Vec<usize>, Problem> {
        let source_name =
            |file: usize| self.sources.get(&self.paths[file]).map(|source| &source.name);
        let all = 0..self.paths.len();
        let is_exact = |&file: &usize| {
            self.paths[file] == name || source_name(file).is_some_and(|own| own == name)
        };
        let mut found: Vec<_> = all.clone().filter(is_exact).collect();
        if found.is_empty() {
            let is_reported =
                |&file: &usize| self.sources.is_empty() || source_name(file).is_some();
            found = all
                .filter(is_reported)
                .filter(|&file| root_of(&self.paths[file], name).is_some())
                .collect();
        }
        let Some(&first) = found.first() else {
            let detail = format!("the build has no code from a file {name}");
            return Err(Problem::new(Code::NotFound, detail, "`arcsum coverage` lists its files"));
        };
        match found[1..]
            .iter()
            .find(|&&other| source_name(other).is_none_or(|it| Some(it) != source_name(first)))
        {
            Some(&other) => Err(Problem::bad_request(format!(
                "{name} could be {} or {}: give more of its path",
                self.paths[first], self.paths[other]
            ))),
            None => Ok(found),
        }
    }
}

fn blocks_run(object: &Object, function: usize, counters: &[i64]) -> Vec<bool> {
    let notes = &object.notes().functions[function];
    let mut counts = vec![0_i64; notes.blocks as usize];
    for (arc, count) in notes.arcs.iter().zip(solve(object, function, counters).unwrap_or_default())
    {
        for block in [Some(arc.to), (arc.from == ENTRY).then_some(ENTRY)].into_iter().flatten() {
            counts[block as usize] = counts[block as usize].saturating_add(count);
        }
    }
    counts.into_iter().map(|count| count > 0).collect()
}
