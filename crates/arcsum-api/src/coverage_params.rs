//! The query parameters of questions about coverage.

use arcsum_model::{Label, Problem, Query, Selection};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CoverageParams {
    #[param(ignore, value_type = String)]
    pub selection: Selection,
    /// Only the files that match one of these globs.
    #[param(value_type = Option<Vec<String>>)]
    pub include: Vec<String>,
    /// None of the files that match one of these.
    #[param(value_type = Option<Vec<String>>)]
    pub exclude: Vec<String>,
    /// `KEY=VALUE`. Fails unless a selected upload has each of these labels.
    #[param(value_type = Option<Vec<String>>)]
    pub expect: Vec<Label>,
    /// As if no sources had been registered.
    #[param(required = false)]
    pub without_sources: bool,
}

impl CoverageParams {
    pub fn take(query: &mut Query) -> Result<Self, Problem> {
        Ok(Self {
            selection: Selection::take(query, "")?,
            include: query.take_all("include")?,
            exclude: query.take_all("exclude")?,
            expect: query.take_all("expect")?,
            without_sources: query.take_flag("without_sources")?,
        })
    }

    pub fn to_query(&self) -> Query {
        self.selection
            .add_to(Query::default(), "")
            .with("include", &self.include)
            .with("exclude", &self.exclude)
            .with("expect", &self.expect)
            .with_flag("without_sources", self.without_sources)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CoveringParams {
    #[param(ignore, value_type = String)]
    pub selection: Selection,
    /// The key of the label whose values are wanted.
    pub by: String,
    /// `FILE:LINE`, or `FILE:FIRST-LAST`. Without these or a patch, all lines.
    #[param(rename = "line", value_type = Option<Vec<String>>)]
    pub lines: Vec<String>,
    /// Only a few values, which together ran the same lines.
    #[param(required = false)]
    pub minimal: bool,
}

impl CoveringParams {
    pub fn take(query: &mut Query) -> Result<Self, Problem> {
        let by = query
            .take("by")?
            .ok_or_else(|| Problem::bad_request("name the label to answer with, as in ?by=test"))?;
        Ok(Self {
            selection: Selection::take(query, "")?,
            by,
            lines: query.take_all("line")?,
            minimal: query.take_flag("minimal")?,
        })
    }

    pub fn to_query(&self) -> Query {
        self.selection
            .add_to(Query::default(), "")
            .with("by", [&self.by])
            .with("line", &self.lines)
            .with_flag("minimal", self.minimal)
    }
}
