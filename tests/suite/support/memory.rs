//! Mail and commands for tests of what the daemon remembers.

use serde_json::Value;

use super::program::Sandbox;

/// Settings under which [`proven`] mail counts as authenticated.
pub const TRUSTING: &str = "auth.trusted_servers = ['mx.example.test']\n";

/// A harmless note.
pub fn note(from: &str, text: &str) -> String {
    format!(
        "From: {from}\nTo: alice@example.test\nSubject: Thursday's workshop\n\n\
         Hi Alice,\n\nThe room on the second floor is free, so we can start at ten.\n{text}\n\nSam\n"
    )
}

/// `mail`, as our own server would pass it on after verifying `domain`.
pub fn proven(domain: &str, mail: &str) -> String {
    format!("Authentication-Results: mx.example.test; dkim=pass header.d={domain}\n{mail}")
}

/// Every entry of the blacklist.
pub fn blacklisted(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run(&["blacklist", "list", "--json"]).json_lines()
}

/// Each entry as "SCOPE VALUE", sorted.
pub fn summary(entries: &[Value]) -> Vec<String> {
    let line = |entry: &Value| {
        format!(
            "{} {}",
            entry["scope"].as_str().unwrap(),
            entry["value"].as_str().unwrap()
        )
    };
    let mut lines: Vec<_> = entries.iter().map(line).collect();
    lines.sort();
    lines
}

/// The kinds of the findings in a JSON verdict.
pub fn kinds(verdict: &Value) -> Vec<&str> {
    let findings = verdict["findings"].as_array().unwrap();
    findings
        .iter()
        .map(|found| found["kind"].as_str().unwrap())
        .collect()
}
