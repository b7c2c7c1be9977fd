//! Stops at every file operation in turn, cuts the power, and checks what is left.

use std::collections::BTreeSet;
use std::sync::Arc;

use arcsum_api::{Code, Page};
use fastrand::Rng;

use super::simulated_disk::{Fault, Machine, SimulatedDisk};
use super::{Result, build, profile, push, push_all, register, runtimes_profile};
use crate::cache::Cache;
use crate::journal::file::FileJournals;
use crate::journal::{Draft, Journals, Parts};
use crate::schema::RawRecord;
use crate::{Horizon, Store, StoreOptions};

type Outcome = std::result::Result<(), String>;

fn ensure(holds: bool, what: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(what()) }
}

fn journals(disk: &SimulatedDisk) -> crate::error::Result<FileJournals> {
    FileJournals::open(Arc::new(disk.clone()))
}

fn store(disk: &SimulatedDisk) -> Result<Store> {
    Ok(Store::over(Box::new(journals(disk)?), Cache::default(), StoreOptions::new("".into())))
}

/// Runs `life` until it meets the fault, and then cuts the power. Half of the time a restart comes
/// between, which keeps the page cache as after `kill -9`, and meets a fault of its own.
fn suffer(disk: &SimulatedDisk, random: &mut Rng, mut life: impl FnMut()) {
    life();
    if random.bool() {
        let mut machine = disk.0.lock();
        machine.fault = Some((machine.operations + random.usize(..12), Fault::Stop));
        drop(machine);
        life();
    }
    let mut machine = disk.0.lock();
    machine.fault = None;
    machine.cut_power(random);
}

/// Uploads, with a compaction among them. A client retries a failure once and then gives up.
fn uploads_count_once(disk: &SimulatedDisk, random: &mut Rng) -> Outcome {
    let (mut registered, mut acknowledged, compact_before) =
        (false, BTreeSet::new(), random.usize(1..9));
    suffer(disk, random, || {
        let Ok(store) = store(disk) else { return };
        registered |= register(&store, &build()).or_else(|_| register(&store, &build())).is_ok();
        for number in 0..7 {
            if number == compact_before {
                let _ = store.compact(&build(), Horizon::Through(3));
            }
            if push(&store, &build(), number).or_else(|_| push(&store, &build(), number)).is_err() {
                return;
            }
            acknowledged.insert(number.to_string());
        }
    });

    let check = || {
        let store = store(disk)?;
        let present = match store.uploads(&build(), &[], &Page::default(), false) {
            Err(problem) if problem.code == Code::BuildNotFound && !registered => Vec::new(),
            list => list?.uploads.iter().map(|upload| upload.receipt.id.to_string()).collect(),
        };
        // Sending everything again must add just what is missing, and give libgcov's bytes.
        register(&store, &build())?;
        (0..7).try_for_each(|number| push(&store, &build(), number).map(drop))?;
        Ok((present, profile(&store, &build())?))
    };
    let (present, profile) = check().map_err(|problem: arcsum_api::Problem| problem.detail)?;
    ensure(acknowledged.iter().all(|id| present.contains(id)), || {
        format!("acknowledged {acknowledged:?}, found {present:?}")
    })?;
    ensure(profile == runtimes_profile(), || "the profile is not that of seven runs".into())
}

/// Groups of records that share a sync, where a power cut can lose one and keep the next.
fn groups_survive(disk: &SimulatedDisk, random: &mut Rng) -> Outcome {
    let (mut sizes, mut attempted, mut acknowledged) = (random.fork(), Vec::new(), Vec::new());
    suffer(disk, random, || {
        let Ok(journals) = journals(disk) else { return };
        let mut group = |length| {
            let record = |number: usize| RawRecord {
                meta: number.to_string().into(),
                payload: vec![number as u8; 700].into(),
            };
            let group: Vec<_> = (attempted.len()..).take(length).map(record).collect();
            attempted.extend(group.clone());
            group
        };
        if let Ok(mut draft) = Draft::new(&journals) {
            let first = group(1);
            if draft.push(first[0].clone()).and_then(|()| draft.publish(&build())) == Ok(true) {
                acknowledged.extend(first);
            }
        }
        let Ok(Some(journal)) = journals.open(&build(), &|_| None) else { return };
        for _ in 0..6 {
            let records = group(sizes.usize(1..5));
            if journal.lock().and_then(|writer| writer.append(&records)).is_ok() {
                acknowledged.extend(records);
            }
        }
    });

    let mut found = Vec::new();
    let read = journals(disk).and_then(|journals| journals.open(&build(), &|_| None)).and_then(
        |journal| {
            let Some(journal) = journal else { return Ok(()) };
            journal.read(1..=journal.head()?, Parts::All, &mut |_, record| {
                found.push(record);
                Ok(())
            })
        },
    );
    read.map_err(|error| error.to_string())?;
    let is_subsequence = |part: &[RawRecord], whole: &[RawRecord]| {
        let mut rest = whole.iter();
        part.iter().all(|record| rest.any(|other| other == record))
    };
    ensure(is_subsequence(&acknowledged, &found), || "an acknowledged record is lost".into())?;
    ensure(is_subsequence(&found, &attempted), || {
        "a record is torn, doubled or out of order".into()
    })
}

/// Returns how many schedules ran, or the first that failed.
fn explore(
    scenario: fn(&SimulatedDisk, &mut Rng) -> Outcome,
    seeds: u64,
    prepare: fn(&mut Machine),
) -> std::result::Result<usize, String> {
    let mut schedules = 0;
    for seed in 0..seeds {
        let run = |fault| {
            let disk = SimulatedDisk::default();
            prepare(&mut disk.0.lock());
            disk.0.lock().fault = fault;
            let random = &mut Rng::with_seed(seed << 16 | fault.map_or(0, |(at, _)| at as u64));
            scenario(&disk, random)
                .map_err(|cause| format!("seed {seed}, fault {fault:?}: {cause}"))?;
            Ok::<_, String>(disk.0.lock().operations)
        };
        for at in 0..run(None)? {
            for fault in [Fault::Stop, Fault::Once] {
                run(Some((at, fault)))?;
                schedules += 1;
            }
        }
    }
    Ok(schedules)
}

#[test]
fn every_acknowledged_upload_counts_once_after_any_fault() {
    let schedules = explore(uploads_count_once, 14, |_| {}).unwrap();
    println!("{schedules} schedules");
    assert!(schedules >= 1000, "{schedules}");
}

#[test]
fn every_acknowledged_group_survives_any_fault() {
    let schedules = explore(groups_survive, 100, |_| {}).unwrap();
    println!("{schedules} schedules");
    assert!(schedules >= 1000, "{schedules}");
}

#[test]
fn the_same_schedules_fail_when_a_sync_is_taken_out() {
    for scenario in [uploads_count_once, groups_survive] {
        assert!(explore(scenario, 14, |machine| machine.skips_file_syncs = true).is_err());
        assert!(explore(scenario, 14, |machine| machine.skips_directory_syncs = true).is_err());
    }
}

#[test]
fn a_full_disk_refuses_writes_while_reads_go_on_and_then_resumes() {
    for operation in 0..2 {
        let disk = SimulatedDisk::default();
        let store = store(&disk).unwrap();
        register(&store, &build()).unwrap();
        push_all(&store, &build(), 0..6);
        let before = profile(&store, &build()).unwrap();
        let so_far = disk.0.lock().operations;
        disk.0.lock().fault = Some((so_far + operation, Fault::Once));
        assert_eq!(push(&store, &build(), 6).unwrap_err().status, 507);
        assert_eq!(profile(&store, &build()).unwrap(), before);
        push(&store, &build(), 6).unwrap();
        assert_eq!(profile(&store, &build()).unwrap(), runtimes_profile());
    }
}
