//! A total from an untrusted file, such as a bundle, must not render a file that cannot be read.

use arcsum_format::CounterKind;
use arcsum_profile::{Counts, ObjectId, Profile, v3};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::support::Set;

fn fits_after(edit: impl FnOnce(&mut Value)) -> bool {
    let (set, mut profile) = (Set::named("gcc-12"), Profile::default());
    set.counts().iter().for_each(|counts| profile.add(counts, 1).unwrap());
    let mut stored = serde_json::to_value(profile.to_v1()).unwrap();
    edit(&mut stored["objects"][2]);
    Profile::from_v1(serde_json::from_value(stored).unwrap()).unwrap().fits(&set.catalog)
}

/// Makes the first function's record of `kind` all zeros, of `size`.
fn resize(object: &mut Value, kind: CounterKind, size: u32) {
    let place = object["kinds"].as_array().unwrap().iter().position(|other| other == kind as u32);
    object["spans"][place.unwrap()] = json!({ "size": size, "start": null });
}

#[test]
fn records_must_have_sizes_that_a_compiler_could_give() {
    let fits = |kind, size| fits_after(|object| resize(object, kind, size));
    assert!(fits(CounterKind::Interval, 8));
    assert!(!fits(CounterKind::Interval, 7));
    assert!(!fits(CounterKind::TopN, u32::MAX));
    assert!(!fits(CounterKind::Arcs, 1000));
}

#[test]
fn no_kind_may_come_twice() {
    assert!(fits_after(|_| ()));
    assert!(!fits_after(|object| object["kinds"][5] = object["kinds"][6].clone()));
}

#[test]
fn a_record_of_sites_among_plain_counters_takes_no_room() {
    let function = json!({ "id": [1, 2, 3], "extra": [], "sizes": [u32::MAX] });
    let layout = json!({ "kinds": [CounterKind::TopN as u32], "functions": [null, function] });
    let layout = serde_json::from_value::<v3::Layout>(layout).unwrap().read().unwrap();
    // The byte `!` is the head of an all-zero record of the second function.
    let content = Bytes::from(
        r#"[{ "version": 1110585898, "order": "Little", "producer": "Gcc", "stamp": 0, "checksum": 0,
              "summary": { "Programs": [] }, "is_bare": false, "absent": [0], "counters": "!", "sites": "" }]"#,
    );
    let layouts = [(ObjectId::from_index(0), layout.into())].into_iter();
    let counts =
        Counts::from_v3(serde_json::from_slice(&content).unwrap(), &content, layouts).unwrap();
    assert_eq!(counts.counts(), 0);
    assert!(Profile::default().add(&counts, 1).is_err());
}
