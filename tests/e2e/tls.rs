//! The daemon's certificates, and those that the client trusts.

use crate::support::*;

fn with_certificates() -> Scene {
    let scene = Scene::without_daemon();
    scene.sh("cp $SRC/../certificates/* .");
    scene
}

/// As `openssl req -x509` makes it: its own authority, and with a common name only.
#[test]
fn a_self_signed_certificate_is_trusted_when_it_is_given() {
    let mut scene = with_certificates();
    scene.start("--tls-cert alone.pem --tls-key alone.key");
    let status = format!("arcsum status --server {}", scene.url.replace("127.0.0.1", "localhost"));
    scene.sh(&format!("{status} --ca-cert alone.pem; CURL_CA_BUNDLE=alone.pem {status}; SSL_CERT_FILE=alone.pem {status}"));
    for wrong in [
        format!("SSL_CERT_FILE=alone.pem {status} --ca-cert root.pem"),
        "arcsum status --ca-cert alone.pem".into(),
    ] {
        assert_mentions(&scene.exits(1, &wrong).err, &["TLS"]);
    }
}

#[test]
fn tls_works_with_a_chain_from_a_private_authority() {
    let mut scene = with_certificates();
    scene.sh("cat server.key chain.pem | sed 's/$/\\r/' >both.pem");
    scene.start("--tls-cert both.pem --tls-key both.pem");
    assert!(scene.url.starts_with("https://"));
    assert_mentions(&scene.exits(1, "arcsum status").err, &["TLS", "--ca-cert"]);
    scene.sh("export ARCSUM_CA_CERT=root.pem; arcsum register app/v1 $SET/notes; arcsum push app/v1 $SET/runs/1; arcsum pull app/v1 --into out");
    assert_eq!(scene.data_in("out"), run(1));
}

#[test]
fn a_certificate_or_key_that_cannot_serve_is_named() {
    let scene = with_certificates();
    for (certificate, key, said) in [
        ("missing.pem", "server.key", "missing.pem cannot be used for TLS: No such file"),
        (
            "alone.key",
            "server.key",
            "alone.key cannot be used for TLS: it holds no PEM certificate",
        ),
        ("chain.pem", "root.pem", "root.pem cannot be used for TLS: it holds no PEM private key"),
        ("chain.pem", "locked.key", "with no passphrase"),
        (
            "chain.pem",
            "alone.key",
            "alone.key cannot be used for TLS: it is not the key of chain.pem",
        ),
    ] {
        let serve =
            format!("arcsum serve --listen 127.0.0.1:0 --tls-cert {certificate} --tls-key {key}");
        assert_mentions(&scene.exits(1, &serve).err, &[said]);
    }
}

#[test]
#[ignore = "needs openssl"]
fn the_daemon_speaks_tls_1_2_and_1_3_and_nothing_older() {
    let mut scene = with_certificates();
    scene.start("--tls-cert chain.pem --tls-key server.key");
    let client = format!(
        "openssl s_client -connect {} -cipher DEFAULT@SECLEVEL=0",
        scene.url.replace("https://", "")
    );
    scene.sh(&format!("for version in 1_2 1_3; do {client} -tls$version -CAfile root.pem -verify_return_error </dev/null; done"));
    assert_mentions(
        &scene.exits(1, &format!("{client} -tls1_1 </dev/null")).err,
        &["alert protocol version"],
    );
}

/// A daemon stands in for the proxy, since it too answers a request for a whole URL.
#[test]
fn an_https_proxy_is_trusted_by_the_systems_authorities_or_the_given_ones() {
    let mut scene = with_certificates();
    scene.start("--no-auth --tls-cert chain.pem --tls-key server.key");
    let status =
        format!("http_proxy={} arcsum status --server http://profiles.localhost", scene.url);
    scene.sh(&format!(
        "{status} --ca-cert root.pem; CURL_CA_BUNDLE=root.pem {status}; SSL_CERT_FILE=root.pem {status} --ca-cert alone.pem"
    ));
    assert_mentions(&scene.exits(1, &status).err, &["or its proxy failed", "--ca-cert"]);
}
