//! What becomes of a message once all of it is here, and its line in the log.

use std::time::Instant;

use super::Milter;
use super::connection::Connection;
use super::marks::{self, ArrivedHeaders, Edit};
use super::protocol::{Options, Reply};
use super::transaction::Transaction;
use crate::filter::{CheckId, Checked, Envelope, Judgement, Purpose, Treatment, Verdict};
use crate::settings::{Action, FailureAction, OutboundAction};

pub enum Outcome {
    /// Delivered with a verdict.
    Tag(Vec<Edit>),
    /// Delivered without one.
    Pass(Vec<Edit>),
    Reject(CheckId),
    Defer(CheckId),
}

pub async fn decide(milter: &Milter, transaction: Transaction) -> Outcome {
    let started = Instant::now();
    let (service, policy) = (&milter.service, &milter.policy);
    if transaction.is_outbound {
        let headers = transaction.headers().into();
        service
            .observe_outbound(headers, &transaction.envelope)
            .await;
    }
    let Transaction {
        envelope,
        is_outbound,
        treatment,
        raw,
        arrived,
        ..
    } = transaction;
    let skip = |id, outcome: Outcome, reason| {
        log(&envelope, id, &outcome, reason, None, started);
        outcome
    };
    let pass = |reason| {
        skip(
            CheckId::random(),
            Outcome::Pass(arrived.remove_forged()),
            reason,
        )
    };

    if arrived.has_too_many_forged() {
        let id = CheckId::random();
        return skip(id, Outcome::Reject(id), "forged_headers");
    }
    if policy.is_drill(envelope.client, arrived.drill_secret.as_deref()) {
        return pass("drill");
    }
    if is_outbound && policy.actions.outbound == OutboundAction::Skip {
        return pass("outbound");
    }

    let purpose = if is_outbound {
        Purpose::Inquiry
    } else {
        Purpose::Delivery
    };
    let checked = service.check(raw, &envelope, purpose).await;
    let (outcome, direction) = if is_outbound {
        (for_outbound(milter, &checked, &arrived), "outbound")
    } else {
        let treatment = treatment.unwrap_or_default();
        (
            for_inbound(milter, &checked, &arrived, treatment),
            "inbound",
        )
    };
    log(
        &envelope,
        checked.id,
        &outcome,
        direction,
        Some(&checked.judgement),
        started,
    );
    outcome
}

fn for_inbound(
    milter: &Milter,
    checked: &Checked,
    arrived: &ArrivedHeaders,
    treatment: Treatment,
) -> Outcome {
    let actions = &milter.policy.actions;
    let (action, subject_tag) = match checked.judgement.verdict {
        Verdict::Phishing => (treatment.phishing, &*actions.subject_tags.phishing),
        Verdict::Suspicious => (treatment.suspicious, &*actions.subject_tags.suspicious),
        Verdict::Unchecked if treatment.unchecked == FailureAction::Defer => {
            return Outcome::Defer(checked.id);
        }
        Verdict::Clean | Verdict::Unchecked => (Action::Tag, ""),
    };
    match action {
        Action::Reject => Outcome::Reject(checked.id),
        Action::Tag => {
            let mut edits = arrived.remove_forged();
            edits.extend(arrived.tag_subject(subject_tag));
            edits.extend(marks::verdict_headers(checked.id, &checked.judgement));
            Outcome::Tag(edits)
        }
    }
}

/// Our own users' mail never leaves with a verdict on it.
fn for_outbound(milter: &Milter, checked: &Checked, arrived: &ArrivedHeaders) -> Outcome {
    match (milter.policy.actions.outbound, checked.judgement.verdict) {
        (OutboundAction::Reject, Verdict::Phishing) => Outcome::Reject(checked.id),
        _ => Outcome::Pass(arrived.remove_forged()),
    }
}

fn log(
    envelope: &Envelope,
    id: CheckId,
    outcome: &Outcome,
    kind: &str,
    judgement: Option<&Judgement>,
    started: Instant,
) {
    let action = match outcome {
        Outcome::Tag(_) => "tag",
        Outcome::Pass(_) => "pass",
        Outcome::Reject(_) => "reject",
        Outcome::Defer(_) => "defer",
    };
    // The sender's text is given as strings, which both formats quote and escape.
    macro_rules! log_at {
        ($level:ident) => {
            tracing::$level!(
                %id,
                queue_id = envelope.queue_id,
                kind,
                action,
                verdict = judgement.map(|it| it.verdict.to_string()),
                score = judgement.map(|it| (f64::from(it.score) * 1000.0).round() / 1000.0),
                client = envelope.client.map(tracing::field::display),
                user = envelope.user,
                from = envelope.sender.as_ref().map(ToString::to_string),
                to = envelope.recipients.first().map(ToString::to_string),
                recipients = envelope.recipients.len(),
                findings = judgement.map(marks::finding_kinds),
                explanation = judgement.map(|it| it.explanation.as_str()),
                ms = started.elapsed().as_millis() as u64,
                "message"
            )
        };
    }
    match judgement.map(|it| it.verdict) {
        Some(Verdict::Unchecked) => log_at!(warn),
        _ => log_at!(info),
    }
}

impl Outcome {
    /// A refusal gives only an id: reasons would teach the sender what to change.
    pub fn send(&self, connection: &mut Connection, options: Options) {
        let edits = match self {
            Self::Tag(edits) | Self::Pass(edits) => edits,
            Self::Reject(id) => {
                let text = format!("550 5.7.1 Message refused, id {id}");
                return connection.queue(Reply::Refuse(&text));
            }
            Self::Defer(id) => {
                let text = format!("451 4.7.1 Try again later, id {id}");
                return connection.queue(Reply::Refuse(&text));
            }
        };
        // A server that strips the space after the colon also puts one back.
        let start = usize::from(!options.keeps_leading_space());
        for edit in edits {
            connection.queue(match edit {
                Edit::Delete(at, name) => Reply::DeleteHeader(*at, name),
                Edit::Subject(at, value) => {
                    Reply::ChangeHeader(*at, b"Subject", value.get(start..).unwrap_or_default())
                }
                Edit::Prepend(name, value) => {
                    let value = value.get(start..).unwrap_or_default();
                    Reply::PrependHeader(name.as_bytes(), value.as_bytes())
                }
            });
        }
        connection.queue(Reply::Continue);
    }
}
