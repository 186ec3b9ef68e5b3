//! Keeps out other sites' pages, which can make an analyst's browser send requests to us, and
//! confines our own.

use axum::Extension;
use axum::extract::Request;
use axum::http::header::{self, AsHeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::{Peer, Problem, State};

/// Nothing inline, nothing from elsewhere, and no way for script to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Nobody gets round the proxy that provides TLS.
pub async fn encrypted_only(
    site: State,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let has_tls = site.settings.certificate_file.is_some();
    if !(has_tls || peer.is_loopback() || site.settings.proxies.contains(peer)) {
        let text = "without TLS, only `http.proxies` may connect";
        return Err(Problem::new(StatusCode::FORBIDDEN, text));
    }
    Ok(next.run(request).await)
}

/// A name that was pointed at our address (DNS rebinding) shows in Host; another site in Origin.
pub async fn own_site_only(site: State, request: Request, next: Next) -> Result<Response, Problem> {
    let (settings, headers) = (&site.settings, request.headers());
    let refuse = |text| Err(Problem::new(StatusCode::FORBIDDEN, text));
    let public = settings.public_url.as_ref().map(|url| &url.0);
    let scheme = settings.scheme();
    let asked = text(headers, header::HOST).map(|host| format!("{scheme}://{host}"));
    let Some(asked) = asked.and_then(|url| Url::parse(&url).ok()).filter(|asked| {
        is_loopback(asked) || public.is_some_and(|public| public.host() == asked.host())
    }) else {
        return refuse(
            "the Host header must be localhost, a loopback address or the host of `http.public_url`",
        );
    };

    let own = public
        .into_iter()
        .chain(is_loopback(&asked).then_some(&asked));
    let mut own = own.map(|url| url.origin().ascii_serialization());
    if headers
        .get(header::ORIGIN)
        .is_some_and(|origin| !own.any(|own| *origin == own))
    {
        return refuse(
            "requests from other sites' pages are refused; behind a proxy, set `http.public_url`",
        );
    }
    Ok(next.run(request).await)
}

pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Adds the headers that bind the browser, where a response has not chosen its own.
pub async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        let entry = response.headers_mut().entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}
