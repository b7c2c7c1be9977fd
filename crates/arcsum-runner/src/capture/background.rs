//! Goes on uploading for a server that has put itself in the background, and so has ended its command.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use arcsum_api::{BuildName, failed};
use arcsum_live::StoredPath;
use arcsum_live::processes::ProcessId;
use bytesize::ByteSize;
use nix::sys::signal::SigSet;
use serde::{Deserialize, Serialize};

use super::session::Capture;
use crate::client::Settings;
use crate::outbox::{Outbox, Spool, recover};
use crate::{Events, Result};

/// How often the helper is looked for.
const PULSE: Duration = Duration::from_millis(100);

/// It comes on the uploader's input, since the address may hold a password.
#[derive(Serialize, Deserialize)]
struct Orders {
    helper: ProcessId,
    every: Duration,
    build: BuildName,
    settings: Settings,
    spool: StoredPath,
    most_spool_bytes: u64,
}

impl Capture {
    /// Starts a process that outlives this one, and has none of its streams. `job` is the run's file.
    pub(super) fn start_uploader(
        &self,
        helper: ProcessId,
        every: Duration,
        job: &Path,
    ) -> Result<()> {
        let start = || {
            let mut settings = self.settings.impatient();
            settings.ca_cert = settings.ca_cert.map(std::path::absolute).transpose()?;
            let spool = std::path::absolute(job.with_file_name(""))?.into();
            let (build, most_spool_bytes) = (self.build.clone(), self.spool.limit.0);
            let orders = Orders { helper, every, build, settings, spool, most_spool_bytes };
            let mut command = Command::new("/proc/self/exe");
            command.arg0("arcsum").arg("live-uploader").current_dir("/");
            let child = command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
            child.stdin.ok_or(io::ErrorKind::BrokenPipe)?.write_all(&serde_json::to_vec(&orders)?)
        };
        start().map_err(failed("start the process that goes on uploading"))
    }
}

/// Does what a later command would, at each interval, until the helper has ended.
pub fn serve_as_uploader(events: Events) -> Result<()> {
    let _ = rustix::process::setsid();
    let _ = rustix::thread::set_name(c"arcsum-uploader");
    let _ = SigSet::all().thread_unblock();
    let orders: Orders = serde_json::from_reader(io::stdin()).map_err(failed("read the orders"))?;
    let directory = PathBuf::from(&*orders.spool);
    let spool = Spool::open(Some(directory), ByteSize(orders.most_spool_bytes), events);
    let outbox = Outbox::new(spool, orders.settings.client(events)?);
    let mut is_read = true;
    while is_read {
        let started = Instant::now();
        while is_read && started.elapsed() < orders.every {
            std::thread::sleep(PULSE.min(orders.every));
            is_read = orders.helper.is_alive();
        }
        recover(&outbox.spool);
        outbox.send_waiting(&orders.build);
    }
    Ok(())
}
