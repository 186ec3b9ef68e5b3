//! The desk at which people review mail: the log, the quarantine, feedback and the audit trail.

mod audit;
mod feedback;
mod kept;
mod labels;
mod log;
mod passes;
mod quarantine;
mod query;
mod record;
mod rows;
mod summary;
mod upkeep;

use std::sync::Arc;

use tokio::sync::{Mutex, OnceCell, Semaphore, broadcast};

use super::{CheckId, Memory};
use crate::settings::Settings;
use crate::signals::Knowledge;
use crate::store::{Entry, Health, Id, Journal, Vault, blocking};
use kept::Kept;
use labels::Labels;
use log::Log;

pub use audit::{Actor, AuditEntry, Deed, Trust};
pub use kept::{Release, Report};
pub use labels::{Feedback, Label, Labelled};
pub use passes::Passes;
pub use quarantine::Relay;
pub use query::{Cursor, Found, Query, View};
pub use record::{Entrance, ImapPlace, LoggedFinding, Record, Taken};
pub use rows::{Backlog, Row};
pub use summary::{Counts, Step, Summary};
pub use upkeep::days;

const EVENTS_BUFFERED: usize = 64;
/// Copies of tagged mail that may wait for the disk; further ones are not kept.
const MAX_COPYING: u32 = 256;

/// A reason to look again at mail that was delivered.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// An analyst has labelled one of this campaign's messages phishing.
    CampaignConfirmed(Id),
    /// A person or a feed has put these on the blacklist.
    Blacklisted(Arc<[Entry]>),
}

#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error("no message has the id {0}")]
    Unknown(CheckId),
    #[error("there is no copy of message {0}")]
    NoCopy(CheckId),
    #[error("message {0} was not held")]
    NotHeld(CheckId),
    #[error("{0} is not among its recipients")]
    NoRecipient(String),
    #[error("it has already been released to {0}")]
    Released(String),
    #[error("only an analyst can do that")]
    NeedsAnalyst,
    #[error("it stays in quarantine for {0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

pub struct Desk {
    pub memory: Arc<Memory>,
    pub passes: Passes,
    pub settings: Arc<Settings>,
    relay: Arc<dyn Relay>,
    log: Arc<Log>,
    trail: Arc<Journal>,
    kept: OnceCell<Arc<Kept>>,
    labels: OnceCell<Labels>,
    knowledge: OnceCell<Arc<Knowledge>>,
    events: broadcast::Sender<Event>,
    copying: Arc<Semaphore>,
    releasing: Mutex<()>,
    labelling: Mutex<()>,
}

impl Desk {
    /// Reads and creates nothing until it is needed.
    pub fn new(settings: &Settings, memory: Arc<Memory>, relay: Arc<dyn Relay>) -> Arc<Self> {
        Arc::new(Self {
            memory,
            passes: Passes::default(),
            settings: Arc::new(settings.clone()),
            relay,
            log: Arc::new(Log::new(settings.state_dir.join("log"))),
            trail: Arc::new(Journal::new(settings.state_dir.join("audit"))),
            kept: OnceCell::new(),
            labels: OnceCell::new(),
            knowledge: OnceCell::new(),
            events: broadcast::Sender::new(EVENTS_BUFFERED),
            copying: Arc::new(Semaphore::new(MAX_COPYING as usize)),
            releasing: Mutex::default(),
            labelling: Mutex::default(),
        })
    }

    /// Whether the store can be reached, and how many writes wait for it. It costs no I/O.
    pub fn store_health(&self) -> Health {
        let mut health = self.memory.store.health();
        health.queued += self.log.queued();
        health
    }

    /// A receiver that lags has missed some, and should look again at everything.
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    fn announce(&self, event: Event) {
        // It fails only if nobody listens.
        _ = self.events.send(event);
    }

    async fn kept(&self) -> anyhow::Result<&Arc<Kept>> {
        let vault = || Vault::new(self.settings.state_dir.join("quarantine"));
        let load = |vault| blocking(move || Kept::load(vault).map(Arc::new));
        self.kept.get_or_try_init(|| load(vault())).await
    }

    async fn labels(&self) -> anyhow::Result<&Labels> {
        let vault = || Vault::new(self.settings.state_dir.join("feedback"));
        let load = |vault| blocking(move || Labels::load(vault));
        self.labels.get_or_try_init(|| load(vault())).await
    }

    fn budget(&self) -> u64 {
        u64::from(self.settings.quarantine.max_megabytes.get()) << 20
    }
}
