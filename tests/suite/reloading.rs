//! Models, settings and tables that change while the daemon runs.

use std::collections::BTreeSet;

use crate::support::daemon::Daemon;
use crate::support::milter::{Answer, MilterClient};
use crate::support::models::{ALARMIST, add_version, stored_versions};
use crate::support::program::Sandbox;
use crate::support::{genuine, phishing, wait_for};

const REFUSED: &str = "refused a change; what was running stays";

fn send(daemon: &Daemon, message: &[u8]) -> Answer {
    MilterClient::connect(daemon).send(message)
}

#[test]
fn a_hundred_swaps_under_load_cost_no_message() {
    // Loading the tokenizer a hundred times would take most of the suite's time.
    let sandbox = Sandbox::with_settings("transformer.reads = 'none'");
    let (alarmist, versions) = (add_version(&sandbox, ALARMIST), stored_versions(&sandbox));
    let daemon = Daemon::start(&sandbox);
    std::thread::scope(|scope| {
        let swapper = scope.spawn(|| {
            for swap in 1..=100 {
                versions.promote(alarmist * (swap % 2), "test").unwrap();
                let reloads = || daemon.log().matches(r#""reloaded""#).count();
                wait_for("the swap", || (reloads() >= swap as usize).then_some(()));
            }
        });
        let (mut clients, mut verdicts) = (
            [(); 4].map(|()| MilterClient::connect(&daemon)),
            BTreeSet::new(),
        );
        while !swapper.is_finished() {
            for client in &mut clients {
                client.begin("<ana@example.org>", "<alice@example.test>");
                client.content(&genuine());
            }
            verdicts.extend(clients.iter_mut().map(|client| client.end().verdict()));
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert!(verdicts.remove("clean") && !verdicts.is_empty());
        assert!(!verdicts.contains("unchecked"));
    });
    assert!(!daemon.log().contains(REFUSED));
}

#[test]
fn settings_are_reloaded_and_broken_ones_refused() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    assert_eq!(send(&daemon, &phishing()).refusal, None);
    // Saved as editors do, by a rename.
    let saved = sandbox.write(
        "saved",
        "actions.phishing = 'reject'\nlimits.connections = 9",
    );
    std::fs::rename(saved, sandbox.dir().join("phishweir.toml")).unwrap();
    daemon.logged("settings", "limits");
    assert!(send(&daemon, &phishing()).refusal.is_some());

    sandbox.write("phishweir.toml", "actions.phishing = 'rej");
    let error = daemon.logged("message", REFUSED)["error"].to_string();
    assert!(error.contains("phishweir.toml"), "{error}");
    assert!(send(&daemon, &phishing()).refusal.is_some());

    // The models can still be changed meanwhile.
    let version = add_version(&sandbox, ALARMIST);
    stored_versions(&sandbox).promote(version, "test").unwrap();
    daemon.logged("models", concat!(env!("CARGO_PKG_VERSION"), " learnt:1"));
    assert!(send(&daemon, &phishing()).refusal.is_some());
}

#[test]
fn a_broken_table_is_refused_and_a_mended_one_loaded() {
    let sandbox = Sandbox::with_settings("tables.brands = 'tables/brands.toml'");
    sandbox.write("tables/brands.toml", "");
    let daemon = Daemon::start(&sandbox);
    let message = String::from_utf8(phishing()).unwrap();
    let message = message
        .replace("PayPal", "Quillbank")
        .replace("paypal", "ordinary");
    let knows_brand = || {
        send(&daemon, message.as_bytes())
            .header("Findings")
            .contains("brand")
    };

    sandbox.write("tables/brands.toml", "Quillbank = { domains = [");
    daemon.logged("message", REFUSED);
    assert!(!knows_brand());
    sandbox.write(
        "tables/brands.toml",
        "Quillbank = { domains = ['quillbank.com'] }",
    );
    daemon.logged("message", "reloaded");
    assert!(knows_brand());
}

#[test]
fn a_broken_model_is_refused_and_the_old_one_stays() {
    let sandbox = Sandbox::with_settings("models.dir = 'own'");
    sandbox.write("own/fusion.toml", ALARMIST);
    let daemon = Daemon::start(&sandbox);
    sandbox.write("own/ngram.bin", "half a file");
    let error = daemon.logged("message", REFUSED)["error"].to_string();
    assert!(error.contains("ngram.bin"), "{error}");
    assert_ne!(send(&daemon, &genuine()).verdict(), "clean");

    std::fs::remove_file(sandbox.dir().join("own/ngram.bin")).unwrap();
    std::fs::remove_file(sandbox.dir().join("own/fusion.toml")).unwrap();
    daemon.logged("models", env!("CARGO_PKG_VERSION"));
    assert_eq!(send(&daemon, &genuine()).verdict(), "clean");
}
