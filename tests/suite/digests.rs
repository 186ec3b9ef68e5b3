use crate::support::daemon::Daemon;
use crate::support::desk::{HOLDING, listed, only_id, suspicious};
use crate::support::http::fetch;
use crate::support::mail::with_header;
use crate::support::milter::MilterClient;
use crate::support::phishing;
use crate::support::postfix::{Delivered, Postfix, behind_postfix};
use crate::support::program::Sandbox;
use crate::support::rig::in_own_network;

const PUBLIC_URL: &str = "https://mail.example.test/weir";

fn settings() -> String {
    format!("{HOLDING}http.public_url = '{PUBLIC_URL}/'\n")
}

fn text(digest: &Delivered) -> String {
    let parsed = mail_parser::MessageParser::new()
        .parse(&digest.raw)
        .unwrap();
    parsed.body_text(0).unwrap().into()
}

/// The paths that a proxy would pass on for the digest's links.
fn links(digest: &Delivered) -> Vec<String> {
    let text = text(digest);
    let paths = text
        .lines()
        .filter_map(|line| line.strip_prefix(PUBLIC_URL));
    paths.map(String::from).collect()
}

fn open(daemon: &Daemon, method: &str, path: &str) -> (u16, String) {
    fetch(
        daemon,
        &format!("{method} {path}"),
        &[("Host", "mail.example.test")],
        b"",
    )
}

#[test]
fn a_link_acts_only_on_post_and_only_for_its_recipient() {
    behind_postfix(&settings(), |postfix, daemon, sandbox| {
        let lure = "<script>alert(1)</script> see https://lure.example/x";
        postfix.connect().send(&["alice", "bob"], &suspicious(lure));
        postfix.connect().send(&["alice", "bob"], &phishing());
        sandbox.run(&["quarantine", "digest"]).success();
        let digest = postfix.take_mail("bob");
        assert_eq!(digest.header("Subject"), "2 messages held for you");
        for unwanted in ["alice", "lure.example", "account-notice.example", "[["] {
            assert!(!text(&digest).contains(unwanted), "{}", text(&digest));
        }
        assert_eq!(digest.header("MIME-Version"), "1.0");
        let [doubtful, dangerous] = links(&digest).try_into().unwrap();

        for path in [&doubtful, &dangerous, &doubtful] {
            assert_eq!(open(daemon, "HEAD", path).0, 200);
            let (_, page) = open(daemon, "GET", path);
            assert!(page.contains("<button>"), "{page}");
            assert!(
                !page.contains("<script") && !page.contains("alice"),
                "{page}"
            );
        }
        assert!(listed(sandbox, "audit").is_empty());
        let as_alice = doubtful.replacen("-1-", "-0-", 1);
        assert_eq!(open(daemon, "POST", &as_alice).0, 404);
        assert_eq!(open(daemon, "GET", "/healthz").0, 401);

        for _ in 0..2 {
            assert!(
                open(daemon, "POST", &doubtful)
                    .1
                    .contains("has been released")
            );
            assert!(
                open(daemon, "POST", &dangerous)
                    .1
                    .contains("has been asked")
            );
        }
        let [released] = postfix.take_all("bob").try_into().ok().unwrap();
        assert_eq!(released.verdict(), "suspicious");
        assert_eq!(postfix.take_all("alice").len(), 1, "only her digest");
        assert!(listed(sandbox, "learn list").is_empty());

        let asked = only_id(sandbox, "quarantine list --reported");
        sandbox
            .run(&["learn", "phishing", "--id", &asked])
            .success();
        assert!(listed(sandbox, "quarantine list --reported").is_empty());
        assert!(open(daemon, "POST", &dangerous).1.contains("has confirmed"));
        sandbox.run(&["quarantine", "delete", &asked]).success();
        assert_eq!(open(daemon, "GET", &dangerous).0, 404);
    });
}

#[test]
fn each_message_is_announced_once_and_nothing_odd_blocks_a_digest() {
    in_own_network(|| {
        let sandbox = Sandbox::with_settings(&settings());
        let daemon = Daemon::start(&sandbox);
        let odd = with_header(
            "Subject: =?x-unknown?b?/w==?= =?utf-8?q?a=0D=0ABcc:_=00?= Пр",
            &phishing(),
        );
        for (to, message) in [("absent", &odd), ("alice", &odd), ("alice", &phishing())] {
            let mut client = MilterClient::connect(&daemon);
            client.begin("sam@sender.test", &format!("{to}@example.test"));
            client.content(message);
            assert!(client.end().is_discarded);
        }
        let failure = sandbox.run(&["quarantine", "digest"]).failure();
        assert!(
            failure.contains("no digest for alice@example.test"),
            "{failure}"
        );
        daemon.logged("message", "cannot send a digest");
        daemon.stop();

        let postfix = Postfix::start(&sandbox, &[], &[]);
        let mut command = Daemon::command(&sandbox);
        let daemon = Daemon::spawn(&sandbox, command.env("PHISHWEIR_DIGEST__EVERY_HOURS", "24"));
        assert_eq!(links(&postfix.take_mail("alice")).len(), 2);
        daemon.logged("to", "absent@example.test");
        daemon.stop();

        let failure = sandbox.run(&["quarantine", "digest"]).failure();
        assert!(
            failure.contains("absent@") && !failure.contains("alice@"),
            "{failure}"
        );
        assert!(postfix.take_all("alice").is_empty());
    });
}

#[test]
fn digests_need_an_address_for_their_links() {
    let sandbox = Sandbox::with_settings("digest.every_hours = 24");
    let refusal = crate::support::program::run(&mut Daemon::command(&sandbox), b"").failure();
    assert!(refusal.contains("`http.public_url`"), "{refusal}");
}
