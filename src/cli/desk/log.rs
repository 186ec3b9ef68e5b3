//! `phishweir log` and `phishweir audit`.

use super::{Listed, Listing, minute};
use crate::cli::output::printable;
use crate::filter::Verdict;
use crate::filter::desk::{AuditEntry, Entrance, Query, Row, Taken, View};
use crate::gateways::admin::{Admin, Search, SearchAudit};
use crate::settings::Settings;
use crate::signals::Kind;
use crate::store::{Access, Id};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
    #[arg(long, ignore_case = true)]
    verdict: Option<Verdict>,
    /// Only phishing and suspicious mail
    #[arg(long)]
    flagged: bool,
    /// What was done when it arrived
    #[arg(long, ignore_case = true)]
    action: Option<Taken>,
    #[arg(long, ignore_case = true)]
    entrance: Option<Entrance>,
    /// Mail for this address
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
    /// Mail of one mailing, by the `campaign` that --json prints
    #[arg(long, value_name = "KEY")]
    campaign: Option<Id>,
    /// Flagged mail that pretends to be from this brand
    #[arg(long)]
    brand: Option<String>,
    /// Flagged mail with this kind of finding
    #[arg(long, value_name = "KIND")]
    reason: Option<Kind>,
}

pub fn run(args: Args, view: View, settings: &Settings) -> anyhow::Result<()> {
    let admin = Admin::open(settings, Access::Read)?;
    let query = Query {
        view,
        verdict: args.verdict,
        flagged: args.flagged,
        action: args.action,
        entrance: args.entrance,
        recipient: args.to,
        campaign: args.campaign,
        brand: args.brand,
        reason: args.reason.map(|kind| kind.to_string()),
        ..Query::default()
    };
    args.listing.print(query, |query| admin.ask(Search(query)))
}

pub fn audit(listing: &Listing, settings: &Settings) -> anyhow::Result<()> {
    let admin = Admin::open(settings, Access::Read)?;
    listing.print(Query::default(), |query| admin.ask(SearchAudit(query)))
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

impl Listed for Row {
    const COLUMNS: &[&str] = &[
        "id",
        "time",
        "entrance",
        "verdict",
        "score",
        "action",
        "label",
        "client",
        "sender",
        "recipients",
        "held_for",
        "from",
        "subject",
        "message_id",
        "queue_id",
        "brand",
        "findings",
        "explanation",
        "campaign",
        "models",
    ];

    fn cells(&self) -> Vec<String> {
        let record = &self.record;
        let kinds = Vec::from_iter(record.findings.iter().map(|it| it.kind.as_str()));
        vec![
            record.id.to_string(),
            record.time.to_string(),
            record.entrance.to_string(),
            record.verdict.to_string(),
            record.score.to_string(),
            record.action.to_string(),
            or_empty(self.label.as_ref().map(|it| it.label)),
            or_empty(record.client),
            record.sender.clone(),
            record.recipients.join(" "),
            self.held_for.join(" "),
            record.from.clone(),
            record.subject.clone(),
            or_empty(record.message_id.as_ref()),
            or_empty(record.queue_id.as_ref()),
            or_empty(record.brand()),
            kinds.join(" "),
            record.explanation.clone(),
            or_empty(record.campaign),
            record.models.clone(),
        ]
    }

    fn line(&self) -> String {
        let record = &self.record;
        let to = match record.recipients.as_slice() {
            [] => String::new(),
            [only] => only.clone(),
            [first, others @ ..] => format!("{first} +{}", others.len()),
        };
        let [from, to, subject] = [&record.from, &to, &record.subject].map(|it| printable(it));
        let (id, time) = (record.id, minute(record.time));
        let (verdict, action) = (record.verdict, record.action);
        format!("{id}  {time}  {verdict:<10}  {action:<10}  {from} -> {to}  {subject:.80}")
    }
}

impl Listed for AuditEntry {
    const COLUMNS: &[&str] = &["id", "time", "by", "trust", "deed", "message", "detail"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.time.to_string(),
            self.by.name.clone(),
            self.by.trust.to_string(),
            self.deed.to_string(),
            or_empty(self.message),
            self.detail.clone(),
        ]
    }

    fn line(&self) -> String {
        let (time, deed, message) = (minute(self.time), self.deed, or_empty(self.message));
        let (by, detail) = (printable(&self.by.name), printable(&self.detail));
        format!("{time}  {by:<16}  {deed:<16}  {message:<16}  {detail}")
    }
}
