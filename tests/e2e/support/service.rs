//! The fixtures' program `service`, which does the steps that it is given.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, ExitStatus, Stdio};

use super::{INSTRUMENT, Scene};

/// One that has come to a `wait` step.
pub(crate) struct Service {
    pub(crate) pid: u32,
    launcher: Child,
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
        let list = self.get("/functions").is(200);
        let mut functions = list["functions"].as_array().unwrap().iter();
        functions
            .find(|found| found["name"] == function)
            .map_or(0, |found| found["entry_count"].as_u64().unwrap())
    }

    /// `launcher` goes in front of its command line.
    pub(crate) fn start_service(&self, launcher: &str, steps: &str) -> Service {
        let mut command = self.command(&format!("exec {launcher} ./service {steps}"));
        let mut launcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut service =
            Service { pid: 0, output: BufReader::new(launcher.stdout.take().unwrap()), launcher };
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
        self.launcher.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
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
