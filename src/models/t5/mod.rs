//! Flan-T5 with a low-rank adapter, over the few words that the explainer reads and writes.

mod adapter;
mod base;
pub mod math;
mod network;
mod writing;

use std::path::PathBuf;

pub use adapter::{Adapter, Vocabulary};
pub use base::{Base, Precision};
pub use network::*;

use crate::settings::Settings;

pub const BASE_NAME: &str = "google/flan-t5-small";
pub const BASE_WEIGHTS: &str = "model.safetensors";

pub fn base_folder(settings: &Settings) -> PathBuf {
    let downloaded = || settings.cache_dir().join("hub").join(BASE_NAME);
    settings.explainer.base.clone().unwrap_or_else(downloaded)
}
