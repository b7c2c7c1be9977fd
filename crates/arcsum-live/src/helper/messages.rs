//! What the helper is told, and what it tells. Each is one line of JSON.

use std::time::Duration;

use arcsum_model::Problem;
use serde::{Deserialize, Serialize};

use super::places::Places;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub subjects: Subjects,
    pub places: Places,
    pub every: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub enum Subjects {
    /// A starter, which runs the command once it is traced.
    Command(i32),
    Running(Running),
}

#[derive(Serialize, Deserialize)]
pub struct Running {
    pub pids: Vec<i32>,
    pub takes_descendants: bool,
}

/// The helper's input ends when its counts are wanted for the last time.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// So many processes with counters were taken along with those that were named.
    Descendants(usize),
    /// The helper is at work. If it cannot be, the report is the next one instead.
    Started,
    Refused(Box<Problem>),
    /// The batches are worth an upload.
    Due,
    Warning(String),
    /// Counts are missing, and no batch could be written to say so.
    Lost,
    /// The last report. Processes that live on may still be traced.
    Finished,
}
