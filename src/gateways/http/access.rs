//! Who is asking, and whether they may.

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, FORWARDED};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::guard::text;
use super::{Problem, Site, State};
use crate::filter::desk::Actor;
use crate::store::{Account, Role};

/// No form can send this header, and another site's script may not.
const PAGE_HEADER: &str = "x-requested-with";
pub const FORWARDED_FOR: &str = "x-forwarded-for";

/// Lets in analysts and full tokens, and leaves their [`Actor`] for the handler.
pub async fn analysts_only(
    site: State,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let account = identify(&site, request.method(), request.headers()).await?;
    if account.role == Role::ScanToken {
        let text = "this token may only ask for verdicts";
        return Err(Problem::new(StatusCode::FORBIDDEN, text));
    }
    request
        .extensions_mut()
        .insert(Actor::analyst(account.name));
    Ok(next.run(request).await)
}

/// Lets in any account, and anybody at all where only this machine can reach the daemon.
pub async fn askers_only(site: State, request: Request, next: Next) -> Result<Response, Problem> {
    let (settings, headers) = (&site.settings, request.headers());
    let is_proxied = settings.public_url.is_some()
        || !settings.proxies.is_empty()
        || headers.contains_key(FORWARDED)
        || headers.contains_key(FORWARDED_FOR);
    if is_proxied || !settings.listen.0.ip().is_loopback() {
        identify(&site, request.method(), headers).await?;
    }
    Ok(next.run(request).await)
}

async fn identify(site: &Site, method: &Method, headers: &HeaderMap) -> Result<Account, Problem> {
    let unknown = |text| Problem::new(StatusCode::UNAUTHORIZED, text);
    // Another scheme is meant for a proxy in front of us.
    let bearer = text(headers, AUTHORIZATION).and_then(|it| it.split_once(' '));
    if let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        let account = site
            .service
            .desk
            .memory
            .accounts
            .of_token(token.trim())
            .await?;
        return account.ok_or_else(|| unknown("the token is wrong, or has been removed"));
    }
    let Some(account) = site.logged_in(headers).await? else {
        return Err(unknown(
            "log in, or send `Authorization: Bearer TOKEN`; `phishweir user add NAME --token` makes one",
        ));
    };
    if !method.is_safe() {
        ensure_from_page(headers)?;
    }
    Ok(account)
}

/// A browser sends its cookie whichever page asks it to.
pub fn ensure_from_page(headers: &HeaderMap) -> Result<(), Problem> {
    let text = "with a login, a request that changes something needs an X-Requested-With header";
    match headers.contains_key(PAGE_HEADER) {
        true => Ok(()),
        false => Err(Problem::new(StatusCode::FORBIDDEN, text)),
    }
}
