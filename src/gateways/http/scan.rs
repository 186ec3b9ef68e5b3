//! `/v1/scan` and `/v1/url`. Neither changes any state.

use std::net::IpAddr;

use axum::Json;
use axum::extract::Query;
use axum::routing::post;
use serde::Deserialize;

use super::body::{Mail, Sent};
use super::{Problem, Routes, State};
use crate::filter::{Envelope, Judgement, Purpose};
use crate::mail::{Address, Link};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/scan", post(scan))
        .route("/v1/url", post(url))
}

/// As much of the envelope as the caller knows.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScanQuery {
    client: Option<IpAddr>,
    helo: Option<String>,
    from: Option<String>,
    /// Separated by commas.
    to: Option<String>,
}

impl ScanQuery {
    pub fn envelope(self) -> Result<Envelope, Problem> {
        let addresses = |key: &str, list: Option<String>| {
            let list = list.unwrap_or_default();
            let given = list.split(',').filter(|it| !matches!(it.trim(), "" | "<>"));
            let wrong = |it| Problem::bad_request(format!("`{key}`: {it:?} is not a mail address"));
            given
                .map(|it| Address::parse(it).ok_or_else(|| wrong(it)))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(Envelope {
            client: self.client,
            helo: self.helo,
            sender: addresses("from", self.from)?.pop(),
            recipients: addresses("to", self.to)?,
            ..Envelope::default()
        })
    }
}

async fn scan(
    site: State,
    Query(query): Query<ScanQuery>,
    Mail(raw): Mail,
) -> Result<Json<Judgement>, Problem> {
    let envelope = query.envelope()?;
    let checked = site.service.check(raw, &envelope, Purpose::Inquiry).await;
    Ok(Json(checked.judgement))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UrlRequest {
    url: String,
}

impl UrlRequest {
    pub fn link(&self) -> Result<Link, Problem> {
        Link::parse(&self.url).ok_or_else(|| Problem::bad_request("`url` is not a web address"))
    }
}

async fn url(site: State, Sent(request): Sent<UrlRequest>) -> Result<Json<Judgement>, Problem> {
    Ok(Json(site.service.check_url(request.link()?).await))
}
