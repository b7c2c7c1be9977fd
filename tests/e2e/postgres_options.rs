//! A URL means to arcsum what it means to `psql`, which gives each expected result here.

use crate::support::*;

/// Certificates as PostgreSQL's manual makes them: of X.509 version 1, with a common name only.
const CERTIFICATES: &str = "
    new() { openssl req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=$2 -keyout $1.key ${3-} -out $1.${4-csr}; }
    sign() { openssl x509 -req -in $1.csr -CA root.crt -CAkey root.key -CAcreateserial -out $1.crt; }
    new root authority -x509 crt; new stranger stranger -x509 crt; new alone 127.0.0.1 -x509 crt
    new server localhost; sign server; new client arcsum; sign client
    openssl pkey -in client.key -aes128 -passout pass:phrase -out locked.key
    chmod 600 *.key
    printf '%s\\n' ssl=on \"ssl_ca_file='$PWD/root.crt'\" \"ssl_cert_file='$PWD/server.crt'\" \"ssl_key_file='$PWD/server.key'\" >>data/postgresql.conf
    printf '%s\\n' 'local all all scram-sha-256' 'hostssl by_certificate all 127.0.0.1/32 cert' \\
        'hostssl only_tls all 127.0.0.1/32 scram-sha-256' 'hostnossl only_plain all 127.0.0.1/32 scram-sha-256' \\
        'host postgres all 127.0.0.1/32 scram-sha-256' >data/pg_hba.conf";

/// Each case is variables and a URL, in shell. Returns how many connected.
fn assert_as_psql(cluster: &Cluster, cases: &[(&str, &str)]) -> usize {
    let (scene, mut connected) = (&cluster.scene, 0);
    for (variables, url) in cases {
        let url = url.replace("PORT", &cluster.port.to_string());
        let setting = format!("export HOME=$PWD {variables}; url=\"postgres://{url}\"");
        let ask = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        let expected = scene.sh(&format!("{setting}; psql -wAt \"$url\" -c '{ask}' || true")).out;

        let name = format!("case{:x}", fastrand::u64(..));
        let serve = format!(
            "{setting}; PGAPPNAME={name} exec arcsum serve --data data --listen 127.0.0.1:0 --journal \"$url\""
        );
        let daemon =
            scene.spawn(&serve).try_ready().filter(|daemon| daemon.get("/readyz").status == 200);
        let found = cluster.sql(&format!(
            "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
        ));
        let log = std::fs::read_to_string(scene.path("daemon.log")).unwrap();
        assert_eq!(
            (daemon.is_some(), found),
            (!expected.is_empty(), expected),
            "{variables} {url}\n{log}"
        );
        assert!(!log.contains("secret"), "{log}");
        connected += usize::from(daemon.is_some());
    }
    connected
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_url_connects_if_psql_does_and_with_the_same_encryption() {
    let cluster = Cluster::new();
    cluster.as_owner(CERTIFICATES);
    cluster.start();
    cluster.sql(
        "CREATE DATABASE by_certificate; CREATE DATABASE only_tls; CREATE DATABASE only_plain",
    );
    cluster.scene.sh("cp db/*.crt db/*.key .; echo '*:*:postgres:arcsum:s\\ecret' >passwords; chmod 600 passwords");
    let cases = [
        ("", "arcsum:secret@127.0.0.1:PORT/postgres"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=disable"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=allow"),
        ("", "arcsum:secret@127.0.0.1:PORT/only_tls?sslmode=allow"),
        ("", "arcsum:secret@127.0.0.1:PORT/only_plain?sslmode=prefer"),
        ("", "arcsum:secret@127.0.0.1:PORT/only_plain?sslmode=require"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=require&channel_binding=require"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=require&sslrootcert=stranger.crt"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=verify-ca"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=verify-ca&sslrootcert=root.crt"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=verify-full&sslrootcert=root.crt"),
        ("", "arcsum:secret@localhost:PORT/postgres?sslmode=verify-full&sslrootcert=root.crt"),
        ("", "arcsum:secret@localhost:PORT/postgres?sslmode=verify-full&sslrootcert=stranger.crt"),
        (
            "PGSSLMODE=verify-full PGSSLROOTCERT=root.crt",
            "arcsum:secret@localhost:PORT/postgres?hostaddr=127.0.0.1",
        ),
        ("PGSSLMODE=disable", "arcsum:secret@127.0.0.1:PORT/postgres?ssl=true"),
        ("", "arcsum@127.0.0.1:PORT/by_certificate?sslcert=client.crt&sslkey=client.key"),
        (
            "",
            "arcsum@127.0.0.1:PORT/by_certificate?sslcert=client.crt&sslkey=locked.key&sslpassword=phrase",
        ),
        ("", "arcsum@127.0.0.1:PORT/by_certificate"),
        ("PGPASSWORD=secret", "arcsum@127.0.0.1:PORT/postgres"),
        ("PGPASSWORD=wrong", "arcsum:s%65cret@127.0.0.1:PORT/postgres"),
        ("PGPASSFILE=passwords PGUSER=arcsum PGDATABASE=postgres", "127.0.0.1:PORT"),
        ("", "arcsum@127.0.0.1:PORT/postgres"),
        ("", "/postgres?host=$PWD/db&port=PORT&user=arcsum&password=secret&sslmode=require"),
        (
            "",
            "arcsum:secret@%2Fno%2Fserver:PORT,127.0.0.1:PORT/postgres?target_session_attrs=primary",
        ),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?target_session_attrs=standby"),
        (
            "",
            "arcsum:secret@127.0.0.1:PORT/postgres?target_session_attrs=prefer-standby&keepalives_count=3",
        ),
    ];
    assert_eq!(assert_as_psql(&cluster, &cases), 18);

    cluster.as_owner(
        "cp alone.crt server.crt; cp alone.key server.key; pg_ctl -s -w -D data -l log restart",
    );
    let self_signed = [
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=require"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=verify-full&sslrootcert=alone.crt"),
        ("", "arcsum:secret@localhost:PORT/postgres?sslmode=verify-full&sslrootcert=alone.crt"),
        ("", "arcsum:secret@127.0.0.1:PORT/postgres?sslmode=verify-full&sslrootcert=root.crt"),
    ];
    assert_eq!(assert_as_psql(&cluster, &self_signed), 2);
}

#[test]
fn an_option_that_would_lose_its_meaning_is_refused_by_name() {
    let scene = Scene::without_daemon();
    for (variable, parameter, named) in [
        ("", "gssencmode=require", "gssencmode"),
        ("", "requirepeer=postgres", "requirepeer"),
        ("", "sslmode=verify", "verify-full"),
        ("", "port=x", "port"),
        ("PGSERVICE=fleet", "", "PGSERVICE"),
    ] {
        let url = format!("postgres://me:secret@%2Fno%2Fserver/db?{parameter}");
        let said = scene
            .exits(1, &format!("{variable} arcsum serve --listen 127.0.0.1:0 --journal '{url}'"))
            .err;
        assert!(said.contains(named) && !said.contains("secret"), "{said}");
    }
    assert_mentions(
        &scene.exits(1, "arcsum serve --journal postgres://me:ab/cd@%2Fnowhere/db").err,
        &["%2F"],
    );
}

#[test]
#[ignore = "needs PostgreSQL and root"]
fn each_address_of_a_name_has_the_whole_connect_timeout() {
    let cluster = Cluster::new();
    cluster.as_owner(
        "echo \"listen_addresses='127.0.0.2'\" >>data/postgresql.conf
         echo 'host all all 127.0.0.0/8 scram-sha-256' >data/pg_hba.conf",
    );
    cluster.start();
    let _never_answers = std::net::TcpListener::bind(("127.0.0.1", cluster.port)).unwrap();
    let scene = &cluster.scene;
    scene.write("hosts", "127.0.0.1 db.test\n127.0.0.2 db.test\n");
    let url = cluster.url().replace("127.0.0.1", "db.test") + "?connect_timeout=2";
    let daemon = scene.spawn(&format!(
        "RESOLV_MULTI=on exec unshare --mount sh -ec 'mount --bind hosts /etc/hosts; psql \"{url}\" -c SELECT >/dev/null
         exec arcsum serve --listen 127.0.0.1:0 --journal \"{url}\"'"
    ));
    let daemon = daemon.ready();
    eventually("it is ready", || daemon.get("/readyz").status == 200);
}

/// The `psql` of Debian 12 is too old to be asked.
#[test]
#[ignore = "needs PostgreSQL and root"]
fn the_systems_authorities_are_those_of_its_bundle_unless_a_variable_names_others() {
    let cluster = Cluster::new();
    cluster.as_owner(CERTIFICATES);
    cluster.start();
    cluster.scene.sh("mkdir certs; cp db/root.crt certs/ca-certificates.crt");
    let url = cluster.url().replace("127.0.0.1", "localhost") + "?sslrootcert=system";
    for (setting, is_trusted) in [
        (":", false),
        ("export SSL_CERT_FILE=db/root.crt", true),
        ("mount --bind certs /etc/ssl/certs", true),
        ("mount --bind certs /etc/ssl/certs; export SSL_CERT_FILE=db/stranger.crt", false),
    ] {
        let serve = format!("exec arcsum serve --listen 127.0.0.1:0 --journal \"{url}\"");
        let script = format!(
            "unset SSL_CERT_FILE SSL_CERT_DIR; exec unshare --mount sh -ec '{setting}; {serve}'"
        );
        let daemon = cluster.scene.spawn(&script).try_ready();
        let is_ready = daemon.is_some_and(|daemon| daemon.get("/readyz").status == 200);
        assert_eq!(is_ready, is_trusted, "{setting}");
    }
}
