//! The page model: boosted trees over what a saved page and its address show.

mod address;
mod content;
mod script;

use anyhow::Context;
use serde::{Deserialize, Serialize};

pub use address::address_features;

use super::tabular::{Row, Saved, Tabular};
use super::{ModelFile, model_file};
use crate::mail::WebPage;
use crate::settings::ModelSettings;

pub const PAGE_FILE: ModelFile = model_file!("page.json");
pub const PAGE_FUSION_FILE: ModelFile = model_file!("page-fusion.toml");

/// Named as the columns of Hannousse and Yahiouche are, where they have one.
pub type Features = Vec<(&'static str, f32)>;

/// The same names in the same order for every page.
pub fn page_features(page: &WebPage) -> Features {
    let mut features = address_features(&page.address().url);
    features.extend(content::features(page));
    features.extend(script::features(&page.markup.script));
    features
}

pub fn feature_names() -> Vec<&'static str> {
    let blank = WebPage::read(b"<html>", "http://localhost/").expect("it is a page");
    page_features(&blank).iter().map(|it| it.0).collect()
}

#[derive(Serialize, Deserialize)]
pub struct PageModel {
    /// The features that it was trained on.
    pub columns: Vec<String>,
    pub trees: Tabular,
}

impl PageModel {
    pub fn load(settings: &ModelSettings) -> anyhow::Result<Self> {
        Self::from_bytes(&PAGE_FILE.read(settings)?).context(PAGE_FILE.name)
    }

    pub fn log_odds(&self, page: &WebPage) -> f32 {
        let features = page_features(page);
        let value = |column: &String| features.iter().find(|it| it.0 == column).map(|it| it.1);
        let values: Vec<f32> = self.columns.iter().filter_map(value).collect();
        self.trees.log_odds(&Row::dense(&values))
    }
}

impl Saved for PageModel {
    const KIND: &str = "page model";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        let known = feature_names();
        self.trees.is_sound() && self.columns.iter().all(|it| known.contains(&it.as_str()))
    }
}

/// Zero where there is no whole.
fn ratio(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}
