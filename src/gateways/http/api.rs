//! `/v1/scan`, `/v1/url` and `/healthz`. None of them changes any state.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::problem::Problem;
use crate::filter::{Envelope, Judgement, Purpose, RawMessage, Service};
use crate::mail::{Address, Link};

const PATIENCE_FOR_BODY: Duration = Duration::from_secs(60);
const MAX_URL_REQUEST_BYTES: usize = 64 * 1024;

pub fn router(service: Arc<Service>) -> Router {
    let unknown = async || {
        let text = "use POST /v1/scan, POST /v1/url or GET /healthz";
        Problem::new(StatusCode::NOT_FOUND, text)
    };
    let wrong_method = async || {
        let text = "wrong method: the Allow header has the right one";
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, text)
    };
    Router::new()
        .route("/v1/scan", post(scan))
        .route("/v1/url", post(url))
        .route("/healthz", get(health))
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .with_state(service)
}

async fn health() -> Json<Value> {
    Json(json!({ "status": "ok", "version": env!("CARGO_PKG_VERSION") }))
}

/// As much of the envelope as the caller knows.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScanQuery {
    client: Option<IpAddr>,
    helo: Option<String>,
    from: Option<String>,
    /// Separated by commas.
    to: Option<String>,
}

impl ScanQuery {
    fn envelope(self) -> Result<Envelope, Problem> {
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
    State(service): State<Arc<Service>>,
    query: Result<Query<ScanQuery>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Judgement>, Problem> {
    const HOW: &str = "send the message itself as the body, as with curl --data-binary @mail.eml";
    let query = query.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    let envelope = query.0.envelope()?;
    let content_type = headers
        .get(CONTENT_TYPE)
        .map_or(&[][..], |it| it.as_bytes());
    let wrappers = [&b"multipart/form-data"[..], b"application/json"];
    if wrappers.iter().any(|it| content_type.starts_with(it)) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, HOW));
    }

    let (mut chunks, deadline) = (body.into_data_stream(), Instant::now() + PATIENCE_FOR_BODY);
    let mut raw = RawMessage::default();
    while let Some(chunk) = next_chunk(&mut chunks, deadline).await? {
        service.receive(&mut raw, &chunk).await;
    }
    if raw.is_whole() && raw.bytes().is_empty() {
        return Err(Problem::bad_request(format!("the body is empty: {HOW}")));
    }
    let checked = service.check(raw, &envelope, Purpose::Inquiry).await;
    Ok(Json(checked.judgement))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UrlRequest {
    url: String,
}

async fn url(State(service): State<Arc<Service>>, body: Body) -> Result<Json<Judgement>, Problem> {
    let (mut chunks, deadline) = (body.into_data_stream(), Instant::now() + PATIENCE_FOR_BODY);
    let mut json = Vec::new();
    while let Some(chunk) = next_chunk(&mut chunks, deadline).await? {
        json.extend(chunk);
        if json.len() > MAX_URL_REQUEST_BYTES {
            let text = format!("the body is over {MAX_URL_REQUEST_BYTES} bytes");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, text));
        }
    }
    let request: UrlRequest = serde_json::from_slice(&json)
        .map_err(|error| Problem::bad_request(format!(r#"expected {{"url": "…"}}: {error}"#)))?;
    let link = Link::parse(&request.url)
        .ok_or_else(|| Problem::bad_request("`url` is not a web address"))?;
    Ok(Json(service.check_url(link).await))
}

async fn next_chunk(
    chunks: &mut (impl Stream<Item = Result<Bytes, axum::Error>> + Unpin),
    deadline: Instant,
) -> Result<Option<Bytes>, Problem> {
    let late = |_| {
        let text = format!("the body did not arrive within {PATIENCE_FOR_BODY:?}");
        Problem::new(StatusCode::REQUEST_TIMEOUT, text)
    };
    let chunk = timeout_at(deadline, chunks.next()).await.map_err(late)?;
    chunk.transpose().map_err(Problem::bad_request)
}
