//! Keeping up with the other hosts of a shared store.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Desk, Event};
use crate::store::{self, Away, List, blocking};

/// A detection is stored within one round, and another host has it within the next.
const EXCHANGE_EVERY: Duration = Duration::from_millis(400);

impl Desk {
    /// Each part has its own pace, so that a long write holds back no detection.
    pub(super) async fn keep_up(&self, stop: &CancellationToken) {
        let store = &self.memory.store;
        if !store.is_shared() {
            return;
        }
        let versions = &Arc::new(store::versions(&self.settings, store));
        let lists = move || async move {
            let exchanged = self.memory.exchange().await;
            self.announce_news();
            exchanged
        };
        let mail_and_models = move || async move {
            self.kept().await?;
            self.labels().await?;
            let versions = versions.clone();
            blocking(move || versions.fetch()).await
        };
        let queue = move || store.run(|store| store.write_queued());
        let all = async { tokio::join!(repeat(lists), repeat(mail_and_models), repeat(queue)) };
        stop.run_until_cancelled(all).await;
    }

    /// Tells the inbox guard what people and feeds have condemned, on whichever host.
    pub(super) fn announce_news(&self) {
        let listed = self.memory.listing(List::Black).take_news();
        self.memory.listing(List::Allow).take_news();
        let listed = (!listed.is_empty()).then(|| Event::Blacklisted(listed.into()));
        let confirmed = self.memory.rulings.take_news().into_iter();
        for event in listed
            .into_iter()
            .chain(confirmed.map(Event::CampaignConfirmed))
        {
            // It fails only if nobody listens.
            _ = self.events.send(event);
        }
    }
}

/// Never ends. A lasting failure is logged once.
async fn repeat<F: Future<Output = anyhow::Result<()>>>(step: impl Fn() -> F) {
    let mut last = None;
    loop {
        let failure = step().await.err().filter(|error| !error.is::<Away>());
        let failure = failure.map(|error| format!("{error:#}"));
        if let Some(error) = failure.as_ref().filter(|_| failure != last) {
            tracing::warn!(error, "cannot keep up with the other hosts");
        }
        last = failure;
        tokio::time::sleep(EXCHANGE_EVERY).await;
    }
}
