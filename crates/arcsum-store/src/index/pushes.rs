//! The latest upload from each place, and which uploads contain which.

use std::collections::{BTreeMap, VecDeque};

use arcsum_api::{Label, Labels, SenderName, UploadParams, WarningCode};
use arcsum_profile::ObjectId;
use serde::{Deserialize, Serialize};

use crate::schema::{UploadMeta, short_hash};

const MOST_PUSHES: usize = 1024;

/// What is stored for a text that stands for a host and directory, or for a host.
pub(crate) fn hash_of(text: &str) -> u64 {
    u128::from_le_bytes(short_hash(blake3::hash(text.as_bytes()))) as u64
}

/// As it is stored. The bits are turned over if the files were cleared.
pub(crate) fn stored_origin(text: &str) -> u64 {
    text.strip_prefix(UploadParams::CLEARED_ORIGIN)
        .map_or_else(|| hash_of(text), |place| !hash_of(place))
}

/// Whether the files were in a directory of their own. `run` of earlier releases sent no origin.
pub(crate) fn is_fresh(origin: Option<u64>, labels: &Labels) -> bool {
    static FRESH: std::sync::LazyLock<u64> =
        std::sync::LazyLock::new(|| stored_origin(UploadParams::FRESH_ORIGIN));
    origin.map_or_else(|| labels.contains_key(Label::EXIT), |origin| origin == *FRESH)
}

/// Uploads without the label pass for one host's.
pub(crate) fn host_of(labels: &Labels) -> u64 {
    labels.get("host").map_or(0, |host| hash_of(host))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Push {
    pub(crate) position: u64,
    pub(crate) host: u64,
    pub(crate) origin: Option<u64>,
    pub(crate) sender: Option<SenderName>,
    /// Tells apart the programs that are pushed in turns from one place.
    pub(crate) first_object: ObjectId,
    pub(crate) runs: u64,
    pub(crate) counts: u64,
    pub(crate) may_contain: Option<u64>,
    pub(crate) was_not_compared: bool,
    /// Only a copy of its files can have grown since.
    pub(crate) is_cleared: bool,
    /// Its host has been seen to send several runs like these from new files. Among many such
    /// uploads, some grow in a row by chance.
    pub(crate) is_shard: bool,
}

impl Push {
    /// Whether its runs have as many counts each, as those of one deterministic test do.
    pub(crate) fn is_like(&self, runs: u64, counts: u64) -> bool {
        u128::from(self.counts) * u128::from(runs) == u128::from(counts) * u128::from(self.runs)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pushes {
    /// Oldest first.
    pub(crate) latest: VecDeque<Push>,
    /// By position, the earlier uploads that one contains. It contains what those do too.
    contents: BTreeMap<u64, Vec<u64>>,
    /// By position, what an upload was only thought to contain, until a later one showed a chain.
    confirmed: BTreeMap<u64, Confirmation>,
    /// By an upload's position, those of the records which say that it only looks contained.
    keeps: BTreeMap<u64, Vec<u64>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Confirmation {
    earlier: u64,
    position: u64,
}

/// One upload seems to contain another.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) later: u64,
    pub(crate) earlier: u64,
    /// `arcsum keep` has said that it does not.
    pub(crate) is_denied: bool,
}

impl Pushes {
    pub(super) fn take_in(&mut self, position: u64, upload: &UploadMeta) {
        let Some(first_object) = upload.objects().min() else { return };
        let origin = upload.origin;
        if is_fresh(origin, &upload.labels) || (origin.is_none() && upload.snapshot.is_some()) {
            return;
        }
        let (host, mut growth) =
            (host_of(&upload.labels), upload.remarks().unwrap_or_default().growth);
        let is_from_there = |push: &Push| match origin {
            Some(origin) => push.origin == Some(origin) || push.origin == Some(!origin),
            None => push.origin.is_none() && push.host == host,
        };
        // Earlier releases stored only the warning.
        if growth.contains.is_empty() && upload.has_warning(WarningCode::LooksCumulative) {
            let last = self.latest.iter().rfind(|push| is_from_there(push));
            growth.contains.extend(
                last.map(|last| match last.sender {
                    Some(_) => self.contained_in(last.position).collect(),
                    None => vec![last.position],
                })
                .unwrap_or_default(),
            );
        }
        let is_shard = self.is_shard(host, upload);
        for push in self.latest.iter().filter(|push| growth.contains.contains(&push.position)) {
            if let Some(earlier) = push.may_contain.filter(|at| growth.contains.contains(at)) {
                self.confirmed.entry(push.position).or_insert(Confirmation { earlier, position });
            }
        }
        self.latest
            .retain(|push| !(is_from_there(push) && upload.objects.contains(&push.first_object)));
        if !growth.contains.is_empty() {
            self.contents.insert(position, growth.contains);
        }
        self.latest.push_back(Push {
            position,
            host,
            origin,
            sender: upload.snapshot.as_ref().map(|snapshot| snapshot.sender.clone()),
            first_object,
            runs: upload.runs,
            counts: upload.counts,
            may_contain: growth.may_contain,
            was_not_compared: growth.was_not_compared,
            is_cleared: growth.is_cleared,
            is_shard,
        });
        self.latest.drain(..self.latest.len().saturating_sub(MOST_PUSHES));
    }

    fn is_shard(&self, host: u64, upload: &UploadMeta) -> bool {
        let Some(last) = self.latest.iter().rfind(|push| {
            (push.host == host && push.sender.is_none())
                && upload.objects.contains(&push.first_object)
                && push.is_like(upload.runs, upload.counts)
        }) else {
            return false;
        };
        // A directory that has grown may be sent twice, or be cleared and then grow again.
        let did_not_grow = last.runs > upload.runs
            || (last.runs == upload.runs && last.runs > 1 && last.may_contain.is_none());
        last.is_shard || (did_not_grow && self.contained_in(last.position).next().is_none())
    }

    pub(super) fn keep(&mut self, upload: u64, position: u64) {
        self.keeps.entry(upload).or_default().push(position);
    }

    /// A keep says nothing of the uploads that come after it.
    fn is_denied(&self, later: u64, earlier: u64, as_of: u64) -> bool {
        let keeps = self.keeps.get(&earlier);
        keeps.is_some_and(|keeps| keeps.iter().any(|&keep| later < keep && keep <= as_of))
    }

    pub(crate) fn contained_in(&self, later: u64) -> impl Iterator<Item = u64> {
        let contents = self.contents.get(&later).into_iter().flatten().copied();
        contents.filter(move |&earlier| !self.is_denied(later, earlier, u64::MAX))
    }

    /// The upload that a receipt advised dropping, unless that has been kept since.
    pub(crate) fn newest_in(&self, later: u64) -> Option<u64> {
        let newest = *self.contents.get(&later)?.iter().max()?;
        (!self.is_denied(later, newest, u64::MAX)).then_some(newest)
    }

    /// In the order of the later uploads.
    pub(crate) fn links(&self, as_of: u64) -> Vec<Link> {
        let link = |later, earlier| Link {
            later,
            earlier,
            is_denied: self.is_denied(later, earlier, as_of),
        };
        let mut links = Vec::new();
        for (&later, contents) in self.contents.range(..=as_of) {
            links.extend(contents.iter().map(|&earlier| link(later, earlier)));
        }
        for (&later, confirmation) in &self.confirmed {
            if confirmation.position <= as_of {
                links.push(link(later, confirmation.earlier));
            }
        }
        links.sort_by_key(|link| link.later);
        links
    }
}
