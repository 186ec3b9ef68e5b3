//! Requests to the daemon's HTTP API.

use serde_json::Value;

use super::PATIENCE;
use super::daemon::Daemon;

/// The status and the JSON of the response to a `request` such as `POST /v1/scan`.
pub fn ask(daemon: &Daemon, request: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, Value) {
    let (status, text) = fetch(daemon, request, headers, body);
    (status, serde_json::from_str(&text).unwrap())
}

/// The same, for a response in any text.
pub fn fetch(
    daemon: &Daemon,
    request: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> (u16, String) {
    let (method, path) = request.split_once(' ').unwrap();
    let mut request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{}{path}", daemon.http));
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .proxy(None)
        .timeout_global(Some(PATIENCE))
        .build()
        .new_agent();
    let mut response = agent.run(request.body(body).unwrap()).unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    (response.status().as_u16(), text)
}
