//! A temporary directory with a daemon, and a shell in which `arcsum` talks to that daemon.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Answer, B, Daemon, Files, fixture, fixtures, read_tree, tar, untar};

pub(crate) struct Scene {
    pub(crate) daemon: Option<Daemon>,
    /// Stays when the daemon is away.
    pub(crate) url: String,
    directory: TempDir,
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ran {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {}", self.out))
    }
}

impl Scene {
    pub(crate) fn without_daemon() -> Self {
        // Nothing listens on port 0, so a stray command cannot reach somebody's real daemon.
        Self {
            daemon: None,
            url: "http://127.0.0.1:0".into(),
            directory: tempfile::tempdir().unwrap(),
        }
    }

    pub(crate) fn new() -> Self {
        Self::serving("")
    }

    pub(crate) fn serving(options: &str) -> Self {
        let mut scene = Self::without_daemon();
        scene.start(options);
        scene
    }

    /// With the GCC 12 fixture registered as [`super::BUILD`].
    pub(crate) fn registered() -> Self {
        Self::new().register()
    }

    /// With the fixtures' `alpha` program compiled in `build/`, and registered as [`super::BUILD`].
    pub(crate) fn built() -> Self {
        let scene = Self::new();
        scene.compile_alpha("build", super::INSTRUMENT);
        scene.sh("arcsum register app/v1 build");
        scene
    }

    /// With a daemon on the data that the first release should not have stored.
    pub(crate) fn on_flawed_data() -> Self {
        let mut scene = Self::without_daemon();
        scene.lay("data/journal", &read_tree(&fixtures().join("flawed-v1/journal"), ""));
        scene.start("");
        scene
    }

    pub(crate) fn register(self) -> Self {
        self.post("/notes", &fixture("notes")).is(201);
        self
    }

    /// `script` is shell that ends by becoming the daemon.
    pub(crate) fn spawn(&self, script: &str) -> Daemon {
        Daemon::spawn(self.command(script), self.path("daemon.log"))
    }

    /// Kills the daemon, if there is one, and starts another on the same data and port.
    pub(crate) fn start(&mut self, options: &str) {
        self.start_after("", options);
    }

    pub(crate) fn start_after(&mut self, shell: &str, options: &str) {
        self.daemon = None;
        let address = self.url.split_once("://").unwrap().1;
        let daemon = self
            .spawn(&format!("{shell}\nexec arcsum serve --data data --listen {address} {options}"))
            .ready();
        self.url = daemon.url.clone();
        self.daemon = Some(daemon);
    }

    pub(crate) fn stop(&mut self) {
        assert!(self.daemon.take().unwrap().stop().success());
    }

    pub(crate) fn daemon(&self) -> &Daemon {
        self.daemon.as_ref().unwrap()
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().canonicalize().unwrap().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), bytes).unwrap();
    }

    pub(crate) fn lay(&self, directory: &str, files: &Files) {
        files.iter().for_each(|(name, bytes)| self.write(&format!("{directory}/{name}"), bytes));
    }

    pub(crate) fn data_in(&self, directory: &str) -> Files {
        read_tree(&self.path(directory), ".gcda")
    }

    /// The names of the files in the spool, but for the watches on runs that are over.
    pub(crate) fn spooled(&self) -> Vec<String> {
        let entries = self.path("spool").read_dir().into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| !name.ends_with(".watch")).collect()
    }

    /// Any process of the machine can cause one, so a test cannot know whether there are some.
    pub(crate) fn end_watches(&self) {
        self.sh("touch -c -d '8 days ago' spool/*.watch; arcsum spool");
    }

    /// The receipts and labels of the build's uploads.
    pub(crate) fn uploads(&self) -> Vec<Value> {
        self.get("/uploads?limit=10000").is(200)["uploads"].as_array().unwrap().clone()
    }

    /// `$SRC` holds the fixtures' programs, and `$SET` the GCC 12 fixture.
    pub(crate) fn command(&self, script: &str) -> Command {
        let binary =
            std::env::var("ARCSUM_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_arcsum").into());
        let bin = Path::new(&binary).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.path(""));
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("ARCSUM_")
                || name.starts_with("GCOV_")
                || name.starts_with("PG")
                || name == "RUST_LOG"
                || name == "CURL_CA_BUNDLE"
                || name.to_lowercase().ends_with("_proxy")
        }) {
            command.env_remove(name);
        }
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        command.env("ARCSUM_SERVER", &self.url).env("ARCSUM_SPOOL", self.path("spool"));
        command.env("SRC", fixtures().join("src")).env("SET", fixtures().join("sets/gcc-12"));
        command
    }

    /// Runs a script that must end with this exit status.
    #[track_caller]
    pub(crate) fn exits(&self, code: i32, script: &str) -> Ran {
        let output = self.command(script).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        };
        assert_eq!(ran.code, Some(code), "{script}\n{}\n{}", ran.out, ran.err);
        ran
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> Ran {
        self.exits(0, script)
    }

    /// Builds the fixtures' `alpha` program in `directory`, with the system's GCC.
    pub(crate) fn compile_alpha(&self, directory: &str, flags: &str) {
        self.sh(&format!(
            "mkdir -p {directory}; for unit in alpha common; do gcc -O2 {flags} -c $SRC/$unit.c -o {directory}/$unit.o; done
             gcc -c $SRC/twin.c -o twin.o; gcc {directory}/alpha.o {directory}/common.o twin.o -lgcov -o {directory}/alpha"
        ));
    }

    /// How many functions `-fdump-ipa-profile` says had a profile.
    pub(crate) fn profiled_functions(&self, directory: &str) -> usize {
        let dumps = read_tree(&self.path(directory), "i.profile");
        dumps
            .values()
            .map(|dump| {
                String::from_utf8_lossy(dump).matches("feedback for function is available").count()
            })
            .sum()
    }

    /// This and the next ones take a route within [`B`].
    pub(crate) fn get(&self, route: &str) -> Answer {
        self.daemon().get(&format!("{B}{route}"))
    }

    pub(crate) fn post(&self, route: &str, files: &Files) -> Answer {
        self.daemon().post(&format!("{B}{route}"), &tar(files))
    }

    pub(crate) fn status(&self) -> Value {
        self.get("").is(200)
    }

    /// Runs the command of the verdict's first finding, and returns its output.
    #[track_caller]
    pub(crate) fn follow_advice(&self, verdict: &serde_json::Value) -> String {
        let words = verdict["findings"][0]["command"].as_array().unwrap().iter();
        self.sh(&words.fold("arcsum".into(), |line: String, word| format!("{line} {word}"))).out
    }

    /// How many of the verdict's findings have this code.
    pub(crate) fn findings(&self, code: &str) -> usize {
        let status = self.status();
        status["verdict"]["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["code"] == code)
            .count()
    }

    #[track_caller]
    pub(crate) fn profile(&self, query: &str) -> Files {
        let answer = self.get(&format!("/profile.tar{query}"));
        answer.is(200);
        untar(&answer.body)
    }

    /// The profile of a fresh build that was given just these runs of the fixture, in this order.
    pub(crate) fn profile_of(&self, runs: &[usize]) -> Files {
        let route = format!("/v1/builds/reference/{:x}", fastrand::u64(..));
        self.daemon().post(&format!("{route}/notes"), &tar(&fixture("notes"))).is(201);
        runs.iter().for_each(|&number| {
            drop(self.daemon().post(&format!("{route}/uploads"), &tar(&super::run(number))).is(201))
        });
        untar(&self.daemon().get(&format!("{route}/profile.tar")).body)
    }
}
