//! A PostgreSQL of one test's own, which it may stop, freeze and set up as it likes.

use std::net::TcpListener;

use super::Scene;

pub(crate) struct Cluster {
    /// Its `db/` belongs to the user that the server runs as.
    pub(crate) scene: Scene,
    pub(crate) port: u16,
}

/// Below the ports that the kernel hands out, so that no other test's connection takes it meanwhile.
pub(crate) fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..20_000));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Cluster {
    /// Not yet started. Its one role is `arcsum`, with the password `secret`.
    pub(crate) fn new() -> Self {
        let cluster = Self { scene: Scene::without_daemon(), port: free_port() };
        cluster.scene.sh("chmod 755 .; mkdir db; [ $(id -u) != 0 ] || chown postgres db");
        cluster.as_owner(&format!(
            "echo secret >password; initdb -D data -U arcsum -A scram-sha-256 --pwfile password --no-sync
             printf '%s\\n' port={} \"listen_addresses='127.0.0.1'\" \"unix_socket_directories='$PWD'\" fsync=off >>data/postgresql.conf",
            cluster.port
        ));
        cluster
    }

    pub(crate) fn running() -> Self {
        let cluster = Self::new();
        cluster.start();
        cluster
    }

    pub(crate) fn start(&self) {
        self.as_owner("pg_ctl -s -w -D data -l log start");
    }

    /// The server's programs refuse to run as root. This runs `script` in `db/`.
    #[track_caller]
    pub(crate) fn as_owner(&self, script: &str) {
        self.scene.write("script", script);
        self.scene.sh(
            "PATH=$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1):/usr/sbin:$PATH; cd db
             [ $(id -u) = 0 ] && as='setpriv --reuid postgres --regid postgres --init-groups' || as=
             $as bash -eu ../script",
        );
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://arcsum:secret@127.0.0.1:{}/postgres", self.port)
    }

    pub(crate) fn journal(&self) -> String {
        format!("--journal {}", self.url())
    }

    #[track_caller]
    pub(crate) fn sql(&self, statements: &str) -> String {
        self.scene.write("statements", statements);
        self.scene.sh(&format!("psql -qAt -v ON_ERROR_STOP=1 {} <statements", self.url())).out
    }

    /// To every process of the server.
    pub(crate) fn signal(&self, name: &str) {
        self.scene.sh(&format!(
            "pid=$(head -n 1 db/data/postmaster.pid); kill -{name} $pid; kill -{name} $(cat /proc/$pid/task/$pid/children) || true"
        ));
    }
}

impl Drop for Cluster {
    /// Ends whatever left a `.pid` file here, such as a pooler.
    fn drop(&mut self) {
        let script = "for file in $(find . -name '*.pid'); do pid=$(head -n 1 $file)
                          kill -KILL $pid $(cat /proc/$pid/task/$pid/children) || true
                      done";
        let _ = self.scene.command(script).output();
    }
}
