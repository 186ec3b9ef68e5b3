//! Hosts that many unrelated people share, from `conf/services.toml`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::mail::{Domain, Link};

/// Listed from the most telling to the least: a host that is several of these is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    #[serde(rename = "ipfs_gateways")]
    Ipfs,
    #[serde(rename = "form_builders")]
    FormBuilder,
    #[serde(rename = "shorteners")]
    Shortener,
    FreeHosting,
    FileSharing,
    Chat,
    #[serde(rename = "click_trackers")]
    ClickTracker,
    /// A site that genuine mail links to all the time.
    #[serde(rename = "common_links")]
    Common,
    FreeMail,
    #[serde(rename = "abused_endings")]
    AbusedEnding,
}

#[derive(Default)]
pub struct Services {
    /// For each host: a path prefix, often empty, and the service there.
    by_host: FxHashMap<String, Vec<(String, Service)>>,
}

impl Services {
    pub(super) fn extend(&mut self, table: &str) -> anyhow::Result<()> {
        for (service, entries) in toml::from_str::<BTreeMap<Service, Vec<String>>>(table)? {
            for entry in entries {
                let (host, path) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
                let host = Domain::parse(host);
                let host = host.ok_or_else(|| anyhow::anyhow!("{entry:?} is not a host name"))?;
                self.by_host
                    .entry(host.to_string())
                    .or_default()
                    .push((path.to_owned(), service));
            }
        }
        Ok(())
    }

    fn entries<'a>(&'a self, domain: &'a Domain) -> impl Iterator<Item = &'a (String, Service)> {
        domain
            .ancestors()
            .filter_map(|name| self.by_host.get(name))
            .flatten()
    }

    pub fn is(&self, domain: &Domain, service: Service) -> bool {
        self.entries(domain)
            .any(|(prefix, found)| *found == service && prefix.is_empty())
            || service == Service::FreeHosting && domain.is_rented()
    }

    /// The service that a link opens, if any. The most exact entry decides.
    pub fn of_link(&self, link: &Link) -> Option<Service> {
        let path = link.url.path();
        if path.starts_with("/ipfs/") || path.starts_with("/ipns/") {
            return Some(Service::Ipfs);
        }
        let domain = link.domain.as_ref()?;
        let listed = domain.ancestors().find_map(|name| {
            let entries = self.by_host.get(name)?.iter();
            let opened = entries.filter(|(prefix, service)| {
                *service < Service::FreeMail && path.starts_with(prefix)
            });
            let exact = opened.min_by_key(|(prefix, service)| (Reverse(prefix.len()), *service));
            exact.map(|(_, service)| *service)
        });
        listed.or_else(|| domain.is_rented().then_some(Service::FreeHosting))
    }

    /// Whether anyone may have pages, links or mailboxes at this domain, so that its name says
    /// nothing about them.
    pub fn is_shared(&self, domain: &Domain) -> bool {
        self.entries(domain)
            .any(|(_, service)| *service != Service::AbusedEnding)
            || domain.is_rented()
    }
}
