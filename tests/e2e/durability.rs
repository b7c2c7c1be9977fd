//! Nothing acknowledged is lost, and nothing counts twice.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::support::*;

/// 32 pushers, each retrying an upload under its id, at any of `urls`, until it is acknowledged.
/// They go on until `disturb` returns, which can watch their count. Returns the ids.
pub(crate) fn under_load(
    urls: &[String],
    route: &str,
    disturb: impl FnOnce(&AtomicUsize),
) -> BTreeSet<String> {
    let (done, acknowledged) = (AtomicBool::new(false), AtomicUsize::new(0));
    let bodies: Vec<_> = (1..=7).map(|number| tar(&run(number))).collect();
    let pusher = |pusher: usize| {
        let mut ids = Vec::new();
        while !done.load(SeqCst) || ids.is_empty() {
            let number = (pusher + ids.len()) % 7;
            let id = format!("{}-{pusher}-{}", number + 1, ids.len());
            eventually("an upload is acknowledged", || {
                let url = format!("{}{route}/uploads?id={id}", fastrand::choice(urls).unwrap());
                let answer = Daemon::try_request(&url, "POST", &[], &bodies[number])
                    .filter(|answer| answer.status != 503);
                answer.is_some_and(|answer| {
                    matches!(answer.status, 200 | 201) || panic!("{}", answer.text())
                })
            });
            acknowledged.fetch_add(1, SeqCst);
            ids.push(id);
        }
        ids
    };
    std::thread::scope(|scope| {
        let pushers: Vec<_> = (0..32).map(|number| scope.spawn(move || pusher(number))).collect();
        let disturbed =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| disturb(&acknowledged)));
        done.store(true, SeqCst);
        assert!(disturbed.is_ok());
        pushers.into_iter().flat_map(|pusher| pusher.join().unwrap()).collect()
    })
}

pub(crate) fn await_more(acknowledged: &AtomicUsize, more: usize) {
    let goal = acknowledged.load(SeqCst) + more;
    eventually("more uploads are acknowledged", || acknowledged.load(SeqCst) >= goal);
}

/// Each id is listed once, and the profile is the offline merge of those runs in that order.
pub(crate) fn assert_counted_once(scene: &Scene, build: &str, ids: &BTreeSet<String>) {
    let listed = scene.sh(&format!("arcsum uploads {build} --json")).json();
    let listed: Vec<_> = listed["uploads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|upload| upload["id"].as_str().unwrap().to_owned())
        .collect();
    assert!(listed.len() == ids.len() && BTreeSet::from_iter(listed.clone()) == *ids);
    scene.write("order", listed.iter().map(|id| format!("{}\n", &id[..1])).collect::<String>());
    scene.sh(&format!("arcsum verify {build}; arcsum pull {build} --into pulled; here=$PWD; cd $SET/runs; arcsum merge $(cat $here/order) --into $here/merged"));
    assert!(scene.data_in("pulled") == scene.data_in("merged"));
    assert_eq!(runs_in(&scene.data_in("pulled")["common.gcda"]), ids.len() as u64);
}

#[test]
fn a_pull_sees_every_upload_acknowledged_before_it_among_32_pushers() {
    let scene = Scene::registered();
    let ids = under_load(std::slice::from_ref(&scene.url), B, |acknowledged| {
        for _ in 0..10 {
            await_more(acknowledged, 20);
            let before = acknowledged.load(SeqCst) as u64;
            assert!(runs_in(&scene.profile("")["common.gcda"]) >= before);
        }
    });
    assert_counted_once(&scene, BUILD, &ids);
}

#[test]
fn racing_first_uploads_cannot_both_fix_the_shape() {
    let scene = Scene::registered();
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let push = |sites| scene.post("/uploads", &with_ior_counters(run(1), sites)).status;
        (1..=16)
            .map(|sites| scope.spawn(move || push(sites)))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert_eq!(
        (
            statuses.iter().filter(|&&status| status == 201).count(),
            statuses.iter().filter(|&&status| status == 422).count()
        ),
        (1, 15)
    );
}

#[test]
fn undo_selection_and_compaction_go_on_beside_uploads() {
    let scene = Scene::registered();
    let ids = under_load(std::slice::from_ref(&scene.url), B, |acknowledged| {
        for _ in 0..3 {
            await_more(acknowledged, 40);
            let id =
                scene.get("/uploads?newest_first=true&limit=1").is(200)["uploads"][0]["id"].clone();
            scene.sh(&format!("arcsum drop app/v1 {id}; arcsum status app/v1; arcsum restore app/v1 {id}; arcsum functions app/v1 --consistent; arcsum compact app/v1"));
        }
    });
    assert_counted_once(&scene, BUILD, &ids);
}

fn garble(directory: &std::path::Path, random: &mut fastrand::Rng) {
    for (name, mut bytes) in read_tree(directory, "")
        .into_iter()
        .filter(|(name, bytes)| name != "arcsum-mark" && !bytes.is_empty())
    {
        // sled's file is mostly empty, so aim at the parts that are in use.
        let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
        (0..random.usize(1..20))
            .filter_map(|_| random.choice(&used))
            .for_each(|&at| bytes[at] ^= 0x55);
        bytes.truncate(if random.u8(..4) == 0 { random.usize(..bytes.len()) } else { bytes.len() });
        std::fs::write(directory.join(name), bytes).unwrap();
    }
}

/// `ARCSUM_TEST_KILLS` sets the number of rounds.
#[test]
fn kills_at_any_moment_and_a_ruined_state_lose_nothing() {
    let rounds = std::env::var("ARCSUM_TEST_KILLS").map_or(12, |rounds| rounds.parse().unwrap());
    let (mut scene, mut random) = (Scene::registered(), fastrand::Rng::with_seed(5));
    let ids = under_load(&[scene.url.clone()], B, |acknowledged| {
        for round in 0..rounds {
            await_more(acknowledged, 1);
            std::thread::sleep(Duration::from_millis(random.u64(..500)));
            scene.daemon = None;
            match round % 4 {
                1 => std::fs::remove_dir_all(scene.path("data/state")).unwrap(),
                2 => garble(&scene.path("data/state"), &mut random),
                3 => {
                    let starting =
                        scene.spawn("exec arcsum serve --data data --listen 127.0.0.1:0");
                    std::thread::sleep(Duration::from_millis(random.u64(..60)));
                    drop(starting);
                }
                _ => {}
            }
            scene.start("");
        }
    });
    println!("{rounds} rounds, {} uploads", ids.len());
    assert_counted_once(&scene, BUILD, &ids);
}

#[test]
fn a_state_garbled_after_a_clean_stop_is_rebuilt() {
    let (mut scene, mut random) = (Scene::registered(), fastrand::Rng::with_seed(9));
    (1..=7).for_each(|number| {
        drop(scene.post(&format!("/uploads?id={number}"), &run(number)).is(201))
    });
    for _ in 0..15 {
        scene.stop();
        garble(&scene.path("data/state"), &mut random);
        scene.start("");
        scene.post("/uploads?id=3", &run(3)).is(200);
        assert_eq!(scene.profile(""), fixture("expected"));
    }
}

#[test]
fn a_journal_that_cannot_grow_gives_507_and_then_resumes() {
    let mut scene = Scene::registered();
    scene.stop();
    let size = scene.path("data/journal/app@v1.journal").metadata().unwrap().len();
    scene.start_after(&format!("ulimit -S -f {}", size / 1024 + 2), "--quiet");
    let refused = (1..=7)
        .find(|&number| scene.post(&format!("/uploads?id={number}"), &run(number)).status != 201)
        .unwrap();
    scene.post("/uploads", &run(refused)).fails(507, "storage_full");
    assert_eq!(scene.status()["runs"], refused - 1);

    let pid = rustix::process::Pid::from_raw(scene.daemon().pid() as i32);
    rustix::process::prlimit(
        pid,
        rustix::process::Resource::Fsize,
        rustix::process::getrlimit(rustix::process::Resource::Fsize),
    )
    .unwrap();
    (1..=7).for_each(|number| {
        assert!(scene.post(&format!("/uploads?id={number}"), &run(number)).status < 300)
    });
    scene.start("");
    assert_eq!(scene.profile(""), fixture("expected"));
}

#[test]
fn a_second_daemon_on_the_directory_is_refused() {
    let scene = Scene::new();
    assert_mentions(
        &scene.exits(1, "arcsum serve --data data --listen 127.0.0.1:0").err,
        &["another arcsum is using"],
    );
}

#[test]
fn verify_reports_damage_with_or_without_a_daemon() {
    let mut scene = Scene::registered();
    scene.post("/uploads", &run(1)).is(201);
    assert_mentions(&scene.sh("arcsum verify").out, &["app/v1", "2 records intact"]);
    scene.sh("printf X | dd of=data/journal/app@v1.journal bs=1 seek=400 conv=notrunc");
    assert_mentions(&scene.exits(1, "arcsum verify").out, &["FAILED", "corrupt at offset"]);
    scene.get("").fails(500, "journal_damaged");
    assert_mentions(&scene.daemon().get("/metrics").text(), &["arcsum_builds_out_of_service 1"]);
    scene.stop();
    assert_mentions(&scene.exits(1, "arcsum verify --data data").out, &["FAILED"]);
}
