//! The pages in a browser: over TLS, under a prefix behind nginx, from two daemons on PostgreSQL.

use serde_json::json;

use crate::support::*;

/// Returns the address under which it serves both daemons in turn.
fn start_nginx(cluster: &Cluster, daemons: [&Scene; 2]) -> String {
    let (port, [first, second]) = (free_port(), daemons.map(|scene| scene.daemon().address()));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let manual = std::fs::read_to_string(fixtures().join("../../docs/pages.md")).unwrap();
    let location = manual.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
    cluster.as_owner(&format!(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1
         echo 'pid nginx.pid; events {{}} http {{ access_log off; {temporary} upstream arcsum {{ server {first}; server {second}; }}
             server {{ listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; {location} }} }}' >nginx.conf
         nginx -p $PWD -c nginx.conf -e nginx.log >/dev/null 2>&1"
    ));
    format!("https://127.0.0.1:{port}/arcsum")
}

#[test]
#[ignore = "needs Chromium, chromedriver, nginx and PostgreSQL"]
fn a_browser_does_each_job_by_keyboard_and_fits_a_phone_in_light_and_dark() {
    let cluster = Cluster::running();
    let [mut first, mut second] = [(); 2].map(|()| Scene::serving(&cluster.journal()));
    first.fill_with_hostile_text();
    first.sh("arcsum register other/v1 $SET/notes; mkdir grown; arcsum register app/grown $SET/notes
        cp $SET/runs/1/* grown; arcsum push app/grown grown --id earlier; cp $SET/expected/* grown; arcsum push app/grown grown");
    let token = first.sh("arcsum token --data data --scope read --project app").out;
    second.write("data/tokens.toml", std::fs::read(first.path("data/tokens.toml")).unwrap());
    [&mut first, &mut second].into_iter().for_each(|scene| scene.start(&cluster.journal()));
    let (url, browser) = (start_nginx(&cluster, [&first, &second]), Browser::open(&first));
    browser.emulate(
        "setDeviceMetricsOverride",
        json!({"width": 390, "height": 700, "deviceScaleFactor": 1, "mobile": false}),
    );

    browser.visit(&format!("{url}/builds/app/v1/uploads/"));
    for attempt in ["guess", token.trim()] {
        assert_eq!(browser.text("h1"), "Sign in");
        browser.tab_to("[name=token]", "");
        browser.enter(attempt);
    }
    page_through_uploads(&browser);
    find_the_tests_of_a_line(&browser, &url);
    let certificate = cluster.scene.path("db/cert.pem");
    let command = browser.text("tr.opened pre");
    assert_eq!(
        first
            .sh(&format!(
                "unset ARCSUM_SERVER; ARCSUM_TOKEN={} CURL_CA_BUNDLE={} {command}",
                token.trim(),
                certificate.display()
            ))
            .out,
        "<b>loop\n"
    );
    look_at_every_page(&browser, &url);

    follow_a_finding(&browser, &url);

    browser.visit(&format!("{url}/builds/other/v1"));
    assert_eq!(browser.text("h1"), "Forbidden");
    browser.tab_to("button", "Sign out");
    browser.enter("");
    assert_eq!(browser.text("h1"), "Sign in");
}

fn page_through_uploads(browser: &Browser) {
    let rows = || browser.text("[aria-label=Pages] span");
    assert_eq!(rows(), "1–100 of 121");
    browser.navigate("document.querySelector('[rel=next]').click()");
    assert_eq!(rows(), "101–121 of 121");
    browser.tab_to("a", "← Previous");
    browser.enter("");
    assert_eq!(rows(), "1–100 of 121");
    browser.tab_to("[name=filter]", "");
    browser.enter("<img ");
    assert_eq!(rows(), "1–1 of 1");
}

/// From the project, through a selection and a function.
fn find_the_tests_of_a_line(browser: &Browser, url: &str) {
    let follow = |text| {
        browser.tab_to("main a", text);
        browser.enter("");
    };
    browser.visit(&format!("{url}/builds/app"));
    follow("lines");
    browser.tab_to("summary", "All uploads");
    browser.press("\u{e007}");
    browser.tab_to("[name=not_label]", "");
    browser.enter("test=idle");
    follow("Functions");
    follow("main");
    assert_eq!(browser.text("summary").trim(), "Only these uploads: not test=idle");
    assert_eq!(
        browser.evaluate("['#L4', '#L6'].map(line => document.querySelector(line).className)"),
        json!(["ran heat-3", "missed"])
    );
    follow("4");
    assert_mentions(&browser.text("tr.opened"), &["1 value of test: <b>loop"]);
}

/// From the pool's verdict to the one upload that it is about.
fn follow_a_finding(browser: &Browser, url: &str) {
    browser.visit(&format!("{url}/builds/app"));
    assert_mentions(
        &browser.text(".verdict pre"),
        &[&format!("drop --server {url} app/grown -- earlier")],
    );
    for text in ["See the uploads", "earlier"] {
        browser.tab_to("main a", text);
        browser.enter("");
    }
    assert_mentions(&browser.text(".notice"), &["Drop this one"]);
}

fn look_at_every_page(browser: &Browser, url: &str) {
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        browser.emulate(
            "setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        for page in PAGES {
            browser.visit(&format!("{url}{page}"));
            let found = browser.evaluate(&format!(
                "({{ dark: getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 99,
                    light_text: getComputedStyle(document.body).color.match(/\\d+/)[0] > 99,
                    overflows: document.documentElement.scrollWidth > innerWidth,
                    squeezed: [...document.querySelectorAll('table:not(.source) td:first-child')].some(cell => cell.offsetWidth < 80),
                    injected: document.querySelectorAll('img, script, b').length,
                    outside: [...document.querySelectorAll('a, link[rel=stylesheet], form')].filter(e => !(e.href ?? e.action).startsWith({url:?})).length }})"
            ));
            assert_eq!(
                found,
                json!({"dark": is_dark, "light_text": is_dark, "overflows": false, "squeezed": false, "injected": 0, "outside": 0}),
                "{page}"
            );
        }
    }
}
