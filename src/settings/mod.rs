//! Typed configuration, validated once. `conf/phishweir.toml` documents every key.

mod actions;
mod daemon;
mod desk;
mod detection;
mod explainer;
mod imap;
mod load;
mod models;
mod senders;
mod smtp;
mod store;
mod transformer;
mod values;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use actions::*;
pub use daemon::*;
pub use desk::*;
pub use detection::*;
pub use explainer::*;
pub use imap::*;
pub use load::SettingsError;
pub use models::*;
pub use senders::*;
pub use smtp::*;
pub use store::*;
pub use transformer::*;
pub use values::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Empty in `Settings::default()`; [`Settings::load`] fills in the running user's.
    pub state_dir: PathBuf,
    /// Read it with [`Settings::cache_dir()`], which knows the default.
    pub cache_dir: Option<PathBuf>,
    pub sensitivity: Sensitivity,
    /// Clients whose mail is outbound.
    pub internal_networks: Networks,
    /// Relays that bring mail in from outside.
    pub trusted_networks: Networks,
    pub store: StoreSettings,
    pub milter: MilterSettings,
    pub http: HttpSettings,
    pub imap: ImapSettings,
    pub actions: Actions,
    pub drills: Drills,
    pub limits: Limits,
    pub log: LogSettings,
    pub quarantine: QuarantineSettings,
    pub smtp: SmtpSettings,
    pub digest: DigestSettings,
    pub feedback: FeedbackSettings,
    pub webhook: WebhookSettings,
    pub auth: AuthSettings,
    pub blacklist: BlacklistSettings,
    pub history: HistorySettings,
    pub protect: Protect,
    pub tables: Tables,
    pub models: ModelSettings,
    pub runtime: RuntimeSettings,
    pub transformer: TransformerSettings,
    pub explainer: ExplainerSettings,
}
