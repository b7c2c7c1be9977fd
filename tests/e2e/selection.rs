//! Undo, labels, positions and weights.

use serde_json::json;

use crate::support::*;

/// The seven runs under their numbers as ids; 3 and 6 are of the second program.
fn labelled() -> Scene {
    let scene = Scene::registered();
    for number in 1..=7 {
        let suite = if number % 3 == 0 { "beta" } else { "alpha" };
        scene
            .post(
                &format!("/uploads?id={number}&label=suite={suite}&label=host=h{}", number % 2),
                &run(number),
            )
            .is(201);
    }
    scene
}

#[test]
fn drop_and_restore_give_the_bytes_of_what_remains() {
    let scene = labelled();
    scene.exits(1, "arcsum drop app/v1 2 typo");
    assert_eq!(scene.status()["runs"], 7);
    scene.sh("arcsum drop app/v1 5 3 6");
    assert_eq!(scene.profile(""), scene.profile_of(&[1, 2, 4, 7]));
    assert_eq!(
        codes(&scene.post("/uploads?id=5", &run(5)).is(200)["warnings"]),
        ["upload_dropped"]
    );
    assert_eq!(
        [
            &scene.status()["runs"],
            &scene.status()["objects_with_data"],
            &scene.status()["dropped_uploads"]
        ],
        [4, 2, 3]
    );
    scene.sh("arcsum restore app/v1 6 5 3 3");
    assert_eq!(
        (scene.profile(""), scene.status()["position"].as_u64()),
        (fixture("expected"), Some(14))
    );

    assert_eq!(scene.profile("?at=4"), scene.profile_of(&[1, 2, 3]));
    assert_eq!(
        scene.profile("?at=9"),
        scene.profile_of(&[1, 2, 3, 4, 6, 7]),
        "as it was just after the first drop"
    );
}

#[test]
fn dropping_the_first_upload_frees_the_shape_and_restoring_checks_it_again() {
    let scene = Scene::registered();
    scene.post("/uploads?id=odd", &with_ior_counters(run(1), 1)).is(201);
    scene.post("/uploads?id=good", &run(1)).is(422);
    scene.sh("arcsum drop app/v1 odd");
    scene.post("/uploads?id=good", &run(1)).is(201);
    assert_eq!(
        codes(
            &scene
                .daemon()
                .post(&format!("{B}/uploads/odd/restore"), &[])
                .fails(409, "restore_conflict")["files"]
        ),
        ["counter_mismatch"]
    );
    scene.sh("arcsum drop app/v1 good; arcsum restore app/v1 odd");
    assert_eq!(scene.profile(""), with_ior_counters(run(1), 1));
}

#[test]
fn labels_select_and_status_groups_by_them() {
    let scene = labelled();
    scene.sh("arcsum pull app/v1 --into out --label suite=alpha --label host=h1");
    assert_eq!(scene.data_in("out"), scene.profile_of(&[1, 5, 7]));
    assert_eq!(scene.profile("?label=host=h0&label=host=h1"), fixture("expected"));
    let suites = &scene.status()["by_label"][1];
    assert_eq!(
        [
            &suites["key"],
            &suites["values"][0]["value"],
            &suites["values"][0]["runs"],
            &suites["values"][1]["runs"]
        ],
        [&json!("suite"), &json!("alpha"), &json!(5), &json!(2)]
    );
}

#[test]
fn weights_and_balance_are_whole_multiples() {
    let scene = Scene::registered();
    scene.post("/uploads?label=suite=long", &run(4)).is(201);
    scene.post("/uploads?label=suite=short", &run(1)).is(201);
    scene.sh("arcsum pull app/v1 --into out --label suite=short --weight suite=short:4");
    assert_eq!(scene.data_in("out"), scene.profile_of(&[1; 4]));

    let counts =
        |index: usize| scene.get("/uploads").is(200)["uploads"][index]["counts"].as_f64().unwrap();
    let times = (counts(0) / counts(1)).round() as u64;
    let info = scene.sh("arcsum pull app/v1 --into balanced --balance suite --json").json();
    assert!(times > 5);
    assert_eq!(
        info["balance"],
        json!([{"value": "long", "times": 1}, {"value": "short", "times": times}])
    );
    assert_eq!(scene.data_in("balanced"), scene.profile(&format!("?weight=suite=short:{times}")));
    assert!(
        codes(&scene.get("/profile.json?weight=suite=typo:2").is(200)["warnings"])
            .contains(&"unused_weight")
    );
}

#[test]
fn lists_are_paged_in_both_directions() {
    let scene = labelled();
    for (query, expected) in [
        ("limit=3", "1234567"),
        ("limit=2&newest_first=true", "7654321"),
        ("limit=1&label=suite=beta", "36"),
        ("limit=9&filter=H0", "246"),
    ] {
        let (mut ids, mut cursor) = (String::new(), Some(String::new()));
        while let Some(at) = cursor {
            let page = scene.get(&format!("/uploads?{query}&cursor={at}")).is(200);
            ids.extend(
                page["uploads"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|upload| upload["id"].as_str().unwrap()),
            );
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        assert_eq!(ids, expected);
    }
    scene.profile_of(&[]);
    let first = scene.daemon().get("/v1/builds?limit=1").is(200);
    let second = scene
        .daemon()
        .get(&format!("/v1/builds?limit=1&cursor={}", first["next_cursor"].as_str().unwrap()))
        .is(200);
    assert!(
        first["builds"][0]["build"] == BUILD
            && second["builds"][0]["runs"] == 0
            && second["next_cursor"].is_null()
    );
}

#[test]
fn convergence_is_the_overlap_with_earlier_profiles() {
    let mut scene = labelled();
    scene.stop();
    scene.start("");
    let points = scene.status()["convergence"].as_array().unwrap().clone();
    assert_eq!(
        points.iter().map(|point| point["uploads"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 2, 4, 7]
    );
    for point in points {
        let diff = scene
            .sh(&format!(
                "arcsum diff app/v1 app/v1 --a-at {} --json",
                point["uploads"].as_u64().unwrap() + 1
            ))
            .json();
        assert!(
            (diff["overlap"].as_f64().unwrap() - point["overlap"].as_f64().unwrap()).abs() < 1e-5,
            "{point} {diff}"
        );
    }
    assert_mentions(&scene.sh("arcsum status app/v1").out, &["convergence", "after 4"]);
}

#[test]
fn uploads_are_left_out_by_label_and_by_time() {
    let scene = Scene::registered();
    let post = |number: usize, host| {
        drop(scene.post(&format!("/uploads?label=host={host}"), &run(number)).is(201))
    };
    [(1, "a"), (2, "b"), (3, "c")].into_iter().for_each(|(number, host)| post(number, host));
    let second = scene.uploads()[1]["time"].as_str().unwrap().to_owned();
    for (query, runs) in [
        ("not_label=host=a&not_label=host=c".to_owned(), &[2][..]),
        ("until=2000-01-01".into(), &[]),
        ("since=1h&not_label=host=b".into(), &[1, 3]),
        ("until=1h".into(), &[]),
        (format!("since={second}&until=2100-01-01T00:00:00%2B02:00"), &[2, 3]),
        (format!("until={second}"), &[1]),
    ] {
        let expected = if runs.is_empty() { Files::new() } else { scene.profile_of(runs) };
        assert!(scene.profile(&format!("?{query}")) == expected, "{query}");
    }
    for age in ["18446744073709551615s1000ms", "1844674407+3709551615s1000ms"] {
        scene.get(&format!("/functions?since={age}")).fails(400, "bad_request");
        scene.post(&format!("/compact?older_than={age}"), &Files::new()).fails(400, "bad_request");
    }
    let pulled =
        scene.sh("arcsum pull app/v1 --into out --since 1h --not-label host=a --json").json();
    assert_eq!(pulled["runs"], 2);
    assert_mentions(
        &scene.exits(2, "arcsum pull app/v1 --into out --since yesterday").err,
        &["7d", "2026-01-31"],
    );
}

#[test]
fn uploads_are_dropped_and_restored_by_label_all_or_none() {
    let scene = Scene::registered();
    for (number, host) in [(1, "bad"), (2, "good"), (3, "bad"), (4, "worse")] {
        scene.post(&format!("/uploads?label=host={host}"), &run(number)).is(201);
    }
    let drop = "arcsum drop app/v1 --label host=bad --label host=worse";
    assert_mentions(&scene.sh(drop).out, &["dropped 3 uploads"]);
    assert_mentions(&scene.sh(drop).out, &["nothing changed"]);
    assert_eq!(scene.profile(""), scene.profile_of(&[2]));
    assert_mentions(
        &scene.exits(1, "arcsum drop app/v1 --label host=typo").err,
        &["no upload labelled host=typo"],
    );
    scene.post("/drop", &Files::new()).fails(400, "bad_request");

    let restored = scene.sh("arcsum restore app/v1 --label host=bad --json").json();
    assert_eq!(restored["uploads"].as_array().unwrap().len(), 2);
    assert_mentions(
        &scene.exits(1, &format!("arcsum compact app/v1 --through 2; {drop}")).err,
        &["compacted"],
    );
    assert_eq!(scene.profile(""), scene.profile_of(&[1, 2, 3]));
}
