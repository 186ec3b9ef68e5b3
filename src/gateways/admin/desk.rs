//! Requests about the log, the quarantine and feedback.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Request;
use crate::filter::CheckId;
use crate::filter::desk::{
    Actor, AuditEntry, Backlog, Deed, Desk, Feedback, Found, Label, Query, Row, Step, Summary,
};
use crate::gateways::outgoing::{Courier, Digested};
use crate::store::Id;

/// A message's bytes, which travel as Base64.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Raw(pub Vec<u8>);

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Search(pub Query);

impl Request for Search {
    type Reply = Found<Row>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Found<Row>> {
        desk.search(self.0).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct SearchAudit(pub Query);

impl Request for SearchAudit {
    type Reply = Found<AuditEntry>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Found<AuditEntry>> {
        desk.audit_trail(self.0).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Summarise {
    pub since: Timestamp,
    pub until: Timestamp,
    pub step: Step,
}

impl Request for Summarise {
    type Reply = (Summary, Backlog);

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<(Summary, Backlog)> {
        let summary = desk.summary(self.since, self.until, self.step).await?;
        Ok((summary, desk.backlog().await?))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Show(pub CheckId);

impl Request for Show {
    /// `None` only if nothing has ever been stored.
    type Reply = Option<Row>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Option<Row>> {
        Ok(Some(desk.row(self.0).await?))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Export(pub CheckId);

impl Request for Export {
    type Reply = Raw;

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<Raw> {
        let raw = desk.raw(self.0).await?;
        desk.audit(by, Deed::Exported, Some(self.0), "").await;
        Ok(Raw(raw))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Release {
    pub id: CheckId,
    pub to: Vec<String>,
}

impl Request for Release {
    type Reply = Vec<String>;

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<Vec<String>> {
        Ok(desk.release(self.id, &self.to, by).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Delete(pub CheckId);

impl Request for Delete {
    type Reply = ();

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<()> {
        Ok(desk.delete(self.0, by).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct SendDigests {}

impl Request for SendDigests {
    type Reply = Digested;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Digested> {
        Courier::new(&desk.settings)
            .send_digests(desk, |_| true)
            .await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Dismiss(pub CheckId);

impl Request for Dismiss {
    type Reply = ();

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<()> {
        Ok(desk.dismiss(self.0, by).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LabelRow(pub CheckId, pub Label);

impl Request for LabelRow {
    type Reply = ();

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<()> {
        Ok(desk.label(self.0, self.1, by).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LabelBytes(pub Raw, pub Label);

impl Request for LabelBytes {
    /// The label's id, and whether it is new.
    type Reply = Option<(Id, bool)>;

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<Self::Reply> {
        Ok(Some(desk.learn(self.0.0, self.1, by).await?))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Withdraw(pub Id);

impl Request for Withdraw {
    /// Whether there was such a label.
    type Reply = bool;

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<bool> {
        Ok(desk.withdraw(self.0, by).await?)
    }
}

/// The next page of the feedback queue, which is empty at the end.
#[derive(Serialize, Deserialize)]
pub struct ListFeedback {
    pub after: Option<Id>,
}

impl Request for ListFeedback {
    type Reply = Vec<Feedback>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Vec<Feedback>> {
        desk.feedback(self.after).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct FeedbackBytes(pub Id);

impl Request for FeedbackBytes {
    type Reply = Option<Raw>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Option<Raw>> {
        Ok(desk.feedback_raw(self.0).await?.map(Raw))
    }
}
