//! Reads `.arcsum.toml`.

use arcsum_model::{BranchKind, Code, CoverageSettings, Problem, line_number, printable};
use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::Deserialize;
use toml::Spanned;

use crate::narrow::Globs;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    coverage: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    include: Vec<Spanned<String>>,
    exclude: Vec<Spanned<String>>,
    #[serde(alias = "exclude_lines")]
    exclude_lines: Vec<Spanned<String>>,
    branches: Option<BranchKind>,
    #[serde(alias = "fail_under")]
    fail_under: Option<Spanned<f64>>,
    #[serde(alias = "fail_under_branches")]
    fail_under_branches: Option<Spanned<f64>>,
    #[serde(alias = "fail_under_functions")]
    fail_under_functions: Option<Spanned<f64>>,
    #[serde(alias = "max_lost")]
    max_lost: Option<u64>,
    strict: bool,
}

/// They are matched against bytes, since a source may have any encoding.
pub(crate) fn line_patterns(patterns: &[String]) -> Result<RegexSet, Problem> {
    RegexSetBuilder::new(patterns).unicode(false).build().map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::bad_request(format!(
            "a line pattern among {patterns:?} is no regular expression: {cause}"
        ))
    })
}

/// An error names the file as `name`, and the line.
pub fn read_settings(bytes: &[u8], name: &str) -> Result<CoverageSettings, Problem> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let wrong = |offset: usize, cause: &str| {
        let detail = format!("{name}, line {}: {}", line_number(&text, offset), printable(cause));
        let hint = "its table [coverage] takes the options of `arcsum coverage`, as in exclude = [\"tests\"]";
        Problem::new(Code::BadRequest, detail, hint)
    };
    let File { coverage: table } = toml::from_str(&text)
        .map_err(|error| wrong(error.span().map_or(0, |span| span.start), error.message()))?;
    let checked = |patterns: Vec<Spanned<String>>, check: fn(&[String]) -> Result<(), Problem>| {
        for pattern in &patterns {
            check(std::slice::from_ref(pattern.get_ref()))
                .map_err(|problem| wrong(pattern.span().start, &problem.detail))?;
        }
        Ok::<_, Problem>(patterns.into_iter().map(Spanned::into_inner).collect())
    };
    let percentage = |given: Option<Spanned<f64>>| match given {
        Some(given) if !(0.0..=100.0).contains(given.get_ref()) => {
            Err(wrong(given.span().start, "expected a percentage from 0 to 100"))
        }
        _ => Ok(given.map(Spanned::into_inner)),
    };
    let are_globs = |patterns: &[String]| Globs::new(patterns, &[]).map(drop);
    let mut settings = CoverageSettings::default();
    settings.include = checked(table.include, are_globs)?;
    settings.exclude = checked(table.exclude, are_globs)?;
    settings.exclude_lines = checked(table.exclude_lines, |all| line_patterns(all).map(drop))?;
    settings.fail_under = percentage(table.fail_under)?;
    settings.fail_under_branches = percentage(table.fail_under_branches)?;
    settings.fail_under_functions = percentage(table.fail_under_functions)?;
    (settings.branches, settings.max_lost, settings.strict) =
        (table.branches, table.max_lost, table.strict);
    Ok(settings)
}
