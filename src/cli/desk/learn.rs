//! `phishweir learn`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;

use super::{for_each, message_id, minute};
use crate::cli::output::{print_json, printable};
use crate::filter::CheckId;
use crate::filter::desk::Label;
use crate::gateways::admin::{
    Admin, Dismiss, LabelBytes, LabelRow, ListFeedback, Raw, Show, Withdraw,
};
use crate::learn::corpus::{StoredMail, stored_mail};
use crate::mail::{MAX_MESSAGE_BYTES, as_mail, attached_originals};
use crate::settings::Settings;
use crate::store::{Access, Id};

#[derive(clap::Args)]
pub struct Args {
    /// Print a line of JSON for each label
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Label mail as phishing
    Phishing(Mail),
    /// Label mail as genuine. This does not release it
    Legitimate(Mail),
    /// Show the labels in force
    List,
    /// Take labels back, with all that they did
    Withdraw {
        /// A label's id, or a message's
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Close recipients' reports of a message without labelling it
    Dismiss {
        #[arg(required = true, value_name = "ID", value_parser = message_id)]
        ids: Vec<CheckId>,
    },
}

#[derive(clap::Args)]
struct Mail {
    /// An .eml or .msg file, an mbox, a Maildir, a folder of those, or - for standard input
    #[arg(required_unless_present = "ids", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A message in the log or the quarantine
    #[arg(long = "id", value_name = "ID", value_parser = message_id)]
    ids: Vec<CheckId>,
    /// The files are reports: label the messages attached to them
    #[arg(long)]
    attached: bool,
}

pub fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let is_reading = matches!(args.action, Action::List);
    let command = Command {
        admin: Admin::open(
            settings,
            if is_reading {
                Access::Read
            } else {
                Access::Write
            },
        )?,
        json: args.json,
    };
    match args.action {
        Action::Phishing(mail) => command.label(&mail, Label::Phishing),
        Action::Legitimate(mail) => command.label(&mail, Label::Legitimate),
        Action::List => command.list(),
        Action::Withdraw { ids } => for_each(ids, |id| command.withdraw(&id)),
        Action::Dismiss { ids } => for_each(ids, |id| command.admin.ask(Dismiss(id))),
    }
}

struct Command {
    admin: Admin,
    json: bool,
}

impl Command {
    fn label(&self, mail: &Mail, label: Label) -> anyhow::Result<()> {
        let rows = for_each(&mail.ids, |&id| {
            let before = self.label_of(id)?;
            self.admin.ask(LabelRow(id, label))?;
            let (labelled, _) = self.label_of(id)?.context("the label was withdrawn")?;
            self.print(
                labelled,
                label,
                before != Some((labelled, label)),
                &id.to_string(),
            )
        });
        let mut files = mail
            .paths
            .iter()
            .flat_map(|path| stored_mail(path))
            .peekable();
        ensure!(
            mail.paths.is_empty() || files.peek().is_some(),
            "there is no mail there"
        );
        let files = for_each(files, |stored| {
            let stored = stored?;
            let position = stored.position.map(|position| format!(":{position}"));
            let source = format!("{}{}", stored.path.display(), position.unwrap_or_default());
            (self.label_file(stored, &source, label, mail.attached))
                .with_context(|| format!("cannot learn {source}"))
        });
        rows.and(files)
    }

    fn label_file(
        &self,
        stored: StoredMail,
        source: &str,
        label: Label,
        is_report: bool,
    ) -> anyhow::Result<()> {
        let most = MAX_MESSAGE_BYTES >> 20;
        ensure!(
            stored.raw.len() <= MAX_MESSAGE_BYTES,
            "it is larger than {most} MiB"
        );
        let raw = as_mail(stored.raw).context("it is not a mail message")?;
        for raw in if is_report {
            attached_originals(&raw)?
        } else {
            vec![raw]
        } {
            let labelled = self.admin.ask(LabelBytes(Raw(raw), label))?;
            let (id, is_new) = labelled.context("there is no store")?;
            self.print(id, label, is_new, source)?;
        }
        Ok(())
    }

    fn label_of(&self, id: CheckId) -> anyhow::Result<Option<(Id, Label)>> {
        let labelled = self.admin.ask(Show(id))?.and_then(|row| row.label);
        Ok(labelled.map(|it| (it.id, it.label)))
    }

    fn print(&self, id: Id, label: Label, is_new: bool, source: &str) -> anyhow::Result<()> {
        if self.json {
            let line = json!({ "id": id, "label": label, "changed": is_new, "source": source });
            return Ok(print_json(&mut stdout(), &line)?);
        }
        let note = if is_new { "" } else { "  (already known)" };
        Ok(writeln!(
            stdout(),
            "{id}  {label:<10}  {}{note}",
            printable(source)
        )?)
    }

    fn list(&self) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let page = self.admin.ask(ListFeedback { after })?;
            for feedback in &page {
                let it = &feedback.labelled;
                let (time, by) = (minute(it.time), printable(&it.by));
                match self.json {
                    true => print_json(&mut stdout(), feedback)?,
                    false => writeln!(stdout(), "{}  {:<10}  {time}  {by}", it.id, it.label)?,
                }
            }
            after = page.last().map(|feedback| feedback.labelled.id);
            if after.is_none() {
                return Ok(());
            }
        }
    }

    fn withdraw(&self, typed: &str) -> anyhow::Result<()> {
        let id = match typed.parse() {
            Ok(message) => self.label_of(message)?.map(|(id, _)| id),
            Err(_) => typed.trim().parse().ok(),
        };
        let was_there = id.map(|id| self.admin.ask(Withdraw(id))).transpose()?;
        ensure!(was_there == Some(true), "there is no label for {typed:?}");
        Ok(())
    }
}
