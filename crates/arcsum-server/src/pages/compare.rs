//! Two builds side by side: `diff` and `check`.

use arcsum_api::{
    BuildName, Carry, CheckReport, DiffParams, DiffReport, Problem, Query, Selection, grouped,
    percent,
};
use arcsum_store::Target;
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::parts;
use crate::access::Caller;
use crate::extract::{Params, ToRead};
use crate::lanes::Lane;
use crate::reply::Reply;
use crate::tokens::Scope;
use crate::work::Work;

pub(super) async fn page(
    work: Work,
    ToRead(a): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Document> {
    let (page, b) =
        params.read(|query| Ok((arcsum_api::Page::take(query)?, query.take::<BuildName>("b")?)))?;
    caller.require(Scope::Read, b.as_ref())?;
    let rendered = work.run(Lane::Fold, move |store| {
        let siblings = store.builds(&arcsum_api::Page::default(), |other| other.project() == a.project() && *other != a)?.builds;
        let mut content = vec![html! {
            form.row {
                input name="b" list="builds" value=[&b] placeholder="PROJECT/NAME" aria-label="The other build" required;
                datalist #builds { @for sibling in &siblings { option value=(sibling.build) {} } }
                button { "Compare" }
            }
            @if b.is_none() {
                p.quiet { "Name another build to see how the profiles differ, and how much of this one would carry over to it." }
                ul.files { @for sibling in &siblings { li { a href=(Query::default().with("b", [&sibling.build])) { (sibling.build) } } } }
            }
        }];
        if let Some(b) = b.clone() {
            let all = Selection::default();
            let has_runs = store.status(&b)?.summary.uploads > 0;
            let params = DiffParams { a_selection: all.clone(), b: b.clone(), b_selection: all.clone(), limit: 10 };
            content.push(moves(&a, &b, has_runs.then(|| store.diff(&a, &params)).transpose()?));
            content.push(carry(&a, &b, &store.check(&a, &all, Target::Build(&b))?, &page)?);
        }
        Ok(build_page(&a, Tab::Compare, &caller, html! { @for part in content { (part) } }))
    });
    rendered.await
}

fn moves(a: &BuildName, b: &BuildName, diff: Option<DiffReport>) -> Markup {
    let Some(diff) = diff else {
        return html! { p.quiet { (b) " has no runs yet, so there is no second profile to compare." } };
    };
    html! {
        section {
            h2 { "The profiles overlap by " (percent(diff.overlap)) }
            @if !diff.functions.is_empty() {
                table {
                    tr { th { "Moved most" } th.number { (a.name()) } th.number { (b.name()) } }
                    @for moved in &diff.functions {
                        tr { td { (parts::function(&moved.function)) } td.number { (parts::share(moved.a_share)) } td.number { (parts::share(moved.b_share)) } }
                    }
                }
            }
        }
    }
}

fn carry(
    a: &BuildName,
    b: &BuildName,
    check: &CheckReport,
    page: &arcsum_api::Page,
) -> Result<Markup, Problem> {
    let (functions, next_cursor) = page.of(&check.functions, page.rows(), |row| {
        page.keeps(&row.function.name) || page.keeps(&row.status.to_string())
    })?;
    Ok(html! {
        h2 { (percent(check.matched_share)) " of the counts of " (a.name()) " carry over to " (b.name()) }
        dl.figures {
            @for (name, count) in [("Used as is", check.used), ("Need retargeting", check.retarget), ("Stale", check.stale), ("New", check.new), ("Never ran", check.never_ran)] {
                (parts::figure(name, grouped(count)))
            }
        }
        (parts::filter_form(page, "Function or status", html! { input type="hidden" name="b" value=(b); }))
        section { table {
            tr { th { "Function" } th.number { "Status" } th.number { "Share of counts" } }
            @for row in &functions {
                tr {
                    td { (parts::function(&row.function)) }
                    td.number { span.chip.warn[matches!(row.status, Carry::Stale | Carry::New)] { (row.status) } }
                    td.number { (parts::share(row.share)) }
                }
            }
        } }
        (parts::pager(page, Query::default().with("b", [b]), functions.len(), next_cursor))
    })
}
