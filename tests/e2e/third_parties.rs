//! Other people's tools and files.

use crate::support::*;

#[test]
#[ignore = "needs curl and zip"]
fn a_runner_needs_only_tar_and_curl() {
    let scene = Scene::registered();
    scene.sh(&format!(
        r#"url=$ARCSUM_SERVER{B}/uploads; send="curl -sS --fail-with-body --noproxy 127.0.0.1"; zip=$PWD/4.zip; cd $SET/runs
        (cd 1; tar -cz . | $send --data-binary @- $url)
        (cd 2; tar -c . | $send -T - -X POST $url)
        (cd 3; $send -F a=@beta.gcda -F b=@common.gcda $url)
        (cd 4; zip -qr $zip .; $send -F file=@$zip $url)
        (cd 5; zip -qr - . | $send --data-binary @- $url)
        (cd 6; for file in *; do gzip <$file | $send -H 'Content-Encoding: gzip' --data-binary @- $url; done)
        (cd 7; $send -F 'a=<alpha.gcda' -F 'b=<common.gcda' $url)"#
    ));
    assert_eq!(scene.profile(""), fixture("expected"));
}

#[test]
#[ignore = "needs lcov and gcovr"]
fn gcov_lcov_and_gcovr_read_a_pulled_tree() {
    let scene = Scene::new();
    scene.compile_alpha("build", "--coverage");
    scene.sh("arcsum register app/v1 build; for _ in 1 2 3; do arcsum run app/v1 -- build/alpha 1 3; done; rm -r build; arcsum pull app/v1 --with-notes --into tree");
    // Each run calls `copy`, on line 6, ten times.
    assert_mentions(&scene.sh("gcov -t tree/common.gcda").out, &["30:    6:"]);
    assert_mentions(&scene.sh("lcov -q -c -d tree -o -").out, &["FNDA:30,copy"]);
    assert_mentions(&scene.sh("gcovr -r $SRC tree --xml").out, &["number=\"6\" hits=\"30\""]);
}

#[test]
#[ignore = "needs ARCSUM_TEST_PUBLIC_GCOV"]
fn public_files_come_back_unchanged() {
    let root = std::path::PathBuf::from(
        std::env::var("ARCSUM_TEST_PUBLIC_GCOV")
            .expect("the folder of public .gcno and .gcda pairs"),
    );
    let (scene, pairs) = (Scene::new(), read_tree(&root, ".gcda"));
    assert_eq!(pairs.len(), 28);
    for (number, (name, data)) in pairs.iter().enumerate() {
        let (route, notes) = (
            format!("/v1/builds/public/{number}"),
            std::fs::read(root.join(name).with_extension("gcno")).unwrap(),
        );
        scene.daemon().post(&format!("{route}/notes?path=x.gcno"), &notes).is(201);
        let answer = scene.daemon().post(&format!("{route}/uploads"), data);
        if name.ends_with("only_one_gcda/main.gcda") {
            assert_eq!(codes(&answer.is(422)["files"]), ["stamp_mismatch"]);
            continue;
        }
        assert_eq!(answer.status, 201, "{name}: {}", answer.text());
        let back = scene.daemon().get(&format!("{route}/profile/x.gcda")).body;
        let end = arcsum_format::DataFile::parse(data.clone().into()).unwrap().end();
        assert!(back == data[..end], "{name}");
        assert_eq!(
            scene.daemon().get(&format!("{route}/functions")).is(200)["functions"][0]["name"]
                .as_str()
                .map(str::is_empty),
            Some(false)
        );
    }
}
