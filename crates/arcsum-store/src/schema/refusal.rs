//! A refusal as it is stored: one line of JSON. Fields may be added, and none may change.

use arcsum_api::{Code, FileProblem, Labels, Refusal, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::{Result, unavailable};

#[derive(Serialize, Deserialize)]
struct StoredRefusal {
    /// Nanoseconds since 1970.
    time: u64,
    host: String,
    id: Option<String>,
    labels: Labels,
    code: Code,
    detail: String,
    files: Vec<StoredFileProblem>,
}

#[derive(Serialize, Deserialize)]
struct StoredFileProblem {
    path: String,
    code: Code,
    detail: String,
}

pub(crate) fn encode_refusal(refusal: Refusal) -> Result<String> {
    let Refusal { time, host, id, labels, code, detail, files, .. } = refusal;
    let file = |FileProblem { path, code, detail, .. }| StoredFileProblem { path, code, detail };
    let (id, files) = (id.map(|id| id.to_string()), files.into_iter().map(file).collect());
    let stored = StoredRefusal { time: time.nanos(), host, id, labels, code, detail, files };
    serde_json::to_string(&stored).map_err(unavailable)
}

pub(crate) fn decode_refusal(line: &str) -> serde_json::Result<Refusal> {
    let StoredRefusal { time, host, id, labels, code, detail, files } = serde_json::from_str(line)?;
    let file = |StoredFileProblem { path, code, detail }| FileProblem::new(path, code, detail);
    let (id, files) = (id.and_then(|id| id.parse().ok()), files.into_iter().map(file).collect());
    Ok(Refusal {
        time: Timestamp::from_nanos(time),
        host,
        id,
        labels,
        code,
        detail,
        files,
        made_good: false,
    })
}
