//! All that the daemon replaces when settings, tables or models change.

use std::sync::Arc;

use super::{Filter, Policy};
use crate::models::{BASE_VERSION, Versions};
use crate::settings::Settings;

/// A message is judged from start to end by one of these.
pub struct Loaded {
    pub settings: Settings,
    pub filter: Filter,
    pub policy: Arc<Policy>,
    pub version: u32,
    /// Names the models, for the log.
    pub models: Arc<str>,
}

impl Loaded {
    pub fn new(settings: &Settings, version: u32) -> anyhow::Result<Self> {
        let filter = Filter::of_version(settings, version)?;
        if let Some(writer) = &filter.writer {
            writer.keep_sentences();
        }
        Ok(Self {
            settings: settings.clone(),
            filter,
            policy: Policy::new(settings)?.into(),
            version,
            models: Versions::of(settings).name(version)?.into(),
        })
    }
}

impl Filter {
    pub fn of_version(settings: &Settings, version: u32) -> anyhow::Result<Self> {
        Self::load(&Settings {
            models: Versions::of(settings).models(version)?,
            ..settings.clone()
        })
    }
}

/// The active version. If that cannot be read, the base, so that mail is still judged.
pub fn usable_version(settings: &Settings, warn: impl FnOnce(anyhow::Error)) -> u32 {
    let versions = Versions::of(settings);
    let sound = versions
        .active()
        .and_then(|id| versions.models(id).map(|_| id));
    sound.unwrap_or_else(|error| {
        warn(error);
        BASE_VERSION
    })
}
