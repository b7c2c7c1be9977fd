//! Random histories of a runner under faults. Each call counts once, or a finding says that it did not.
//!
//! `ARCSUM_TEST_RUNNER_CASES` gives the number of cases, and `ARCSUM_TEST_RUNNER_SEED` other ones.

mod world;

use self::world::{Faults, World};
use crate::support::*;

/// One build's history, and what may come of it.
struct Case {
    build: String,
    /// The totals of `work` that are right. There are several if any one of some attempts may count.
    right_totals: Vec<u64>,
    /// A fault has come that can cost counts.
    may_be_inexact: bool,
    history: Vec<String>,
}

impl Case {
    /// Returns the exit status, unless the command was killed.
    fn play(&mut self, world: &mut World, faults: Faults, script: &str) -> Option<i32> {
        self.may_be_inexact |= faults.can_lose_counts();
        let played = world.play(&faults, script);
        assert_ne!(played.code, Some(2), "{script}: {}", played.err);
        self.history.push(format!("{script}\n  {faults:?}: {:?}\n{}", played.code, played.err));
        played.code
    }

    /// What is wrong with the build, if anything.
    fn fault(&self, scene: &Scene) -> Option<String> {
        let calls = scene.calls_in(&self.build, "work");
        let status = scene.daemon().get(&format!("/v1/builds/{}", self.build)).is(200);
        let findings = codes(&status["verdict"]["findings"]);
        let is_right = match findings.contains(&"inexact_uploads") {
            true => self.may_be_inexact,
            false => self.right_totals.contains(&calls),
        };
        (!is_right || findings.contains(&"refused_uploads")).then(|| {
            let history = self.history.join("\n");
            format!(
                "{} has {calls} calls and {findings:?}, for {:?}, after:\n{history}",
                self.build, self.right_totals
            )
        })
    }
}

/// Attempts at one test. Each part of each makes another power of two of calls, so no mixture of
/// parts has the total of an attempt.
fn attempts(case: &mut Case, world: &mut World) {
    let attempts = world.random.u32(1..=3);
    let id = if attempts > 1 || world.random.bool() { "--id test" } else { "" };
    let (mut executed, mut passed) = (Vec::new(), Vec::new());
    let mut has_seen_pass = false;
    for attempt in 0..attempts {
        let mode = world.choose(&["", "--live", "--every 50ms", "--every 50ms"]);
        let [a, b, c] = [0, 1, 2].map(|part| 1 << (3 * attempt + part));
        let between = world.choose(&["", "dump reset", "fork 0 exit"]);
        let end = if mode.is_empty() { "exit" } else { world.choose(&["exit", "_exit", "kill"]) };
        // Most retries follow a failure.
        let status = world.choose(if attempt + 1 < attempts { &[0, 1, 1] } else { &[0, 0, 1] });
        let done = format!("done/{}-{attempt}", case.build);
        let faults = world.faults_for_run(!mode.is_empty());
        let command = format!(
            "./service {a} nap {between} {b} nap; ./service {c} {end}; : >{done}; exit {status}"
        );
        let script = format!("arcsum run {} {id} {mode} -- sh -c '{command}'", case.build);
        has_seen_pass |= case.play(world, faults, &script) == Some(0);
        if world.scene.path(&done).exists() {
            executed.push(a + b + c);
            passed.extend((status == 0).then_some(a + b + c));
        }
    }
    case.right_totals = if has_seen_pass { passed } else { executed };
    if case.right_totals.is_empty() {
        case.right_totals.push(0);
    }
}

fn pushes(case: &mut Case, world: &mut World) {
    let (directory, mut total) = (format!("pushed/{}", case.build), 0);
    let push = format!("arcsum push {} {directory} --remove", case.build);
    for calls in [1, 2, 4] {
        world.scene.sh(&format!("GCOV_PREFIX=$PWD/{directory} ./service {calls}"));
        total += calls;
        let faults = world.faults();
        case.play(world, faults, &push);
    }
    case.play(world, Faults::default(), &push);
    case.right_totals.push(total);
}

fn attachments(case: &mut Case, world: &mut World) {
    let mut service = world.scene.start_service("", "1 wait 2 wait 4 wait 8 wait");
    let attach = format!("arcsum attach {} --pid {}", case.build, service.pid);
    for _ in 0..3 {
        let script = match world.choose(&["", "TERM", "KILL"]) {
            "" => attach.clone(),
            signal => {
                format!("{attach} --every 50ms & sleep 0.2; kill -{signal} $! || true; wait $!")
            }
        };
        let faults = world.faults_for_attach();
        case.play(world, faults, &script);
        service.step();
    }
    case.play(world, Faults::default(), &attach);
    // The process was read to its end, so not even a helper's death has cost anything.
    (case.right_totals, case.may_be_inexact) = (vec![15], false);
}

fn check(seed: u64, has_namespaces: bool) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seed = seed + number("ARCSUM_TEST_RUNNER_SEED").unwrap_or(0);
    let (mut world, mut cases) = (World::new(seed, has_namespaces), Vec::new());
    for number in 0..number("ARCSUM_TEST_RUNNER_CASES").unwrap_or(40) {
        let build = format!("model/{number}");
        world.scene.sh(&format!("arcsum register {build} service.gcno"));
        let mut case =
            Case { build, right_totals: Vec::new(), may_be_inexact: false, history: Vec::new() };
        world.choose(&[attempts, attempts, attempts, pushes, attachments])(&mut case, &mut world);
        cases.push(case);
    }
    world.send_all();
    let faults: Vec<_> = cases.iter().filter_map(|case| case.fault(&world.scene)).collect();
    assert!(faults.is_empty(), "seed {seed}:\n{}", faults.join("\n\n"));
    let exact = cases
        .iter()
        .filter(|case| case.right_totals.contains(&world.scene.calls_in(&case.build, "work")));
    println!("{} of {} cases are exact, after {} kills", exact.count(), cases.len(), world.kills);
    assert!(world.kills > cases.len() / 5, "only {} commands were killed", world.kills);
}

#[test]
fn each_call_counts_once_or_a_finding_says_that_it_did_not() {
    check(1, false);
}

#[test]
#[ignore = "needs root"]
fn and_so_with_a_spool_that_two_namespaces_share() {
    check(1_000_000, true);
}
