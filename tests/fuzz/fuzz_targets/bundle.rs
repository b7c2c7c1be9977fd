#![no_main]

use std::io::Cursor;

use arcsum_format::DataFile;
use arcsum_profile::{
    BuildInBundle, BundleWriter, CarryOptions, Effort, IndexedBundle, Object, Pool, Profile, RenderOptions,
    DumpReader, ProbedUnit, carry_to_unit, render_carried,
};

mod parts;

fn pack(content: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(content, -5).unwrap()
}

/// Each build is carried to the first.
fn carry(bundle: &[u8]) -> Option<Vec<u8>> {
    let builds = arcsum_store::read_bundle(bundle).ok()?;
    let (target, mut options) = (&builds[0].catalog, CarryOptions::default());
    (options.infers, options.same_source) = (true, true);
    let (mut pool, mut writer) = (Pool::new(target, &Profile::default(), options), BundleWriter::default());
    for old in &builds {
        let entries = old.profile.entries(&old.catalog);
        pool.add(&entries, old.build.clone()).ok()?;
        writer.add(&BuildInBundle { build: old.build.clone(), uploads: 1, has_races: false }, &entries);
    }
    pool.report();
    for file in render_carried(&pool.retargeted(), target, &RenderOptions::default()).files {
        DataFile::parse(file.bytes).unwrap();
    }
    writer.finish(Effort::Least).ok()
}

fn carry_to_a_unit(bundle: &[u8]) {
    let notes = include_bytes!("../../fixtures/sets/gcc-12/notes/common.gcno");
    let object = Object::parse(notes).unwrap();
    let mut dump = DumpReader::default();
    for function in &object.notes().functions {
        dump.read_line(&[&function.name[..], b"/1"].concat());
    }
    let probed = ProbedUnit::new(object, &dump).unwrap();
    if let Ok(mut bundle) = IndexedBundle::open(Cursor::new(bundle))
        && let Ok(unit) = carry_to_unit(&mut bundle, b"/common", probed)
        && let Some(data) = unit.data
    {
        DataFile::parse(data.bytes).unwrap();
    }
}

/// The contents end with the heads of the two pages, whose lengths the fuzzer could not guess.
fn of_version_2(builds: &[u8], functions: &[u8], objects: &[u8]) -> Vec<u8> {
    let (mut contents, mut pages) = (builds.to_vec(), Vec::new());
    for page in [functions, objects] {
        let packed = pack(page);
        contents.extend([1, 0, page.first().map_or(0, |&records| records.min(250)), 251]);
        contents.extend((packed.len() as u16).to_le_bytes());
        pages.extend(packed);
    }
    let contents = pack(&contents);
    [&b"ARCSUMB\n\x02"[..], &(contents.len() as u32).to_le_bytes(), &contents, &pages].concat()
}

// The input is what the frame of version 1 holds, or the builds and two pages of version 2.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let bundle = match parts::parts(input)[..] {
        [builds, functions, objects] => of_version_2(builds, functions, objects),
        _ => [&b"ARCSUMB\n\x01"[..], &pack(input)].concat(),
    };
    carry_to_a_unit(&bundle);
    if let Some(again) = carry(&bundle) {
        carry_to_a_unit(&again);
    }
});
