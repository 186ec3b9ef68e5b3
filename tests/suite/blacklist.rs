use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::daemon::Daemon;
use crate::support::memory::{TRUSTING, blacklisted, kinds, note, proven, summary};
use crate::support::milter::MilterClient;
use crate::support::postfix::Postfix;
use crate::support::program::Sandbox;
use crate::support::rig::in_own_network;
use crate::support::{http, phishing};

const LINK: &str = "http://paypal.com.secure-login.example/verify";

fn phish_with(link: &str) -> Vec<u8> {
    String::from_utf8(phishing())
        .unwrap()
        .replace(LINK, link)
        .into()
}

#[test]
fn a_second_message_with_a_phishs_link_is_caught_also_after_a_restart() {
    in_own_network(|| {
        let sandbox = Sandbox::new();
        let start = || {
            let mut command = Daemon::command(&sandbox);
            Daemon::spawn(
                &sandbox,
                command.env("PHISHWEIR_MILTER__LISTEN", "127.0.0.1:7357"),
            )
        };
        let daemon = start();
        let postfix = Postfix::before(&daemon, &sandbox);
        let innocent = note(
            "sam@sender.test",
            "The notes are at https://www.hillside-club.example/notes/week2?id=77",
        );
        let judge = || {
            let mail = postfix.deliver(innocent.as_bytes());
            (
                mail.verdict(),
                mail.headers("X-Phishweir-Findings")
                    .concat()
                    .contains("link_seen_in_phishing"),
            )
        };
        assert_eq!(judge(), ("clean".into(), false));

        let phish = postfix.deliver(&phish_with(
            "http://hillside-club.example/notes/week2?id=12",
        ));
        assert_eq!(phish.verdict(), "phishing");
        assert_eq!(judge(), ("suspicious".into(), true));
        daemon.stop();
        let _daemon = start();
        assert_eq!(judge(), ("suspicious".into(), true));

        sandbox
            .run(&[
                "blacklist",
                "remove",
                "--message",
                &phish.header("X-Phishweir-Id"),
            ])
            .success();
        assert_eq!(judge(), ("clean".into(), false));
    });
}

#[test]
fn a_phish_lists_its_own_page_and_nobody_elses() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    let footer =
        "<a href='https://www.paypal.com/help'>Help</a> <a href='https://twitter.com/x'>News</a>";
    for link in [
        &format!("{LINK}?email=alice@example.test"),
        "https://bit.ly/AbC",
        "https://bit.ly/",
        "https://www.gardenersworld.com/",
        "https://www.chase.com/login",
        "https://intranet.example.test/login",
    ] {
        let phish = [phish_with(link), footer.into()].concat();
        assert_eq!(client.send(&phish).verdict(), "phishing", "{link}");
    }
    let entries = blacklisted(&sandbox);
    assert_eq!(
        summary(&entries),
        [&format!("url {LINK}"), "url https://bit.ly/AbC"]
    );
    let time = |key: &str| {
        entries[0][key]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert_eq!(
        time("expires").duration_since(time("added")).as_hours(),
        7 * 24
    );

    let with_hit = [
        phish_with("http://next.example/login"),
        format!("<a href='{LINK}'>x</a>").into(),
    ]
    .concat();
    assert_eq!(client.send(&with_hit).verdict(), "phishing");
    let (_, inquiry) = http::ask(
        &daemon,
        "POST /v1/scan",
        &[],
        &phish_with("http://asked.example/login"),
    );
    assert_eq!(inquiry["verdict"], "phishing");
    assert_eq!(
        blacklisted(&sandbox),
        entries,
        "a hit and an inquiry add and renew nothing"
    );
}

#[test]
fn the_allow_list_clears_only_the_real_sender() {
    let sandbox = Sandbox::with_settings(TRUSTING);
    sandbox
        .run(&["allowlist", "add", "account-notice.example"])
        .success();
    let daemon = Daemon::start(&sandbox);
    let mut client = MilterClient::connect(&daemon);
    let mail = String::from_utf8(phishing()).unwrap();
    assert_eq!(
        client
            .send(proven("account-notice.example", &mail).as_bytes())
            .verdict(),
        "clean"
    );
    assert_eq!(client.send(mail.as_bytes()).verdict(), "phishing");
}

fn contents(dir: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let files = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    files
        .map(|file| (file.path().to_owned(), std::fs::read(file.path()).ok()))
        .collect()
}

#[test]
fn scan_and_url_give_the_daemons_verdict_and_change_nothing() {
    let sandbox = Sandbox::new();
    let (link, state) = (
        "https://hillside-club.example/notes",
        sandbox.dir().join("state"),
    );
    let mail = note("sam@sender.test", link);
    sandbox.write("note.eml", &mail);
    let scan = || {
        sandbox
            .run(&["scan", "--offline", "--json", "note.eml"])
            .json_lines()
            .remove(0)
    };
    let url = || sandbox.run(&["url", "--json", link]).json_lines().remove(0);
    let convicts = |verdict: &Value| {
        verdict["verdict"] == "phishing" && kinds(verdict).contains(&"blacklisted_link")
    };
    assert!(!convicts(&scan()) && !convicts(&url()));
    assert!(blacklisted(&sandbox).is_empty() && !state.exists());

    sandbox.run(&["blacklist", "add", link]).success();
    let before = contents(&state);
    assert!(convicts(&scan()) && convicts(&url()));
    assert!(contents(&state) == before);

    let daemon = std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!(convicts(&scan())));
        }
        Daemon::start(&sandbox)
    });
    assert!(convicts(&url()));
    let (_, served) = http::ask(&daemon, "POST /v1/scan", &[], mail.as_bytes());
    assert_eq!(scan()["findings"], served["findings"]);
}
