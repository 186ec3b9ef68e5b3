//! The blacklist and the allow list.

use std::num::NonZeroU16;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::routing::{delete, get};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::body::Sent;
use super::{Problem, Routes, State};
use crate::filter::desk::Actor;
use crate::filter::{Filter, Refusal, Target, refang};
use crate::store::{Entry, Id, List, Origin, Scope};

const ROWS: usize = 200;
/// A search through a large feed goes on in the next request, rather than hold up this one.
const MOST_PAGES_READ: usize = 25;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/lists/{list}", get(search).post(add))
        .route("/v1/lists/{list}/{id}", delete(remove))
}

#[derive(Serialize)]
struct Listed {
    id: Id,
    #[serde(flatten)]
    entry: Entry,
}

impl From<Entry> for Listed {
    fn from(entry: Entry) -> Self {
        Self {
            id: entry.id(),
            entry,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    #[serde(default)]
    text: String,
    origin: Option<Origin>,
    after: Option<Id>,
}

async fn search(
    site: State,
    Path(list): Path<List>,
    Query(search): Query<Search>,
) -> Result<Json<Value>, Problem> {
    let text = refang(search.text.trim()).to_lowercase();
    let is_wanted = |entry: &Entry| {
        let mut fields = [&entry.value, &entry.reason]
            .into_iter()
            .chain(&entry.message);
        search.origin.is_none_or(|origin| origin == entry.origin)
            && fields.any(|field| field.to_lowercase().contains(&text))
    };
    let (mut rows, mut next) = (Vec::new(), search.after);
    for _ in 0..MOST_PAGES_READ {
        let page = site.service.desk.memory.listing(list).page(next).await?;
        rows.extend(page.entries.into_iter().filter(is_wanted).map(Listed::from));
        next = page.next;
        if rows.len() > ROWS {
            rows.truncate(ROWS);
            next = rows.last().map(|row| row.id);
            break;
        } else if next.is_none() {
            break;
        }
    }
    Ok(Json(json!({ "rows": rows, "next": next })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addition {
    value: String,
    scope: Option<Scope>,
    #[serde(default)]
    reason: String,
    days: Option<NonZeroU16>,
    #[serde(default)]
    force: bool,
}

async fn add(
    site: State,
    Path(list): Path<List>,
    by: Extension<Actor>,
    Sent(sent): Sent<Addition>,
) -> Result<Json<Listed>, Problem> {
    let read = move |Filter { knowledge, .. }: &Filter| {
        let target = Target::parse(&sent.value, sent.scope, knowledge)?;
        target.check(list, sent.force, knowledge)?;
        let entry = Entry::new(target.scope, target.value, Origin::Person, &sent.reason);
        Ok(sent
            .days
            .into_iter()
            .map(u16::from)
            .fold(entry, Entry::lasting))
    };
    let entry = site.service.with_filter(read).await?.map_err(|refusal| {
        let status = match refusal {
            Refusal::Common => StatusCode::CONFLICT,
            _ => StatusCode::BAD_REQUEST,
        };
        Problem::new(status, refusal)
    })?;
    site.service
        .desk
        .list(list, vec![entry.clone()], &by)
        .await?;
    Ok(Json(entry.into()))
}

async fn remove(
    site: State,
    Path((list, id)): Path<(List, Id)>,
    by: Extension<Actor>,
) -> Result<Json<Listed>, Problem> {
    let removed = site.service.desk.unlist(list, &[id], &by).await?.pop();
    let missing = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            format!("the {list} has no such entry"),
        )
    };
    Ok(Json(removed.ok_or_else(missing)?.into()))
}
