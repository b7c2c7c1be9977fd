use std::fs::File;
use std::io::{self, BufReader, IsTerminal, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use arcsum_api::{BuildChange, BuildName, Code, Problem, Query, failed, failed_at};
use arcsum_runner::client::{Body, Client, Request, build_route};
use arcsum_runner::files::is_stdin;
use bytesize::ByteSize;
use clap::Args;

use crate::Result;
use crate::output::files::write_named;
use crate::ui::console::Console;

#[derive(Args)]
pub(crate) struct Export {
    /// PROJECT/NAME
    build: BuildName,
    /// The file to write, which appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Writes out all that is read through it.
struct Tee<W> {
    input: PipeReader,
    output: W,
    bytes: u64,
    /// Why writing failed, which would otherwise pass for a fault of the input.
    error: Option<io::Error>,
}

impl<W: Write> Read for Tee<W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.error = self.output.write_all(&buffer[..read]).err();
        self.bytes += read as u64;
        if self.error.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(read) }
    }
}

impl Export {
    pub(crate) fn run(self, client: &Client, console: Console) -> Result<()> {
        let Some(path) = self.output.as_ref().filter(|path| !is_stdin(path)) else {
            if console.json || io::stdout().is_terminal() {
                return Err(Problem::new(
                    Code::Failed,
                    "an export is binary, and has no file to go to",
                    "give --output FILE, or redirect standard output",
                ));
            }
            self.download(io::stdout(), client)?;
            return io::stdout().flush().map_err(failed("write the export"));
        };
        let bytes = write_named(path, |file| self.download(file, client))?;
        let text = format!("{}: exported {} to {}", self.build, ByteSize(bytes), path.display());
        console.result(&BuildChange { build: self.build }, || text)
    }

    /// Checks the export on its way to `output`, and returns its size.
    fn download(&self, output: impl Write + Send, client: &Client) -> Result<u64> {
        let (input, sink) = io::pipe().map_err(failed("make a pipe"))?;
        std::thread::scope(|scope| {
            let copying = scope.spawn(move || {
                let mut tee = Tee { input, output, bytes: 0, error: None };
                let checked =
                    arcsum_store::Export::check(BufReader::with_capacity(1 << 16, &mut tee));
                if let Some(error) = tee.error {
                    return Err(failed("write the export")(error));
                }
                // Read to its end, a bad export does not also show as a broken pipe.
                let _ = io::copy(&mut tee.input, &mut io::sink());
                Ok(checked.map(|()| tee.bytes))
            });
            let request = Request::get(&build_route(&self.build, "/export")).writing_to(sink);
            let received = client.send(request);
            let checked =
                copying.join().map_err(|_| failed("check the export")("a thread failed"))??;
            received?;
            checked.map_err(|problem| {
                let detail = format!("what arrived is no backup: {problem}");
                Problem::new(
                    Code::Failed,
                    detail,
                    "the daemon, or a proxy before it, broke off: export again",
                )
            })
        })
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
        if self.file.is_dir() {
            return Err(failed_at("import", &self.file)("it is a directory"));
        }
        let file = match is_stdin(&self.file) {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(&self.file),
        };
        let body = file.and_then(Body::of_file).map_err(failed_at("read", &self.file))?;
        let route = format!("/v1/import{}", Query::default().with("as", self.name));
        let imported: BuildChange = client.json(Request::post(&route, body))?;
        console.result(&imported, || format!("{}: imported", imported.build))
    }
}
