//! Settings, mail and commands for tests of the log, the quarantine and feedback.

use std::sync::Arc;

use jiff::Timestamp;
use phishweir::filter::desk::{Record, Relay};
use phishweir::filter::{CheckId, Desk, Memory};
use phishweir::gateways::outgoing::Courier;
use phishweir::settings::Settings;
use phishweir::store::{self, Access, Opened};
use serde_json::{Value, json};

use super::mail::{multipart, part};
use super::program::Sandbox;

/// Holds flagged mail, and releases it to the tests' Postfix.
pub const HOLDING: &str = "actions = { phishing = 'quarantine', suspicious = 'quarantine' }
    smtp.relay = 'smtp://127.0.0.1:2525'\n";

/// A harmless note that is `suspicious` whatever the models say, as it is nested too deeply to read.
pub fn suspicious(subject: &str) -> Vec<u8> {
    let nest = |inner, depth| match depth {
        50 => multipart("mixed", &[part("text/plain", "See you at ten."), inner]),
        _ => multipart("mixed", &[inner]),
    };
    let body = (0..=50).fold(part("text/plain", "Sam"), nest);
    format!("From: sam@sender.test\nTo: alice@example.test\nSubject: {subject}\n{body}").into()
}

/// The lines of `phishweir COMMAND --json`.
#[track_caller]
pub fn listed(sandbox: &Sandbox, command: &str) -> Vec<Value> {
    let mut args = Vec::from_iter(command.split(' '));
    args.push("--json");
    sandbox.run(&args).json_lines()
}

/// The id of the one message that `command` lists.
#[track_caller]
pub fn only_id(sandbox: &Sandbox, command: &str) -> String {
    let rows = listed(sandbox, command);
    assert_eq!(rows.len(), 1, "{rows:?}");
    rows[0]["id"].as_str().unwrap().into()
}

/// One text field of each line.
pub fn column<'a>(rows: &'a [Value], field: &str) -> Vec<&'a str> {
    rows.iter()
        .map(|row| row[field].as_str().unwrap())
        .collect()
}

/// The sandbox's desk, with no daemon.
pub async fn open_desk(sandbox: &Sandbox) -> Arc<Desk> {
    open_desk_with(sandbox, |settings| Arc::new(Courier::new(settings))).await
}

pub async fn open_desk_with(
    sandbox: &Sandbox,
    relay: impl FnOnce(&Settings) -> Arc<dyn Relay>,
) -> Arc<Desk> {
    let file = std::fs::read_to_string(sandbox.dir().join("phishweir.toml")).unwrap();
    let mut settings: Settings = toml::from_str(&file).unwrap();
    let own = sandbox.settings();
    (settings.state_dir, settings.store) = (own.state_dir, own.store);
    let Ok(Opened::Store(store)) = store::open(&settings, Access::Write) else {
        panic!("the store is in use");
    };
    let memory = Memory::load(store, &settings).await.unwrap();
    Desk::new(&settings, memory.into(), relay(&settings))
}

/// The record of a clean message from `time`.
pub fn record(time: Timestamp) -> Record {
    let fields = json!({
        "id": CheckId::first_at(time), "time": time, "entrance": "milter",
        "sender": "sam@sender.test", "recipients": ["alice@example.test"],
        "from": "sam@sender.test", "subject": "", "bytes": 10,
        "verdict": "clean", "score": 0.0, "explanation": "", "findings": [],
        "authentication": phishweir::signals::Authentication::default(),
        "models": "", "action": "tag",
    });
    serde_json::from_value(fields).unwrap()
}
