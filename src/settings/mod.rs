//! Typed configuration, validated once. `conf/phishweir.toml` documents every key.

mod detection;
mod models;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use detection::*;
pub use models::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub state_dir: PathBuf,
    pub sensitivity: Sensitivity,
    pub protect: Protect,
    pub tables: Tables,
    pub models: ModelSettings,
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self, config::ConfigError> {
        let mut builder = config::Config::builder();
        if let Some(file) = file {
            builder = builder.add_source(config::File::from(file));
        }
        builder.build()?.try_deserialize()
    }
}
