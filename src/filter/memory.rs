//! What earlier mail and people have told the filter: the lists and the sender history.
//!
//! A message is recalled in three steps, so that `scan` can ask a daemon and get its very answer:
//! the message gives a [`Probe`] of hashes, the memory gives [`Hits`], and those give findings.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::campaign::{self, Ruling, Rulings};
use super::history::{self, Acquaintance, Recognised};
use super::lists::{self, Matcher};
use super::{CheckId, Context, Envelope, Filter, Judgement, Verdict};
use crate::mail::{Address, Link, Message};
use crate::settings::{HistorySettings, Settings};
use crate::signals::{Authentication, Finding, Knowledge};
use crate::store::{
    Direction, History, Id, List, Listing, Minute, Origin, Scopes, Store, warn_unless_away,
};

const SAVE_EVERY: Duration = Duration::from_secs(5);
const SAVES_PER_SWEEP: u32 = 720;
/// How old the indexes may be with which a host starts while the database is away.
const SAVES_PER_CACHE: u32 = 120;

pub struct Memory {
    pub store: Arc<dyn Store>,
    pub accounts: crate::store::Accounts,
    blacklist: Listing,
    allowlist: Listing,
    pub(super) rulings: Rulings,
    history: History,
    history_settings: HistorySettings,
    lists_detections: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    pub(super) blacklist: Vec<Id>,
    allowlist: Vec<Id>,
    history: Vec<Id>,
    pub(super) campaign: Option<Id>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Hits {
    blacklist: FxHashMap<Id, Origin>,
    is_allowed: bool,
    history: Recognised,
    rulings: Vec<Ruling>,
}

/// The questions that one message or link puts to the memory.
pub struct Recall<'a> {
    matcher: Matcher<'a>,
    acquaintance: Option<Acquaintance<'a>>,
    /// With its proven author; `None` if no ruling can be about it.
    message: Option<(&'a Message, Option<&'a Address>)>,
}

impl<'a> Recall<'a> {
    /// Asks the blacklist about `scopes` only.
    pub fn message(
        message: &'a Message,
        authentication: &Authentication,
        knowledge: &'a Knowledge,
        scopes: Scopes,
    ) -> Self {
        let mut matcher = Matcher::new(
            authentication.proven_author(&message.headers),
            knowledge,
            scopes,
        );
        matcher.add_message(message, authentication);
        Self {
            matcher,
            acquaintance: Acquaintance::of(&message.headers, authentication, knowledge),
            message: Some((message, authentication.proven_author(&message.headers))),
        }
    }

    pub fn link(link: &'a Link, knowledge: &'a Knowledge) -> Self {
        let mut matcher = Matcher::new(None, knowledge, Scopes::ALL);
        matcher.add_link(link, &Authentication::default());
        Self {
            matcher,
            acquaintance: None,
            message: None,
        }
    }

    pub fn probe(&self) -> Probe {
        Probe {
            blacklist: self.matcher.blacklist_ids(),
            allowlist: self.matcher.allowlist_ids(),
            history: self
                .acquaintance
                .iter()
                .flat_map(Acquaintance::ids)
                .collect(),
            campaign: self.message.map(|(message, _)| campaign::key(message)),
        }
    }

    pub fn findings(&self, hits: &Hits) -> Vec<Finding> {
        let mut findings = self.matcher.findings(&hits.blacklist, hits.is_allowed);
        findings.extend(
            self.acquaintance
                .iter()
                .flat_map(|it| it.findings(&hits.history)),
        );
        let ruled = |(message, author)| campaign::finding(&hits.rulings, message, author);
        findings.extend(self.message.and_then(ruled));
        findings
    }
}

impl Memory {
    pub async fn load(store: Arc<dyn Store>, settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            blacklist: Listing::load(store.clone(), List::Black).await?,
            allowlist: Listing::load(store.clone(), List::Allow).await?,
            accounts: crate::store::Accounts::new(store.clone()),
            rulings: Rulings::load(store.clone()).await?,
            history: History::load(store.clone(), settings.history.max_facts.get() as usize)
                .await?,
            store,
            history_settings: settings.history.clone(),
            lists_detections: settings.blacklist.from_detections,
        })
    }

    pub fn listing(&self, list: List) -> &Listing {
        match list {
            List::Black => &self.blacklist,
            List::Allow => &self.allowlist,
        }
    }

    pub fn hits(&self, probe: &Probe) -> Hits {
        let now = Minute::now();
        let listed = |&id: &Id| Some((id, self.blacklist.origin(id, now)?));
        Hits {
            blacklist: probe.blacklist.iter().filter_map(listed).collect(),
            is_allowed: probe
                .allowlist
                .iter()
                .any(|&id| self.allowlist.origin(id, now).is_some()),
            history: Recognised::among(&probe.history, &self.history, &self.history_settings, now),
            rulings: probe.campaign.map_or(Vec::new(), |it| self.rulings.on(it)),
        }
    }

    pub fn recall(
        &self,
        message: &Message,
        authentication: &Authentication,
        knowledge: &Knowledge,
    ) -> Vec<Finding> {
        let mut recall =
            Recall::message(message, authentication, knowledge, self.blacklist.scopes());
        recall.message.take_if(|_| self.rulings.is_empty());
        recall.findings(&self.hits(&recall.probe()))
    }

    pub fn recall_link(&self, link: &Link, knowledge: &Knowledge) -> Vec<Finding> {
        let recall = Recall::link(link, knowledge);
        recall.findings(&self.hits(&recall.probe()))
    }

    /// Learns from a message that came in. Nothing here waits for the disk.
    pub fn learn(&self, judged: &Judged<'_>, knowledge: &Knowledge) {
        let Judged {
            message, context, ..
        } = judged;
        match judged.judgement.verdict {
            Verdict::Phishing if self.lists_detections => {
                for entry in lists::detections(judged, knowledge) {
                    self.blacklist.detect(entry);
                }
            }
            Verdict::Clean if self.history_settings.enabled => {
                let sender = Acquaintance::of(&message.headers, &context.authentication, knowledge);
                if let Some(facts) = sender.and_then(|sender| sender.lesson(&self.history)) {
                    self.history.note(Direction::Received, facts);
                }
            }
            _ => {}
        }
    }

    pub fn learn_outbound(&self, message: &Message, envelope: &Envelope, knowledge: &Knowledge) {
        if self.history_settings.enabled
            && let Some(facts) = history::outbound_lesson(&message.headers, envelope, knowledge)
        {
            self.history.note(Direction::Sent, facts);
        }
    }

    /// Stores what was learnt and deletes what has expired, now and then, until `stop`.
    pub async fn maintain(self: Arc<Self>, stop: CancellationToken) {
        for round in (0..SAVES_PER_SWEEP).cycle() {
            if round == 0 {
                warn_unless_away(self.sweep().await, "cannot delete expired entries");
            }
            let pause = stop.run_until_cancelled(tokio::time::sleep(SAVE_EVERY));
            if pause.await.is_none() {
                return;
            }
            self.save_and_cache(round % SAVES_PER_CACHE == 0).await;
        }
    }

    pub async fn save(&self) {
        self.save_and_cache(true).await;
    }

    async fn save_and_cache(&self, is_due: bool) {
        let saved = self.blacklist.save().await.and(self.history.save().await);
        warn_unless_away(saved, "cannot store what was learnt");
        self.cache(is_due && self.store.is_shared()).await;
    }

    /// Writes the indexes that are far behind, or if `is_due` all that are behind.
    pub async fn cache(&self, is_due: bool) {
        let cached = async {
            self.blacklist.cache(is_due).await?;
            self.allowlist.cache(is_due).await?;
            self.rulings.cache(is_due).await?;
            self.history.cache(is_due).await
        };
        warn_unless_away(cached.await, "cannot write an index");
    }

    /// Stores detections, and takes in what other hosts have listed and ruled.
    pub(super) async fn exchange(&self) -> anyhow::Result<()> {
        self.blacklist.save().await?;
        self.allowlist.save().await?;
        self.rulings.exchange().await
    }

    /// The detections and facts that are not yet in the store.
    pub(super) fn unsaved(&self) -> usize {
        self.blacklist.unsaved() + self.history.unsaved()
    }

    async fn sweep(&self) -> anyhow::Result<()> {
        let now = Minute::now();
        self.blacklist.sweep(now).await?;
        self.allowlist.sweep(now).await?;
        self.history.sweep(now).await
    }
}

/// A message that has its verdict.
pub struct Judged<'a> {
    pub id: CheckId,
    pub message: &'a Message,
    pub context: &'a Context,
    pub judgement: &'a Judgement,
    /// The machine that handed it to the organisation.
    pub client: Option<std::net::IpAddr>,
}

impl Filter {
    /// Judges a message together with what `recall` remembers about it. Judging may bring more
    /// links to light, in a QR code or a document, and those may be listed too.
    pub fn judge_recalling<E>(
        &self,
        message: &mut Message,
        context: &mut Context,
        recall: impl Fn(&Message, &Authentication, &Knowledge) -> Result<Vec<Finding>, E>,
    ) -> Result<Judgement, E> {
        context.remembered = recall(message, &context.authentication, &self.knowledge)?;
        let was_uninspected = message.has_uninspected();
        let judgement = self.judge(message, context);
        if was_uninspected && !message.has_uninspected() {
            let remembered = recall(message, &context.authentication, &self.knowledge)?;
            if remembered != context.remembered {
                context.remembered = remembered;
                return Ok(self.judge(message, context));
            }
        }
        Ok(judgement)
    }
}
