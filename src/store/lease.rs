//! Work that only one host may do at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Id, Store};

/// A release may wait a minute for the relay.
const PATIENCE: Duration = Duration::from_secs(100);
const ASK_FOR_TURN_EVERY: Duration = Duration::from_millis(20);
const ASK_FOR_POST_EVERY: Duration = Duration::from_secs(2);

/// Hosts of different releases must agree on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Duty {
    /// Sending digests and warnings on time. While any daemon runs, one of them has it.
    Schedule,
    Webhook,
    Training,
    Guarding(Id),
    Announcing,
    Labelling,
    Releasing,
    ChangingNotes,
    ChangingModels,
}

impl Duty {
    pub(super) fn number(self) -> i64 {
        let account = match self {
            Self::Guarding(account) => account.to_string(),
            _ => String::new(),
        };
        let id = Id::of(&["phishweir", self.into(), &account]);
        i64::from_be_bytes(std::array::from_fn(|at| id.0[at]))
    }
}

/// The right to a duty, until this is dropped. The default is never lost.
#[derive(Default)]
pub struct Lease {
    pub(super) lost: CancellationToken,
    pub(super) _release: Option<DropGuard>,
}

impl Lease {
    /// Runs `work`, and cuts it off if another host may have taken over.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.lost.run_until_cancelled(work).await
    }
}

impl dyn Store {
    /// Blocks until no other host has a duty that is soon done.
    pub fn wait_for_turn(&self, duty: Duty) -> anyhow::Result<Lease> {
        let start = Instant::now();
        loop {
            if let Some(lease) = self.try_lease(duty)? {
                return Ok(lease);
            }
            ensure!(
                start.elapsed() < PATIENCE,
                "another host is busy with the same work; try again"
            );
            std::thread::sleep(ASK_FOR_TURN_EVERY);
        }
    }

    pub async fn turn(self: &Arc<Self>, duty: Duty) -> anyhow::Result<Lease> {
        let store = self.clone();
        super::blocking(move || store.wait_for_turn(duty)).await
    }

    /// Stands by for a lasting duty, for however long another host has it or the store is away.
    pub async fn stand_by(self: &Arc<Self>, duty: Duty) -> Lease {
        loop {
            if let Ok(Some(lease)) = self.run(move |store| store.try_lease(duty)).await {
                return lease;
            }
            tokio::time::sleep(ASK_FOR_POST_EVERY).await;
        }
    }
}
