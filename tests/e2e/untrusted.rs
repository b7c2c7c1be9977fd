//! A process with fewer rights cannot make arcsum upload or delete files outside its directory.

use crate::support::*;

const NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// With a profile of 1,000 calls in `private/`, which must stay there and never count.
fn with_private_profile() -> Scene {
    let scene = Scene::with_service("");
    scene.sh("GCOV_PREFIX=$PWD/private GCOV_PREFIX_STRIP=99 ./service 1000; chmod 755 .");
    scene
}

#[track_caller]
fn assert_untouched(scene: &Scene, calls: u64) {
    assert_eq!(scene.sh("ls -A private").out, "service.gcda\n");
    assert_eq!(scene.calls_of("work"), calls);
}

#[test]
fn no_link_under_the_prefix_is_followed() {
    let scene = with_private_profile();
    scene.write(
        "test.sh",
        r#"top=${GCOV_PREFIX%/%p/_/_/_}
        ./service 7; ln -s $PWD/private $top/%p; ln -s $PWD/private $top/$$; sleep 0.3"#,
    );
    scene.sh("arcsum run app/v1 --every 50ms -- sh test.sh");
    assert_untouched(&scene, 7);
}

#[test]
fn a_directory_that_keeps_turning_into_a_link_leads_nowhere() {
    let scene = with_private_profile();
    scene.write(
        "swap.c",
        r#"#define _GNU_SOURCE
        #include <fcntl.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
          for (time_t end = time(0) + 3; time(0) < end;) {
            close(openat(3, "service.gcda", O_CREAT, 0666));
            renameat2(AT_FDCWD, "real", AT_FDCWD, "link", RENAME_EXCHANGE);
          }
        }"#,
    );
    scene.write(
        "test.sh",
        r#"here=$PWD; mkdir -p $GCOV_PREFIX/real; cd $GCOV_PREFIX; ln -s $here/private link; $here/swap 3<real"#,
    );
    scene.sh("gcc swap.c -o swap; arcsum run app/v1 --partial --every 50ms -- sh test.sh || true");
    assert_untouched(&scene, 0);
}

#[test]
#[ignore = "needs root"]
fn push_follows_no_link_of_another_user_to_what_is_not_theirs() {
    let scene = with_private_profile();
    scene.sh(&format!(
        "mkdir -m 777 open; cd open; {NOBODY} sh -ec 'mkdir files; ln -s ../../private/service.gcda files; ln -s ../private directory'"
    ));
    for path in ["open/files", "open/files/service.gcda", "open/directory"] {
        for option in ["", "--remove"] {
            let refused = scene.exits(1, &format!("arcsum push app/v1 {path} {option}"));
            assert_mentions(&refused.err, &["a link of user 65534", "private"]);
        }
    }
    assert_untouched(&scene, 0);
    scene.sh(&format!(
        "{NOBODY} sh -ec 'GCOV_PREFIX=$PWD/open/own GCOV_PREFIX_STRIP=99 ./service 7; ln -s own open/link'
         arcsum push app/v1 open/link --remove"
    ));
    assert_untouched(&scene, 7);
}
