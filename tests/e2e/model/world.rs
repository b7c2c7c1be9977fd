//! A runner whose commands can be killed, and a daemon that can be away or lose its answers.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Network {
    #[default]
    Works,
    IsDown,
    /// The daemon takes each request, and its answer is lost.
    LosesAnswers,
    /// One request in two works.
    Flickers,
}

/// Those of one command. They are drawn apart, so several come at once.
#[derive(Debug, Default)]
pub(super) struct Faults {
    network: Network,
    /// The number of the step before which it is killed.
    kill_client: Option<u32>,
    kill_helper: Option<u32>,
    has_full_spool: bool,
    /// It runs in a PID namespace of its own, whose end kills whatever is left there.
    is_in_namespace: bool,
    /// Meanwhile a command in another PID namespace attaches to a process there, and sends the spool.
    has_neighbour: bool,
}

impl Faults {
    pub(super) fn can_lose_counts(&self) -> bool {
        let is_cut_off = self.is_in_namespace && self.kill_client.is_some();
        self.kill_helper.is_some() || self.has_full_spool || is_cut_off
    }
}

pub(super) struct World {
    pub(super) scene: Scene,
    pub(super) random: fastrand::Rng,
    pub(super) kills: usize,
    has_namespaces: bool,
    network: Arc<Mutex<Network>>,
    proxy: Mock,
}

fn proxy_to(url: String, network: Arc<Mutex<Network>>) -> Mock {
    Mock::serving(move |mut request| {
        let (body, network) = (request.read_body(), *network.lock().unwrap());
        let network = match network {
            Network::Flickers => {
                [Network::Works, Network::LosesAnswers, Network::Works, Network::IsDown]
                    [request.number % 4]
            }
            steady => steady,
        };
        // A client that was killed leaves half a request.
        if network == Network::IsDown
            || request.route.is_empty()
            || (body.len() as u64) < request.length
        {
            return;
        }
        let answer =
            Daemon::try_request(&format!("{url}{}", request.route), "POST", &[], &body).unwrap();
        if network == Network::Works {
            request.send(&response(&format!("{} Answer", answer.status), &answer.text()));
        }
    })
}

impl World {
    pub(super) fn new(seed: u64, has_namespaces: bool) -> Self {
        let (scene, network) = (Scene::with_service(""), Arc::<Mutex<Network>>::default());
        scene.sh("gcc -w -shared -fPIC $SRC/killer.c -ldl -o killer.so; mkdir -p tmp done/model");
        let proxy = proxy_to(scene.url.clone(), network.clone());
        Self {
            scene,
            random: fastrand::Rng::with_seed(seed),
            kills: 0,
            has_namespaces,
            network,
            proxy,
        }
    }

    pub(super) fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn one_time_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    fn step(&mut self) -> u32 {
        let most = self.choose(&[15, 40, 100]);
        self.random.u32(1..most)
    }

    pub(super) fn faults(&mut self) -> Faults {
        let networks = [
            Network::Works,
            Network::Works,
            Network::IsDown,
            Network::LosesAnswers,
            Network::Flickers,
        ];
        Faults {
            network: self.choose(&networks),
            kill_client: self.one_time_in(2).then(|| self.step()),
            has_neighbour: self.has_namespaces && self.one_time_in(2),
            ..Faults::default()
        }
    }

    pub(super) fn faults_for_attach(&mut self) -> Faults {
        Faults { kill_helper: self.one_time_in(4).then(|| self.step()), ..self.faults() }
    }

    pub(super) fn faults_for_run(&mut self, is_live: bool) -> Faults {
        Faults {
            kill_helper: (is_live && self.one_time_in(6)).then(|| self.step()),
            has_full_spool: self.one_time_in(12),
            is_in_namespace: self.has_namespaces && self.one_time_in(3),
            ..self.faults()
        }
    }

    /// Returns once the script and the programs that it started have ended.
    pub(super) fn play(&mut self, faults: &Faults, script: &str) -> Ran {
        const UNSHARE: &str = "unshare --pid --fork --mount-proc";
        *self.network.lock().unwrap() = faults.network;
        let mut text = String::new();
        if faults.has_neighbour {
            let build = script.split(' ').nth(2).unwrap();
            let neighbour = format!("sleep 0.05; arcsum attach {build} --pid 1; arcsum spool send");
            text += &format!("{UNSHARE} sh -c '{neighbour}' >/dev/null 2>&1 & ");
        }
        // The pipe keeps the namespace until the programs have ended.
        let shell = if faults.is_in_namespace { UNSHARE } else { "" };
        text += &format!(
            "LD_PRELOAD=$PWD/killer.so {shell} bash -o pipefail -c \"{{ $SCRIPT; }} | cat\" && code=0 || code=$?; wait; exit $code"
        );
        let mut command = self.scene.command(&text);
        command.env("SCRIPT", script).env("TMPDIR", self.scene.path("tmp"));
        command.env("ARCSUM_SERVER", self.proxy.address.to_string()).env("ARCSUM_RETRIES", "0");
        command.envs(faults.kill_client.map(|step| ("KILL_CLIENT", step.to_string())));
        command.envs(faults.kill_helper.map(|step| ("KILL_HELPER", step.to_string())));
        command.envs(faults.has_full_spool.then_some(("ARCSUM_MAX_SPOOL", "1")));
        let mut child =
            command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();

        let (mut stderr, (said, heard)) = (child.stderr.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut err = String::new();
            stderr.read_to_string(&mut err).unwrap();
            said.send(err).unwrap();
        });
        let err = loop {
            match heard.recv_timeout(Duration::from_secs(2)) {
                Ok(err) => break err,
                // A helper that is killed just as a breakpoint is hit leaves the program stopped.
                Err(_) if faults.kill_helper.is_some() => {
                    let _ = kill_process_group(Pid::from_child(&child), Signal::CONT);
                }
                Err(_) => {}
            }
        };
        let code = child.wait().unwrap().code().filter(|&code| code != 137);
        self.kills += usize::from(code.is_none());
        Ran { code, out: String::new(), err }
    }

    pub(super) fn send_all(&self) {
        eventually("the spool is sent", || {
            // The files of a run that may be going on in another namespace must be a second old.
            self.scene.sh("sleep 1; arcsum spool send || true");
            self.scene.command("arcsum spool send").output().unwrap().status.success()
        });
    }
}
