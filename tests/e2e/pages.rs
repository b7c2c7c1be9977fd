//! The web interface, without a browser.

use crate::support::*;

#[test]
fn outside_text_stays_text_in_pages_and_on_the_terminal() {
    let scene = Scene::new();
    scene.fill_with_hostile_text();
    for page in PAGES {
        let answer = scene.daemon().get(page);
        assert!(
            answer.status == 200
                && answer.header("content-security-policy").starts_with("default-src 'none'"),
            "{page}"
        );
        assert!(
            !["<img", "<b>", "\u{1b}", "=\"/"].iter().any(|text| answer.text().contains(text)),
            "{page}"
        );
        assert!(
            answer.text().contains("&lt;img") || PAGES[PAGES.len() - 2..].contains(page),
            "{page}"
        );
    }
    let shown = scene.sh("arcsum status app/v1; arcsum uploads app/v1; arcsum objects app/v1; arcsum functions app/v1; arcsum check app/v1 --for app/v1; arcsum pull app/v1 --into out 2>&1").out;
    assert!(!shown.contains('\u{1b}') && shown.matches("\\u{1b}").count() > 5);
}

/// What stands between each `start` and the next `end`, unescaped.
fn each_between(page: &str, start: &str, end: &str) -> Vec<String> {
    let unescaped = |text: &str| {
        text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
    };
    page.split(start).skip(1).map(|rest| unescaped(rest.split(end).next().unwrap())).collect()
}

#[test]
fn a_selection_holds_in_every_link_and_command_and_each_command_works() {
    let scene = Scene::new();
    scene.fill_with_hostile_text();
    scene.post("/uploads?id=-7&label=suite=unit", &run(3)).is(201);
    for page in
        ["", "/functions", "/objects", "/uploads", "/uploads/-7", "/coverage", "/compare?b=lines&"]
    {
        let separator = if page.ends_with('&') { "" } else { "?" };
        let text = scene
            .daemon()
            .get(&format!("/builds/app/v1{page}{separator}label=suite=unit&since=1h&not_label="))
            .text();
        assert_mentions(&text, &["Only these uploads", ">suite=unit<", ">since 1h<"]);
        for link in
            each_between(&text, "href=\"", "\"").iter().filter(|link| link.contains("builds/app/"))
        {
            assert!(
                link.contains("label=suite%3Dunit") && link.contains("since="),
                "{page}: {link}"
            );
        }
        for command in each_between(&text, "<pre>arcsum ", "</pre>")
            .iter()
            .filter(|command| !command.starts_with("register"))
        {
            assert!(
                command.starts_with("drop") || command.contains("--label suite=unit"),
                "{command}"
            );
            if !command.contains("--for") {
                scene.sh(&format!("unset ARCSUM_SERVER; arcsum {command}"));
            }
        }
    }
    assert_mentions(
        &scene.daemon().get("/builds/app/v1?label=suite=unit").text(),
        &["<dd>120</dd>", "download=\"app-v1-profile.zip\""],
    );
    scene.sh("arcsum compact app/v1");
    assert!(!scene.daemon().get("/builds/app/v1/uploads/-7").text().contains("arcsum restore"));
}

#[test]
fn a_first_visit_and_a_wrong_turn_lead_somewhere() {
    let scene = Scene::new();
    let get = |path: &str| scene.daemon().get(path);
    assert_mentions(
        &get("/").text(),
        &["No builds yet", &format!("arcsum register --server {} ", scene.url)],
    );
    scene.sh("arcsum register app/v1 $SET/notes");
    assert_mentions(&get("/builds/app/v1").text(), &["No runs yet"]);
    scene.post("/uploads", &run(1)).is(201);
    assert_mentions(
        &get("/builds/app/v1").text(),
        &[
            "Worth a look",
            "beta.gcno",
            "app/v1 --at 2 --into",
            "-fprofile-use -Wno-missing-profile",
        ],
    );
    assert_eq!(get("/builds/app/v1/?at=2").header("location"), "../../../builds/app/v1?at=2");
    for (path, status) in [
        ("/builds", 200),
        ("/sign-in", 200),
        ("/builds/app/none", 404),
        ("/builds/none", 404),
        ("/builds/app/v1/x/y", 404),
        ("/builds/app/v1?at=x", 400),
    ] {
        let answer = get(path);
        assert!(
            answer.status == status && answer.header("content-type").starts_with("text/html"),
            "{path}"
        );
        assert!(status == 200 || answer.text().contains("All builds"), "{path}");
    }
    assert_mentions(&get("/builds/app/v1/functions?filter=classify+").text(), &["1–1 of 1"]);
    assert_mentions(
        &get("/builds/app/v1/compare?b=app/v2").text(),
        &["value=\"app/v2\"", "no build app/v2"],
    );
    assert_mentions(
        &get("/builds/app/v1/compare?b=v1&filter=Never+ran").text(),
        &["never_called", "--for app/v1"],
    );

    (0..101).for_each(|number| {
        drop(
            scene
                .daemon()
                .post(&format!("/v1/builds/zoo/{number}/notes"), &tar(&fixture("notes")))
                .is(201),
        )
    });
    assert_mentions(&get("/").text(), &["builds/zoo/100\"", "1–100 of 102"]);
}

#[test]
fn the_cookie_of_a_signed_in_browser_only_reads() {
    let mut scene = Scene::registered();
    let token = scene.sh("arcsum token --data data --scope admin").out;
    scene.start("");
    let signed_in = scene
        .daemon()
        .post("/sign-in", format!("token={}&next=//elsewhere.example", token.trim()).as_bytes());
    assert_eq!((signed_in.status, signed_in.header("location")), (303, "./"));
    assert_mentions(signed_in.header("set-cookie"), &["HttpOnly", "SameSite"]);
    let cookie = [("cookie", signed_in.header("set-cookie").split(';').next().unwrap())];
    assert_eq!(
        ["GET", "DELETE"].map(|method| scene.daemon().request(method, B, &cookie, &[]).status),
        [200, 401]
    );
    scene.daemon().request("GET", &format!("{B}/export"), &cookie, &[]).fails(403, "forbidden");
    assert_eq!(scene.daemon().post("/sign-in", b"token=guess").status, 401);
}

#[test]
fn a_function_of_an_outside_header_leads_to_that_header() {
    let scene = Scene::new();
    scene.write("outside/util.h", "\n\nstatic int outer(void) { return 0; }\n");
    scene.write("project/util.h", "static int inner(void) { return 0; }\n");
    scene.write(
        "project/main.c",
        "#include <util.h>\n#include \"util.h\"\nint main(void) { return inner() + outer(); }\n",
    );
    scene.sh("cd project; gcc --coverage -I$PWD/../outside main.c; arcsum register app/v1 . --sources .; arcsum run app/v1 -- ./a.out");
    let list = scene.daemon().get("/builds/app/v1/functions").text();
    let follow = |symbol: &str| {
        let link = list
            .split("href=\"../../../")
            .find(|rest| rest.starts_with(&format!("builds/app/v1/source?symbol={symbol}")));
        scene
            .daemon()
            .get(&format!("/{}", link.unwrap().split('#').next().unwrap().replace("&amp;", "&")))
            .text()
    };
    assert_mentions(&follow("inner"), &["static int inner"]);
    assert_mentions(&follow("outer"), &["outside/", "not in the build's totals"]);
    assert!(!follow("outer").contains("static int inner"));
}

#[test]
fn profiles_of_compilers_far_apart_are_compared_although_nothing_carries() {
    let scene = Scene::new();
    scene.sh("for n in 7 16; do arcsum register app/$n $SET/../gcc-$n/notes; arcsum push app/$n $SET/../gcc-$n/runs/1; done");
    assert_mentions(
        &scene.daemon().get("/builds/app/7/compare?b=16").text(),
        &["The profiles overlap by", "Nothing carries over"],
    );
}

#[test]
fn a_mistyped_selection_keeps_its_form_and_a_pasted_space_is_ignored() {
    let scene = Scene::registered();
    scene.post("/uploads?id=the-upload&label=suite=unit", &run(1)).is(201);
    let page = scene.daemon().get("/builds/app/v1?label=suite&since=7d").text();
    assert_mentions(&page, &["value=\"suite\"", "value=\"7d\"", "Try again"]);
    assert_mentions(
        &scene.daemon().get("/builds/app/v1/uploads?label=suite=unit+").text(),
        &["the-upload"],
    );
}
