//! Turns totals into files, and chooses the flags under which those files compile.

use arcsum_api::{File, Layout, Warning, WarningCode, counted, grouped};
use arcsum_format::{CounterKind, Dialect, Producer};

use crate::flow::Solution;
use crate::health::is_consistent;
use crate::merge::HotFraction;
use crate::{Entry, ObjectTotal};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RenderOptions {
    pub layout: Layout,
    /// Where a flat layout will be put.
    pub into: Option<String>,
    /// The directory that object paths are relative to, on the machine that will compile.
    pub prefix_path: Option<String>,
    pub without_value_profiles: bool,
    /// A function with a profile may call one, in the same object, that has none.
    pub has_gaps: bool,
    /// Only the flags and warnings are wanted.
    pub without_files: bool,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rendered {
    /// Sorted by path.
    pub files: Vec<File>,
    pub flags: Vec<String>,
    pub warnings: Vec<Warning>,
}

pub fn render(entries: &[Entry<'_>], options: &RenderOptions) -> Rendered {
    let totals = || entries.iter().filter_map(|entry| entry.total);
    let in_a_word = totals().filter(|total| total.header.dialect.has_object_summary());
    let sum_max = in_a_word.map(ObjectTotal::sum_max).max().unwrap_or(0);
    let fraction = HotFraction::for_sum_max(sum_max);
    let mut rendered = Rendered::default();
    for entry in entries.iter().filter(|_| !options.without_files) {
        let Some(total) = entry.total else { continue };
        // gcov refuses data whose stamp is not that of the notes.
        let stamp = entry.object.map_or(total.header.stamp, |object| object.notes().stamp);
        let path = if options.layout == Layout::Flat {
            entry.path.flat_data_file()
        } else {
            entry.path.data_file()
        };
        rendered.files.push(File { path, bytes: total.to_bytes(stamp, fraction).into() });
    }
    rendered.files.sort_by(|a, b| a.path.cmp(&b.path));

    let of_notes = || entries.iter().find_map(|entry| Some(entry.object?.notes().dialect));
    let Some(dialect) = totals().map(|total| total.header.dialect).next().or_else(of_notes) else {
        return rendered;
    };
    if dialect.producer == Producer::Clang
        || totals()
            .any(|total| !total.kinds.contains(&CounterKind::Arcs) && !total.kinds.is_empty())
    {
        rendered.warn(WarningCode::NotForProfileUse, "this data is for gcov only: -fprofile-use needs the arc counters of GCC's -fprofile-generate".into());
        return rendered;
    }
    rendered.locate(dialect, options);
    rendered.allow_for_gaps(entries, dialect);
    // Data from --coverage has no value records, and without them the compiler can crash.
    let without_values =
        options.without_value_profiles || totals().any(|total| total.kinds == [CounterKind::Arcs]);
    if without_values {
        rendered.flags.extend(["-fno-profile-values".into(), "-fno-vpt".into()]);
    }
    // For a call into a gap GCC has a warning that no -Wno- option names, and only this silences.
    if rendered.warn_of_races(entries, without_values) || options.has_gaps {
        rendered.flags.push("-fprofile-correction".into());
    }
    if fraction != HotFraction::DEFAULT {
        rendered.flags.push(format!("--param=hot-bb-count-fraction={}", fraction.0));
        let detail = format!(
            "sum_max is {}, too large for a data file, so it is written scaled down; the hot-bb-count-fraction flag makes up for that",
            grouped(sum_max)
        );
        rendered.warn(WarningCode::SumMaxScaled, detail);
    }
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
        rendered.warn(WarningCode::NoRuns, "some files count no runs, since they hold only deltas after a __gcov_reset; add the upload with the first dump".into());
    }
    rendered
}

impl Rendered {
    fn warn(&mut self, code: WarningCode, detail: String) {
        self.warnings.push(Warning::new(code, detail));
    }

    /// The flags that tell the compiler where the files are.
    fn locate(&mut self, dialect: Dialect, options: &RenderOptions) {
        if options.layout != Layout::Flat {
            return self.flags.push("-fprofile-use".into());
        }
        self.flags.push(format!("-fprofile-use={}", options.into.as_deref().unwrap_or("DIR")));
        match &options.prefix_path {
            _ if !dialect.has_prefix_path() => {
                self.warn(WarningCode::PrefixPathUnknown, format!("{dialect} has no -fprofile-prefix-path and will not find these names: use the tree layout"));
            }
            Some(prefix) => self.flags.push(format!("-fprofile-prefix-path={prefix}")),
            None => self.warn(
                WarningCode::PrefixPathUnknown,
                "add -fprofile-prefix-path= with the directory that was registered".into(),
            ),
        }
    }

    /// GCC warns of each object and function without a profile, which `-Werror` makes fatal.
    fn allow_for_gaps(&mut self, entries: &[Entry<'_>], dialect: Dialect) {
        let functions =
            |entry: &Entry<'_>| entry.object.map_or(0, |object| object.notes().functions.len());
        let has_gap = |entry: &Entry<'_>| {
            entry.total.map_or(0, |total| total.functions().flatten().count()) < functions(entry)
        };
        if dialect.warns_of_missing_profile() && entries.iter().any(has_gap) {
            self.flags.push("-Wno-missing-profile".into());
        }
        let missing: Vec<_> =
            entries.iter().filter(|entry| entry.total.is_none() && functions(entry) > 0).collect();
        if let Some(first) = missing.first() {
            let detail = format!(
                "no data for {}, such as {}; that code is compiled without a profile",
                counted(missing.len(), "object"),
                first.path
            );
            self.warn(WarningCode::ObjectsWithoutData, detail);
        }
    }

    /// Judged on the merged counts, since clean runs can make up for a racy one.
    fn warn_of_races(&mut self, entries: &[Entry<'_>], without_values: bool) -> bool {
        let mut solution = Solution::default();
        let mut functions = 0_usize;
        for entry in entries {
            let Some((object, total)) = entry.object.zip(entry.total) else { continue };
            // Up to GCC 8 the compiler also refuses an arc above sum_max.
            let ceiling =
                if total.header.dialect.has_object_summary() { u64::MAX } else { total.sum_max() };
            for (number, function) in ObjectTotal::along(Some(total), object.notes()).enumerate() {
                let Some(function) = function else { continue };
                let records = function.records().take(if without_values { 1 } else { usize::MAX });
                let too_high = function.arcs().is_some_and(|arcs| {
                    arcs.counters.iter().any(|&count| count.unsigned_abs() > ceiling)
                });
                functions +=
                    usize::from(too_high || !is_consistent(object, number, records, &mut solution));
            }
        }
        if functions > 0 {
            let detail = format!(
                "the counts of {} do not add up, so the flags include -fprofile-correction. For exact counts, train with -fprofile-update=atomic or pull with --consistent",
                counted(functions, "function")
            );
            self.warn(WarningCode::InconsistentFlow, detail);
        }
        functions > 0
    }
}
