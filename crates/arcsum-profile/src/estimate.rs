//! Marks a data file in which some counts are estimates rather than measurements. The mark follows
//! the file's end, where GCC's tools do not look.

use std::collections::HashSet;

use arcsum_format::DataFile;
use arcsum_model::{Code, File, FileProblem};

const MARK: &[u8; 16] = b"arcsum: carried\n";
/// This line comes before the mark, and lists idents.
const INFERRED: &str = "arcsum: inferred";

/// As [`mark_as_estimate`], and names the functions whose counts are inferred.
pub(crate) fn mark_with_inferred(file: &mut File, idents: &[u32]) {
    if !idents.is_empty() {
        let list: String = idents.iter().map(|ident| format!(" {ident}")).collect();
        file.bytes = [&file.bytes[..], format!("{INFERRED}{list}\n").as_bytes()].concat().into();
    }
    mark_as_estimate(file);
}

/// The idents of the functions whose counts are inferred.
pub fn inferred_functions(data: &DataFile) -> HashSet<u32> {
    let after_end = String::from_utf8_lossy(data.leftovers());
    let list = after_end.strip_prefix(INFERRED).and_then(|rest| rest.lines().next());
    list.unwrap_or_default().split(' ').filter_map(|ident| ident.parse().ok()).collect()
}

pub fn mark_as_estimate(file: &mut File) {
    file.bytes = [&file.bytes[..], MARK].concat().into();
}

pub(crate) fn is_marked(bytes: &[u8]) -> bool {
    bytes.ends_with(MARK)
}

/// The refusal of a marked file, which no option overrides.
pub fn refuse_estimate(file: &File) -> Option<FileProblem> {
    let detail = "this file was carried over from another build, and some of its counts are inferred, multiplied or missing, so it cannot join measured ones. Delete it; to add one build's training to another's, give `arcsum pull` their project";
    let is_past_end = || {
        DataFile::parse(file.bytes.clone())
            .is_ok_and(|data| data.end() + MARK.len() <= file.bytes.len())
    };
    (is_marked(&file.bytes) && is_past_end())
        .then(|| FileProblem::new(&file.path, Code::PulledProfile, detail))
}

/// `refused` and the marked files among `files`, with only one refusal for each path.
pub fn with_estimates(mut refused: Vec<FileProblem>, files: &[File]) -> Vec<FileProblem> {
    let mut estimates: Vec<_> = files.iter().filter_map(refuse_estimate).collect();
    let paths: HashSet<_> = estimates.iter().map(|problem| &problem.path).collect();
    refused.retain(|problem| !paths.contains(&problem.path));
    estimates.append(&mut refused);
    estimates
}
