use phishweir::learn::corpus::Label;
use phishweir::learn::sms::corpus::{SmsCorpus, text_of};
use phishweir::mail::{LINK_MARK, MAX_SMS_BYTES, Sms};
use phishweir::models::SmsModel;
use rand::prelude::*;
use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::http::ask;
use crate::support::program::{Sandbox, run};
use crate::support::repository;

const PARCEL: &str = "USPS: your parcel is on hold. Confirm your address within 12 hours at";

fn judge(sandbox: &Sandbox, texts: &[&str]) -> Vec<Value> {
    let command = [&["sms", "--json", "--offline"], texts].concat();
    sandbox.run(&command).json_lines()
}

fn hosts(text: &str) -> Vec<String> {
    let links = Sms::read(text).unwrap().message.links;
    (links.iter().map(|link| link.url.host_str().unwrap().into())).collect()
}

#[test]
fn links_need_no_scheme_and_sentences_are_no_links() {
    for (text, expected) in [
        ("Pay at tolls-due.top.", &["tolls-due.top"][..]),
        (
            "see example.com, or EXAMPLE.ORG",
            &["example.com", "example.org"],
        ),
        ("go to:example.de/a now", &["example.de"]),
        ("open https:// example.net/a", &["example.net"]),
        ("renew now //@example.io/a", &["example.io"]),
        ("确认example.cn信息", &["example.cn"]),
        ("> wait...example.com", &["example.com"]),
        ("at p\u{430}ypal.com", &["xn--pypal-4ve.com"]),
        ("ok.see you at home.Call me.it is 5.30", &[]),
        ("write to ann@example.com", &[]),
    ] {
        assert_eq!(hosts(text), expected, "{text}");
    }
}

#[test]
fn any_text_is_read_with_a_mark_for_each_link() {
    let mut rng = StdRng::seed_from_u64(1);
    let pieces = [
        "a", "com", ".", "..", "/", " ", "-", "@", "http://", "www.", "é", "語", "7", "\n",
        "\u{200b}", LINK_MARK,
    ];
    for _ in 0..2000 {
        let text: String = (0..12).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        let sms = Sms::read(&text).unwrap();
        let marks = sms.message.text.matches(LINK_MARK).count();
        assert!(marks >= sms.message.links.len(), "{text:?}");
        assert_eq!(marks == 0, sms.message.links.is_empty(), "{text:?}");
        assert!(!SmsModel::wording(&sms).contains(LINK_MARK));
    }
}

#[test]
fn a_brands_notice_is_judged_by_where_it_leads() {
    let texts = ["usps.com/redelivery", "usps.com-parcel.top"].map(|it| format!("{PARCEL} {it}"));
    let answers = judge(&Sandbox::new(), &[&texts[0], &texts[1]]);
    let has = |at: usize, kind| {
        let findings = answers[at]["findings"].as_array().unwrap();
        findings.iter().any(|finding| finding["kind"] == kind)
    };
    assert!(has(0, "known_link") && !has(0, "brand_links_elsewhere"));
    assert_ne!(answers[0]["verdict"], "phishing");
    assert!(has(1, "brand_links_elsewhere") && has(1, "hidden_host"));
    assert_eq!(answers[1]["verdict"], "phishing");
    let sentence = answers[1]["explanation"].as_str().unwrap();
    assert!(sentence.contains("usps[.]com-parcel[.]top"), "{sentence}");
    assert!(sentence.ends_with("Don't use the link."), "{sentence}");
}

#[test]
fn a_callback_lure_is_told_from_a_number_to_ring() {
    let answers = judge(
        &Sandbox::new(),
        &[
            "You were charged $649.00. If you did not authorize this, call 8885550173 immediately",
            "Your dental appointment is tomorrow at 9:15. To reschedule call 303-555-0142",
        ],
    );
    let sentence = answers[0]["explanation"].as_str().unwrap();
    assert!(sentence.ends_with("Don't call its number."), "{sentence}");
    assert_eq!(answers[1]["verdict"], "clean");
}

#[test]
fn texts_that_were_not_trained_on_are_mostly_judged_rightly() {
    let texts = repository("tests/fixtures/sms");
    let command = ["eval", "--json", "--sms", texts.to_str().unwrap()];
    let rows = Sandbox::new().run(&command).json_lines();
    let flagged = |label| {
        let is_total = |row: &&Value| row["source"] == "(all)" && row["label"] == label;
        let rate = &rows.iter().find(is_total).unwrap()["flagged"];
        rate["hits"].as_f64().unwrap() / rate["total"].as_f64().unwrap()
    };
    assert!(flagged("phishing") > 0.85, "{rows:?}");
    assert!(flagged("legitimate") < 0.05, "{rows:?}");
}

#[test]
fn the_daemon_and_the_command_agree_and_share_the_blacklist() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let post = |text: &str| {
        let body = json!({ "text": text }).to_string();
        ask(&daemon, "POST /v1/sms", &[], body.as_bytes())
    };
    let text = "Running late, order for me from trattorialucia.com/menu please";
    assert_eq!(post(text).1["verdict"], "clean");
    (sandbox.run(&["blacklist", "add", "trattorialucia.com"])).success();
    let (served, printed) = (post(text).1, judge(&sandbox, &[text]).remove(0));
    assert_eq!(served["verdict"], "phishing");
    assert_eq!(served["findings"], printed["findings"]);
    assert_eq!(post(" ").0, 400);
    assert_eq!(post(&"a".repeat(MAX_SMS_BYTES + 1)).0, 413);
}

#[test]
fn one_unreadable_text_does_not_stop_the_rest() {
    let input = format!(
        "\u{feff}See you at 6\r\n\r\n{}\r\nOk",
        "a".repeat(MAX_SMS_BYTES + 1)
    );
    let sandbox = Sandbox::new();
    let ran = run(
        &mut sandbox.command(&["sms", "--json", "--offline", "-"]),
        input.as_bytes(),
    );
    let verdict = |line| serde_json::from_str::<Value>(line).unwrap()["verdict"].clone();
    let verdicts = Vec::from_iter(ran.stdout.lines().map(verdict));
    assert_eq!(verdicts, ["clean", "unchecked", "clean"]);
    assert!(ran.failure().contains("1 could not be judged"));
}

#[test]
fn near_duplicates_are_removed_across_files() {
    let sandbox = Sandbox::new();
    let rows = "label,text\n\
        spam,You have won a prize of 500. Call 0800 555 0100 to claim it today\n\
        smishing,YOU HAVE WON A PRIZE OF 900! Call 0800 555 0199 to claim it now\n\
        ham,Shall we meet outside the library at six\n\
        ham,The boiler man is coming on Tuesday morning\n";
    let measured = "label;text\nham;shall we meet outside the library at six then?\n";
    let corpus = SmsCorpus {
        paths: vec![sandbox.write("all.csv", rows)],
        apart_from: vec![sandbox.write("measured.csv", measured)],
        spam_is_phishing: false,
    };
    let samples = corpus.read().unwrap();
    let kept = Vec::from_iter(samples.iter().map(|it| (it.label, &text_of(it)[..10])));
    let expected = [
        (Label::Phishing, "You have w"),
        (Label::Legitimate, "The boiler"),
    ];
    assert_eq!(kept, expected);
}

#[test]
fn a_trained_model_replaces_the_shipped_one_and_a_damaged_one_is_named() {
    let sandbox = Sandbox::with_settings("models.dir = 'own'");
    let texts = std::fs::read_to_string(repository("models/sms-samples/english.tsv")).unwrap();
    let swapped = (texts.replace("legitimate\t", "1\t")).replace("phishing\t", "0\t");
    sandbox.write("swapped.tsv", swapped);
    (sandbox.run(&["train", "sms", "swapped.tsv", "--out", "own"])).success();
    let score = judge(&sandbox, &[PARCEL])[0]["scores"]["text"].as_f64();
    assert!(score < Some(0.5), "{score:?}");

    let command = ["eval", "--json", "--sms", "swapped.tsv", "--folds", "2"];
    let figures = sandbox.run(&command).json_lines().remove(0);
    assert!(figures["roc_auc"].as_f64() > Some(0.75), "{figures}");

    sandbox.write("own/sms.bin.gz", "damaged");
    let ran = sandbox.run(&["sms", "--offline", PARCEL]);
    assert!(
        !ran.succeeded && ran.stdout.contains("sms.bin.gz"),
        "{ran:?}"
    );
}
