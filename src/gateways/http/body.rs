//! Reading what a request sends, within limits of time and size.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::guard::text;
use super::{Problem, Site};
use crate::filter::RawMessage;

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: usize = 64 * 1024;

struct Chunks(BodyDataStream, Instant);

impl Chunks {
    fn of(request: Request) -> Self {
        Self(
            request.into_body().into_data_stream(),
            Instant::now() + PATIENCE,
        )
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Problem> {
        let late = |_| {
            let text = format!("the body did not arrive within {PATIENCE:?}");
            Problem::new(StatusCode::REQUEST_TIMEOUT, text)
        };
        let chunk = timeout_at(self.1, self.0.next()).await.map_err(late)?;
        chunk.transpose().map_err(Problem::bad_request)
    }
}

/// A body of JSON, whatever its declared type. An empty one is `{}`.
pub struct Sent<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Sent<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (mut chunks, mut json) = (Chunks::of(request), Vec::new());
        while let Some(chunk) = chunks.next().await? {
            json.extend(chunk);
            if json.len() > MAX_JSON_BYTES {
                let text = format!("the body is over {MAX_JSON_BYTES} bytes");
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, text));
            }
        }
        let wrong = |error| Problem::bad_request(format!("expected a JSON object: {error}"));
        let json = if json.is_empty() { b"{}" } else { &json[..] };
        serde_json::from_slice(json).map(Self).map_err(wrong)
    }
}

/// A body that is a message.
pub struct Mail(pub RawMessage);

impl FromRequest<Arc<Site>> for Mail {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self, Problem> {
        let how = "send the message itself as the body, as with curl --data-binary @mail.eml";
        file(request, site, how).await.map(Self)
    }
}

/// A body that is a saved web page.
pub struct Html(pub RawMessage);

impl FromRequest<Arc<Site>> for Html {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self, Problem> {
        let how = "send the page itself as the body, as with curl --data-binary @page.html";
        file(request, site, how).await.map(Self)
    }
}

async fn file(request: Request, site: &Site, how: &str) -> Result<RawMessage, Problem> {
    let declared = text(request.headers(), CONTENT_TYPE).unwrap_or_default();
    let wrappers = ["multipart/form-data", "application/json"];
    if wrappers.iter().any(|it| declared.starts_with(it)) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, how));
    }
    let (mut chunks, mut raw) = (Chunks::of(request), RawMessage::default());
    while let Some(chunk) = chunks.next().await? {
        site.service.receive(&mut raw, &chunk).await;
    }
    if raw.is_whole() && raw.bytes().is_empty() {
        return Err(Problem::bad_request(format!("the body is empty: {how}")));
    }
    Ok(raw)
}
