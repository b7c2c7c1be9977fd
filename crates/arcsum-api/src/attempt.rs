//! Several tries at one test, of which the daemon counts one.

use std::fmt;
use std::str::FromStr;

use arcsum_model::{Problem, Query, UploadId};
use serde::{Deserialize, Serialize};

/// How an attempt had ended when one of its parts was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    Running,
    /// It exited with 0.
    Passed,
    Failed,
    /// Nobody saw it end.
    Killed,
}

impl Outcome {
    /// From the value of the label `exit`.
    pub fn of_exit(exit: &str) -> Self {
        match exit {
            "0" => Self::Passed,
            "running" => Self::Running,
            "unknown" => Self::Killed,
            _ => Self::Failed,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Outcome {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// Makes an upload a part of one attempt at a test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Attempt {
    /// A name that all parts of this attempt have, and no other attempt.
    #[param(rename = "attempt", value_type = Option<String>)]
    pub name: UploadId,
    /// The id that all attempts at the test share. The default is `id`.
    #[param(rename = "attempt_of", value_type = Option<String>)]
    pub test: UploadId,
    /// The number of this part, from 1.
    #[param(required = false)]
    pub part: u32,
    /// `running`, `passed`, `failed` or `killed`. An attempt needs it.
    #[param(value_type = Option<String>)]
    pub outcome: Outcome,
}

impl Attempt {
    /// The label that names the attempt to a daemon that has no such parameter.
    pub const LABEL: &str = "attempt";

    /// Its first part, while it runs.
    pub fn new(name: UploadId, test: UploadId) -> Self {
        Self { name, test, part: 1, outcome: Outcome::Running }
    }

    pub(crate) fn take(query: &mut Query, id: Option<&UploadId>) -> Result<Option<Self>, Problem> {
        let (name, test) = (query.take("attempt")?, query.take::<UploadId>("attempt_of")?);
        let (part, outcome) = (query.take("part")?, query.take("outcome")?);
        match (name, id, outcome) {
            (Some(name), Some(id), Some(outcome)) => {
                let test = test.unwrap_or_else(|| id.clone());
                Ok(Some(Self { name, test, part: part.unwrap_or(1), outcome }))
            }
            (None, _, None) if test.is_none() && part.is_none() => Ok(None),
            _ => Err(Problem::bad_request(
                "a part of an attempt needs all of the parameters id, attempt and outcome",
            )),
        }
    }

    pub(crate) fn add_to(&self, query: Query) -> Query {
        query
            .with("attempt", [&self.name])
            .with("attempt_of", [&self.test])
            .with("part", [self.part])
            .with("outcome", [self.outcome])
    }
}
