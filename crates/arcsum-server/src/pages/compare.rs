//! Two builds side by side: `diff` and `check`.

use arcsum_api::{
    BuildName, Carry, CheckReport, Code, DiffParams, DiffReport, FunctionCheck, Problem, Query,
    Selection, grouped, percent,
};
use arcsum_store::{Store, Target};
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::paging::{Paging, Rows};
use super::parts;
use super::selecting::{hidden_fields, with_query};
use super::visit::Visit;
use crate::admission::work::Work;
use crate::auth::tokens::Scope;
use crate::extract::ToRead;
use crate::reply::Reply;

const MOVES: usize = 10;

pub(super) async fn page(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (paging, typed) =
        visit.parameters(|query| Ok((Paging::take(query)?, query.take::<String>("b")?)))?;
    let rendered = work.read(build, visit.selection.clone(), move |store, this, selection| {
        let mut siblings = store.project_builds(&this.project().parse().map_err(Problem::bad_request)?)?.builds;
        siblings.retain(|sibling| sibling.build != *this);
        let compared = typed.as_deref().map(|typed| {
            // A bare name is one of this project's.
            let full = if typed.contains('/') { typed.to_owned() } else { format!("{}/{typed}", this.project()) };
            let other = full.parse().map_err(Problem::bad_request)?;
            visit.caller.require(Scope::Read, Some(&other))?;
            Comparison { visit: &visit, this, other: &other }.render(store, selection, &paging)
        });
        let content = html! {
            form.row {
                input name="b" list="builds" value=[&typed] placeholder="PROJECT/NAME" aria-label="The other build" required;
                datalist #builds { @for sibling in &siblings { option value=(sibling.build) {} } }
                (hidden_fields(&visit.query()))
                button { "Compare" }
            }
            @match compared {
                Some(Ok(comparison)) => (comparison),
                Some(Err(problem)) if matches!(problem.code, Code::Busy | Code::Forbidden) => (Err::<Markup, _>(problem)?),
                other => {
                    @if let Some(Err(problem)) = other { p.notice { (parts::sentence(&problem.detail)) } }
                    p.quiet { "Name another build to see how the profiles differ, and how much of this one would carry over to it." }
                    ul.files { @for sibling in &siblings { li { a href=(with_query(&visit.query().with("b", [&sibling.build]))) { (sibling.build) } } } }
                }
            }
        };
        Ok(build_page(this, Tab::Compare, &visit, &Query::default().with("b", &typed), content))
    });
    rendered.await
}

fn in_words(status: Carry) -> &'static str {
    match status {
        Carry::Used => "Used as is",
        Carry::Retarget => "Needs rewriting",
        Carry::Stale => "Changed",
        Carry::New => "New",
        _ => "Never ran",
    }
}

struct Comparison<'a> {
    visit: &'a Visit,
    this: &'a BuildName,
    other: &'a BuildName,
}

impl Comparison<'_> {
    fn render(
        &self,
        store: &Store,
        selection: &Selection,
        paging: &Paging,
    ) -> Result<Markup, Problem> {
        let params = DiffParams {
            a_selection: selection.clone(),
            b: self.other.clone(),
            b_selection: self.visit.selection_elsewhere(),
            limit: MOVES + 1,
        };
        let has_runs =
            store.selected_status(self.other, &params.b_selection, &[])?.summary.uploads > 0;
        let carry = match store.check(self.this, selection, Target::Build(self.other)) {
            Err(problem) if problem.code == Code::VersionMismatch => {
                html! { p.notice { "Nothing carries over. " (parts::sentence(&problem.detail)) } }
            }
            check => self.carry(&check?, paging)?,
        };
        Ok(html! {
            @if has_runs { (self.moves(&store.diff(self.this, &params)?)) }
            @else { p.quiet { (self.other) " has no selected upload, so there is no second profile to compare." } }
            (carry)
        })
    }

    fn moves(&self, diff: &DiffReport) -> Markup {
        html! {
            section {
                h2 { "The profiles overlap by " (percent(diff.overlap)) }
                @if !diff.functions.is_empty() {
                    table {
                        tr { th { "Function" } th.number { "Moved by" } th.number { "Share here" } th.number title=(self.other) { "Share there" } }
                        @for moved in diff.functions.iter().take(MOVES) {
                            @let (build, query) = if moved.b_share > 0.0 { (self.other, self.visit.query_elsewhere()) } else { (self.this, self.visit.query()) };
                            tr {
                                td { (parts::function(self.visit, build, query, &moved.function)) }
                                td.number { (percent(moved.distance)) } td.number { (percent(moved.a_share)) } td.number { (percent(moved.b_share)) }
                            }
                        }
                    }
                }
                @if diff.functions.len() > MOVES {
                    p { "These are the " (MOVES) " largest moves. For more:" }
                    (self.visit.command(self.longer_diff()))
                }
            }
        }
    }

    fn longer_diff(&self) -> Vec<String> {
        let of_this = self.visit.selection.add_to(Query::default(), "a_");
        let options = self.visit.selection_elsewhere().add_to(of_this, "b_").with("limit", [100]);
        let start = ["diff", self.this.as_str(), self.other.as_str()].map(String::from);
        start.into_iter().chain(options.to_options()).collect()
    }

    fn carry(&self, check: &CheckReport, paging: &Paging) -> Result<Markup, Problem> {
        let (visit, page) = (self.visit, &paging.page);
        let keeps = |row: &FunctionCheck| {
            let texts: [&str; _] = [
                &row.function.name,
                &row.function.source,
                &row.function.object,
                in_words(row.status),
                if row.inferred { "inferred" } else { "" },
            ];
            texts.iter().any(|text| page.keeps(text))
        };
        let (functions, next_cursor) = page.of(&check.functions, page.rows(), keeps)?;
        let (page_query, total) = (
            visit.query().with("b", [self.other]),
            check.functions.iter().filter(|row| keeps(row)).count(),
        );
        let tally = [
            (Carry::Used, check.used),
            (Carry::Retarget, check.retarget),
            (Carry::Stale, check.stale),
            (Carry::New, check.new),
            (Carry::NeverRan, check.never_ran),
        ];
        Ok(html! {
            section {
                h2 { (percent(check.matched_share)) " of the counts of " (self.this) " carry over to " (self.other) }
                p { (percent(check.inferred_share)) " more go into changed functions, whose counts are inferred." }
                (parts::warnings(&check.warnings))
                (visit.command_with(&["pull", self.this.as_str()], &visit.query().with("for", [self.other]).with("into", ["build/"])))
            }
            dl.figures { @for (status, count) in tally { (parts::figure(in_words(status), grouped(count))) } }
            (paging.filter_form("Function, file or status", &page_query, html! {}))
            section { table {
                tr { th { "Function" } th.number { "Status" } th.number { "Share of counts" } }
                @for row in &functions {
                    tr {
                        td { (parts::function(visit, self.other, visit.query_elsewhere(), &row.function)) }
                        td.number { span.chip.warn[matches!(row.status, Carry::Stale | Carry::New)] { (in_words(row.status)) } @if row.inferred { small { "inferred" } } }
                        td.number { (parts::share(row.share)) }
                    }
                }
            } }
            (paging.pager(&page_query, Rows { shown: functions.len(), total: Some(total as u64), next_cursor }))
        })
    }
}
