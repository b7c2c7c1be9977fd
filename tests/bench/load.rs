//! The load generator.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::report::timed;
use crate::rig::{Connection, Daemon};

const CONNECTIONS: usize = 32;

/// Uploads a second over 32 connections, counting the time until a pull has them all.
pub(crate) fn ingest(daemons: &[&Daemon], build: &str, bodies: &[Vec<u8>], uploads: usize) -> f64 {
    let count = |connection: &mut Connection| {
        serde_json::from_slice::<serde_json::Value>(&connection.get(build, "/profile.json"))
            .unwrap()["uploads"]
            .as_u64()
            .unwrap()
    };
    let (before, next) = (count(&mut daemons[0].connect()), AtomicUsize::new(0));
    let pusher = |mut connection: Connection| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&number| number < uploads);
        numbers.for_each(|number| drop(connection.upload(build, &bodies[number % bodies.len()])));
    };
    let time = timed(|| {
        std::thread::scope(|scope| {
            for connection in
                daemons.iter().cycle().take(CONNECTIONS).map(|daemon| daemon.connect())
            {
                scope.spawn(|| pusher(connection));
            }
        });
        let mut connection = fastrand::choice(daemons).unwrap().connect();
        connection.get(build, "/profile.tar.zst");
        assert_eq!(count(&mut connection), before + uploads as u64);
    });
    1000.0 * uploads as f64 / time
}
