//! PostgreSQL behind a pooler, and when it is late, frozen, read-only or locked.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::durability::{assert_counted_once, await_more, under_load};
use crate::support::*;

fn await_readiness(scene: &Scene, status: u16) {
    eventually(&format!("/readyz gives {status}"), || {
        scene.daemon().get("/readyz").status == status
    });
}

#[test]
#[ignore = "needs PostgreSQL, pgbouncer and nginx"]
fn two_daemons_work_between_nginx_and_a_pooler_of_transactions() {
    let (cluster, pooler, front) = (Cluster::running(), free_port(), free_port());
    cluster.as_owner(&format!(
        "echo '\"arcsum\" \"secret\"' >users
         printf '%s\\n' [databases] 'postgres = host=127.0.0.1 port={}' [pgbouncer] listen_addr=127.0.0.1 listen_port={pooler} \\
             unix_socket_dir= auth_type=scram-sha-256 auth_file=users pool_mode=transaction default_pool_size=4 \\
             server_round_robin=1 pidfile=pooler.pid logfile=pooler.log >pooler.ini
         pgbouncer -q -d pooler.ini",
        cluster.port
    ));
    let options = format!("--journal postgres://arcsum:secret@127.0.0.1:{pooler}/postgres");
    let [first, second] = [(); 2].map(|()| Scene::serving(&options));
    [&first, &second].into_iter().for_each(|scene| await_readiness(scene, 200));
    let wrong = format!(
        "arcsum serve --data other --listen 127.0.0.1:0 {}",
        options.replace("secret", "wrong")
    );
    assert_mentions(&first.exits(1, &wrong).err, &["authentication failed"]);
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"));
    cluster.as_owner(&format!(
        "echo 'pid nginx.pid; events {{}} http {{ access_log off; {}
             upstream arcsum {{ server {}; server {}; keepalive 8; }}
             server {{ listen 127.0.0.1:{front}; location / {{
                 proxy_pass http://arcsum; proxy_http_version 1.1; proxy_set_header Connection \"\"; proxy_set_header Host $http_host;
             }} }} }}' >nginx.conf
         nginx -p $PWD -c nginx.conf -e nginx.log >/dev/null 2>&1",
        temporary.concat(),
        first.daemon().address(),
        second.daemon().address(),
    ));
    let url = format!("http://127.0.0.1:{front}");
    let through_nginx = |script: &str| first.sh(&format!("export ARCSUM_SERVER={url}; {script}"));

    through_nginx("arcsum register app/v1 $SET/notes");
    let ids = under_load(std::slice::from_ref(&url), B, |acknowledged| {
        await_more(acknowledged, 50);
        through_nginx(
            "arcsum compact app/v1; arcsum export app/v1 | arcsum import - --as app/copy; arcsum delete app/copy",
        );
        await_more(acknowledged, 50);
    });
    [&first, &second].into_iter().for_each(|scene| assert_counted_once(scene, BUILD, &ids));

    first.post("/uploads?id=bad&label=host=h1", &fixture("notes")).is(422);
    through_nginx("arcsum compact app/v1");
    assert_eq!(second.status()["refusals"][0]["id"], "bad");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_waits_for_a_late_server_and_outlives_a_frozen_one() {
    let cluster = Cluster::new();
    let mut scene = Scene::serving(&cluster.journal());
    scene.daemon().get("/readyz").fails(503, "storage_unavailable");
    cluster.start();
    await_readiness(&scene, 200);
    scene.sh("arcsum register app/v1 $SET/notes; arcsum push app/v1 $SET/runs/1");

    cluster.signal("STOP");
    assert_mentions(&scene.daemon().get("/readyz").is(503).to_string(), &["does not answer"]);
    assert_eq!(
        (scene.daemon().get("/healthz").status, scene.daemon().metric("loaded_builds")),
        (200, 1)
    );
    scene.post("/uploads?id=two", &run(2)).fails(503, "storage_unavailable");
    // One that is still starting ends at once, and one that runs ends in good order.
    let serve = "exec arcsum serve --data other --listen 127.0.0.1:0";
    let starting =
        cluster.scene.spawn(&format!("{serve} {}?connect_timeout=600", cluster.journal()));
    eventually("it has its directory", || cluster.scene.path("other").exists());
    assert_eq!(starting.stop().signal(), Some(15));
    scene.stop();

    scene.start(&cluster.journal());
    cluster.signal("CONT");
    await_readiness(&scene, 200);
    scene.sh("arcsum push app/v1 $SET/runs/2 --id two");
    assert!(scene.profile("") == scene.profile_of(&[1, 2]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_cannot_create_serves_and_a_read_only_database_is_not_ready() {
    let cluster = Cluster::running();
    drop(Scene::serving(&cluster.journal()).register());
    cluster.sql(
        "CREATE ROLE worker LOGIN PASSWORD 'secret'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         GRANT SELECT ON arcsum_migrations TO worker;
         GRANT SELECT, INSERT, UPDATE, DELETE ON arcsum_journals, arcsum_records TO worker;
         ALTER ROLE worker SET default_transaction_read_only = on",
    );
    let scene = Scene::serving(&cluster.journal().replace("arcsum:", "worker:"));
    assert_eq!(scene.status()["objects"], 3);
    for answer in [scene.daemon().get("/readyz"), scene.post("/uploads", &run(1))] {
        assert_mentions(&answer.fails(503, "storage_unavailable").to_string(), &["read-only"]);
    }

    cluster.sql("ALTER ROLE worker RESET default_transaction_read_only");
    scene.daemon().get("/readyz").is(200);
    (1..=3).for_each(|number| drop(scene.post("/uploads", &run(number)).is(201)));
    scene.sh("arcsum compact app/v1; arcsum delete app/v1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn uploads_that_wait_for_a_locked_build_hold_no_threads_and_stop_no_other() {
    let cluster = Cluster::running();
    let scene = Scene::serving(&cluster.journal()).register();
    let mut holder = cluster.scene.command(&format!("exec psql -q {}", cluster.url()));
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(holder.stdin.as_ref().unwrap(), "BEGIN; SELECT FROM arcsum_journals FOR UPDATE;")
        .unwrap();
    let sessions = |condition| {
        cluster.sql(&format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"))
    };
    eventually("the row is locked", || {
        sessions("state = 'idle in transaction' AND query LIKE '%FOR UPDATE%'") == "1\n"
    });

    let (body, before) = (tar(&run(1)), scene.daemon().threads());
    let begin = |number| {
        let mut stream =
            scene.daemon().begin("POST", &format!("{B}/uploads?id={number}"), body.len());
        stream.write_all(&body).map(|()| stream).unwrap()
    };
    let waiting: Vec<_> = (0..140).map(begin).collect();
    eventually("they wait", || sessions("wait_event_type = 'Lock'") == "1\n");
    assert_eq!(scene.profile_of(&[1]), run(1));
    assert_eq!((scene.daemon().get("/readyz").status, &scene.status()["runs"]), (200, &0.into()));
    let cores = std::thread::available_parallelism().unwrap().get();
    assert!(scene.daemon().threads() < before + 20 + 2 * cores, "{}", scene.daemon().threads());

    assert_mentions(&status_line(&waiting[0]), &["503"]);
    drop(holder.stdin.take());
    holder.wait().unwrap();
    (0..140).for_each(|number| assert_mentions(&status_line(&begin(number)), &["HTTP/1.1 20"]));
    assert_eq!(scene.status()["runs"], 140);
}
