use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use arcsum_api::{BuildChange, BuildName, Code, Problem, Query};
use bytesize::ByteSize;
use clap::Args;

use crate::Result;
use crate::client::{Client, build_route};
use crate::console::{Console, failed, failed_at};
use crate::inputs::is_stdin;
use crate::output::Staged;

#[derive(Args)]
pub(crate) struct Export {
    /// PROJECT/NAME
    build: BuildName,
    /// The file to write, which appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let output = self.output.filter(|path| !is_stdin(path));
        if output.is_none() && (console.json || io::stdout().is_terminal()) {
            return Err(Problem::new(
                Code::Failed,
                "an export is binary, and has no file to go to",
                "give --output FILE, or redirect standard output",
            ));
        }
        let progress = console.transferring("exporting", 0);
        let mut export = progress.wrap_read(client.download(&build_route(&self.build, "/export"))?);
        let Some(path) = output else {
            return io::copy(&mut export, &mut io::stdout().lock())
                .map(drop)
                .map_err(failed("finish the export"));
        };
        Staged::write(&path, |file| io::copy(&mut export, file).and_then(|_| file.sync_all()))?
            .commit()?;
        progress.finish_and_clear();
        let text = format!(
            "{}: exported {} to {}",
            self.build,
            ByteSize(progress.position()),
            path.display()
        );
        console.result(&BuildChange { build: self.build }, || text)
    }
}

#[derive(Args)]
pub(crate) struct Import {
    /// What `arcsum export` wrote, or - for standard input
    file: PathBuf,
    /// A name other than the exported one
    #[arg(long = "as", value_name = "BUILD")]
    name: Option<BuildName>,
}

impl Import {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let (input, size): (Box<dyn Read>, _) = if is_stdin(&self.file) {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(&self.file).map_err(failed_at("read", &self.file))?;
            let metadata = file.metadata().map_err(failed_at("read", &self.file))?;
            if metadata.is_dir() {
                return Err(failed_at("import", &self.file)("it is a directory"));
            }
            (Box::new(file), metadata.len())
        };
        let route = format!("/v1/import{}", Query::default().with("as", self.name));
        let imported: BuildChange = client
            .post_stream(&route, &mut console.transferring("importing", size).wrap_read(input))?;
        console.result(&imported, || format!("{}: imported", imported.build))
    }
}
