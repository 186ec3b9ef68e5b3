//! `/v1/scan`, `/v1/url`, `/v1/sms` and `/v1/page`. None of them changes any state.

use std::net::IpAddr;

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::post;
use serde::Deserialize;

use super::body::{Html, Mail, Sent};
use super::{Problem, Routes, State};
use crate::filter::{Envelope, Judgement, Purpose};
use crate::mail::{Address, Link, NotAPage, NotAnSms, Sms, WebPage};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/scan", post(scan))
        .route("/v1/url", post(url))
        .route("/v1/sms", post(sms))
        .route("/v1/page", post(page))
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SmsRequest {
    text: String,
}

async fn sms(site: State, Sent(request): Sent<SmsRequest>) -> Result<Json<Judgement>, Problem> {
    let sms = Sms::read(&request.text).map_err(|why| match why {
        NotAnSms::TooLong => Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why),
        NotAnSms::Empty => Problem::bad_request(why),
    })?;
    let desk = site.service.desk.clone();
    let judged = site.service.with_filter(move |filter| {
        filter.judge_sms(&sms, &|link| {
            Ok(desk.memory.recall_link(link, &filter.knowledge))
        })
    });
    Ok(or_unchecked(judged.await.flatten()))
}

async fn page(
    site: State,
    Query(query): Query<UrlRequest>,
    Html(saved): Html,
) -> Result<Json<Judgement>, Problem> {
    let desk = site.service.desk.clone();
    let judged = site.service.with_filter(move |filter| {
        let page = WebPage::read(saved.bytes(), &query.url)?;
        anyhow::ensure!(saved.is_whole(), "the filter had no memory free for it");
        filter.judge_page(&page, &|link| {
            Ok(desk.memory.recall_link(link, &filter.knowledge))
        })
    });
    let judged = judged.await.flatten();
    match judged.as_ref().err().and_then(|it| it.downcast_ref()) {
        Some(why @ NotAPage::TooLarge) => Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why)),
        Some(why) => Err(Problem::bad_request(why)),
        None => Ok(or_unchecked(judged)),
    }
}

fn or_unchecked(judged: anyhow::Result<Judgement>) -> Json<Judgement> {
    Json(judged.unwrap_or_else(|fault| Judgement::unchecked(format_args!("{fault:#}"))))
}
