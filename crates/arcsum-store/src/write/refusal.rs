//! Stores a refusal, so that `status` can show it.

use arcsum_api::{BuildName, Code, FileProblem, Limits, Problem, Refusal, Timestamp, UploadParams};

use crate::error::Result;
use crate::index::attempts::is_retry;
use crate::journal::Journals;
use crate::schema::encode_refusal;

const MOST_FILES: usize = 3;
const MOST_HOST_CHARACTERS: usize = 200;

/// A refusal quotes names from the upload, which may be of any length.
const MOST_CHARACTERS: usize = 2000;

fn cut(text: &str, characters: usize) -> String {
    text.chars().take(characters).collect()
}

pub(crate) fn note_refusal(
    journals: &dyn Journals,
    name: &BuildName,
    host: &str,
    params: &UploadParams,
    problem: &Problem,
    limits: &Limits,
) -> Result<()> {
    if is_retry(problem.code, &params.labels)
        || (problem.code == Code::IdConflict && params.attempt.is_some())
    {
        return Ok(());
    }
    let params = &params.clone().labelled();
    let file = |file: &FileProblem| {
        FileProblem::new(
            cut(&file.path, MOST_CHARACTERS),
            file.code,
            cut(&file.detail, MOST_CHARACTERS),
        )
    };
    let more = match problem.files.len().saturating_sub(MOST_FILES) {
        0 => String::new(),
        more => format!(". {MOST_FILES} are listed here, and the sender was told of {more} more"),
    };
    let refusal = Refusal {
        time: Timestamp::now(),
        host: cut(host, MOST_HOST_CHARACTERS),
        id: params.id.clone(),
        labels: limits
            .check_labels(&params.labels)
            .map(|()| params.labels.clone())
            .unwrap_or_default(),
        made_good: false,
        code: problem.code,
        detail: cut(&problem.detail, MOST_CHARACTERS) + &more,
        files: problem.files.iter().take(MOST_FILES).map(file).collect(),
    };
    journals.add_refusal(name, &encode_refusal(refusal)?)
}
