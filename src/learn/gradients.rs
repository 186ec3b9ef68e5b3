//! Gradients for explanations, from the served models' own files.

use std::cell::OnceCell;

use anyhow::Context;
use url::Url;

use super::transformer::TextSlopes;
use super::url::LinkSlopes;
use crate::explain::{Gradients, Slope};
use crate::models::URL_MODEL;
use crate::settings::ModelSettings;

/// Each network is read when it is first needed.
pub struct Networks {
    files: ModelSettings,
    text: OnceCell<TextSlopes>,
    links: OnceCell<LinkSlopes>,
}

impl Networks {
    pub fn new(files: &ModelSettings) -> Self {
        Self {
            files: files.clone(),
            text: OnceCell::new(),
            links: OnceCell::new(),
        }
    }
}

impl Gradients for Networks {
    fn of_passage(&self, passage: &str, scales: &[f32]) -> anyhow::Result<Vec<Slope>> {
        let network = loaded(&self.text, || TextSlopes::load(&self.files));
        network
            .context("cannot read the transformer's weights")?
            .at(passage, scales)
    }

    fn of_link(&self, link: &Url) -> anyhow::Result<Slope> {
        let network = loaded(&self.links, || {
            LinkSlopes::new(&URL_MODEL.read(&self.files)?)
        });
        network
            .context("cannot read the URL model's weights")?
            .at(link)
    }
}

fn loaded<T>(cell: &OnceCell<T>, load: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<&T> {
    match cell.get() {
        Some(network) => Ok(network),
        None => load().map(|network| cell.get_or_init(|| network)),
    }
}
