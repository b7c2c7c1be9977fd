use std::collections::HashMap;

use arcsum_api::{
    BuildName, FunctionList, FunctionName, ObjectList, Page, Query, Selection, UploadList,
    UploadListParams, WarningCode, grouped, percent,
};
use arcsum_runner::client::{Client, build_route};
use clap::Args;

use crate::Result;
use crate::args::selecting::Selecting;
use crate::ui::console::{Console, label_list, table};

#[derive(Args)]
struct Listing {
    /// PROJECT/NAME
    build: BuildName,
    /// Only the rows that contain this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// At most this many rows [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl Listing {
    fn page(&self) -> Page {
        let mut page = Page::default();
        (page.filter, page.limit) =
            (self.filter.clone(), Some(self.limit.unwrap_or(u32::MAX) as usize));
        page
    }
}

#[derive(Args)]
pub(crate) struct Uploads {
    #[command(flatten)]
    listing: Listing,
    /// Only uploads that have this warning now, such as files_left_out
    #[arg(long, value_name = "CODE")]
    flag: Option<WarningCode>,
    /// Start from the latest
    #[arg(long)]
    newest_first: bool,
    #[command(flatten)]
    selection: Selecting,
}

impl Uploads {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let mut params = UploadListParams::default();
        (params.selection, params.flag, params.newest_first) =
            (self.selection.into(), self.flag, self.newest_first);
        let query = params.to_query();
        let (mut page, mut all) = (
            self.listing.page(),
            UploadList { uploads: Vec::new(), next_cursor: None, total: None },
        );
        loop {
            let list: UploadList = client.get(&build_route(
                &self.listing.build,
                format_args!("/uploads{}", page.add_to(query.clone())),
            ))?;
            page.limit = page.limit.map(|left| left.saturating_sub(list.uploads.len()));
            all.uploads.extend(list.uploads);
            all.total = list.total;
            (page.cursor, all.next_cursor) = (list.next_cursor.clone(), list.next_cursor);
            if page.cursor.is_none() || page.limit == Some(0) {
                break;
            }
        }
        let rows = all.uploads.iter().map(|upload| {
            let receipt = &upload.receipt;
            let warnings = receipt.warnings.iter().map(|warning| format!(" [{}]", warning.code));
            [
                receipt.position.to_string(),
                receipt.id.to_string(),
                upload.time.to_string(),
                grouped(receipt.runs),
                percent(upload.share),
                upload.status.to_string(),
                label_list(&upload.labels) + &warnings.collect::<String>(),
            ]
        });
        console.result_lines(&all, || {
            table([">POSITION", "ID", "TIME", ">RUNS", ">SHARE", "STATUS", "LABELS"], rows)
        })
    }
}

#[derive(Args)]
pub(crate) struct Objects {
    #[command(flatten)]
    listing: Listing,
    /// Only objects that have code and no data
    #[arg(long)]
    without_data: bool,
    #[command(flatten)]
    selection: Selecting,
}

impl Objects {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let query = self.listing.page().add_to(
            Selection::from(self.selection)
                .add_to(Query::default(), "")
                .with("has_data", self.without_data.then_some(false)),
        );
        let list: ObjectList =
            client.get(&build_route(&self.listing.build, format_args!("/objects{query}")))?;
        let rows = list.objects.iter().map(|object| {
            [
                grouped(object.runs),
                percent(object.share),
                grouped(object.sum_max),
                grouped(object.run_max),
                grouped(object.functions),
                object.path.clone(),
            ]
        });
        console.result_lines(&list, || {
            table([">RUNS", ">SHARE", ">SUM_MAX", ">RUN_MAX", ">FUNCTIONS", "OBJECT"], rows)
        })
    }
}

#[derive(Args)]
pub(crate) struct Functions {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    selection: Selecting,
}

/// The name and place in one column, since a C++ name can be wider than the screen.
/// The object is added where two rows would be equal.
pub(super) fn function_cells(functions: Vec<&FunctionName>) -> Vec<String> {
    let mut times = HashMap::<_, usize>::new();
    functions.iter().for_each(|function| *times.entry(name_and_place(function)).or_default() += 1);
    let cell = |function: &FunctionName| match name_and_place(function) {
        cell if times[&cell] > 1 => format!("{cell} in {}", function.object),
        cell => cell,
    };
    functions.into_iter().map(cell).collect()
}

fn name_and_place(function: &FunctionName) -> String {
    match function.source.rsplit('/').next().filter(|source| !source.is_empty()) {
        Some(source) => format!("{}  ({source}:{})", function.name, function.line),
        None => format!("{}  ({})", function.name, function.object),
    }
}

impl Functions {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let query = Selection::from(self.selection)
            .add_to(self.listing.page().add_to(Query::default()), "");
        let list: FunctionList =
            client.get(&build_route(&self.listing.build, format_args!("/functions{query}")))?;
        let names = function_cells(list.functions.iter().map(|info| &info.function).collect());
        let rows = list.functions.iter().zip(names).map(|(info, name)| {
            [
                percent(info.share),
                if info.executed { grouped(info.entry_count) } else { "never ran".into() },
                name,
            ]
        });
        console.result_lines(&list, || table([">SHARE", ">CALLS", "FUNCTION"], rows))
    }
}
