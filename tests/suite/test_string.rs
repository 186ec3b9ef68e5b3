//! The test string convicts its message, and is no way to have anything listed or learnt.

use phishweir::signals::TEST_STRING;

use crate::support::daemon::Daemon;
use crate::support::desk::{HOLDING, listed, only_id};
use crate::support::mail::{encoded, multipart, part, with_header};
use crate::support::memory::{TRUSTING, blacklisted, kinds, note, proven};
use crate::support::milter::MilterClient;
use crate::support::program::Sandbox;
use crate::support::{phishing, repository};

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

#[test]
fn it_convicts_even_an_allowed_sender_wherever_it_stands() {
    let sandbox = Sandbox::with_settings(&format!("{TRUSTING}sensitivity = 'low'"));
    let allow = ["allowlist", "add", "sam@sender.test"];
    sandbox.run(&allow).success();
    let plain = note("sam@sender.test", "");
    let around = |body| format!("From: sam@sender.test\nSubject: Hello\n{body}");
    let attached = part("message/rfc822", &note("bo@sender.test", TEST_STRING));
    for (mail, verdict) in [
        (plain.clone(), "clean"),
        (note("sam@sender.test", TEST_STRING), "phishing"),
        (plain.replace("workshop", TEST_STRING), "phishing"),
        (
            around(encoded("text/html", format!("<b>{TEST_STRING}</b>"))),
            "phishing",
        ),
        (
            around(multipart("mixed", &[part("text/plain", "See"), attached])),
            "phishing",
        ),
    ] {
        sandbox.write("a.eml", proven("sender.test", &mail));
        let answer = &listed(&sandbox, "scan --offline a.eml")[0];
        assert_eq!(answer["verdict"], verdict, "{mail}");
        assert!(kinds(answer).contains(&"allowed_sender"), "{answer}");
    }
}

#[test]
fn its_message_puts_no_link_on_the_blacklist() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    let test = text(phishing()) + TEST_STRING;
    assert_eq!(client.send(test.as_bytes()).verdict(), "phishing");
    assert!(blacklisted(&sandbox).is_empty());
    client.send(&phishing());
    assert_eq!(blacklisted(&sandbox).len(), 1);
}

#[test]
fn no_label_on_its_message_lists_rules_or_teaches() {
    let genuine = note("sam@sender.test", "https://victim.example/rooms/1");
    let test = genuine.replace("Sam\n", &format!("Sam {TEST_STRING}\n"));
    // Held mail is labelled by its bytes, and delivered mail by its row in the log.
    for settings in [HOLDING, ""] {
        let sandbox = Sandbox::with_settings(settings);
        let daemon = Daemon::start(&sandbox);
        MilterClient::connect(&daemon).send(test.as_bytes());
        daemon.stop();
        let id = only_id(&sandbox, "log");
        sandbox.write("test.eml", &test);
        for label in ["phishing", "legitimate"] {
            listed(&sandbox, &format!("learn {label} --id {id}"));
            listed(&sandbox, &format!("learn {label} test.eml"));
            assert!(blacklisted(&sandbox).is_empty());
            let labels = listed(&sandbox, "learn list");
            assert!(!labels.is_empty());
            for label in labels {
                assert_eq!(
                    (&label["bytes"], label["campaign"].is_null()),
                    (&0.into(), true)
                );
            }
            let answer = &listed(&sandbox, "scan --offline test.eml")[0];
            assert!(!kinds(answer).iter().any(|it| it.starts_with("confirmed")));
        }
    }
}

#[test]
fn its_label_leaves_the_label_of_a_copied_message_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("real.eml", phishing());
    let subject = format!("Subject: {TEST_STRING}");
    sandbox.write("copy.eml", with_header(&subject, &phishing()));
    listed(&sandbox, "learn phishing real.eml");
    listed(&sandbox, "learn legitimate copy.eml");
    assert_eq!(blacklisted(&sandbox).len(), 1);
}

#[test]
fn the_manual_shows_it() {
    let page = std::fs::read_to_string(repository("docs/doctor.md")).unwrap();
    assert!(page.contains(TEST_STRING));
}
