//! A build's long lists.

use arcsum_api::{
    BuildName, ObjectInfo, Query, UploadInfo, UploadListParams, UploadStatus, WarningCode, grouped,
};
use maud::{Markup, html};

use super::layout::{Document, Tab, build_page};
use super::paging::{Paging, Rows};
use super::parts;
use super::visit::Visit;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::extract::ToRead;
use crate::reply::Reply;

const FLAGS: [WarningCode; 6] = [
    WarningCode::LooksCumulative,
    WarningCode::FilesLeftOut,
    WarningCode::InexactUploads,
    WarningCode::InconsistentFlow,
    WarningCode::DominantUpload,
    WarningCode::CountersReset,
];

pub(super) async fn functions(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let paging = visit.parameters(Paging::take)?;
    let rendered = work.read(build, visit.selection.clone(), move |store, build, selection| {
        // Without a cursor only the hottest are ranked, and there is no total.
        let mut page = paging.page.clone();
        page.cursor.get_or_insert_with(|| "0".into());
        let list = store.functions(build, selection, &page)?;
        let content = html! {
            (paging.filter_form("Function, source or object", &visit.query(), html! {}))
            section { (parts::function_table(&visit, build, &list.functions)) }
            (paging.pager(&visit.query(), Rows { shown: list.functions.len(), total: list.total, next_cursor: list.next_cursor }))
        };
        Ok(build_page(build, Tab::Functions, &visit, &Query::default().with("filter", &page.filter), content))
    });
    rendered.await
}

pub(super) async fn objects(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (paging, has_data) =
        visit.parameters(|query| Ok((Paging::take(query)?, query.take::<bool>("has_data")?)))?;
    let rendered = work.read(build, visit.selection.clone(), move |store, build, selection| {
        let mut page = paging.page.clone();
        page.limit = Some(page.rows());
        let list = store.selected_objects(build, selection, &page, has_data)?;
        let only_lacking = html! { label { input type="checkbox" name="has_data" value="false" checked[has_data == Some(false)]; " without data" } };
        let content = html! {
            (paging.filter_form("Path", &visit.query(), only_lacking))
            section { (object_table(&visit, build, &list.objects)) }
            (paging.pager(&visit.query().with("has_data", has_data), Rows { shown: list.objects.len(), total: list.total, next_cursor: list.next_cursor }))
        };
        let page_query = Query::default().with("filter", &page.filter).with("has_data", has_data);
        Ok(build_page(build, Tab::Objects, &visit, &page_query, content))
    });
    rendered.await
}

fn object_table(visit: &Visit, build: &BuildName, objects: &[ObjectInfo]) -> Markup {
    html! {
        table {
            tr { th { "Object" } th.number.wide { "Functions" } th.number { "Runs" } th.number { "Share of counts" } }
            @for object in objects {
                tr {
                    td { a href=(visit.link(build, "/functions", visit.query().with("filter", [&object.path]))) { code { (object.path) } } }
                    td.number.wide { (grouped(object.functions)) }
                    td.number { (grouped(object.runs)) }
                    td.number {
                        @if object.has_data { (parts::share(object.share)) }
                        @else if object.functions == 0 { span.quiet { "no code" } }
                        @else { span.chip.warn { "no data" } }
                    }
                }
            }
        }
    }
}

pub(super) async fn uploads(work: Work, ToRead(build): ToRead, visit: Visit) -> Reply<Document> {
    let (paging, flag) =
        visit.parameters(|query| Ok((Paging::take(query)?, query.take::<WarningCode>("flag")?)))?;
    let mut params = UploadListParams::default();
    (params.selection, params.flag, params.newest_first) = (visit.selection.clone(), flag, true);
    let rendered = work.run(Lane::Read, move |store| {
        let list = store.selected_uploads(&build, &params, &paging.page)?;
        let flags = html! {
            select name="flag" aria-label="Flag" {
                option value="" { "any flag, or none" }
                @for code in FLAGS.into_iter().chain(flag.filter(|flag| !FLAGS.contains(flag))) {
                    option value=(code) selected[flag == Some(code)] { (code.to_string().replace('_', " ")) }
                }
            }
        };
        let content = html! {
            (paging.filter_form("Id or label", &visit.query(), flags))
            section { (upload_table(&visit, &build, &list.uploads)) }
            (paging.pager(&visit.query().with("flag", flag), Rows { shown: list.uploads.len(), total: list.total, next_cursor: list.next_cursor }))
        };
        let page_query = Query::default().with("filter", &paging.page.filter).with("flag", flag);
        Ok(build_page(&build, Tab::Uploads, &visit, &page_query, content))
    });
    rendered.await
}

fn upload_table(visit: &Visit, build: &BuildName, uploads: &[UploadInfo]) -> Markup {
    html! {
        table {
            tr { th { "Upload" } th.number.wide { "Position" } th.number.wide { "When" } th.number { "Runs" } th.number { "Share of all counts" } }
            @for upload in uploads {
                tr {
                    td { (parts::upload_link(visit, build, &upload.receipt.id)) div { (parts::labels(&upload.labels)) (parts::badges(&upload.receipt.warnings)) } }
                    td.number.wide { (upload.receipt.position) }
                    td.number.wide { (parts::ago(upload.time)) }
                    td.number { (grouped(upload.receipt.runs)) }
                    td.number { @if upload.status == UploadStatus::Counted { (parts::share(upload.share)) } @else { span.quiet { (upload.status) } } }
                }
            }
        }
    }
}
