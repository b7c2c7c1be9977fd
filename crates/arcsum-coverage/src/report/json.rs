//! Reads a report back, as a base or as one of several builds.

use arcsum_model::{Code, CoverageReport, Problem, printable};

use crate::count::sums::add_up;

/// Whether a file that begins so is meant to be JSON, in any encoding that a shell gives it.
pub fn is_report(start: &[u8]) -> bool {
    encoding_rs::UTF_8.decode(start).0.trim_start().starts_with('{')
}

/// As `arcsum coverage --json` writes it. It may have been edited, so nothing is taken on trust.
pub fn read_report(bytes: &[u8]) -> Result<CoverageReport, Problem> {
    let mut report: CoverageReport = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| {
        let hint = "give the whole report, as `arcsum coverage --json --output FILE` writes it into FILE";
        Problem::new(Code::BadRequest, format!("it is no report of coverage: {}", printable(error.to_string())), hint)
    })?;
    for file in &mut report.files {
        (file.path, file.name) = (printable(&file.path), printable(&file.name));
        file.lines.sort_by_key(|line| line.line);
        file.lines.dedup_by_key(|line| line.line);
        file.functions.sort_by_key(|function| function.line);
        file.functions
            .iter_mut()
            .for_each(|function| function.symbol = printable(&function.symbol));
    }
    report.warnings.iter_mut().for_each(|warning| warning.detail = printable(&warning.detail));
    report.files.sort_by(|a, b| a.path.cmp(&b.path));
    add_up(&mut report);
    (report.patch, report.base, report.lost, report.gained) = Default::default();
    Ok(report)
}
