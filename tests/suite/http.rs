use serde_json::Value;

use crate::support::daemon::Daemon;
use crate::support::http::ask;
use crate::support::program::Sandbox;
use crate::support::{genuine, phishing};

#[test]
fn messages_and_links_get_verdicts_and_leave_no_trace() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    assert_eq!(ask(&daemon, "GET /healthz", &[], b"").1["status"], "ok");

    let scan = |message: &[u8]| {
        let request = "POST /v1/scan?from=sam@sender.test&to=alice@example.test,bob@example.test";
        ask(&daemon, request, &[], message)
    };
    let first = scan(&phishing());
    assert_eq!((first.0, &first.1["verdict"]), (200, &"phishing".into()));
    assert_eq!(scan(&genuine()).1["verdict"], "clean");
    assert_eq!(scan(&phishing()), first);

    let url = |url: &str| {
        let request = serde_json::json!({ "url": url }).to_string();
        ask(&daemon, "POST /v1/url", &[], request.as_bytes()).1
    };
    let look_alike = url("http://paypal.com.account-verify.example/webscr/login.php");
    assert!(
        ["phishing", "suspicious"]
            .map(Value::from)
            .contains(&look_alike["verdict"]),
        "{look_alike}"
    );
    assert_eq!(url("https://www.wikipedia.org/")["verdict"], "clean");
}

#[test]
fn a_wrong_request_is_told_why_in_json() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    let form = [("Content-Type", "multipart/form-data; boundary=x")];
    let huge = format!(r#"{{"url": "{}"}}"#, "a".repeat(65_536));
    for (request, headers, body, status, hint) in [
        ("POST /v1/scan", &[][..], "", 400, "empty"),
        ("POST /v1/scan", &form, "--x", 415, "--data-binary"),
        ("POST /v1/scan?client=me", &[], "x", 400, "client"),
        ("POST /v1/scan?to=bob", &[], "x", 400, "`to`"),
        ("POST /v1/scan?rcpt=a@example.test", &[], "x", 400, "rcpt"),
        ("POST /v1/url", &[], "example.test", 400, "JSON"),
        (
            "POST /v1/url",
            &[],
            r#"{"url": ""}"#,
            400,
            "not a web address",
        ),
        ("POST /v1/url", &[], &huge, 413, "65536"),
        ("GET /v1/scan", &[], "", 405, "method"),
        ("GET /v2", &[], "", 404, "openapi.json"),
    ] {
        let (found, json) = ask(&daemon, request, headers, body.as_bytes());
        assert_eq!(found, status, "{request}: {json}");
        assert!(json["error"].as_str().unwrap().contains(hint), "{json}");
    }
}

#[test]
fn web_pages_cannot_reach_the_api_through_a_browser() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox);
    for (header, value, status) in [
        ("Host", "localhost:7358", 200),
        ("Host", "[::1]", 200),
        ("Host", "rebound.example:7358", 403),
        ("Host", "127.0.0.1.rebound.example", 403),
        ("Origin", "https://site.example", 403),
        ("Origin", "null", 403),
        ("X-Forwarded-For", "192.0.2.1", 401),
    ] {
        let found = ask(&daemon, "GET /healthz", &[(header, value)], b"").0;
        assert_eq!(found, status, "{header}: {value}");
    }
}
