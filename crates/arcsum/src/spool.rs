//! Uploads that wait on disk for the server. Each has its id, so sending one twice is harmless.

use std::fs::{self, DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use arcsum_api::{Code, Problem, Receipt, Timestamp, counted};
use bytesize::ByteSize;
use clap::Args;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::client::Client;
use crate::console::{Console, failed, failed_at};
use crate::output::Staged;

const WAITING: &str = "upload";
const REFUSED: &str = "refused";

#[derive(Args)]
#[command(next_help_heading = "Spool")]
pub(crate) struct Spool {
    /// Where `run` keeps uploads while the server is away [default: ~/.local/state/arcsum/spool]
    #[arg(long = "spool", env = "ARCSUM_SPOOL", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The most that the spool may hold
    #[arg(
        long = "max-spool",
        env = "ARCSUM_MAX_SPOOL",
        value_name = "SIZE",
        default_value = "1GiB"
    )]
    limit: ByteSize,
}

/// An entry is this as one line of JSON, then the body.
#[derive(Serialize, Deserialize)]
struct Envelope {
    server: String,
    route: String,
}

/// Whether an upload that failed so can still succeed, as it is, some other time.
pub(crate) fn is_worth_keeping(problem: &Problem) -> bool {
    problem.status >= 500 || problem.code == Code::Timeout
}

impl Spool {
    fn directory(&self) -> Option<PathBuf> {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state =
            || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        self.directory.clone().or_else(|| Some(state()?.join("arcsum/spool")))
    }

    /// Oldest first.
    fn entries(directory: &Path) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths
    }

    /// Returns once the entry is durable. A full spool refuses the new entry and keeps the old.
    fn store(&self, extension: &str, parts: &[&[u8]]) -> Result<PathBuf> {
        let directory = self
            .directory()
            .ok_or_else(|| failed("find a spool")("HOME is not set; give --spool DIR"))?;
        let locked = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .and_then(|()| File::open(&directory));
        let handle = locked
            .and_then(|handle| handle.lock().map(|()| handle))
            .map_err(failed_at("use the spool", &directory))?;
        let held: u64 = Self::entries(&directory)
            .iter()
            .filter_map(|path| path.metadata().ok())
            .map(|metadata| metadata.len())
            .sum();
        if held + parts.iter().map(|part| part.len() as u64).sum::<u64>() > self.limit.0 {
            let detail = format!(
                "the spool {} is full ({}), so this run's profile is lost",
                directory.display(),
                self.limit
            );
            return Err(Problem::new(
                Code::StorageFull,
                detail,
                "bring the server back, raise --max-spool, or delete the refused uploads there",
            ));
        }
        let path = directory.join(format!(
            "{:020}-{:08x}.{extension}",
            Timestamp::now().nanos(),
            fastrand::u32(..)
        ));
        Staged::write(&path, |file| {
            parts.iter().try_for_each(|part| file.write_all(part)).and_then(|()| file.sync_all())
        })?
        .commit()?;
        handle.sync_all().map_err(failed_at("sync", &directory)).map(|()| path)
    }

    pub(crate) fn keep(&self, client: &Client, route: &str, body: &[u8]) -> Result<PathBuf> {
        let envelope = Envelope { server: client.server.clone(), route: route.into() };
        self.store(
            WAITING,
            &[&serde_json::to_vec(&envelope).map_err(failed("encode the upload"))?, b"\n", body],
        )
    }

    /// Keeps a refused upload as a plain archive, for a person to push once the cause is mended.
    pub(crate) fn set_aside(&self, body: &[u8]) -> Result<PathBuf> {
        self.store(&format!("{REFUSED}.tar.zst"), &[body])
    }

    /// Sends what waits for this client's server. Trouble here never fails the command at hand.
    pub(crate) fn send_waiting(&self, client: &Client, console: Console) {
        let entries =
            self.directory().map(|directory| Self::entries(&directory)).unwrap_or_default();
        let (client, mut sent) = (client.without_retries(), 0);
        for path in entries
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == WAITING))
        {
            match send_entry(path, &client, console) {
                Ok(was_sent) => sent += usize::from(was_sent),
                Err(problem) if problem.status == 503 => break,
                Err(problem) => {
                    console.warn(format_args!("{} stays in the spool: {problem}", path.display()))
                }
            }
        }
        if sent > 0 {
            console.hint(format_args!("sent {} from the spool", counted(sent, "upload")));
        }
    }
}

/// False if the entry is another process's or another server's to deal with, or was refused.
fn send_entry(path: &Path, client: &Client, console: Console) -> Result<bool> {
    let Some(mut file) =
        File::open(path).ok().filter(|file| file.try_lock().is_ok() && path.exists())
    else {
        return Ok(false);
    };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(failed_at("read", path))?;
    let (line, body) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let envelope: Envelope = serde_json::from_slice(line).map_err(failed_at("read", path))?;
    if envelope.server != client.server {
        return Ok(false);
    }
    let sent = client.post::<Receipt>(&envelope.route, body);
    match &sent {
        Ok(receipt) => console.warnings(&receipt.warnings),
        // This run's token may be for another project than the entry's.
        Err(problem)
            if is_worth_keeping(problem)
                || matches!(problem.code, Code::Unauthorized | Code::Forbidden) =>
        {
            return Err(problem.clone());
        }
        Err(problem) => {
            let aside = path.with_extension(format!("{REFUSED}.tar.zst"));
            Staged::write(&aside, |file| file.write_all(body).and_then(|()| file.sync_all()))?
                .commit()?;
            console.warn(format_args!(
                "a spooled upload was refused, and is kept as {}: {problem}",
                aside.display()
            ));
            console.files(&problem.files);
        }
    }
    fs::remove_file(path).map_err(failed_at("remove", path)).map(|()| sent.is_ok())
}
