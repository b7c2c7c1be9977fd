//! Tokens, origins and TLS.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::*;

fn token(scene: &Scene, options: &str) -> String {
    scene.sh(&format!("arcsum token --data data {options}")).out.trim().to_owned()
}

fn status_with(scene: &Scene, token: &str, method: &str, route: &str) -> u16 {
    let bearer = format!("Bearer {token}");
    scene
        .daemon()
        .request(
            method,
            route,
            &[("authorization", &*bearer)][..usize::from(!token.is_empty())],
            &[],
        )
        .status
}

/// Every route, with the scope that it needs.
const ROUTES: &[(&str, &str, &str)] = &[
    ("GET", "/healthz", ""),
    ("GET", "/readyz", ""),
    ("GET", "/metrics", "read"),
    ("GET", "/v1/builds", "read"),
    ("GET", "B", "read"),
    ("GET", "B/objects", "read"),
    ("GET", "B/functions", "read"),
    ("GET", "B/check", "read"),
    ("POST", "B/check", "read"),
    ("GET", "B/diff", "read"),
    ("GET", "B/profile.{format}", "read"),
    ("POST", "B/profile.{format}", "read"),
    ("GET", "B/profile/{path}", "read"),
    ("GET", "B/uploads", "read"),
    ("GET", "B/uploads/{id}", "read"),
    ("POST", "B/uploads", "upload"),
    ("POST", "B/owners", "upload"),
    ("POST", "B/notes", "register"),
    ("DELETE", "B/uploads/{id}", "admin"),
    ("POST", "B/uploads/{id}/restore", "admin"),
    ("POST", "B/uploads/{id}/keep", "admin"),
    ("POST", "B/drop", "admin"),
    ("POST", "B/restore", "admin"),
    ("POST", "B/sources", "register"),
    ("GET", "B/coverage.{format}", "read"),
    ("GET", "B/sources", "read"),
    ("POST", "B/tests", "read"),
    ("GET", "J/coverage.svg", "read"),
    ("GET", "B/covering", "read"),
    ("POST", "B/coverage.{format}", "read"),
    ("POST", "B/covering", "read"),
    ("GET", "B/bundle", "read"),
    ("GET", "J", "read"),
    ("GET", "J/profile.{format}", "read"),
    ("POST", "J/profile.{format}", "read"),
    ("GET", "J/check", "read"),
    ("POST", "J/check", "read"),
    ("GET", "J/bundle", "read"),
    ("GET", "B/export", "admin"),
    ("POST", "B/verify", "admin"),
    ("POST", "B/compact", "admin"),
    ("POST", "/v1/import", "admin"),
    ("DELETE", "B", "admin"),
];
const PAGES: &[&str] =
    &["/", "P", "P/functions", "P/objects", "P/uploads", "P/uploads/x", "P/compare"];

#[test]
fn every_route_against_every_scope() {
    let mut scene = Scene::without_daemon();
    let scopes = ["read", "upload", "register", "admin"];
    let ours = scopes.map(|scope| token(&scene, &format!("--scope {scope} --project 'a*'")));
    let foreign = token(&scene, "--scope admin --project other");
    scene.start("");

    let description = scene.daemon().get("/openapi.json").is(200);
    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(move |(method, operation)| {
            let scope = operation["security"][0]["token"][0].as_str().unwrap_or_default();
            format!(
                "{} {} {scope}",
                method.to_uppercase(),
                path.replace("/v1/builds/{project}/{name}", "B")
                    .replace("/v1/projects/{project}", "J")
            )
        })
    });
    assert_eq!(
        described.collect::<BTreeSet<_>>(),
        ROUTES.iter().map(|(method, path, scope)| format!("{method} {path} {scope}")).collect()
    );

    for (method, pattern, needed) in
        ROUTES.iter().copied().chain(PAGES.iter().map(|page| ("GET", *page, "read")))
    {
        let route = pattern
            .replace('B', B)
            .replace('J', "/v1/projects/app")
            .replace('P', "/builds/app/v1")
            .replace("{format}", "tar")
            .replace(['{', '}'], "");
        let verdict = |token: &str| {
            Some(status_with(&scene, token, method, &route))
                .filter(|status| matches!(status, 401 | 403))
        };
        let unless_open = |status| (!needed.is_empty()).then_some(status);
        assert_eq!(
            [verdict(""), verdict("arcsum_guess")],
            [unless_open(401); 2],
            "{method} {route}"
        );
        assert_eq!(
            verdict(&foreign),
            (!pattern.starts_with('/')).then_some(403),
            "{method} {route}"
        );
        for (scope, token) in scopes.iter().zip(&ours) {
            assert_eq!(
                verdict(token),
                unless_open(403).filter(|_| ![needed, "admin"].contains(scope)),
                "{method} {route} with {scope}"
            );
        }
    }
    let (log, file) =
        (scene.daemon().log(), std::fs::read_to_string(scene.path("data/tokens.toml")).unwrap());
    assert!(
        ours.iter().all(|token| !log.contains(token) && !file.contains(token))
            && !log.contains("arcsum_guess")
    );
    assert_eq!(
        scene.path("data/tokens.toml").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_token_cannot_reach_another_project_sideways() {
    let mut scene = Scene::registered();
    scene.sh("arcsum register secret/v1 $SET/notes; arcsum export secret/v1 -o secret.arcsum; arcsum push app/v1 $SET/runs/1");
    let token = token(&scene, "--scope admin --project app");
    scene.start("");
    let arcsum = format!("ARCSUM_TOKEN={token} arcsum");
    assert!(!scene.sh(&format!("{arcsum} status")).out.contains("secret"));
    for command in [
        "diff app/v1 secret/v1",
        "check app/v1 --for secret/v1",
        "pull app/v1 --for secret/v1 --into x",
        "import secret.arcsum",
        "import secret.arcsum --as secret/v2",
    ] {
        assert_eq!(
            scene.exits(1, &format!("{arcsum} {command} --json")).json()["code"],
            "forbidden",
            "{command}"
        );
    }
    assert_eq!(status_with(&scene, &token, "GET", "/builds/app/v1/compare?b=secret/v1"), 403);
}

#[test]
fn sighup_reloads_tokens_and_never_opens_the_daemon() {
    let scene = Scene::new();
    let status = |token: &str| status_with(&scene, token, "GET", "/v1/builds");
    let reload = |phrase: &str| {
        let before = scene.daemon().log().matches(phrase).count();
        scene.daemon().signal(Signal::HUP);
        eventually("the tokens are reloaded", || {
            scene.daemon().log().matches(phrase).count() > before
        });
    };
    let reader = token(&scene, "--scope read");
    reload("reloaded the tokens");
    assert_eq!([status(""), status(&reader)], [401, 200]);
    scene.write("data/tokens.toml", format!("oops {reader}"));
    reload("keeping the old tokens");
    assert!(status(&reader) == 200 && !scene.daemon().log().contains(&reader));
    scene.sh("rm data/tokens.toml");
    reload("reloaded the tokens");
    assert_eq!([status(""), status(&reader)], [401, 401]);
}

#[test]
fn without_tokens_only_loopback_and_its_own_pages_are_served() {
    let mut scene = Scene::registered();
    let push = |scene: &Scene, name: &str, value: &str| {
        scene
            .daemon()
            .request("POST", &format!("{B}/uploads"), &[(name, value)], &tar(&run(1)))
            .status
    };
    for (name, value) in [
        ("origin", "https://elsewhere.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("host", "rebound.example"),
    ] {
        assert_eq!(push(&scene, name, value), 403, "{name}: {value}");
    }
    assert_eq!(scene.daemon().request("GET", "/", &[("host", "rebound.example")], &[]).status, 403);
    assert_eq!(
        [push(&scene, "origin", &scene.url), push(&scene, "host", "localhost:1")],
        [201, 201]
    );
    assert_mentions(
        &scene.exits(1, "arcsum serve --data other --listen 0.0.0.0:0").err,
        &["only loopback", "--no-auth"],
    );
    assert_mentions(
        &scene.exits(1, "arcsum serve --data other --tokens typo.toml").err,
        &["does not exist"],
    );

    scene.start("--no-auth");
    assert_eq!(
        [
            push(&scene, "host", "profiles.example"),
            push(&scene, "origin", "https://elsewhere.example")
        ],
        [201, 403]
    );
    scene.start("--allow-host profiles.example");
    assert_eq!(
        [push(&scene, "host", "profiles.example"), push(&scene, "host", "rebound.example")],
        [201, 403]
    );
}
