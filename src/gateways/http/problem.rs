//! Errors, as `{"error": "…"}`.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};

use super::guard::text;
use crate::filter::desk::DeskError;

const MAX_REJECTION_BYTES: usize = 1 << 20;

pub struct Problem(StatusCode, String);

impl Problem {
    pub fn new(status: StatusCode, text: impl ToString) -> Self {
        Self(status, text.to_string())
    }

    pub fn bad_request(text: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn not_mail() -> Self {
        Self::bad_request("it is not a mail message; save it as an .eml file")
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let error = format!("{error:#}");
        tracing::warn!(error, "an HTTP request failed");
        Self(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<DeskError> for Problem {
    fn from(error: DeskError) -> Self {
        let status = match error {
            DeskError::Failed(error) => return error.into(),
            DeskError::Unknown(_) | DeskError::NoCopy(_) => StatusCode::NOT_FOUND,
            DeskError::NeedsAnalyst => StatusCode::FORBIDDEN,
            DeskError::Refused(_) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let how = (self.0 == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.0, how, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

/// axum refuses a wrong path or query in plain text.
pub async fn rejections_as_json(response: Response) -> Response {
    let (status, kind) = (response.status(), text(response.headers(), CONTENT_TYPE));
    if !(status.is_client_error() && kind.is_some_and(|it| it.starts_with("text/plain"))) {
        return response;
    }
    let body = axum::body::to_bytes(response.into_body(), MAX_REJECTION_BYTES).await;
    Problem::new(status, String::from_utf8_lossy(&body.unwrap_or_default())).into_response()
}
