//! One upload.

use arcsum_api::{UploadStatus, grouped, percent, printable, shell_word};
use axum::http::HeaderMap;
use maud::html;

use super::layout::{Document, Tab, build_page};
use super::parts;
use crate::access::Caller;
use crate::extract::{Id, ToRead};
use crate::lanes::Lane;
use crate::reply::Reply;
use crate::work::Work;

pub(super) async fn page(
    work: Work,
    ToRead(build): ToRead,
    Id(id): Id,
    caller: Caller,
    headers: HeaderMap,
) -> Reply<Document> {
    let server = parts::server_option(work.app.scheme, &headers);
    let rendered = work.run(Lane::Read, move |store| {
        let upload = store.upload_info(&build, &id)?;
        let receipt = &upload.receipt;
        let (undo, purpose) = if upload.status == UploadStatus::Dropped { ("restore", "To count it again:") } else { ("drop", "To take it out of the profile:") };
        let content = html! {
            h2 { "Upload " code { (printable(id.as_str())) } }
            p { (parts::labels(&upload.labels)) }
            (parts::warnings(&receipt.warnings))
            dl.figures {
                (parts::figure("Status", upload.status.to_string()))
                (parts::figure("Share of counts", percent(upload.share)))
                (parts::figure("Runs", grouped(receipt.runs)))
                (parts::figure("Files", grouped(receipt.files)))
                (parts::figure("Position", receipt.position))
                (parts::figure("Received", parts::ago(upload.time)))
            }
            @if let Some(source) = &upload.cumulative { p { "A cumulative snapshot of " code { (printable(source.as_str())) } "." } }
            @if !receipt.left_out.is_empty() { section { h2 { "Files left out" } (parts::file_problems(&receipt.left_out)) } }
            section { p { (purpose) } pre { "arcsum " (undo) (server) " " (build) " " (shell_word(id.as_str())) } }
        };
        Ok(build_page(&build, Tab::Uploads, &caller, content))
    });
    rendered.await
}
