//! Turns totals into files, and chooses the flags under which those files compile.

use arcsum_format::{CounterKind, Dialect, Producer};
use arcsum_model::{File, FilePath, Layout, ObjectPath, Warning, WarningCode, counted, printable};

use crate::carry::Retargeted;
use crate::catalog::{Catalog, Object};
use crate::estimate::mark_with_inferred;
use crate::flow::Solution;
use crate::hot_threshold::HotThreshold;
use crate::merge::Entry;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RenderOptions {
    pub layout: Layout,
    /// Where a flat layout will be put.
    pub into: Option<String>,
    /// The directory that object paths are relative to, on the machine that will compile.
    pub prefix_path: Option<String>,
    /// `prefix_path` is where the notes were found, not where the user means to compile.
    pub is_prefix_path_registered: bool,
    pub without_value_profiles: bool,
    /// A function with a profile may call one, in the same object, that has none.
    pub has_gaps: bool,
    /// Only the flags and warnings are wanted.
    pub without_files: bool,
    /// The notes go with the files, so data that was made for coverage needs no compiler flags.
    pub is_for_gcov: bool,
    /// No upload was found to have races, so counts that do not add up were read from a running process.
    pub has_no_races: bool,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rendered {
    /// Sorted by path.
    pub files: Vec<File>,
    pub flags: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// As [`render`], with the flags that a carried profile needs. `catalog` is the new build's.
pub fn render_carried(
    carried: &Retargeted,
    catalog: &Catalog,
    options: &RenderOptions,
) -> Rendered {
    let mut options = options.clone();
    options.without_value_profiles = carried.without_value_profiles;
    options.has_gaps =
        carried.has_gaps || (carried.has_unsure_sites && !carried.without_value_profiles);
    let mut rendered = render(&carried.profile.entries(catalog), &options);
    rendered.warnings.splice(..0, carried.warnings.iter().cloned());
    for &id in &carried.estimated {
        let Some((path, _)) = catalog.get(id) else { continue };
        if let Ok(place) =
            rendered.files.binary_search_by(|file| file.path.cmp(&data_path(path, &options)))
        {
            let inferred = carried.inferred.get(&id).map_or(&[][..], Vec::as_slice);
            mark_with_inferred(&mut rendered.files[place], inferred);
        }
    }
    rendered
}

fn data_path(path: &ObjectPath, options: &RenderOptions) -> FilePath {
    if options.layout == Layout::Flat { path.flat_data_file() } else { path.data_file() }
}

pub fn render(entries: &[Entry<'_>], options: &RenderOptions) -> Rendered {
    let totals = || entries.iter().filter_map(|entry| entry.total);
    let threshold = HotThreshold::of(entries);
    let mut rendered = Rendered::default();
    for entry in entries.iter().filter(|_| !options.without_files) {
        let Some(total) = entry.total else { continue };
        let bytes = total.to_bytes(entry.object.map(Object::notes), threshold.sum_max(total));
        rendered.files.push(File { path: data_path(entry.path, options), bytes: bytes.into() });
    }
    rendered.files.sort_by(|a, b| a.path.cmp(&b.path));

    rendered.warn_of_misplaced_functions(entries);

    let first = entries.iter().find(|entry| entry.total.is_some()).or(entries.first());
    let Some(dialect) = first.and_then(Entry::dialect) else { return rendered };
    let lacks =
        |kind| totals().any(|total| !total.kinds.contains(&kind) && !total.kinds.is_empty());
    // Data from --coverage has no time profile. If it is pulled for gcov, it needs no flags.
    if options.is_for_gcov && lacks(CounterKind::TimeProfiler) {
        return rendered;
    }
    if dialect.producer == Producer::Clang || lacks(CounterKind::Arcs) {
        rendered.warn(WarningCode::NotForProfileUse, "this data is for gcov only: -fprofile-use needs the arc counters of GCC's -fprofile-generate".into());
        return rendered;
    }
    rendered.locate(entries, dialect, options);
    rendered.allow_for_gaps(entries, dialect);
    // Data from --coverage has no value records, and without them the compiler can crash.
    let without_values =
        options.without_value_profiles || totals().any(|total| total.kinds == [CounterKind::Arcs]);
    if without_values {
        rendered.flags.extend(["-fno-profile-values".into(), "-fno-vpt".into()]);
    }
    // GCC warns of a call to a function without a profile, and only this flag silences that.
    if rendered.warn_of_races(entries, without_values, options) || options.has_gaps {
        rendered.flags.push("-fprofile-correction".into());
    }
    rendered.flags.extend(threshold.flag());
    rendered.warnings.extend(threshold.warnings());
    if let Some(entry) =
        entries.iter().find(|entry| entry.total.is_some_and(|total| total.saturated))
    {
        let detail = format!(
            "a counter of {} has passed 63 bits and stopped there. GCC cannot use this profile: lower the weights, or drop or deselect the largest uploads",
            entry.path
        );
        rendered.warn(WarningCode::CounterSaturated, detail);
    }
    if totals().any(|total| total.runs() == 0) {
        rendered.warn(WarningCode::NoRuns, "some files count no runs, since only a process's first dump or reading counts one. They compile, but GCC then takes less code for cold".into());
    }
    rendered
}

impl Rendered {
    fn warn(&mut self, code: WarningCode, detail: String) {
        self.warnings.push(Warning::new(code, detail));
    }

    /// The flags that tell the compiler where the files are.
    fn locate(&mut self, entries: &[Entry<'_>], dialect: Dialect, options: &RenderOptions) {
        if options.layout != Layout::Flat {
            return self.flags.push("-fprofile-use".into());
        }
        self.flags.push(format!("-fprofile-use={}", options.into.as_deref().unwrap_or("DIR")));
        match &options.prefix_path {
            _ if !dialect.has_prefix_path() => {
                self.warn(WarningCode::PrefixPathUnknown, format!("{dialect} has no -fprofile-prefix-path and will not find these names: use the tree layout"));
            }
            Some(prefix) => {
                self.flags.push(format!("-fprofile-prefix-path={prefix}"));
                if options.is_prefix_path_registered {
                    self.warn_of_other_spelling(entries, prefix);
                }
            }
            None => self.warn(
                WarningCode::PrefixPathUnknown,
                "add -fprofile-prefix-path= with the directory that was registered".into(),
            ),
        }
    }

    /// GCC compares the prefix, as text, with its working directory joined to the object's name.
    fn warn_of_other_spelling(&mut self, entries: &[Entry<'_>], prefix: &str) {
        let Some(notes) = entries.iter().find_map(|entry| entry.total.and(entry.object)) else {
            return;
        };
        let (cwd, prefix_bytes) = (&notes.notes().cwd, prefix.as_bytes());
        if !cwd.starts_with(prefix_bytes) && !prefix_bytes.starts_with(cwd) {
            let detail = format!(
                "the notes were found in {prefix}, but GCC knew its directory as {}, and it compares the two as text. Give --prefix-path the build directory as $PWD spells it when you compile",
                printable(cwd)
            );
            self.warn(WarningCode::PrefixPathUnknown, detail);
        }
    }

    fn warn_of_misplaced_functions(&mut self, entries: &[Entry<'_>]) {
        let mut solution = Solution::default();
        for entry in entries {
            let Some((object, total)) = entry.object.zip(entry.total) else { continue };
            if total.health(object, &mut solution).misplaced > 0 {
                let detail = format!(
                    "damaged uploads that an earlier release took put a function of {} at two positions, so its counts are wrong. Find them with --at, and drop them",
                    entry.path
                );
                return self.warn(WarningCode::MisplacedFunctions, detail);
            }
        }
    }

    /// GCC warns of each object and function without a profile, which `-Werror` makes fatal.
    fn allow_for_gaps(&mut self, entries: &[Entry<'_>], dialect: Dialect) {
        let (mut has_gap, mut missing) = (false, Vec::new());
        for entry in entries {
            let Some(object) = entry.object else { continue };
            match entry.total {
                Some(total) => {
                    has_gap |= total.figures().functions_with_data < object.notes().functions.len()
                }
                None if object.needs_data(entry.path) => missing.push(entry),
                None => {}
            }
        }
        if dialect.warns_of_missing_profile() && (has_gap || !missing.is_empty()) {
            self.flags.push("-Wno-missing-profile".into());
        }
        if let Some(first) = missing.first() {
            let detail = format!(
                "no data for {}, such as {}; that code is compiled without a profile",
                counted(missing.len(), "object"),
                first.path
            );
            self.warn(WarningCode::ObjectsWithoutData, detail);
        }
    }

    /// Returns whether the merged counts fail to add up. Clean runs can make up for a racy one.
    fn warn_of_races(
        &mut self,
        entries: &[Entry<'_>],
        without_values: bool,
        options: &RenderOptions,
    ) -> bool {
        let mut solution = Solution::default();
        let mut functions = 0_usize;
        for entry in entries {
            let Some((object, total)) = entry.object.zip(entry.total) else { continue };
            let health = total.health(object, &mut solution);
            functions +=
                if without_values { health.inconsistent_in_arcs } else { health.inconsistent };
        }
        if functions > 0 && !options.has_no_races {
            let detail = format!(
                "the counts of {} do not add up, so the flags include -fprofile-correction. For exact counts, train with -fprofile-update=atomic or pull with --consistent",
                counted(functions, "function")
            );
            self.warn(WarningCode::InconsistentFlow, detail);
        }
        functions > 0
    }
}
