use std::path::{Path, PathBuf};

use arcsum_api::{
    DiffParams, DiffReport, File, Problem, ProfileParams, Role, Selection, Wanted, percent,
};
use arcsum_profile::{Catalog, LocalMerge, LocalUpload};
use arcsum_runner::client::{Client, build_route};
use arcsum_runner::files::read_all;
use clap::Args;

use super::lists::function_cells;
use super::pull::download;
use crate::Result;
use crate::args::pooling::BuildOrProject;
use crate::args::selecting::{SelectingA, SelectingB};
use crate::input::named::BuildOrPath;
use crate::ui::console::{Console, table};

#[derive(Args)]
pub(crate) struct Diff {
    /// A build, or a directory of .gcda files; .gcno files beside them give the names
    a: PathBuf,
    /// Likewise
    b: PathBuf,
    /// How many of the functions that moved most to list
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
    #[command(flatten)]
    a_selection: SelectingA,
    #[command(flatten)]
    b_selection: SelectingB,
}

impl Diff {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let (a_selection, b_selection) = (self.a_selection.into(), self.b_selection.into());
        let report: DiffReport = match (BuildOrPath::of(&self.a)?, BuildOrPath::of(&self.b)?) {
            (BuildOrPath::Build(a), BuildOrPath::Build(b)) => {
                let params = DiffParams { a_selection, b, b_selection, limit: self.limit };
                client.get(&build_route(&a, format_args!("/diff{}", params.to_query())))?
            }
            (a, b) => {
                let (a, b) =
                    (Side::read(a, a_selection, client)?, Side::read(b, b_selection, client)?);
                arcsum_profile::diff(&a.merge(&b)?.entries(), &b.merge(&a)?.entries(), self.limit)
            }
        };
        console.result_lines(&report, || {
            let names = function_cells(report.functions.iter().map(|row| &row.function).collect());
            let rows = report.functions.iter().zip(names).map(|(row, name)| {
                [percent(row.a_share), percent(row.b_share), percent(row.distance), name]
            });
            let mut lines = vec![format!("The profiles overlap by {}.", percent(report.overlap))];
            if !report.functions.is_empty() {
                lines.push(String::new());
                lines.extend(table([">A", ">B", ">MOVED", "FUNCTION"], rows));
            }
            lines
        })
    }
}

struct Side {
    data: Vec<File>,
    catalog: Option<Catalog>,
}

impl Side {
    fn read(side: BuildOrPath<'_>, selection: Selection, client: &Client) -> Result<Self> {
        let files = match side {
            BuildOrPath::Path(path) => read_directory(path, &selection)?,
            BuildOrPath::Build(build) => {
                let mut params = ProfileParams::default();
                (params.selection, params.with_notes) = (selection, true);
                download(client, &BuildOrProject::Build(build), params, None)?.1
            }
        };
        let (notes, data): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| Role::of(&file.path) == Role::Notes);
        let catalog = (!notes.is_empty()).then(|| Catalog::from_files(&notes)).transpose()?;
        Ok(Self { data, catalog: catalog.map(|(catalog, _)| catalog) })
    }

    /// By the first notes that fit, this side's or the other's, and failing that by path.
    fn merge<'a>(&'a self, other: &'a Self) -> Result<LocalMerge<'a>> {
        let merge = |catalog| {
            let mut merge = LocalMerge::new(catalog);
            merge.add(LocalUpload::read(&self.data, catalog)?).map(|_| merge)
        };
        let fitting = [&self.catalog, &other.catalog]
            .into_iter()
            .flatten()
            .find_map(|catalog| merge(Some(catalog)).ok());
        fitting.map_or_else(|| merge(None), Ok)
    }
}

fn read_directory(path: &Path, selection: &Selection) -> Result<Vec<File>> {
    if *selection != Selection::default() {
        return Err(Problem::bad_request(format!(
            "{} is on disk, and only a build's uploads can be selected",
            path.display()
        )));
    }
    let mut files = read_all(path, Wanted::Data)?.files;
    if path.is_dir() {
        files.extend(read_all(path, Wanted::Notes).unwrap_or_default().files);
    }
    Ok(files)
}
