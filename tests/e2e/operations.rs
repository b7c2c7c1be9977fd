//! Settings, logs, metrics, the API's description, and stopping.

use std::io::{Read, Write};

use serde_json::Value;

use crate::support::*;

fn repository_file(path: &str) -> String {
    std::fs::read_to_string(fixtures().join("../..").join(path)).unwrap()
}

#[test]
fn flags_win_over_the_environment_which_wins_over_the_file() {
    let mut scene = Scene::without_daemon();
    scene.write("arcsum.toml", "max-files = 1\nmax-labels = 1\nmax-label-length = 5\nbody-timeout = \"9s\"\nmax-body = \"1MiB\"\nallow-host = [\"a\"]");
    scene.start_after(
        "export ARCSUM_MAX_FILES=1 ARCSUM_MAX_LABELS=2",
        "--config arcsum.toml --max-files 9",
    );
    scene.post("/notes?label=a=1&label=b=2", &fixture("notes")).is(201);
    scene.post("/notes?label=a=123456", &fixture("notes")).fails(413, "limit_exceeded");

    scene.write("typo.toml", "\njournl = \"postgres://user:hunter2@127.0.0.1/db\"");
    let refused = scene.exits(1, "arcsum serve --config typo.toml").err;
    assert!(
        refused.contains("line 2") && refused.contains("journl") && !refused.contains("hunter2"),
        "{refused}"
    );
}

#[test]
fn the_example_config_is_valid_with_every_line_switched_on() {
    let scene = Scene::without_daemon();
    scene.write(
        "all.toml",
        repository_file("deploy/arcsum.toml").replace("\n#", "\n").replace("\n ", "\n# "),
    );
    scene.sh("arcsum token --config all.toml --tokens tokens.toml --scope read");
}

#[test]
fn json_logs_carry_the_request_id_and_metrics_no_names() {
    let scene = Scene::serving("--log-format json").register();
    let answer = scene.daemon().request(
        "POST",
        &format!("{B}/uploads"),
        &[("x-request-id", "job-17")],
        &tar(&run(1)),
    );
    assert_eq!(answer.header("x-request-id"), "job-17");
    scene.post("/uploads", &Files::from([("x.gcda".into(), Vec::new())])).is(422);
    scene.daemon().get("/no/such/route").is(404);
    let lines: Vec<Value> =
        scene.daemon().log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["span"]["id"] == "job-17" && line["status"] == 201));

    let metrics = scene.daemon().get("/metrics").text();
    assert_mentions(
        &metrics,
        &[
            "arcsum_uploads_total{outcome=\"accepted\"} 1",
            "arcsum_refused_files_total{code=\"empty\"} 1",
            "route=\"unmatched\"",
        ],
    );
    assert!(!metrics.contains("app/") && !metrics.contains("no/such"));
    let alerts = repository_file("deploy/alerts.yml");
    let used: Vec<_> = alerts
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("arcsum_"))
        .collect();
    assert!(used.len() > 3);
    assert_mentions(&metrics, &used);
    assert_eq!(
        [scene.daemon().get("/healthz").status, scene.daemon().get("/readyz").status],
        [200, 200]
    );
}

#[test]
fn every_described_parameter_is_one_that_the_route_reads() {
    let scene = Scene::registered();
    let (description, mut checked) = (scene.daemon().get("/openapi.json").is(200), 0);
    for (path, item) in description["paths"].as_object().unwrap() {
        let route = path
            .replace("{project}/{name}", BUILD)
            .replace("{format}", "tar")
            .replace(['{', '}'], "");
        for (method, operation) in
            item.as_object().unwrap().iter().filter(|(method, _)| *method != "delete")
        {
            for parameter in operation["parameters"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|parameter| parameter["in"] == "query")
            {
                let other = if path.ends_with("diff") && parameter["name"] != "b" {
                    "&b=app/v1"
                } else {
                    ""
                };
                let answer = scene.daemon().request(
                    &method.to_uppercase(),
                    &format!("{route}?{}=1{other}", parameter["name"].as_str().unwrap()),
                    &[],
                    &[],
                );
                assert!(
                    !answer.text().contains("has no parameter"),
                    "{method} {path}: {}",
                    answer.text()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 80, "{checked}");
    let files =
        ["tar", "tar.gz", "tar.zst", "zip", "json"].map(|format| format!("{B}/profile.{format}"));
    let described =
        files.iter().map(|route| ("/v1/builds/{project}/{name}/profile.{format}", &route[..]));
    for (path, route) in described.chain([("/metrics", "/metrics"), ("/readyz", "/readyz")]) {
        let answer = scene.daemon().get(route);
        let media_type = answer.header("content-type").split(';').next().unwrap();
        let content = &description["paths"][path]["get"]["responses"]["200"]["content"];
        assert!(content[media_type].is_object(), "{route} is {media_type}, not {content}");
    }
    let push = &description["paths"]["/v1/builds/{project}/{name}/uploads"]["post"];
    assert_mentions(&push["parameters"].to_string(), &["Idempotency-Key"]);
    let (text, schemas) = (description.to_string(), &description["components"]["schemas"]);
    assert!(
        text.split("#/components/schemas/")
            .skip(1)
            .all(|rest| !schemas[rest.split('"').next().unwrap()].is_null())
    );
}

#[test]
fn the_docs_name_every_command_setting_and_code() {
    let scene = Scene::new();
    let docs = ["cli", "http", "operations"]
        .map(|page| repository_file(&format!("docs/{page}.md")))
        .concat();
    let help = scene.sh("arcsum --help").out;
    let listing =
        help.lines().skip_while(|line| *line != "Optimise:").take_while(|line| *line != "Options:");
    let commands: Vec<_> =
        listing.filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next()).collect();
    assert!(commands.len() > 25);
    for command in commands {
        let help = scene.sh(&format!("arcsum {command} --help")).out;
        let flags = help
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("--")?.split([' ', '[']).next());
        let flags: Vec<_> = flags
            .filter(|flag| !flag.starts_with("a-") && !flag.starts_with("b-"))
            .map(|flag| format!("--{flag}"))
            .collect();
        assert_mentions(&docs, &[&format!("arcsum {command}")]);
        assert_mentions(&docs, &flags.iter().map(String::as_str).collect::<Vec<_>>());
    }
    let schemas = &scene.daemon().get("/openapi.json").is(200)["components"]["schemas"];
    let codes = ["Code", "WarningCode"]
        .into_iter()
        .flat_map(|name| schemas[name]["enum"].as_array().unwrap());
    codes.for_each(|code| assert_mentions(&docs, &[&format!("`{}`", code.as_str().unwrap())]));
}

#[test]
fn sigterm_lets_an_upload_in_progress_finish() {
    let mut scene = Scene::registered();
    let body = tar(&run(1));
    let mut stream = std::net::TcpStream::connect(scene.daemon().address()).unwrap();
    write!(
        stream,
        "POST {B}/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )
    .and_then(|()| stream.write_all(&body[..10]))
    .unwrap();
    eventually("the upload has begun", || {
        !scene.daemon().get("/metrics").text().contains("arcsum_bytes_in_flight 0")
    });
    scene.daemon().signal(rustix::process::Signal::TERM);
    eventually("the daemon is stopping", || scene.daemon().log().contains("stopping"));
    let mut answer = String::new();
    stream.write_all(&body[10..]).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    scene.stop();
    scene.start("");
    assert!(scene.profile("") == run(1) && !scene.daemon().log().contains("discarded"));
}

#[test]
fn health_needs_no_token_and_passes_only_for_a_daemon_that_is_ready() {
    let mut scene = Scene::without_daemon();
    scene.write("tokens.toml", "");
    scene.start("--tokens tokens.toml");
    scene.exits(1, "arcsum status");
    assert_eq!(scene.sh("arcsum health --json").json()["ready"], true);

    let other = Mock::answering(response("200 OK", "<html>"));
    scene.exits(1, &format!("arcsum health --server {}", other.address));
    Scene::serving("--journal postgres://me@%2Fno%2Fserver/db")
        .exits(75, "arcsum health --retries 0");
}

#[test]
fn each_command_has_a_manual_page_with_its_options() {
    let scene = Scene::without_daemon();
    let pages = scene.sh("arcsum man-pages .; cat arcsum-spool-send.1 arcsum-attach.1; test ! -e arcsum-live-helper.1");
    assert_mentions(&pages.out, &[r"\-\-partial", r"\-\-no\-children", "ARCSUM_SERVER"]);
}
