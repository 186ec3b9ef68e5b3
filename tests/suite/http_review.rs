//! The API behind the review page, held against its own OpenAPI description.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::http::{add_model_version, ask, bearer, exchange};
use crate::support::postfix::Postfix;
use crate::support::program::Sandbox;
use crate::support::rig::in_own_network;
use crate::support::{genuine, phishing};

/// Each operation's request, such as `GET /v1/messages/{id}`, and its description.
fn operations(spec: &Value) -> impl Iterator<Item = (String, &Value)> {
    spec["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            let methods = methods.as_object().unwrap().iter();
            methods.map(move |(method, it)| (format!("{} {path}", method.to_uppercase()), it))
        })
}

/// Stricter than JSON Schema: a field that is not described is a fault.
fn assert_fits(value: &Value, schema: &Value, spec: &Value) {
    if let Some(pointer) = schema["$ref"].as_str() {
        return assert_fits(value, spec.pointer(&pointer[1..]).unwrap(), spec);
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(it) if it.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let listed = |key: &str| schema[key].as_array().cloned().unwrap_or_default();
    assert!(
        schema["type"] == kind || listed("type").contains(&kind.into()),
        "{value} is no {schema}"
    );
    assert!(
        listed("enum").is_empty() || listed("enum").contains(value),
        "{value} is no {schema}"
    );
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        assert_fits(
            item,
            schema.get("items").unwrap_or(&schema["prefixItems"][index]),
            spec,
        );
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let described = schema["properties"]
            .get(key)
            .or(schema.get("additionalProperties"));
        assert_fits(
            field,
            described.unwrap_or_else(|| panic!("`{key}` is not described")),
            spec,
        );
    }
    for key in listed("required").iter().filter(|_| value.is_object()) {
        assert!(
            value.get(key.as_str().unwrap()).is_some(),
            "{value} lacks {key}"
        );
    }
}

#[test]
fn every_operation_needs_a_token_and_answers_as_it_is_described() {
    in_own_network(|| {
        let sandbox = Sandbox::with_settings(
            "actions.phishing = 'quarantine'\nsmtp.relay = '127.0.0.1:2525'",
        );
        let token = bearer(&sandbox, &["script"]);
        let daemon = Daemon::start(&sandbox);
        let postfix = Postfix::before(&daemon, &sandbox);
        postfix.connect().send(&["alice", "bob"], &phishing());
        let (spec, headers) = (
            ask(&daemon, "GET /v1/openapi.json", &[], b"").1,
            [("Authorization", &*token)],
        );

        let mut untried = BTreeSet::from_iter(operations(&spec).map(|(request, _)| request));
        untried.retain(|request| !request.contains("/session"));
        let mut call = |request: &str, id: &Value, body: &[u8]| {
            let name = request.split('?').next().unwrap();
            let (_, operation) = operations(&spec).find(|(it, _)| it == name).unwrap();
            let request = request
                .replace("{list}", "black")
                .replace("{version}", "1")
                .replace("{id}", id.as_str().unwrap_or(""));
            if operation["security"].is_null() {
                assert_eq!(ask(&daemon, &request, &[], b"").0, 401, "{request}");
            }
            let response = exchange(&daemon.http, &request, &headers, body);
            let text = String::from_utf8_lossy(response.body());
            assert_eq!(response.status(), 200, "{request}: {text}");
            untried.remove(name);
            let Some(described) = operation["responses"]["200"]["content"].get("application/json")
            else {
                return text.into();
            };
            let answer = serde_json::from_str(&text).unwrap();
            assert_fits(&answer, &described["schema"], &spec);
            answer
        };

        let none = &Value::Null;
        let id = &call("GET /v1/messages?view=held&text=limited", none, b"")["rows"][0]["id"];
        for probe in ["GET /healthz", "GET /readyz", "GET /metrics"] {
            call(probe, none, b"");
        }
        call("POST /v1/url", none, br#"{"url": "https://a.example/"}"#);
        call("POST /v1/sms", none, br#"{"text": "See a.example/x"}"#);
        call("POST /v1/page?url=https://a.example/", none, b"<p>Hello");
        assert_eq!(
            call("GET /v1/summary?step=hour", none, b"")["total"]["phishing"],
            1
        );
        call("POST /v1/explain", none, &phishing());
        call("POST /v1/explain/url", none, br#"{"url": "a.example"}"#);
        assert_eq!(call("GET /v1/backlog", none, b"")["held"], 1);

        let score = call("POST /v1/scan", none, &phishing())["scores"]["ngram"]
            .as_f64()
            .unwrap();
        let preview = call("GET /v1/messages/{id}/preview", id, b"");
        assert_eq!(
            call("POST /v1/preview", none, &phishing())["text"],
            preview["text"]
        );
        let pieces = ["subject", "text"]
            .into_iter()
            .flat_map(|it| preview[it].as_array().unwrap());
        let shares = pieces.map(|it| &it["share"]).chain([&preview["bias"]]);
        let log_odds: f64 = shares.filter_map(Value::as_f64).sum();
        assert!((1.0 / (1.0 + (-log_odds).exp()) - score).abs() < 1e-4);

        let row = call(
            "POST /v1/messages/{id}/release",
            id,
            br#"{"to": ["bob@example.test"]}"#,
        );
        assert_eq!(row["held_for"], json!(["alice@example.test"]));
        assert_eq!(postfix.take_mail("bob").header("X-Phishweir-Id"), *id);
        let row = call(
            "PUT /v1/messages/{id}/label",
            id,
            br#"{"label": "phishing"}"#,
        );
        assert_eq!(row["label"]["by"], "script");
        call("DELETE /v1/labels/{id}", &row["label"]["id"], b"");
        assert_eq!(
            call("DELETE /v1/messages/{id}/reports", id, b"")["label"],
            Value::Null
        );
        assert_eq!(
            call("POST /v1/labels?label=legitimate", none, &genuine())["changed"],
            true
        );

        let entry = call(
            "POST /v1/lists/{list}",
            none,
            br#"{"value": "bad.example", "days": 3}"#,
        );
        assert_eq!(
            call("GET /v1/lists/{list}?text=BAD%5B.%5Dex", none, b"")["rows"],
            json!([entry])
        );
        assert_eq!(
            call("DELETE /v1/lists/{list}/{id}", &entry["id"], b""),
            entry
        );

        add_model_version(&sandbox);
        assert_eq!(
            call("GET /v1/models", none, b"")["versions"][1]["state"],
            "ready"
        );
        assert_eq!(
            call("POST /v1/models/{version}/promote", none, b"")["versions"][1]["state"],
            "active"
        );
        let base = &call("POST /v1/models/rollback", none, b"")["versions"][0];
        assert_eq!(
            [&base["state"], &base["history"][0]["by"]],
            ["active", "script"]
        );

        let raw = call("POST /v1/messages/{id}/export", id, b"");
        assert_eq!(
            raw.as_str().unwrap().replace('\r', "").as_bytes(),
            phishing()
        );
        call("DELETE /v1/messages/{id}/copy", id, b"");
        assert_eq!(
            call("GET /v1/messages/{id}", id, b"")["kept_until"],
            Value::Null
        );
        let trail = call("GET /v1/audit?text=script&limit=2", none, b"");
        assert_eq!(
            [&trail["rows"][0]["deed"], &trail["rows"][1]["deed"]],
            ["deleted", "exported"]
        );
        assert_eq!(untried, BTreeSet::new());
    });
}

#[test]
fn a_long_list_comes_in_pages_that_miss_nothing() {
    let sandbox = Sandbox::new();
    let feed = String::from_iter((0..450).map(|page| format!("https://bad.example/{page}\n")));
    sandbox.write("feed.txt", feed);
    sandbox.run(&["blacklist", "import", "feed.txt"]).success();
    let token = bearer(&sandbox, &["script"]);
    let daemon = Daemon::start(&sandbox);
    let (mut ids, mut after) = (Vec::new(), Some(String::new()));
    while let Some(query) = after {
        let request = format!("GET /v1/lists/black?{query}");
        let page = ask(&daemon, &request, &[("Authorization", &token)], b"").1;
        ids.extend(
            page["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].to_string()),
        );
        after = page["next"].as_str().map(|next| format!("after={next}"));
    }
    assert_eq!((ids.len(), BTreeSet::from_iter(&ids).len()), (450, 450));
}

#[test]
fn a_wrong_request_about_mail_or_lists_is_told_why() {
    let sandbox = Sandbox::new();
    let token = bearer(&sandbox, &["script"]);
    let daemon = Daemon::start(&sandbox);
    for (request, body, status, hint) in [
        ("GET /v1/messages?verdict=spam", "", 400, "suspicious"),
        ("GET /v1/messages?subject=x", "", 400, "subject"),
        ("GET /v1/messages/..%2Fstore", "", 400, "16 hexadecimal"),
        ("GET /v1/messages/0000000000000001", "", 404, "no message"),
        (
            "GET /v1/messages/ffffffffffffffff/preview",
            "",
            404,
            "no copy",
        ),
        (
            "POST /v1/messages/0000000000000001/release",
            r#"{"to": []}"#,
            400,
            "nobody",
        ),
        (
            "GET /v1/messages/0000000000000001/release",
            "",
            405,
            "method",
        ),
        ("GET /v1/summary?since=yesterday", "", 400, "since"),
        ("POST /v1/labels?label=phishing", "%PDF", 400, "not a mail"),
        ("POST /v1/preview", "%PDF", 400, ".eml"),
        ("GET /v1/lists/grey", "", 400, "allow"),
        (
            "POST /v1/lists/black",
            r#"{"value": "gmail.com"}"#,
            409,
            "shared service",
        ),
        (
            "POST /v1/lists/allow",
            r#"{"value": "gmail.com"}"#,
            400,
            "single address",
        ),
    ] {
        let (found, json) = ask(
            &daemon,
            request,
            &[("Authorization", &token)],
            body.as_bytes(),
        );
        assert_eq!(found, status, "{request}: {json}");
        assert!(json["error"].as_str().unwrap().contains(hint), "{json}");
    }
}
