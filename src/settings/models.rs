//! Where models and their runtime come from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::load::users_folder;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// A folder of trained models; each file in it replaces the built-in one of the same name.
    pub dir: Option<PathBuf>,
    /// A file from `train challenger`, which then says whether a text reads like phishing.
    pub challenger: Option<PathBuf>,
    /// One from `train challenger --urls`, which then scores links.
    pub url_challenger: Option<PathBuf>,
    /// The files of a learnt version, which replace both.
    #[serde(skip)]
    pub learnt: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeSettings {
    /// The ONNX Runtime library. When set, no other is looked for.
    pub path: Option<PathBuf>,
}

impl Settings {
    /// Where downloads are kept: `cache_dir`, or else the user's cache folder.
    pub fn cache_dir(&self) -> PathBuf {
        self.cache_dir.clone().unwrap_or_else(|| {
            let caches = users_folder("XDG_CACHE_HOME", ".cache").unwrap_or("/var/cache".into());
            caches.join("phishweir")
        })
    }
}
