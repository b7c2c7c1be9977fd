//! The web interface.

use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str = "<img src=x onerror=alert(1)>\u{1b}[2J";
const PAGES: &[&str] =
    &["", "/functions", "/objects", "/uploads", "/uploads/%3Cb%3E", "/compare?b=app/v1"];

/// A build with markup and terminal escapes wherever outside text can get in.
fn hostile_scene() -> Scene {
    let scene = Scene::new();
    let label = format!(
        "label=host={}",
        percent_encoding::utf8_percent_encode(HOSTILE, percent_encoding::NON_ALPHANUMERIC)
    );
    let mut notes = renamed(fixture("notes"), |name| format!("{HOSTILE}/{name}"));
    for bytes in notes.values_mut() {
        if let Some(at) = bytes.windows(8).position(|window| window == b"classify") {
            bytes[at..at + 8].copy_from_slice(b"<img \x1b/>");
        }
    }
    scene.post(&format!("/notes?{label}"), &notes).is(201);
    scene.post(&format!("/uploads?id=%3Cb%3E&{label}"), &run(1)).is(201);
    (0..120).for_each(|_| drop(scene.post("/uploads?label=suite=unit", &run(2)).is(201)));
    scene
        .post(&format!("/uploads?{label}"), &Files::from([(format!("{HOSTILE}.gcda"), Vec::new())]))
        .is(422);
    scene
}

#[test]
fn outside_text_stays_text_in_pages_and_on_the_terminal() {
    let scene = hostile_scene();
    for page in PAGES {
        let answer = scene.daemon().get(&format!("/builds/app/v1{page}"));
        assert!(
            answer.status == 200
                && answer.header("content-security-policy").starts_with("default-src 'none'"),
            "{page}"
        );
        assert!(!answer.text().contains("<img") && !answer.text().contains("<b>"), "{page}");
        assert!(answer.text().contains("&lt;img") || *page == "/uploads", "{page}");
    }
    let shown = scene.sh("arcsum status app/v1; arcsum uploads app/v1; arcsum objects app/v1; arcsum functions app/v1; arcsum check app/v1 --for app/v1; arcsum pull app/v1 --into out 2>&1").out;
    assert!(!shown.contains('\u{1b}') && shown.matches("\\u{1b}").count() > 5);
}

#[test]
fn the_pages_answer_whether_a_profile_is_ready() {
    let scene = Scene::new();
    assert_mentions(
        &scene.daemon().get("/").text(),
        &["No builds yet", &format!("arcsum register --server {} ", scene.url)],
    );
    let scene = scene.register();
    let overview = || scene.daemon().get("/builds/app/v1").text();
    assert_mentions(&overview(), &["No runs yet"]);
    scene.post("/uploads", &run(1)).is(201);
    assert_mentions(
        &overview(),
        &[
            "Worth a look",
            "No data for 1 object",
            "beta.gcno",
            "app/v1 --at 2 --into",
            "-fprofile-use -Wno-missing-profile",
        ],
    );
    (0..7).for_each(|_| drop(scene.post("/uploads", &fixture("expected")).is(201)));
    assert_mentions(&overview(), &["Ready to ship", "<svg", "classify"]);
    assert_mentions(
        &scene.daemon().get("/").text(),
        &["href=\"/builds/app/v1\"", ">50<", "3 of 3"],
    );
    let missing = scene.daemon().get("/builds/app/none");
    assert!(missing.status == 404 && missing.header("content-type").starts_with("text/html"));
}

#[test]
fn the_cookie_of_a_signed_in_browser_only_reads() {
    let mut scene = Scene::registered();
    let token = scene.sh("arcsum token --data data --scope admin").out;
    scene.start("");
    let signed_in = scene
        .daemon()
        .post("/sign-in", format!("token={}&next=//elsewhere.example", token.trim()).as_bytes());
    assert_eq!((signed_in.status, signed_in.header("location")), (303, "/"));
    assert_mentions(signed_in.header("set-cookie"), &["HttpOnly", "SameSite"]);
    let cookie = [("cookie", signed_in.header("set-cookie").split(';').next().unwrap())];
    assert_eq!(
        ["GET", "DELETE"].map(|method| scene.daemon().request(method, B, &cookie, &[]).status),
        [200, 401]
    );
    scene.daemon().request("GET", &format!("{B}/export"), &cookie, &[]).fails(403, "forbidden");
    assert_eq!(scene.daemon().post("/sign-in", b"token=guess").status, 401);
}

/// Headless Chromium, driven through chromedriver's WebDriver API.
struct Browser {
    session: String,
    _driver: Daemon,
}

impl Browser {
    fn open(scene: &Scene) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let driver = scene.spawn(&format!("exec chromedriver --port={port} >&2"));
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        eventually("chromedriver listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        let created = browser.call(
            "",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": arguments}}}}),
        );
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, command: &str, arguments: Value) -> Value {
        let answer = Daemon::try_request(
            &format!("{}{command}", self.session),
            "POST",
            &[],
            arguments.to_string().as_bytes(),
        );
        answer.unwrap().is(200)["value"].take()
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Runs `script`, and waits for the page that it leads to.
    fn navigate(&self, script: &str) {
        self.evaluate(&format!("(window.old = true, {script}, 0)"));
        eventually("the next page has loaded", || {
            self.evaluate("!window.old && document.readyState == 'complete'") == true
        });
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Daemon::try_request(&self.session, "DELETE", &[], &[]);
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_browser_signs_in_pages_filters_and_fits_a_phone_in_light_and_dark() {
    let mut scene = hostile_scene();
    let token = scene.sh("arcsum token --data data --scope read").out;
    scene.start("");
    let browser = Browser::open(&scene);
    let visit = |page: &str| {
        browser.call("/url", json!({"url": format!("{}/builds/app/v1{page}", scene.url)}))
    };
    let submit = |field: &str, text: &str| {
        browser.navigate(&format!(
            "(f = document.querySelector('[name={field}]')).value = {text:?}, f.form.submit()"
        ))
    };
    let rows = || browser.evaluate("document.querySelectorAll('tr').length - 1");

    visit("/uploads");
    assert_eq!(browser.evaluate("document.querySelector('h1').textContent"), "Sign in");
    submit("token", token.trim());
    assert_eq!(rows(), 100);
    browser.navigate("document.querySelector('[rel=next]').click()");
    assert_eq!(rows(), 21);
    submit("filter", "<img");
    assert_eq!(rows(), 1);

    let emulate = |command: &str, parameters: Value| {
        browser.call(
            "/goog/cdp/execute",
            json!({"cmd": format!("Emulation.{command}"), "params": parameters}),
        )
    };
    emulate(
        "setDeviceMetricsOverride",
        json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false}),
    );
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        emulate(
            "setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        for page in PAGES {
            visit(page);
            let found = browser.evaluate(
                "({ dark: getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 99,
                    light_text: getComputedStyle(document.body).color.match(/\\d+/)[0] > 99,
                    overflows: document.documentElement.scrollWidth > innerWidth,
                    injected: document.querySelectorAll('img, script, b').length,
                    foreign: performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length })",
            );
            assert_eq!(
                found,
                json!({"dark": is_dark, "light_text": is_dark, "overflows": false, "injected": 0, "foreign": 0}),
                "{page}"
            );
        }
    }
    browser.navigate("document.querySelector('header form').submit()");
    assert_eq!(browser.evaluate("document.querySelector('h1').textContent"), "Sign in");
}
