//! What the signals know before any message comes: the tables, and whom to protect.

use std::path::Path;

use anyhow::Context;

use super::brands::Brands;
use super::cues::Cues;
use super::services::Services;
use super::spelling::{outline, words};
use crate::mail::Domain;
use crate::settings::Settings;

pub struct Knowledge {
    pub brands: Brands,
    pub services: Services,
    pub(super) cues: Cues,
    /// Each name as written, and the outlines of its words.
    pub(super) protected_names: Vec<(String, Vec<String>)>,
    pub(super) protected_domains: Vec<Domain>,
}

impl Knowledge {
    pub fn protected_domains(&self) -> &[Domain] {
        &self.protected_domains
    }

    /// Whether a lower-case word belongs in a department's name rather than a person's.
    pub fn is_office_word(&self, word: &str) -> bool {
        self.cues.office(word).is_some()
    }

    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let (mut brands, mut services) = (Brands::default(), Services::default());
        brands.extend(include_str!("../../conf/brands.toml"))?;
        services.extend(include_str!("../../conf/services.toml"))?;
        add_table(
            "tables.brands",
            settings.tables.brands.as_deref(),
            |table| brands.extend(table),
        )?;
        add_table(
            "tables.services",
            settings.tables.services.as_deref(),
            |table| services.extend(table),
        )?;
        let protect = &settings.protect;
        let outlined = |name: &String| {
            (
                name.clone(),
                words(name).iter().map(|word| outline(word)).collect(),
            )
        };
        let domain = |name: &String| {
            Domain::parse(name.trim().trim_start_matches(['@', '*', '.']))
                .with_context(|| format!("protect.domains: expected a domain name, found {name:?}"))
        };
        Ok(Self {
            brands,
            services,
            cues: Cues::load()?,
            protected_names: protect.names.iter().map(outlined).collect(),
            protected_domains: protect
                .domains
                .iter()
                .map(domain)
                .collect::<Result<_, _>>()?,
        })
    }
}

fn add_table(
    key: &str,
    file: Option<&Path>,
    add: impl FnOnce(&str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let Some(file) = file else { return Ok(()) };
    let table = std::fs::read_to_string(file).map_err(anyhow::Error::from);
    table
        .and_then(|table| add(&table))
        .with_context(|| format!("{key}: cannot read {}", file.display()))
}
