//! `/v1/explain`: a verdict taken apart, as JSON or as a page.

use std::time::Duration;

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::post;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::body::{Mail, Sent};
use super::explain_page::{POLICY, breakdown_page};
use super::scan::{ScanQuery, UrlRequest};
use super::{Problem, Routes, State};
use crate::explain::{Method, NoTransformer};
use crate::filter::{Filter, Judgement, Purpose, Verdict};
use crate::learn::Networks;
use crate::mail::Message;

/// An explanation can keep a worker for seconds, so mail is left all the others.
static TURN: Semaphore = Semaphore::const_new(1);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/explain", post(of_message))
        .route("/v1/explain/url", post(of_link))
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Html,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MessageQuery {
    #[serde(default)]
    method: Method,
    #[serde(default)]
    format: Format,
    #[serde(flatten)]
    envelope: ScanQuery,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LinkQuery {
    #[serde(default)]
    format: Format,
}

async fn of_message(
    site: State,
    Query(query): Query<MessageQuery>,
    Mail(raw): Mail,
) -> Result<Response, Problem> {
    let envelope = query.envelope.envelope()?;
    let checked = site.service.check(raw, &envelope, Purpose::Inquiry).await;
    if checked.message.as_ref().is_some_and(|it| !it.is_mail()) {
        return Err(Problem::not_mail());
    }
    // Arriving mail may be waiting for its room.
    drop(checked.raw);
    answer(
        site,
        checked.judgement,
        checked.message,
        query.method,
        query.format,
    )
    .await
}

async fn of_link(
    site: State,
    Query(query): Query<LinkQuery>,
    Sent(request): Sent<UrlRequest>,
) -> Result<Response, Problem> {
    let judgement = site.service.check_url(request.link()?).await;
    answer(site, judgement, None, Method::default(), query.format).await
}

async fn answer(
    site: State,
    judgement: Judgement,
    message: Option<Message>,
    method: Method,
    format: Format,
) -> Result<Response, Problem> {
    if judgement.verdict == Verdict::Unchecked {
        return Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            judgement.explanation,
        ));
    }
    let turn = tokio::time::timeout(LONGEST_WAIT, TURN.acquire()).await;
    let turn = turn.map_err(|_| {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "other explanations are still being made",
        )
    })?;
    let work = move |filter: &Filter| {
        let _turn = turn;
        filter.break_down(
            judgement,
            message.as_ref(),
            method,
            &Networks::new(&filter.files),
        )
    };
    let breakdown = site.service.with_filter(work).await?;
    let breakdown = breakdown.map_err(|error| match error.is::<NoTransformer>() {
        true => Problem::new(StatusCode::CONFLICT, error),
        false => error.into(),
    })?;
    Ok(match format {
        Format::Json => Json(breakdown).into_response(),
        Format::Html => {
            let policy = format!("{POLICY}; frame-ancestors 'none'");
            (
                [(CONTENT_SECURITY_POLICY, policy)],
                Html(breakdown_page(&breakdown)),
            )
                .into_response()
        }
    })
}
