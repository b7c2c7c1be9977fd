//! Inputs, daemons and connections.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use arcsum_api::{ArchiveFormat, File as Entry, FilePath, pack};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// `ARCSUM` names another to measure, such as a packaged one.
pub(crate) fn binary() -> String {
    std::env::var("ARCSUM").unwrap_or(env!("CARGO_BIN_EXE_arcsum").into())
}

pub(crate) struct Rig {
    pub(crate) inputs: PathBuf,
    scratch: TempDir,
}

pub(crate) fn listing(directory: &Path, suffix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect();
    paths.sort();
    paths
}

/// The files of `directory`, as many times as `copies` has numbers, each under its number.
pub(crate) fn copied(directory: &Path, suffix: &str, copies: std::ops::Range<usize>) -> Vec<u8> {
    let mut files = Vec::new();
    for path in listing(directory, suffix) {
        let (name, bytes) = (
            path.file_name().unwrap().display(),
            bytes::Bytes::from(std::fs::read(&path).unwrap()),
        );
        let copy =
            |copy| Entry { path: FilePath::new(format!("{copy}/{name}")), bytes: bytes.clone() };
        files.extend(copies.clone().map(copy));
    }
    pack(&files, ArchiveFormat::TarZst).unwrap()
}

impl Rig {
    /// The inputs take a few minutes to make, and are kept for the next time.
    pub(crate) fn prepare() -> Self {
        let base = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let inputs = base.join("bench-inputs");
        if !inputs.join("ada/complete").exists() {
            let _ = fs::remove_dir_all(&inputs);
            let script =
                Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/real/bench-inputs.sh");
            execute(Command::new(script).env("WORK", &inputs).env("ARCSUM", binary()));
        }
        Self { inputs, scratch: tempfile::tempdir_in(base).unwrap() }
    }

    pub(crate) fn fresh_path(&self) -> PathBuf {
        self.scratch.path().join(format!("{:x}", fastrand::u64(..)))
    }

    /// Each run as `tar --zstd` packed it.
    pub(crate) fn bodies(&self, program: &str) -> Vec<Vec<u8>> {
        listing(&self.inputs.join(program), ".tar.zst")
            .iter()
            .map(|path| fs::read(path).unwrap())
            .collect()
    }

    pub(crate) fn register(&self, daemon: &Daemon, build: &str, program: &str) {
        execute(
            daemon.arcsum().args(["register", build]).arg(self.inputs.join(program).join("build")),
        );
    }
}

pub(crate) fn arcsum() -> Command {
    let mut command = Command::new(binary());
    command.arg("--quiet");
    command
}

pub(crate) fn execute(command: &mut Command) {
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
}

/// With the default settings, logging each request to a file.
pub(crate) struct Daemon {
    child: Child,
    address: String,
    pub(crate) data: PathBuf,
}

impl Daemon {
    pub(crate) fn start(data: PathBuf, options: &[&str]) -> Self {
        Self::start_by(Command::new(binary()), data, options)
    }

    /// `limits` are options of the shell's `ulimit`.
    pub(crate) fn start_limited(data: PathBuf, limits: &str) -> Self {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("ulimit {limits}; exec \"$0\" \"$@\""), &binary()]);
        Self::start_by(shell, data, &[])
    }

    pub(crate) fn start_by(mut command: Command, data: PathBuf, options: &[&str]) -> Self {
        command.args(["serve", "--listen", "127.0.0.1:0", "--data"]).arg(&data).args(options);
        let log =
            File::options().create(true).append(true).open(data.with_extension("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let banner = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, address: banner.rsplit_once("//").unwrap().1.into(), data }
    }

    pub(crate) fn end(&mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn arcsum(&self) -> Command {
        let mut command = arcsum();
        command
            .args(["--server", &self.address])
            .env("ARCSUM_SPOOL", self.data.with_extension("spool"));
        command
    }

    pub(crate) fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        Connection(BufReader::new(stream))
    }

    /// In milliseconds, of all its threads.
    pub(crate) fn cpu_time(&self) -> f64 {
        let stat =
            procfs::process::Process::new(self.child.id().cast_signed()).unwrap().stat().unwrap();
        1000.0 * (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
    }

    pub(crate) fn peak_megabytes(&self) -> f64 {
        self.megabytes("VmHWM")
    }

    /// A figure of `/proc/PID/status`.
    pub(crate) fn megabytes(&self, figure: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line =
            status.lines().find(|line| line.starts_with(figure)).expect("the daemon has died");
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Just enough HTTP to leave the cores to the daemon.
pub(crate) struct Connection(BufReader<TcpStream>);

impl Connection {
    pub(crate) fn request(&mut self, method: &str, route: &str, body: &[u8]) -> Vec<u8> {
        self.send(method, route, body.len(), body);
        let (status, answer) = self.answer();
        assert!(status / 100 == 2, "{}", String::from_utf8_lossy(&answer));
        answer
    }

    /// `start` is as much of a body of `length` as is sent. The daemon may refuse it part way.
    pub(crate) fn send(&mut self, method: &str, route: &str, length: usize, start: &[u8]) {
        let head = format!(
            "{method} {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        );
        let _ = self.0.get_mut().write_all(&[head.as_bytes(), start].concat());
    }

    /// Its status and its body.
    pub(crate) fn answer(&mut self) -> (u16, Vec<u8>) {
        let lines = self.0.by_ref().lines().map(Result::unwrap);
        let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let length =
            lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap()];
        self.0.read_exact(&mut body).unwrap();
        (lines[0][9..12].parse().unwrap(), body)
    }

    pub(crate) fn await_first_byte(&mut self) {
        self.0.get_ref().peek(&mut [0]).unwrap();
    }

    pub(crate) fn get(&mut self, build: &str, rest: &str) -> Vec<u8> {
        self.request("GET", &format!("/v1/builds/{build}{rest}"), &[])
    }

    /// Under a new id, which it returns, and with two labels.
    pub(crate) fn upload(&mut self, build: &str, body: &[u8]) -> String {
        let (id, host) = (format!("{:032x}", fastrand::u128(..)), fastrand::u8(..100));
        self.request(
            "POST",
            &format!(
                "/v1/builds/{build}/uploads?id={id}&label=host=runner-{host}&label=suite=bench"
            ),
            body,
        );
        id
    }
}

pub(crate) fn peak_megabytes_of(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (process, mut peak) = (procfs::process::Process::new(child.id().cast_signed()).unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        peak = process.status().ok().and_then(|status| status.vmhwm).unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak as f64 * 1024.0 / 1e6
}
