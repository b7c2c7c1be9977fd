mod browser;
mod cluster;
mod commits;
mod crafted;
mod daemon;
mod files;
mod hostile;
mod mock;
mod reports;
mod scene;
mod service;

pub(crate) use self::browser::Browser;
pub(crate) use self::cluster::{Cluster, free_port};
pub(crate) use self::commits::*;
pub(crate) use self::crafted::{CraftedNotes, program_with_a_huge_name};
pub(crate) use self::daemon::{Answer, Daemon, eventually, status_line};
pub(crate) use self::files::*;
pub(crate) use self::hostile::PAGES;
pub(crate) use self::mock::{Mock, response};
pub(crate) use self::reports::*;
pub(crate) use self::scene::{Ran, Scene};
pub(crate) use self::service::Service;

/// The build that most tests use, and its route.
pub(crate) const BUILD: &str = "app/v1";
pub(crate) const B: &str = "/v1/builds/app/v1";
pub(crate) const INSTRUMENT: &str = "-fprofile-generate -ftest-coverage";

/// The `code` of each item of a JSON list.
pub(crate) fn codes(list: &serde_json::Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["code"].as_str().unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
