//! Where models and their runtime come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// A folder of trained models; each file in it replaces the built-in one of the same name.
    pub dir: Option<PathBuf>,
}
