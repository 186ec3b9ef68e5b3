//! The files in `page/`, which hold no data and need no login.

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::Routes;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/page/", $name), $kind, include_str!(concat!("page/", $name))),)+)+]
    };
}

/// Each with its path and its type.
const FILES: &[(&str, &str, &str)] = files! {
    "text/css": "base.css", "views.css";
    "image/svg+xml": "icon.svg";
    "text/javascript": "main.js", "api.js", "dom.js", "words.js", "overview.js", "mail.js",
        "actions.js", "message.js", "evidence.js", "lists.js", "check.js", "audit.js", "models.js";
};

pub fn routes() -> Routes {
    let others = [
        (
            "/",
            "text/html; charset=utf-8",
            include_str!("page/index.html"),
        ),
        (
            "/v1/openapi.json",
            "application/json",
            include_str!("openapi.json"),
        ),
    ];
    let files = FILES.iter().copied().chain(others);
    files.fold(Routes::new(), |routes, (path, kind, text)| {
        routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
