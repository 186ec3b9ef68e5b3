//! Chromium, driven over WebDriver. It needs a network of its own: see `rig::in_own_network`.

use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::daemon::Daemon;
use super::http::{PASSWORD, add_analyst, exchange};
use super::program::{Sandbox, run};
use super::wait_for;

const DRIVER: &str = "127.0.0.1:9515";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut command = Command::new("chromedriver");
        command
            .arg("--port=9515")
            .env("TMPDIR", sandbox.dir())
            .env("HOME", sandbox.dir());
        let quiet = command
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut browser = Self {
            driver: quiet
                .spawn()
                .expect("chromedriver is missing; see tests/run"),
            session: String::new(),
        };
        wait_for("chromedriver", || TcpStream::connect(DRIVER).ok());
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
            --disable-background-networking --disable-component-update --disable-dev-shm-usage \
            --window-size=1400,1000";
        let as_root = (uzers::get_effective_uid() == 0).then_some("--no-sandbox");
        let options = json!({ "args": Vec::from_iter(flags.split(' ').chain(as_root)) });
        let wanted =
            json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.tell("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Opens the review page, and logs in as dana.
    pub fn logged_in(sandbox: &Sandbox, daemon: &Daemon) -> Self {
        add_analyst(sandbox, "dana");
        let browser = Self::start(sandbox);
        browser.tell("/url", json!({ "url": format!("http://{}/", daemon.http) }));
        browser.write("#login [name=name]", "dana");
        browser.write("#login [name=password]", &format!("{PASSWORD}{ENTER}"));
        browser.shows("main", "To review");
        browser
    }

    #[track_caller]
    pub fn tell(&self, command: &str, body: Value) -> Value {
        let request = format!("POST /session{}{command}", self.session);
        let response = exchange(DRIVER, &request, &[], body.to_string().as_bytes());
        let mut answer: Value = serde_json::from_slice(response.body()).unwrap();
        assert!(response.status().is_success(), "{command} {body}: {answer}");
        answer["value"].take()
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.tell("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Waits until something visible that `selector` finds holds `text`, and gives its path.
    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) -> String {
        let find = format!(
            "[...document.querySelectorAll({})]
                .find(it => it.checkVisibility() && it.innerText.includes({}))",
            json!(selector),
            json!(text)
        );
        wait_for(&format!("{text:?} in {selector}"), || {
            let problem = self.value("document.querySelector('#toast .failed')?.innerText");
            let found = self.value(&find);
            assert!(problem.is_null() || found.is_object(), "{problem}");
            Some(format!(
                "/element/{}",
                found.as_object()?.values().next()?.as_str()?
            ))
        })
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.tell(&(self.shows(selector, text) + "/click"), json!({}));
    }

    #[track_caller]
    pub fn write(&self, selector: &str, text: &str) {
        self.tell(
            &(self.shows(selector, "") + "/value"),
            json!({ "text": text }),
        );
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|it| json!({ "type": it, "value": key }));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.tell("/actions", json!({ "actions": [keyboard] }));
    }

    /// Errors in scripts, failed requests and breaches of the Content-Security-Policy.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.tell("/se/log", json!({ "type": "browser" }));
        let errors = log
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["level"] == "SEVERE");
        errors.map(|it| it["message"].to_string()).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver leads a process group, which its browser is in.
        let kill = format!("kill -9 -{}", self.driver.id());
        run(Command::new("sh").args(["-c", &kill]), b"");
        let _ = self.driver.wait();
    }
}
