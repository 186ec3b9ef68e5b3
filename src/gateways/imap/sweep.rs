//! A look at mail that is in the inbox already. It goes in short steps, so that a command can show
//! progress and a daemon can attend to new mail between them.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::since;
use super::visit::Visit;
use super::{Charge, Shared};
use crate::filter::Verdict;
use crate::settings::ImapAction;
use crate::store::{Cause, Id};

#[derive(Serialize, Deserialize)]
pub struct Sweep {
    pub account: Id,
    pub step: Step,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    List {
        since: Timestamp,
    },
    /// Judges the first of `uids`, as many as make a batch.
    Judge {
        validity: u32,
        uids: Vec<u32>,
        is_dry_run: bool,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Swept {
    pub validity: u32,
    /// The messages that were listed, or that have now been dealt with.
    pub uids: Vec<u32>,
    /// Those that are not clean.
    pub found: Vec<Finding>,
    /// How many the server would not hand over.
    pub unread: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub account: String,
    pub uid: u32,
    pub from: String,
    pub subject: String,
    pub verdict: Verdict,
    pub score: f32,
    pub explanation: String,
    /// What was done, or in a dry run what would be.
    pub action: ImapAction,
}

/// Sweeps while no daemon runs.
pub struct Sweeper(Visit);

impl Sweeper {
    pub async fn begin(
        shared: Arc<Shared>,
        charge: Charge,
        is_dry_run: bool,
    ) -> anyhow::Result<Self> {
        Visit::begin(shared, charge, is_dry_run).await.map(Self)
    }

    pub async fn step(&mut self, step: Step) -> anyhow::Result<Swept> {
        self.0.sweep(step).await
    }

    pub async fn end(mut self) -> anyhow::Result<()> {
        self.0.tell().await
    }
}

impl Visit {
    pub(super) async fn sweep(&mut self, step: Step) -> anyhow::Result<Swept> {
        let mut swept = Swept {
            validity: self.inbox_end.validity,
            ..Swept::default()
        };
        match step {
            Step::List { since: time } => swept.uids = self.imap.search(&since(time)).await?,
            Step::Judge { validity, .. } if validity != swept.validity => {}
            Step::Judge {
                uids, is_dry_run, ..
            } => {
                self.extend_inbox_to(uids.iter().max().copied());
                let batch = self.download(&uids).await?;
                (swept.uids, swept.unread) = (batch.covered, batch.withheld.len());
                let messages = batch.messages.into_iter();
                let messages = messages.map(|it| (it, Cause::Revisited)).collect();
                swept.found = self.attend(messages, is_dry_run).await?;
            }
        }
        Ok(swept)
    }
}
