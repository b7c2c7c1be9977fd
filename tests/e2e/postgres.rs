//! Several daemons on one PostgreSQL. `tests/with-postgres` provides it.

use rustix::process::Signal;

use crate::durability::{assert_counted_once, await_more, under_load};
use crate::support::*;

fn variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run this under tests/with-postgres"))
}

/// Restarting the database would disturb any other test.
static DATABASE: std::sync::Mutex<()> = std::sync::Mutex::new(());

#[test]
#[ignore = "needs PostgreSQL"]
fn a_growing_directory_is_found_though_its_pushes_go_to_two_daemons_in_turn() {
    let (url, _one_at_a_time) = (variable("ARCSUM_TEST_POSTGRES"), DATABASE.lock());
    let [first, second] = [(); 2].map(|()| Scene::serving(&format!("--journal {url}")));
    let build = format!("fleet/{:x}", fastrand::u64(..));
    first.sh(&format!(
        "echo 'int main(void) {{ return 0; }}' >t.c; gcc --coverage t.c -o t; arcsum register {build} .
         for n in 1 2 3 4; do for server in {} {}; do ./t; arcsum push {build} . --server $server; done; done",
        first.url, second.url
    ));
    let status = || second.daemon().get(&format!("/v1/builds/{build}")).is(200);
    first.follow_advice(&status()["verdict"]);
    assert_eq!(status()["runs"], 8);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_daemons_agree_through_a_kill_and_a_database_restart() {
    let (url, _one_at_a_time) = (variable("ARCSUM_TEST_POSTGRES"), DATABASE.lock());
    let options = format!("--journal {url}");
    let (mut first, second) = (Scene::serving(&options), Scene::serving(&options));
    let build = format!("fleet/{:x}", fastrand::u64(..));
    let route = format!("/v1/builds/{build}");
    let profile = |scene: &Scene| scene.daemon().get(&format!("{route}/profile.tar"));

    // Each sees at once what the other acknowledged, notes included.
    first.sh(&format!("arcsum register {build} $SET/notes/alpha.gcno"));
    assert_eq!(second.daemon().get(&route).is(200)["objects"], 1);
    first.sh(&format!("arcsum register {build} $SET/notes"));
    second.daemon().post(&format!("{route}/uploads?id=1-first"), &tar(&run(1))).is(201);
    first.daemon().post(&format!("{route}/uploads?id=1-first"), &tar(&run(1))).is(200);
    assert_eq!(untar(&profile(&first).body), run(1));

    let mut ids = under_load(&[first.url.clone(), second.url.clone()], &route, |acknowledged| {
        await_more(acknowledged, 100);
        first.daemon = None;
        await_more(acknowledged, 100);
        first.start(&options);
        await_more(acknowledged, 100);
        second.sh(&variable("ARCSUM_TEST_POSTGRES_RESTART"));
        await_more(acknowledged, 100);
        first.sh(&format!("arcsum drop {build} 1-first; arcsum restore {build} 1-first --server {}; arcsum compact {build}", second.url));
        await_more(acknowledged, 100);
    });
    ids.insert("1-first".into());
    let newcomer = Scene::serving(&options);
    for scene in [&first, &second, &newcomer] {
        assert_counted_once(scene, &build, &ids);
        assert_eq!(profile(scene).header("etag"), profile(&first).header("etag"));
        assert!(
            !scene.daemon().log().contains("test-password") && !scene.path("data/journal").exists()
        );
    }

    // To files and back, and a delete that the other daemons must notice.
    let files = Scene::new();
    let etag = profile(&first).header("etag").to_owned();
    first.sh(&format!(
        "arcsum export {build} | arcsum import - --server {}; arcsum delete {build}",
        files.url
    ));
    profile(&second).fails(404, "build_not_found");
    files.sh(&format!("arcsum export {build} | arcsum import - --server {}", first.url));
    assert!([&files, &second, &newcomer].iter().all(|scene| profile(scene).header("etag") == etag));

    let refused = files
        .exits(
            1,
            &format!(
                "arcsum serve --data other --listen 127.0.0.1:0 --journal {}",
                url.replace("test-password", "wrong-secret")
            ),
        )
        .err;
    assert!(
        refused.contains("password authentication failed") && !refused.contains("wrong-secret"),
        "{refused}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn daemons_follow_a_database_that_is_restored_under_them() {
    let server = variable("ARCSUM_TEST_POSTGRES");
    let database = format!("restored_{:x}", fastrand::u64(..));
    let url = format!("{}/{database}", server.rsplit_once('/').unwrap().0);
    let _one_at_a_time = DATABASE.lock();
    Scene::without_daemon().sh(&format!("psql {server} -c 'CREATE DATABASE {database}'"));
    let options = format!("--journal {url}");
    let (mut first, second) = (Scene::serving(&options).register(), Scene::serving(&options));
    first.post("/uploads?id=one", &run(1)).is(201);
    first.sh(&format!("pg_dump --clean {url} >dump"));
    let runs_listed =
        |scene: &Scene| scene.daemon().get("/v1/builds").is(200)["builds"][0]["runs"].clone();

    // The first daemon sleeps through the restore, or is stopped and has saved what it knew.
    for restarts in [false, true] {
        first.post("/uploads?id=lost", &run(3)).is(201);
        assert_eq!(first.status()["position"], 3);
        if restarts {
            first.stop()
        } else {
            first.daemon().signal(Signal::STOP)
        }
        first.sh(&format!("psql -q -1 {url} <dump"));
        let two_runs =
            renamed(run(2), |name| format!("again/{name}")).into_iter().chain(run(2)).collect();
        second.post("/uploads?id=two", &two_runs).is(201);
        if restarts {
            first.start(&options)
        } else {
            first.daemon().signal(Signal::CONT)
        }

        assert_eq!(runs_listed(&first), 3);
        first.post("/uploads?id=two", &two_runs).is(200);
        assert!(first.profile("") == first.profile_of(&[1, 2, 2]));
        first.sh(&format!("psql -q -1 {url} <dump"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_with_an_empty_disk_starts_from_what_another_has_folded() {
    let (url, _one_at_a_time) = (variable("ARCSUM_TEST_POSTGRES"), DATABASE.lock());
    let start = || Scene::serving(&format!("--journal {url}"));
    let (daemons, build) = ([start(), start()], format!("fleet/{:x}", fastrand::u64(..)));
    let upload = |scene: &Scene, number: usize| {
        scene
            .daemon()
            .post(&format!("/v1/builds/{build}/uploads?id={number}"), &tar(&run(1 + number % 7)))
    };
    let pull =
        |scene: &Scene| untar(&scene.daemon().get(&format!("/v1/builds/{build}/profile.tar")).body);
    let sql = |statement: &str, condition: &str| {
        let of_build =
            format!("journal = (SELECT id FROM arcsum_journals WHERE build = '{build}')");
        daemons[0]
            .sh(&format!("psql -At {url} -c \"{statement} WHERE {of_build} AND {condition}\""))
            .out
    };
    daemons[0].sh(&format!("arcsum register {build} $SET/notes"));
    (0..300).for_each(|number| drop(upload(&daemons[number % 2], number).is(201)));
    let expected = daemons[0].profile_of(&Vec::from_iter((0..300).map(|number| 1 + number % 7)));
    let is_shared = "position > 1000000";
    let await_sharing = || {
        eventually("totals and history are shared", || {
            sql("SELECT count(*) FROM arcsum_records", is_shared) == "2\n"
        })
    };
    await_sharing();
    upload(&start(), 5).is(200);

    // What is shared may be damaged, and then it is made again.
    let damage =
        "UPDATE arcsum_records SET payload = set_byte(payload, 30, get_byte(payload, 30) # 1)";
    sql(damage, is_shared);
    assert!(pull(&start()) == expected);
    await_sharing();
    // A fold from the start would now fail.
    sql(damage, "position = 2");
    assert!(pull(&start()) == expected);

    // Once found, the damage is not hidden again by what is shared, until it has been put right.
    let (mut finder, options) = (start(), format!("--journal {url}"));
    let status = |scene: &Scene| scene.daemon().get(&format!("/v1/builds/{build}")).status;
    eventually("the damage is found", || status(&finder) == 500);
    finder.stop();
    finder.start(&options);
    assert_eq!(status(&finder), 500);
    finder.stop();
    sql(damage, "position = 2");
    finder.start(&options);
    assert!(pull(&finder) == expected);
}
