//! A build's long lists.

use arcsum_api::{Label, Query, Selection, UploadStatus, grouped, printable};
use maud::html;

use super::layout::{Document, Tab, build_page};
use super::parts;
use crate::access::Caller;
use crate::extract::{Params, ToRead};
use crate::lanes::Lane;
use crate::reply::Reply;
use crate::work::Work;

pub(super) async fn functions(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Document> {
    let page = params.read(arcsum_api::Page::take)?;
    let rendered = work.run(Lane::Read, move |store| {
        let list = store.functions(&build, &Selection::default(), &page)?;
        let content = html! {
            (parts::filter_form(&page, "Function, source or object", html! {}))
            section { (parts::function_table(&list.functions)) }
            (parts::pager(&page, Query::default(), list.functions.len(), list.next_cursor))
        };
        Ok(build_page(&build, Tab::Functions, &caller, content))
    });
    rendered.await
}

pub(super) async fn objects(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Document> {
    let (mut page, has_data) = params
        .read(|query| Ok((arcsum_api::Page::take(query)?, query.take::<bool>("has_data")?)))?;
    page.limit = Some(page.rows());
    let rendered = work.run(Lane::Read, move |store| {
        let list = store.objects(&build, &page, has_data)?;
        let only_lacking = html! { label { input type="checkbox" name="has_data" value="false" checked[has_data == Some(false)]; " without data" } };
        let content = html! {
            (parts::filter_form(&page, "Path", only_lacking))
            section { table {
                tr { th { "Object" } th.number.wide { "Functions" } th.number { "Runs" } th.number { "Share of counts" } }
                @for object in &list.objects {
                    tr {
                        td { code { (object.path) } }
                        td.number.wide { (grouped(object.functions)) }
                        td.number { (grouped(object.runs)) }
                        td.number {
                            @if object.has_data { (parts::share(object.share)) }
                            @else if object.functions == 0 { span.quiet { "no code" } }
                            @else { span.chip.warn { "no data" } }
                        }
                    }
                }
            } }
            (parts::pager(&page, Query::default().with("has_data", has_data), list.objects.len(), list.next_cursor))
        };
        Ok(build_page(&build, Tab::Objects, &caller, content))
    });
    rendered.await
}

pub(super) async fn uploads(
    work: Work,
    ToRead(build): ToRead,
    caller: Caller,
    params: Params,
) -> Reply<Document> {
    let (page, labels) = params
        .read(|query| Ok((arcsum_api::Page::take(query)?, query.take_all::<Label>("label")?)))?;
    let rendered = work.run(Lane::Read, move |store| {
        let list = store.uploads(&build, &labels, &page, true)?;
        let chosen = html! { @for label in &labels { label { input type="checkbox" name="label" value=(label) checked; " " (printable(label.to_string())) } } };
        let content = html! {
            (parts::filter_form(&page, "Id or label", chosen))
            section { table {
                tr { th { "Upload" } th.number.wide { "Position" } th.number.wide { "When" } th.number { "Runs" } th.number { "Share of counts" } }
                @for upload in &list.uploads {
                    tr {
                        td { (parts::upload_link(&build, &upload.receipt.id)) div { (parts::labels(&upload.labels)) (parts::badges(&upload.receipt.warnings)) } }
                        td.number.wide { (upload.receipt.position) }
                        td.number.wide { (parts::ago(upload.time)) }
                        td.number { (grouped(upload.receipt.runs)) }
                        td.number { @if upload.status == UploadStatus::Counted { (parts::share(upload.share)) } @else { span.quiet { (upload.status) } } }
                    }
                }
            } }
            (parts::pager(&page, Query::default().with("label", &labels), list.uploads.len(), list.next_cursor))
        };
        Ok(build_page(&build, Tab::Uploads, &caller, content))
    });
    rendered.await
}
