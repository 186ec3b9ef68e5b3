//! Requests to the daemon's HTTP API.

use phishweir::models::Trial;
use serde_json::Value;
use ureq::http::Response;

use super::PATIENCE;
use super::daemon::Daemon;
use super::program::{Sandbox, run};

pub const PASSWORD: &str = "correct horse battery";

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
    let response = exchange(&daemon.http, request, headers, body);
    (
        response.status().as_u16(),
        String::from_utf8(response.into_body()).unwrap(),
    )
}

/// The whole response, from any server.
pub fn exchange(
    address: &str,
    request: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Response<Vec<u8>> {
    let (method, path) = request.split_once(' ').unwrap();
    let mut request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{address}{path}"));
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
    let response = agent.run(request.body(body).unwrap()).unwrap();
    response.map(|mut body| body.read_to_vec().unwrap())
}

/// Adds an analyst whose password is [`PASSWORD`].
pub fn add_analyst(sandbox: &Sandbox, name: &str) {
    run(
        &mut sandbox.command(&["user", "add", name]),
        PASSWORD.as_bytes(),
    )
    .success();
}

/// Runs `user add --token ARGS`, and gives the value for an Authorization header.
pub fn bearer(sandbox: &Sandbox, args: &[&str]) -> String {
    let token = sandbox
        .run(&[&["user", "add", "--token"], args].concat())
        .success();
    format!("Bearer {}", token.trim())
}

/// Stores version 1 of the models, which changes nothing.
pub fn add_model_version(sandbox: &Sandbox) {
    let versions = super::models::stored_versions(sandbox);
    versions
        .add(&[], &versions.base_name().unwrap(), Trial::default())
        .unwrap();
}
