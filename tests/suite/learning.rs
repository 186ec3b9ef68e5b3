//! The sidecar, with the real models.

use phishweir::filter::desk::Label;
use phishweir::gateways::admin::{Admin, LabelBytes, Raw, Withdraw};
use phishweir::store::{Access, Id};
use rand::prelude::*;

use crate::support::daemon::Daemon;
use crate::support::milter::MilterClient;
use crate::support::models::{ALARMIST, active, add_version, versions};
use crate::support::program::{Sandbox, run};
use crate::support::{genuine, phishing, wait_for};

const WITHOUT_TRANSFORMER: &str = "transformer.reads = 'none'";
/// A lure in a language that the models have never met.
const UNKNOWN_LURE: &str = "Vorqua zelthim orbanu, kwistel dravonique pulmexi. Tharnok \
    uvrelia quomp sindravel, oxtumi brelquist fandorum yevlo. Skarnuv plithero wumbraxi.";

/// Each seed is another campaign with the same core.
fn variation(core: &str, seed: u64) -> Vec<u8> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut word = || String::from_iter((0..7).map(|_| rng.random_range('a'..='z')));
    let [name, site, host, first, second] = [(); 5].map(|()| word());
    format!(
        "From: {name}@{site}.com\r\nTo: alice@example.test\r\nSubject: {first} {second}\r\n\
         Date: Mon, 04 Jan 2027 09:00:00 +0000\r\nMessage-ID: <{seed}@{site}.com>\r\n\r\n\
         {core} {first} https://www.garden{host:.2}.org/news/spring\r\n"
    )
    .into()
}

fn give(sandbox: &Sandbox, labels: impl Iterator<Item = (Vec<u8>, Label)>) -> Vec<Id> {
    let admin = Admin::open(&sandbox.settings(), Access::Write).unwrap();
    let give = |(raw, label)| admin.ask(LabelBytes(Raw(raw), label)).unwrap().unwrap().0;
    labels.map(give).collect()
}

fn report_lures(sandbox: &Sandbox, seeds: std::ops::Range<u64>) -> Vec<Id> {
    give(
        sandbox,
        seeds.map(|seed| (variation(UNKNOWN_LURE, seed), Label::Phishing)),
    )
}

fn learn(sandbox: &Sandbox) -> String {
    // On a busy machine, a low priority would get next to no time.
    sandbox.run(&["sidecar", "--once", "--nice", "0"]).success()
}

fn verdict(sandbox: &Sandbox, message: &[u8]) -> String {
    let scanned = run(&mut sandbox.command(&["scan", "--json", "-"]), message);
    scanned.json_lines()[0]["verdict"].as_str().unwrap().into()
}

#[test]
fn a_new_lure_is_learnt_and_the_running_daemon_catches_it() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let send = |message: &[u8]| MilterClient::connect(&daemon).send(message).verdict();
    assert_eq!(send(&variation(UNKNOWN_LURE, 100)), "clean");
    report_lures(&sandbox, 0..12);
    let said = learn(&sandbox);
    assert!(said.contains("Version 1 is active"), "{said}");
    let files = versions(&sandbox)[1]["files"].to_string();
    for model in ["ngram.bin", "url.onnx", "transformer-int8.onnx"] {
        assert!(files.contains(model), "{files}");
    }
    wait_for("the swap", || daemon.log().find("learnt:1"));
    assert_ne!(send(&variation(UNKNOWN_LURE, 101)), "clean");
    assert_eq!([send(&genuine()), send(&phishing())], ["clean", "phishing"]);
    assert!(learn(&sandbox).contains("No label has changed"));
}

#[test]
fn withdrawn_labels_leave_no_trace() {
    let sandbox = Sandbox::with_settings(WITHOUT_TRANSFORMER);
    let labels = report_lures(&sandbox, 0..12);
    let withdraw = |labels: &[Id]| {
        let admin = Admin::open(&sandbox.settings(), Access::Write).unwrap();
        assert!(labels.iter().all(|id| admin.ask(Withdraw(*id)).unwrap()));
    };
    let model = |version| {
        std::fs::read(
            sandbox
                .dir()
                .join(format!("state/models/{version}/ngram.bin")),
        )
        .unwrap()
    };
    learn(&sandbox);
    withdraw(&labels[..1]);
    learn(&sandbox);
    assert_eq!(active(&sandbox), 2);
    assert!(model(1) != model(2));

    withdraw(&labels[1..]);
    learn(&sandbox);
    assert_eq!(active(&sandbox), 0);
    assert_eq!(verdict(&sandbox, &variation(UNKNOWN_LURE, 100)), "clean");
}

#[test]
fn after_a_rollback_the_sidecar_waits_for_a_person() {
    let sandbox = Sandbox::with_settings(WITHOUT_TRANSFORMER);
    add_version(&sandbox, ALARMIST);
    sandbox.run(&["model", "promote", "1"]).success();
    sandbox.run(&["model", "rollback"]).success();
    report_lures(&sandbox, 0..12);
    let said = learn(&sandbox);
    assert!(said.contains("phishweir model promote 2"), "{said}");
    assert_eq!(active(&sandbox), 0);
}

#[test]
fn poisoned_labels_that_agree_with_each_other_are_stopped_by_the_guard_set() {
    let sandbox = Sandbox::with_settings(WITHOUT_TRANSFORMER);
    // The guard set's own genuine mail stands for all mail that is worded like the poison.
    let guard = include_str!("../../models/guard/messages.txt").lines();
    let texts = guard.filter_map(|row| row.strip_prefix("genuine")?.rsplit('|').next());
    let texts = texts.flat_map(|text| text.split('[').next()).take(50);
    let poison = texts.flat_map(|text| [text; 4]).zip(0..);
    give(
        &sandbox,
        poison.map(|(text, seed)| (variation(text, seed), Label::Phishing)),
    );
    let said = learn(&sandbox);
    let trial = &versions(&sandbox)[1]["trial"];
    let missed = |when: &str| trial["held_out"][when]["missed"].as_u64();
    assert!(missed("after") < missed("before"), "{said}");
    assert_eq!(trial["objection"], "fails_guard", "{said}");
    assert_eq!(active(&sandbox), 0);
}

#[test]
fn labels_given_at_random_promote_nothing() {
    let sandbox = Sandbox::with_settings(WITHOUT_TRANSFORMER);
    let label = |seed| [Label::Phishing, Label::Legitimate][seed as usize % 2];
    give(
        &sandbox,
        (0..30).map(|seed| (variation(UNKNOWN_LURE, seed), label(seed))),
    );
    let said = learn(&sandbox);
    assert_eq!(versions(&sandbox)[1]["state"], "refused", "{said}");
    assert_eq!(active(&sandbox), 0);
}

#[test]
fn many_labels_on_one_campaign_are_not_enough() {
    let sandbox = Sandbox::with_settings(WITHOUT_TRANSFORMER);
    let message = String::from_utf8(variation(UNKNOWN_LURE, 0)).unwrap();
    let copy = |copy| message.replace("<0@", &format!("<{copy}@")).into_bytes();
    give(
        &sandbox,
        (0..20).map(|number| (copy(number), Label::Phishing)),
    );
    let said = learn(&sandbox);
    assert!(said.contains("there are 1."), "{said}");
    assert_eq!(versions(&sandbox).len(), 1);
}
