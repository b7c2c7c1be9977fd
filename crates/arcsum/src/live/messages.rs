//! What the helper is told, and what it tells. Each is one line of JSON.

use std::time::Duration;

use arcsum_api::Problem;
use serde::{Deserialize, Serialize};

use crate::accounts::Places;

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) subjects: Subjects,
    pub(crate) places: Places,
    pub(crate) every: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Subjects {
    /// A starter, which runs the command once it is traced.
    Command(i32),
    Running(Vec<i32>),
}

/// The helper's input ends when its counts are wanted for the last time.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// The first report is this or the next.
    Started,
    Refused(Box<Problem>),
    /// The batches are worth an upload.
    Due,
    Warning(String),
    /// Counts are missing. It has a warning the first time for each cause.
    Inexact(Option<String>),
    /// The last report. Processes that live on may still be traced.
    Finished,
}

/// The argument of `--every`.
pub(crate) fn interval(text: &str) -> Result<Duration, String> {
    const SHORTEST: Duration = Duration::from_millis(50);
    Some(arcsum_api::parse_duration(text)?)
        .filter(|&every| every >= SHORTEST)
        .ok_or("expected 50ms or more".into())
}
