use serde_json::{Value, json};

use super::{Daemon, Scene, eventually};

/// Headless Chromium, driven through chromedriver's WebDriver API.
pub(crate) struct Browser {
    session: String,
    _driver: Daemon,
}

impl Browser {
    pub(crate) fn open(scene: &Scene) -> Self {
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
            json!({"capabilities": {"alwaysMatch": {"acceptInsecureCerts": true, "goog:chromeOptions": {"args": arguments}}}}),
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

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub(crate) fn visit(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    pub(crate) fn text(&self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({selector:?}).innerText"))
            .as_str()
            .unwrap()
            .into()
    }

    pub(crate) fn emulate(&self, command: &str, parameters: Value) {
        self.call(
            "/goog/cdp/execute",
            json!({"cmd": format!("Emulation.{command}"), "params": parameters}),
        );
    }

    pub(crate) fn press(&self, keys: &str) {
        let strokes: Vec<_> = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})))
            .collect();
        self.call(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}),
        );
    }

    /// Presses Tab until the focus is on an element that `selector` fits and whose text starts so.
    pub(crate) fn tab_to(&self, selector: &str, text: &str) {
        let has_arrived = format!(
            "(e => e.matches({selector:?}) && e.innerText.startsWith({text:?}))(document.activeElement)"
        );
        for _ in 0..300 {
            if self.evaluate(&has_arrived) == true {
                return;
            }
            self.press("\u{e004}");
        }
        panic!("Tab never reaches {selector} {text} in: {}", self.text("main"));
    }

    /// Types `keys` and Enter, and waits for the page that this leads to.
    pub(crate) fn enter(&self, keys: &str) {
        self.evaluate("window.old = true");
        self.press(&format!("{keys}\u{e007}"));
        self.await_page();
    }

    fn await_page(&self) {
        eventually("the next page has loaded", || {
            self.evaluate("!window.old && document.readyState == 'complete'") == true
        });
    }

    /// Runs `script`, and waits for the page that it leads to.
    pub(crate) fn navigate(&self, script: &str) {
        self.evaluate(&format!("(window.old = true, {script}, 0)"));
        self.await_page();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Daemon::try_request(&self.session, "DELETE", &[], &[]);
    }
}
