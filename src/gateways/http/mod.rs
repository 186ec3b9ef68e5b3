//! The HTTP API, for programs on the same machine.

mod api;
mod guard;
mod held;
mod problem;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;

use super::Listener;
use crate::filter::Service;
use crate::settings::HttpSettings;

/// With the milter's, this stays under the usual limit of 1,024 open files.
const MOST_CONNECTIONS: u16 = 64;
const PATIENCE_FOR_HEADERS: Duration = Duration::from_secs(10);

pub async fn listen(settings: &HttpSettings) -> anyhow::Result<Listener> {
    let listener = Listener::tcp(settings.listen.0).await;
    listener.with_context(|| format!("cannot listen on {} (`http.listen`)", settings.listen))
}

/// After `stop`, returns when the requests that were under way have been answered.
pub async fn serve(service: Arc<Service>, listener: Listener, stop: CancellationToken) {
    let held = held::router(service.desk.clone());
    let router = api::router(service).layer(axum::middleware::from_fn(guard::local_only));
    let router = router.merge(held);
    // Not `axum::serve`, which bounds neither the connections nor how long they may stay silent.
    let converse = |stream| {
        let (router, stop) = (TowerToHyperService::new(router.clone()), stop.clone());
        async move {
            let connection = hyper::server::conn::http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE_FOR_HEADERS)
                .serve_connection(TokioIo::new(stream), router);
            let mut connection = std::pin::pin!(connection);
            let ended = match stop.run_until_cancelled(connection.as_mut()).await {
                Some(ended) => ended,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = ended {
                tracing::debug!(%error, "closed an HTTP connection");
            }
        }
    };
    listener.serve(MOST_CONNECTIONS, &stop, converse).await;
}
