//! Adds up the reports of several builds, by file and line.

use std::collections::{BTreeMap, HashMap};

use arcsum_model::{Code, CoverageReport, FileCoverage, LineCoverage, Problem, WarningCode};

use crate::baseline::names::Roots;
use crate::cases::Cases;
use crate::count::extents::is_excluded;
use crate::count::file_names::root_of_path;
use crate::count::sums::{LineSums, add_up, sum_of_functions};

/// One build's report, and what to call it.
pub struct NamedReport {
    pub name: String,
    pub report: CoverageReport,
}

/// One build's part in a file.
struct Part<'a> {
    build: &'a NamedReport,
    file: &'a FileCoverage,
}

/// Files go by their names in the first build that has sources, which chooses the files for all.
/// It is an error if two builds have other code in one file.
/// Only those that `is_wanted` are checked for that.
pub fn combine(
    mut builds: Vec<NamedReport>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<CoverageReport, Problem> {
    if builds.len() == 1 {
        return Ok(builds.remove(0).report);
    }
    let (mut sum, mut by_name) = (CoverageReport::default(), BTreeMap::<_, Vec<_>>::new());
    let has_sources =
        |build: &&NamedReport| build.report.files.iter().all(|file| file.name != file.path);
    let with_sources = builds.iter().find(has_sources);
    let Some(leader) = with_sources.or(builds.first()) else { return Ok(sum) };
    for build in &builds {
        let CoverageReport { files, runs, warnings, .. } = &build.report;
        let roots = Roots::between(&leader.report.files, files);
        for file in files {
            let name = roots.translate(&file.name);
            if with_sources.is_none() || root_of_path(name.as_bytes()).is_none() {
                by_name.entry(name).or_default().push(Part { build, file });
            }
        }
        sum.runs = sum.runs.saturating_add(*runs);
        for mut warning in warnings.iter().cloned() {
            warning.detail = format!("{}: {}", build.name, warning.detail);
            sum.warnings.push(warning);
        }
    }
    let first = leader.report.files.first();
    let root = first.and_then(|file| file.path.strip_suffix(&file.name)).unwrap_or_default();
    let (mut unsure, mut apart) = (Cases::default(), Cases::default());
    for (name, parts) in by_name {
        for (place, part) in parts.iter().enumerate().filter(|_| is_wanted(&name)) {
            parts[..place]
                .iter()
                .try_for_each(|earlier| check_same_code(&name, earlier, part, &mut unsure))?;
        }
        let mut file = FileCoverage {
            path: if name.starts_with('/') { name.clone() } else { format!("{root}{name}") },
            lines: sum_of_lines(&name, &parts, &mut apart),
            functions: sum_of_functions(parts.iter().flat_map(|part| &part.file.functions)),
            text_hash: parts.iter().find_map(|part| part.file.text_hash),
            excluded: parts
                .iter()
                .map(|part| &part.file.excluded)
                .find(|it| !it.is_empty())
                .cloned()
                .unwrap_or_default(),
            name,
            ..FileCoverage::default()
        };
        // Those without sources still have what the markers of the others leave out.
        file.lines.retain(|line| !is_excluded(&file.excluded, line.line));
        file.functions.retain(|function| !is_excluded(&file.excluded, function.line));
        sum.files.push(file);
    }
    sum.files.sort_by(|a, b| a.path.cmp(&b.path));
    add_up(&mut sum);
    let added = "was added up, although the builds compiled it differently and not all have their sources to show that its text is the same";
    sum.warnings.extend(unsure.warning(WarningCode::BuildsDiffer, "function", added));
    let listed = "had other branches in one build than in another, so those count side by side";
    sum.warnings.extend(apart.warning(WarningCode::BuildsDiffer, "line", listed));
    Ok(sum)
}

fn check_same_code(
    name: &str,
    a: &Part<'_>,
    b: &Part<'_>,
    unsure: &mut Cases,
) -> Result<(), Problem> {
    let differs = |how: String| {
        let detail = format!(
            "{} and {} were compiled from different versions of {name}: {how}",
            a.build.name, b.build.name
        );
        let hint = "add up only builds of one commit, or compare them with --base. If that file is generated, leave it out with --exclude";
        Err(Problem::new(Code::BadRequest, detail, hint))
    };
    if let Some((first, second)) = a.file.text_hash.zip(b.file.text_hash) {
        return if first == second { Ok(()) } else { differs("its text differs".into()) };
    }
    let by_symbol: HashMap<_, _> = a.file.functions.iter().map(|it| (&it.symbol, it)).collect();
    for second in &b.file.functions {
        let Some(first) = by_symbol.get(&second.symbol) else { continue };
        // An `#if` can choose between two definitions, but those do not overlap.
        let overlaps = first.line <= second.last_line && second.line <= first.last_line;
        if overlaps && first.last_line != second.last_line {
            return differs(format!(
                "{} ends at line {} in one, and at {} in the other",
                first.symbol, first.last_line, second.last_line
            ));
        }
        let is_same_compiler = a.build.report.compiler == b.build.report.compiler;
        if first.line != second.line || (is_same_compiler && first.checksum != second.checksum) {
            unsure.add(|| format!("{} in {name}", first.symbol));
        }
    }
    Ok(())
}

/// A line's branches are added to those of another build only if they can be the same ones: as
/// many, from the same compiler.
fn sum_of_lines(name: &str, parts: &[Part<'_>], apart: &mut Cases) -> Vec<LineCoverage> {
    let (mut sums, mut kinds_by_line) = (LineSums::default(), HashMap::<_, Vec<_>>::new());
    for Part { build, file } in parts {
        for line in &file.lines {
            let mut line = line.clone();
            if !line.branches.is_empty() {
                let (kind, kinds) = (
                    (line.branches.len(), &build.report.compiler),
                    kinds_by_line.entry(line.line).or_default(),
                );
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                    if kinds.len() == 2 {
                        apart.add(|| format!("{name}:{}", line.line));
                    }
                }
                let before = kinds
                    .iter()
                    .take_while(|&&other| other != kind)
                    .map(|(branches, _)| branches)
                    .sum();
                line.branches.splice(..0, std::iter::repeat_n(Default::default(), before));
            }
            sums.add(&line);
        }
    }
    sums.into_sorted()
}
