//! Cobertura's XML: a package for each directory, and a class for each file.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use arcsum_model::{CoverageReport, CoverageTotals, FileCoverage, LineCoverage};
use arcsum_profile::demangle;

/// Names have no control characters, and XML allows all else but these two.
fn escape(text: &str) -> String {
    quick_xml::escape::escape(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn rates(totals: CoverageTotals) -> String {
    format!(
        r#"line-rate="{:.4}" branch-rate="{:.4}" complexity="0""#,
        totals.lines.share(),
        totals.branches.share()
    )
}

pub(super) fn cobertura(report: &CoverageReport) -> String {
    let mut xml = String::new();
    // A string takes all that it is given.
    let _ = write_report(&mut xml, report);
    xml
}

fn write_report(xml: &mut String, report: &CoverageReport) -> fmt::Result {
    let CoverageTotals { lines, branches, .. } = report.totals;
    writeln!(xml, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        xml,
        r#"<!DOCTYPE coverage SYSTEM "http://cobertura.sourceforge.net/xml/coverage-04.dtd">"#
    )?;
    writeln!(
        xml,
        r#"<coverage {} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="arcsum" timestamp="0">"#,
        rates(report.totals),
        lines.covered,
        lines.total,
        branches.covered,
        branches.total,
    )?;
    let roots: BTreeSet<_> =
        report.files.iter().filter_map(|file| file.path.strip_suffix(&file.name)).collect();
    writeln!(xml, "<sources>")?;
    for root in roots {
        writeln!(xml, "<source>{}</source>", escape(if root.is_empty() { "." } else { root }))?;
    }
    writeln!(xml, "</sources>\n<packages>")?;
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for file in &report.files {
        packages
            .entry(file.name.rsplit_once('/').map_or(".", |(directory, _)| directory))
            .or_default()
            .push(file);
    }
    for (directory, files) in packages {
        let mut totals = CoverageTotals::default();
        files.iter().for_each(|file| totals += file.totals);
        writeln!(xml, r#"<package name="{}" {}><classes>"#, escape(directory), rates(totals))?;
        files.into_iter().try_for_each(|file| write_file(xml, file))?;
        writeln!(xml, "</classes></package>")?;
    }
    writeln!(xml, "</packages>\n</coverage>")
}

fn write_file(xml: &mut String, file: &FileCoverage) -> fmt::Result {
    let name = escape(&file.name);
    writeln!(xml, r#"<class name="{name}" filename="{name}" {}><methods>"#, rates(file.totals))?;
    for function in &file.functions {
        let (name, signature, rate) = (
            escape(&demangle(function.symbol.as_bytes())),
            escape(&function.symbol),
            u8::from(function.count > 0),
        );
        write!(
            xml,
            r#"<method name="{name}" signature="{signature}" line-rate="{rate}" branch-rate="{rate}" complexity="0">"#
        )?;
        writeln!(
            xml,
            r#"<lines><line number="{}" hits="{}" branch="false"/></lines></method>"#,
            function.line, function.count
        )?;
    }
    writeln!(xml, "</methods><lines>")?;
    file.lines.iter().try_for_each(|line| write_line(xml, line))?;
    writeln!(xml, "</lines></class>")
}

fn write_line(xml: &mut String, line: &LineCoverage) -> fmt::Result {
    let (taken, all) =
        (line.branches.iter().filter(|branch| branch.count > 0).count(), line.branches.len());
    write!(xml, r#"<line number="{}" hits="{}" branch="{}""#, line.line, line.count, all > 0)?;
    if let Some(percent) = (100 * taken).checked_div(all) {
        write!(xml, r#" condition-coverage="{percent}% ({taken}/{all})""#)?;
    }
    writeln!(xml, "/>")
}
