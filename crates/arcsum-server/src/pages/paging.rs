//! Filters a list, and leads through its pages in both directions.

use arcsum_api::{Page, Problem, Query, grouped};
use maud::{Markup, html};

use super::selecting::{hidden_fields, with_query};

pub(super) struct Paging {
    pub(super) page: Page,
    /// The cursors of the pages between the first and this one. A cursor only leads forward.
    earlier: Vec<String>,
    /// How many rows came before this page.
    skipped: u64,
}

/// What one page turned out to have.
pub(super) struct Rows {
    pub(super) shown: usize,
    pub(super) total: Option<u64>,
    pub(super) next_cursor: Option<String>,
}

impl Paging {
    pub(super) fn take(query: &mut Query) -> Result<Self, Problem> {
        let mut page = Page::take(query)?;
        page.limit = page.limit.map(|_| page.rows());
        Ok(Self {
            page,
            earlier: query.take_all("via")?,
            skipped: query.take("skipped")?.unwrap_or(0),
        })
    }

    /// `page_query` are the page's other parameters, and `more` its other fields.
    pub(super) fn filter_form(
        &self,
        placeholder: &str,
        page_query: &Query,
        more: Markup,
    ) -> Markup {
        html! {
            form.row role="search" {
                input type="search" name="filter" value=[&self.page.filter] placeholder=(placeholder) aria-label=(placeholder);
                (hidden_fields(page_query)) (more)
                button { "Filter" }
            }
        }
    }

    fn link(&self, page_query: &Query, cursors: &[&String], skipped: u64) -> String {
        let (mut page, (cursor, earlier)) = (self.page.clone(), cursors.split_last().unzip());
        page.cursor = cursor.map(|&cursor| cursor.clone());
        with_query(
            &page
                .add_to(page_query.clone())
                .with("via", earlier.unwrap_or_default())
                .with("skipped", cursor.map(|_| skipped)),
        )
    }

    pub(super) fn pager(&self, page_query: &Query, rows: Rows) -> Markup {
        let Rows { shown, total, next_cursor } = rows;
        let so_far: Vec<_> = self.earlier.iter().chain(&self.page.cursor).collect();
        let last_row = self.skipped.saturating_add(shown as u64);
        let total = total.or(next_cursor.is_none().then_some(last_row));
        html! {
            nav.row aria-label="Pages" {
                span.quiet {
                    @if shown > 0 {
                        (grouped(self.skipped.saturating_add(1))) "–" (grouped(last_row))
                        @if let Some(total) = total { " of " (grouped(total)) } @else { ", and there is more to search" }
                    } @else if next_cursor.is_some() { "No match in this stretch; there is more to search." } @else { "Nothing to show." }
                }
                @if let Some((_, before)) = so_far.split_last() {
                    @if !before.is_empty() { a href=(self.link(page_query, &[], 0)) { "First" } }
                    a rel="prev" href=(self.link(page_query, before, self.skipped.saturating_sub(self.page.rows() as u64))) { "← Previous" }
                }
                @if let Some(next) = &next_cursor { a rel="next" href=(self.link(page_query, &[&so_far[..], &[next]].concat(), last_row)) { "Next →" } }
            }
        }
    }
}
