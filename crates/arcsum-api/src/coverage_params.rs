//! The query parameters of questions about coverage.

use arcsum_model::{BranchKind, BuildName, CoverageSettings, Label, Problem, Query, Selection};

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
    /// Leaves out the lines that match one of these regular expressions.
    #[param(value_type = Option<Vec<String>>)]
    pub exclude_lines: Vec<String>,
    /// `all`, or `source` for only those that a person wrote.
    #[param(value_type = Option<String>)]
    pub branches: Option<BranchKind>,
    /// As if the sources had no `.arcsum.toml`.
    #[param(required = false)]
    pub without_settings: bool,
    /// `PROJECT/NAME`. Compares the report with these builds.
    #[param(rename = "base", value_type = Option<Vec<String>>)]
    pub bases: Vec<BuildName>,
    /// The label that names the tests of a lost line. It is `test`, or else the like.
    pub by: Option<String>,
}

impl CoverageParams {
    pub fn take(query: &mut Query) -> Result<Self, Problem> {
        Ok(Self {
            selection: Selection::take(query, "")?,
            include: query.take_all("include")?,
            exclude: query.take_all("exclude")?,
            expect: query.take_all("expect")?,
            without_sources: query.take_flag("without_sources")?,
            exclude_lines: query.take_all("exclude_lines")?,
            branches: query.take("branches")?,
            without_settings: query.take_flag("without_settings")?,
            bases: query.take_all("base")?,
            by: query.take("by")?,
        })
    }

    /// Those that it asks for, before any that the build has stored.
    pub fn settings(&self) -> CoverageSettings {
        let mut settings = CoverageSettings::default();
        (settings.include, settings.exclude) = (self.include.clone(), self.exclude.clone());
        (settings.exclude_lines, settings.branches) = (self.exclude_lines.clone(), self.branches);
        settings
    }

    /// For a base, which must count as the report with these settings did. Its files are chosen
    /// later, once they have the report's names.
    pub fn for_base(settings: &CoverageSettings) -> Self {
        Self {
            exclude_lines: settings.exclude_lines.clone(),
            branches: settings.branches,
            without_settings: true,
            ..Self::default()
        }
    }

    pub fn to_query(&self) -> Query {
        self.selection
            .add_to(Query::default(), "")
            .with("include", &self.include)
            .with("exclude", &self.exclude)
            .with("expect", &self.expect)
            .with_flag("without_sources", self.without_sources)
            .with("exclude_lines", &self.exclude_lines)
            .with("branches", self.branches)
            .with_flag("without_settings", self.without_settings)
            .with("base", &self.bases)
            .with("by", &self.by)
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
