//! When digests and warnings go out. A restart neither repeats nor postpones them, and one host
//! sends them for all.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Courier;
use crate::filter::desk::{Desk, days};
use crate::settings::Settings;
use crate::store::{Duty, Memo};

/// Also how soon a failure is tried again.
const LOOK_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Done {
    digests: Timestamp,
    /// The recipients whose digest the relay did not take.
    owed: Vec<String>,
    warning: Timestamp,
}

pub struct Schedule {
    desk: Arc<Desk>,
    courier: Courier,
    done: Done,
}

impl Schedule {
    pub fn check_settings(settings: &Settings) -> anyhow::Result<()> {
        ensure!(
            settings.digest.every_hours == 0 || settings.http.public_url.is_some(),
            "`digest.every_hours` needs `http.public_url`, for the links in digests"
        );
        Courier::new(settings).check_settings()
    }

    pub fn new(desk: Arc<Desk>) -> anyhow::Result<Self> {
        let settings = &desk.settings;
        Self::check_settings(settings)?;
        Ok(Self {
            courier: Courier::new(settings),
            done: Done::default(),
            desk,
        })
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let store = self.desk.memory.store.clone();
        while let Some(lease) = stop
            .run_until_cancelled(store.stand_by(Duty::Schedule))
            .await
        {
            let pause = || stop.run_until_cancelled(lease.during(tokio::time::sleep(LOOK_EVERY)));
            loop {
                if let Err(error) = self.round().await {
                    let error = format!("{error:#}");
                    tracing::warn!(error, "cannot send digests or warnings; will try again");
                }
                if pause().await.flatten().is_none() {
                    break;
                }
            }
        }
    }

    async fn round(&mut self) -> anyhow::Result<()> {
        let store = self.desk.memory.store.clone();
        let stored: Done = store.load(Memo::Notices).await?.unwrap_or_default();
        // Ours is the later one only if it could not be saved.
        if (stored.digests, stored.warning) >= (self.done.digests, self.done.warning) {
            self.done = stored.clone();
        }
        let sent = self.digests().await.and(self.warning().await);
        if self.done != stored {
            store.save(Memo::Notices, &self.done).await?;
        }
        sent
    }

    async fn digests(&mut self) -> anyhow::Result<()> {
        let (now, hours) = (Timestamp::now(), self.desk.settings.digest.every_hours);
        let is_time = self.done.digests + SignedDuration::from_hours(hours.into()) <= now;
        if hours > 0 && (is_time || !self.done.owed.is_empty()) {
            let is_due = |to: &str| is_time || self.done.owed.iter().any(|owed| owed == to);
            let digested = self.courier.send_digests(&self.desk, is_due).await?;
            self.done.owed = digested.failed.into_keys().collect();
            if is_time {
                self.done.digests = now;
            }
        }
        Ok(())
    }

    async fn warning(&mut self) -> anyhow::Result<()> {
        let now = Timestamp::now();
        if self.done.warning + days(1) <= now && self.courier.warn_of_expiry(&self.desk).await? {
            self.done.warning = now;
        }
        Ok(())
    }
}
