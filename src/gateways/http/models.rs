//! The versions of the models. The daemon notices a change of the active one by itself.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Json};
use serde::Serialize;

use super::{Problem, Routes, State};
use crate::filter::desk::Actor;
use crate::models::{Version, Versions};
use crate::store::{self, blocking};

type By = Extension<Actor>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/models", get(list))
        .route("/v1/models/{version}/promote", post(promote))
        .route("/v1/models/rollback", post(rollback))
}

#[derive(Serialize)]
struct Models {
    /// The version that judges mail now, which follows the active one within moments.
    loaded: u32,
    versions: Vec<Version>,
}

async fn list(site: State) -> Result<Json<Models>, Problem> {
    let loaded = site.service.loaded();
    let versions = Versions::of(&loaded.settings);
    Ok(Json(Models {
        versions: blocking(move || versions.list()).await?,
        loaded: loaded.version,
    }))
}

async fn promote(site: State, Path(version): Path<u32>, by: By) -> Result<Json<Models>, Problem> {
    change(site, move |versions| versions.promote(version, &by.name)).await
}

async fn rollback(site: State, by: By) -> Result<Json<Models>, Problem> {
    change(site, move |versions| versions.rollback(&by.name).map(drop)).await
}

async fn change(
    site: State,
    work: impl FnOnce(Versions) -> anyhow::Result<()> + Send + 'static,
) -> Result<Json<Models>, Problem> {
    let versions = store::versions(
        &site.service.loaded().settings,
        &site.service.desk.memory.store,
    );
    let changed = blocking(move || work(versions)).await;
    changed.map_err(|error| Problem::new(StatusCode::CONFLICT, format!("{error:#}")))?;
    list(site).await
}
