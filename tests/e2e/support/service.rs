//! The fixtures' program `service`, which does the steps that it is given.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, ExitStatus, Stdio};

use super::{INSTRUMENT, Scene, eventually};

/// One that has come to a `wait` step.
pub(crate) struct Service {
    pub(crate) pid: u32,
    launcher: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Scene {
    /// With the service and its plugin compiled, and registered as `app/v1`.
    pub(crate) fn with_service(flags: &str) -> Self {
        let scene = Self::new();
        scene.write("plugin.c", "volatile int used; void plugged(void) { used++; }");
        scene.sh(&format!(
            "gcc -O2 -pthread {flags} {INSTRUMENT} -fPIC -c $SRC/service.c plugin.c
             gcc -pthread service.o -lgcov -ldl -o service; gcc -shared plugin.o -lgcov -o plugin.so; arcsum register app/v1 ."
        ));
        scene
    }

    pub(crate) fn calls_of(&self, function: &str) -> u64 {
        self.calls_in("app/v1", function)
    }

    pub(crate) fn calls_in(&self, build: &str, function: &str) -> u64 {
        let list = self.daemon().get(&format!("/v1/builds/{build}/functions")).is(200);
        let mut functions = list["functions"].as_array().unwrap().iter();
        functions
            .find(|found| found["name"] == function)
            .map_or(0, |found| found["entry_count"].as_u64().unwrap())
    }

    /// Attaches to the service at its first `wait`, and follows it from there. Returns what `attach` said.
    pub(crate) fn attach_to_end(&self, steps: &str, every: &str) -> String {
        let mut service = self.start_service("", steps);
        let uploads = self.uploads().len();
        let script = format!("arcsum attach app/v1 --pid {} --every {every}", service.pid);
        let attach = self.command(&script).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the first upload", || self.uploads().len() > uploads);
        service.go_on();
        let output = attach.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{steps}: {said}");
        said
    }

    /// `launcher` goes in front of its command line.
    pub(crate) fn start_service(&self, launcher: &str, steps: &str) -> Service {
        let mut command = self.command(&format!("exec {launcher} ./service {steps}"));
        let mut launcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut service = Service {
            pid: 0,
            input: launcher.stdin.take().unwrap(),
            output: BufReader::new(launcher.stdout.take().unwrap()),
            launcher,
        };
        service.await_step();
        service
    }
}

impl Service {
    pub(crate) fn launcher(&self) -> u32 {
        self.launcher.id()
    }

    pub(crate) fn await_step(&mut self) {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        self.pid = line.trim().parse().unwrap();
    }

    pub(crate) fn go_on(&mut self) {
        self.input.write_all(b"\n").unwrap();
    }

    /// To its next `wait`.
    pub(crate) fn step(&mut self) {
        self.go_on();
        self.await_step();
    }

    fn status(&self, field: &str) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().into()
    }

    pub(crate) fn state(&self) -> char {
        self.status("State:").remove(0)
    }

    pub(crate) fn tracer(&self) -> u32 {
        self.status("TracerPid:").parse().unwrap()
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(
            std::process::Command::new("kill")
                .args(["-s", name, &self.pid.to_string()])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        self.launcher.wait().unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.launcher.kill().and_then(|()| self.launcher.wait());
    }
}
