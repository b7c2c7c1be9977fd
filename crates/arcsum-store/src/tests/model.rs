//! Random histories, in which every read must equal a naive fold.

use std::collections::HashMap;

use arcsum_api::{BuildName, Code, Moment, Selection, SenderName, UploadParams};
use arcsum_profile::{Catalog, Profile};
use fastrand::Rng;

use super::naive::{NaiveBuild, Toggle, Upload, batch_of, files_of};
use super::{export, fixture, id, postgres_url, register, run, selected_profile, tar};
use crate::fold::SHORTEST_STRETCH;
use crate::{Horizon, Store, StoreOptions};

const STEPS: usize = 150;

/// Long histories upload this many at once, so as to pass the points where totals are saved.
const BURST: u64 = SHORTEST_STRETCH * 3 / 4;

struct World {
    store: Store,
    options: StoreOptions,
    /// Only one fits in memory, so using the other evicts it.
    names: [BuildName; 2],
    builds: [NaiveBuild; 2],
    catalog: Catalog,
    /// What each cumulative sender has on its disk.
    senders: HashMap<SenderName, Profile>,
    most_senders: u8,
    random: Rng,
}

fn is_long(seed: u64) -> bool {
    seed.is_multiple_of(3)
}

impl World {
    fn new(options: StoreOptions, seed: u64) -> Self {
        let mut world = Self {
            store: Store::open(options.clone()).unwrap(),
            options,
            names: [(); 2].map(|()| format!("model/{:x}", fastrand::u64(..)).parse().unwrap()),
            builds: Default::default(),
            catalog: Catalog::from_files(&fixture("notes").files).unwrap().0,
            senders: HashMap::new(),
            most_senders: if is_long(seed) { 40 } else { 5 },
            random: Rng::with_seed(seed),
        };
        (0..2).for_each(|which| world.create(which));
        world
    }

    fn create(&mut self, which: usize) {
        register(&self.store, &self.names[which]).unwrap();
        self.builds[which] = NaiveBuild { position: 1, ..NaiveBuild::default() };
    }

    fn upload(&mut self, which: usize, is_snapshot: bool) {
        let (name, build) = (&self.names[which], &mut self.builds[which]);
        let mut body = run(self.random.usize(0..7));
        let mut params = UploadParams::default();
        params.id = Some(id(build.position + 1));
        params.labels.insert("host".into(), self.random.u8(..3).to_string());
        if is_snapshot {
            let sender: SenderName =
                self.random.u8(..self.most_senders).to_string().parse().unwrap();
            if self.random.u8(..4) == 0 {
                self.senders.remove(&sender);
            }
            let on_disk = self.senders.entry(sender.clone()).or_default();
            on_disk.add(&batch_of(&body.files, &self.catalog), 1).unwrap();
            (body.files, params.cumulative) = (files_of(on_disk, &self.catalog), Some(sender));
        }
        build.position += 1;
        assert_eq!(self.store.upload(name, &body, &params).unwrap().value.position, build.position);
        // Asking the store for the time would make it fold, and the totals are meant to lag at times.
        let time = arcsum_api::Timestamp::now();
        let (labels, sender, batch) =
            (params.labels, params.cumulative, batch_of(&body.files, &self.catalog));
        build.uploads.push(Upload { position: build.position, time, labels, sender, batch });
    }

    fn toggle(&mut self, which: usize) {
        let (name, build) = (&self.names[which], &mut self.builds[which]);
        let dropped_before = self.random.choice(&build.toggles).map(|toggle| toggle.upload);
        let any = self.random.choice(&build.uploads).map(|upload| upload.position);
        let Some(upload) = dropped_before.filter(|_| self.random.bool()).or(any) else { return };
        let answer = match build.is_dropped(upload, build.position) {
            true => self.store.restore_upload(name, &id(upload)),
            false => self.store.drop_upload(name, &id(upload)),
        };
        if upload <= build.compacted_through {
            return assert_eq!(answer.unwrap_err().code, Code::Compacted);
        }
        build.position += 1;
        build.toggles.push(Toggle { position: build.position, upload });
        assert_eq!(answer.unwrap().position, build.position);
    }

    fn compact(&mut self, which: usize) {
        let build = &mut self.builds[which];
        let through = self.random.u64(1..=build.position);
        let done = self.store.compact(&self.names[which], Horizon::Through(through)).unwrap();
        if done.position > build.position {
            (build.position, build.compacted_through) = (build.position + 1, through);
        }
    }

    fn copy_over_the_other(&mut self, which: usize) {
        let (export, other) = (export(&self.store, &self.names[which]), &self.names[1 - which]);
        self.store.delete(other).unwrap();
        self.store.import(&export[..], |_| Ok(other.clone())).unwrap();
        self.builds[1 - which] = self.builds[which].clone();
    }

    fn restart(mut self) -> Self {
        if self.random.bool() {
            self.store.close();
        }
        drop(self.store);
        if self.random.u8(..3) == 0 {
            std::fs::remove_dir_all(self.options.directory.join("state")).unwrap();
        }
        Self { store: Store::open(self.options.clone()).unwrap(), ..self }
    }

    /// Picks among few selections, so that each comes again and resumes its cached fold.
    fn selection(&mut self, which: usize) -> Selection {
        let (build, mut selection) = (&self.builds[which], Selection::default());
        match self.random.u8(..8) {
            0 | 1 => selection.labels.push("host=0".parse().unwrap()),
            2 => selection.not_labels.push("host=1".parse().unwrap()),
            3 => selection.weights.push("host=2:3".parse().unwrap()),
            // A nanosecond after an upload's answer, which parts it from the next.
            4 => {
                let after = |upload: &Upload| {
                    Moment::At(arcsum_api::Timestamp::from_nanos(upload.time.nanos() + 1))
                };
                selection.since = self.random.choice(&build.uploads).map(after);
            }
            _ => {}
        }
        selection.at = (self.random.u8(..3) == 0).then(|| self.random.u64(1..=build.position));
        selection
    }

    fn read_agrees(&mut self, which: usize) -> bool {
        let selection = self.selection(which);
        let expected = self.builds[which].fold(&selection).ok_or(Code::Compacted);
        let expected = expected.map(|profile| tar(&files_of(&profile, &self.catalog)));
        let found = selected_profile(&self.store, &self.names[which], selection);
        found.map_err(|problem| problem.code) == expected
    }
}

fn check_history(seed: u64, postgres_url: Option<String>) {
    let directory = tempfile::tempdir().unwrap();
    let mut options = StoreOptions::new(directory.path().into());
    (options.postgres_url, options.max_loaded_builds) = (postgres_url, 1);
    let mut world = World::new(options, seed);
    for step in 0..STEPS {
        let which = usize::from(world.random.u8(..12) == 0);
        if is_long(seed) && step.is_multiple_of(STEPS / 4) {
            (0..BURST).for_each(|number| world.upload(which, number.is_multiple_of(6)));
        }
        match world.random.u8(..100) {
            0..40 => world.upload(which, false),
            40..62 => world.upload(which, true),
            62..82 => world.toggle(which),
            82..91 => world.store.maintain(),
            91..93 => world.compact(which),
            93..95 => world.copy_over_the_other(which),
            95..96 => {
                world.store.delete(&world.names[which]).unwrap();
                world.create(which);
            }
            _ => world = world.restart(),
        }
        for _ in 0..world.random.u8(..3) {
            assert!(world.read_agrees(which), "seed {seed}, step {step}");
        }
    }
    assert!(world.names.iter().all(|name| world.store.verify(name).unwrap().ok), "seed {seed}");
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ARCSUM_TEST_HISTORIES").map_or(6, |count| count.parse().unwrap())
}

#[test]
fn every_read_of_a_file_journal_equals_a_naive_fold() {
    seeds().for_each(|seed| check_history(seed, None));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_read_of_a_postgres_journal_equals_a_naive_fold() {
    seeds().for_each(|seed| check_history(seed, Some(postgres_url())));
}
