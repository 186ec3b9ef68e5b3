//! Keeps out web pages, which can make a browser on this machine send requests to loopback.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::problem::Problem;

/// A name that was pointed at 127.0.0.1 (DNS rebinding) shows in Host; another site in Origin.
pub async fn local_only(request: Request, next: Next) -> Result<Response, Problem> {
    let [host, origin] = [HOST, ORIGIN].map(|name| {
        let value = request.headers().get(name)?;
        Some(String::from_utf8_lossy(value.as_bytes()))
    });
    if !host.is_some_and(|host| is_loopback(&format!("http://{host}"))) {
        let text = "the Host header must be localhost or a loopback address";
        return Err(Problem::new(StatusCode::FORBIDDEN, text));
    }
    if origin.is_some_and(|origin| !is_loopback(&origin)) {
        let text = "requests from other sites' pages are refused";
        return Err(Problem::new(StatusCode::FORBIDDEN, text));
    }
    Ok(next.run(request).await)
}

fn is_loopback(origin: &str) -> bool {
    Url::parse(origin).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}
