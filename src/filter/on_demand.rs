//! The models for text messages and web pages. Mail needs neither, so each loads on first use.

use std::sync::OnceLock;

use anyhow::anyhow;

use super::Scale;
use crate::mail::Link;
use crate::models::page::{PAGE_FUSION_FILE, PageModel};
use crate::models::{Fusion, ModelFile, SMS_FUSION_FILE, SmsModel};
use crate::settings::{ModelSettings, Sensitivity, Settings};
use crate::signals::Finding;

/// Asks the blacklist about one link.
pub type RecallLink<'a> = &'a dyn Fn(&Link) -> anyhow::Result<Vec<Finding>>;

type Slot<Model> = OnceLock<anyhow::Result<(Model, Scale)>>;

pub struct OnDemand {
    settings: ModelSettings,
    sensitivity: Sensitivity,
    sms: Slot<SmsModel>,
    page: Slot<PageModel>,
}

impl OnDemand {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.models.clone(),
            sensitivity: settings.sensitivity,
            sms: Slot::new(),
            page: Slot::new(),
        }
    }

    pub fn sms(&self) -> anyhow::Result<&(SmsModel, Scale)> {
        self.get(&self.sms, SmsModel::load, &SMS_FUSION_FILE)
    }

    pub fn page(&self) -> anyhow::Result<&(PageModel, Scale)> {
        self.get(&self.page, PageModel::load, &PAGE_FUSION_FILE)
    }

    fn get<'a, Model>(
        &self,
        slot: &'a Slot<Model>,
        load: fn(&ModelSettings) -> anyhow::Result<Model>,
        weights: &ModelFile,
    ) -> anyhow::Result<&'a (Model, Scale)> {
        let loaded = slot.get_or_init(|| {
            let fusion = Fusion::load_file(weights, &self.settings)?;
            Ok((load(&self.settings)?, Scale::new(fusion, self.sensitivity)))
        });
        loaded.as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}

/// What the blacklist says of `links`, each kind once.
pub fn recall_all<'a>(
    links: impl IntoIterator<Item = &'a Link>,
    recall: RecallLink,
) -> anyhow::Result<Vec<Finding>> {
    let mut findings: Vec<Finding> = Vec::new();
    for link in links {
        for new in recall(link)? {
            if findings.iter().all(|old| old.kind != new.kind) {
                findings.push(new);
            }
        }
    }
    Ok(findings)
}
