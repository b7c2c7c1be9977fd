use std::fmt::{self, Display};
use std::num::NonZeroU32;
use std::str::FromStr;

use crate::{Label, Labels, Moment, Problem, Query, Timestamp};

/// `KEY=VALUE:N`: uploads with that label count N times.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weight {
    pub label: Label,
    pub times: NonZeroU32,
}

impl FromStr for Weight {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || {
            format!("{text:?} is not a weight: use KEY=VALUE:N, with a whole number N from 1 up")
        };
        let (label, times) = text.rsplit_once(':').ok_or_else(invalid)?;
        Ok(Self { label: label.parse()?, times: times.parse().map_err(|_| invalid())? })
    }
}

impl Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.label, self.times)
    }
}

/// Which uploads go into a profile, and how many times each. The default is all, once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
pub struct Selection {
    /// `KEY=VALUE`. Every key must match, by any one of its values.
    #[cfg_attr(feature = "openapi", param(rename = "label", value_type = Option<Vec<String>>))]
    pub labels: Vec<Label>,
    /// `KEY=VALUE`. Leaves out uploads that have any of these.
    #[cfg_attr(feature = "openapi", param(rename = "not_label", value_type = Option<Vec<String>>))]
    pub not_labels: Vec<Label>,
    /// Only uploads received at this time or later: RFC 3339, a date, or an age such as `7d`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub since: Option<Moment>,
    /// Only uploads received before this time.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub until: Option<Moment>,
    /// The profile as it was at this position.
    pub at: Option<u64>,
    /// Leaves out uploads whose flow is inconsistent.
    #[cfg_attr(feature = "openapi", param(required = false))]
    pub consistent: bool,
    /// `KEY=VALUE:N` counts those uploads N times.
    #[cfg_attr(feature = "openapi", param(rename = "weight", value_type = Option<Vec<String>>))]
    pub weights: Vec<Weight>,
    /// Gives each value of this label about the same share.
    pub balance: Option<String>,
}

impl Selection {
    /// Every key must match, by any one of the values given for it.
    pub fn admits(&self, labels: &Labels) -> bool {
        let matched =
            |key| self.labels.iter().any(|label| label.key() == key && label.is_in(labels));
        self.labels.iter().all(|label| matched(label.key()))
            && !self.not_labels.iter().any(|label| label.is_in(labels))
    }

    pub fn admits_time(&self, received: Timestamp) -> bool {
        self.since.is_none_or(|since| received >= since.time())
            && self.until.is_none_or(|until| received < until.time())
    }

    /// Turns ages into times, so that the selection means the same from now on.
    pub fn fix_ages(&mut self) {
        for moment in self.since.iter_mut().chain(&mut self.until) {
            *moment = Moment::At(moment.time());
        }
    }

    /// `prefix` goes ahead of each parameter's name.
    pub fn take(query: &mut Query, prefix: &str) -> Result<Self, Problem> {
        Ok(Self {
            labels: query.take_all(&format!("{prefix}label"))?,
            not_labels: query.take_all(&format!("{prefix}not_label"))?,
            since: query.take(&format!("{prefix}since"))?,
            until: query.take(&format!("{prefix}until"))?,
            at: query.take(&format!("{prefix}at"))?,
            consistent: query.take_flag(&format!("{prefix}consistent"))?,
            weights: query.take_all(&format!("{prefix}weight"))?,
            balance: query.take(&format!("{prefix}balance"))?,
        })
    }

    pub fn add_to(&self, query: Query, prefix: &str) -> Query {
        query
            .with(&format!("{prefix}label"), &self.labels)
            .with(&format!("{prefix}not_label"), &self.not_labels)
            .with(&format!("{prefix}since"), self.since)
            .with(&format!("{prefix}until"), self.until)
            .with(&format!("{prefix}at"), self.at)
            .with_flag(&format!("{prefix}consistent"), self.consistent)
            .with(&format!("{prefix}weight"), &self.weights)
            .with(&format!("{prefix}balance"), &self.balance)
    }
}
