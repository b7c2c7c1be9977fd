//! One upload.

use arcsum_api::{Query, UploadStatus, grouped, percent, printable};
use maud::html;

use super::layout::{Document, Tab, build_page};
use super::parts;
use super::visit::Visit;
use crate::admission::lanes::Lane;
use crate::admission::work::Work;
use crate::extract::{Id, ToRead};
use crate::reply::Reply;

pub(super) async fn page(
    work: Work,
    ToRead(build): ToRead,
    Id(id): Id,
    visit: Visit,
) -> Reply<Document> {
    visit.parameters(|_| Ok(()))?;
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
                (parts::figure("Share of all counts", percent(upload.share)))
                (parts::figure("Runs", grouped(receipt.runs)))
                (parts::figure("Files", grouped(receipt.files)))
                (parts::figure("Position", receipt.position))
                (parts::figure("Received", parts::ago(upload.time)))
            }
            @if let Some(source) = &upload.cumulative { p { "A cumulative snapshot of " code { (printable(source.as_str())) } "." } }
            @if !receipt.left_out.is_empty() { section { h2 { "Files left out" } (parts::file_problems(&receipt.left_out)) } }
            section {
                @if upload.compacted { p { "It has been compacted, so it can no longer be dropped or restored." } }
                @else if upload.status == UploadStatus::Replaced && upload.cumulative.is_none() { p { "Another attempt at this test counts instead." } }
                @else { p { (purpose) } (visit.command([undo, build.as_str(), "--", id.as_str()])) }
            }
        };
        Ok(build_page(&build, Tab::Uploads, &visit, &Query::default(), content))
    });
    rendered.await
}
