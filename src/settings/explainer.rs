//! The language model that writes the explanations of flagged mail.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExplainerSettings {
    /// Without it, every explanation comes from a template.
    pub enabled: bool,
    /// A folder with Flan-T5-small. Unset: where `phishweir setup` puts it.
    pub base: Option<PathBuf>,
    /// How long a message waits for a sentence that has never been written.
    pub wait_ms: u16,
}

impl Default for ExplainerSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            base: None,
            wait_ms: 2000,
        }
    }
}
