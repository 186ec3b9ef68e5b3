//! `phishweir blacklist` and `phishweir allowlist`.

use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, Subcommand, value_parser};
use serde::Serialize;

use crate::filter::{EXPORT_FORMAT, Importer, Refusal, Skipped, Target};
use crate::gateways::admin::{AddEntries, Admin, ListEntries, RemoveDetections, RemoveEntries};
use crate::settings::Settings;
use crate::signals::Knowledge;
use crate::store::{Access, Entry, Id, List, Origin, Scope, decode_text};

const MAX_FILE_BYTES: u64 = 1 << 30;
const ENTRIES_PER_REQUEST: usize = 5000;
const SKIPS_SHOWN: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// Print a line of JSON per entry
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show the entries
    List {
        /// Only those of this origin
        #[arg(long)]
        origin: Option<Origin>,
    },
    /// Add entries
    Add(Add),
    /// Remove entries, by id or as they were added
    Remove {
        #[arg(required_unless_present = "message")]
        entries: Vec<String>,
        /// Remove what the message with this X-Phishweir-Id added
        #[arg(long, value_name = "ID")]
        message: Option<String>,
    },
    /// Add the entries of feeds, exports or plain lists ("-" for standard input)
    Import {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Let them expire after this many days [default: never]
        #[arg(long, value_parser = value_parser!(u16).range(1..))]
        days: Option<u16>,
    },
    /// Write every entry in the form that `import` restores
    Export {
        /// [default: standard output]
        file: Option<PathBuf>,
    },
}

#[derive(Args)]
struct Add {
    /// Mail addresses or domains; for the blacklist also URLs, IP addresses or SHA-256 hashes
    #[arg(required = true)]
    entries: Vec<String>,
    /// [default: what each entry looks like]
    #[arg(long)]
    scope: Option<Scope>,
    /// Why, for whoever reads the list later
    #[arg(long, default_value = "")]
    reason: String,
    /// Let them expire after this many days [default: never]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    days: Option<u16>,
    /// Blacklist even a shared service or a known brand
    #[arg(long)]
    force: bool,
}

struct Command<'a> {
    list: List,
    json: bool,
    settings: &'a Settings,
}

pub fn run(list: List, arguments: Arguments, settings: &Settings) -> anyhow::Result<()> {
    let command = Command {
        list,
        json: arguments.json,
        settings,
    };
    let mut out = BufWriter::new(std::io::stdout().lock());
    match arguments.action {
        Action::List { origin } => command.each(|entry| match origin {
            Some(origin) if origin != entry.origin => Ok(()),
            _ => command.print(entry, &mut out),
        })?,
        Action::Add(add) => command.add(&add, &mut out)?,
        Action::Remove { entries, message } => command.remove(&entries, message, &mut out)?,
        Action::Import { files, days } => files.iter().try_for_each(|file| {
            command
                .import(file, days, &mut out)
                .with_context(|| format!("cannot import {}", file.display()))
        })?,
        Action::Export { file: Some(file) } if file != Path::new("-") => command
            .export(&file)
            .with_context(|| format!("cannot export to {}", file.display()))?,
        Action::Export { .. } => command.each(|entry| print_json(entry, &mut out))?,
    }
    Ok(out.flush()?)
}

impl Command<'_> {
    fn each(&self, mut visit: impl FnMut(&Entry) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (admin, mut after) = (Admin::open(self.settings, Access::Read)?, None);
        loop {
            let page = admin.ask(ListEntries {
                list: self.list,
                after,
            })?;
            page.entries.iter().try_for_each(&mut visit)?;
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// An earlier export stays as it is unless this one is complete.
    fn export(&self, file: &Path) -> anyhow::Result<()> {
        let folder = std::path::absolute(file)?.with_file_name("");
        let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        self.each(|entry| print_json(entry, &mut out))?;
        out.into_inner()?.persist(file)?.sync_all()?;
        Ok(())
    }

    fn add(&self, add: &Add, out: &mut impl Write) -> anyhow::Result<()> {
        let knowledge = Knowledge::load(self.settings)?;
        let entry = |typed: &String| {
            let target = Target::parse(typed, add.scope, &knowledge)
                .and_then(|target| {
                    target
                        .check(self.list, add.force, &knowledge)
                        .map(|()| target)
                })
                .map_err(|refusal| {
                    let hint = if refusal == Refusal::Common {
                        ", or use --force"
                    } else {
                        ""
                    };
                    anyhow!("cannot add {typed:?}: {refusal}{hint}")
                })?;
            let entry = Entry::new(target.scope, target.value, Origin::Person, &add.reason);
            Ok(add.days.into_iter().fold(entry, Entry::lasting))
        };
        let entries: Vec<Entry> = add
            .entries
            .iter()
            .map(entry)
            .collect::<anyhow::Result<_>>()?;
        self.store(&entries)?;
        entries.iter().try_for_each(|entry| self.print(entry, out))
    }

    /// Returns how many were new.
    fn store(&self, entries: &[Entry]) -> anyhow::Result<usize> {
        let admin = Admin::open(self.settings, Access::Write)?;
        let add = |some: &[Entry]| {
            admin.ask(AddEntries {
                list: self.list,
                entries: some.to_vec(),
            })
        };
        entries.chunks(ENTRIES_PER_REQUEST).map(add).sum()
    }

    fn remove(
        &self,
        entries: &[String],
        message: Option<String>,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let knowledge = Knowledge::load(self.settings)?;
        let admin = Admin::open(self.settings, Access::Write)?;
        let (mut removed, mut missing) = (Vec::new(), Vec::new());
        for typed in entries {
            let found = admin.ask(RemoveEntries {
                list: self.list,
                ids: ids_of(typed, &knowledge),
            })?;
            missing.extend(found.is_empty().then(|| format!("{typed:?}")));
            removed.extend(found);
        }
        if let Some(message) = message {
            ensure!(
                self.list == List::Black,
                "messages add nothing to the {}",
                self.list
            );
            let found = admin.ask(RemoveDetections {
                message: message.clone(),
            })?;
            missing.extend(
                found
                    .is_empty()
                    .then(|| format!("anything from message {message:?}")),
            );
            removed.extend(found);
        }
        drop(admin);
        removed
            .iter()
            .try_for_each(|entry| self.print(entry, out))?;
        ensure!(
            missing.is_empty(),
            "the {} does not hold {}",
            self.list,
            missing.join(", ")
        );
        Ok(())
    }

    fn import(&self, file: &Path, days: Option<u16>, out: &mut impl Write) -> anyhow::Result<()> {
        let knowledge = Knowledge::load(self.settings)?;
        let name = file
            .file_name()
            .filter(|name| *name != "-")
            .map_or("import".into(), |it| it.to_string_lossy());
        let importer = Importer {
            list: self.list,
            knowledge: &knowledge,
            reason: &name,
            days,
        };
        let (mut entries, mut skips) = (Vec::new(), Vec::new());
        for outcome in importer.read(&decode_text(&read(file)?)?)? {
            outcome.map_or_else(|skip| skips.push(skip), |entry| entries.push(entry));
        }
        for Skipped {
            place,
            text,
            refusal,
        } in skips.iter().take(SKIPS_SHOWN)
        {
            eprintln!("{}, {place}: skipped {text:?}: {refusal}", file.display());
        }
        if entries.is_empty() && !skips.is_empty() {
            bail!("it holds nothing that can be listed");
        }
        let (read, new, skipped) = (entries.len(), self.store(&entries)?, skips.len());
        if self.json {
            writeln!(
                out,
                "{}",
                serde_json::json!({ "read": read, "new": new, "skipped": skipped })
            )?;
        } else {
            writeln!(
                out,
                "{}: {read} read, {new} new, {skipped} skipped",
                file.display()
            )?;
        }
        Ok(())
    }

    fn print(&self, entry: &Entry, out: &mut impl Write) -> anyhow::Result<()> {
        if self.json {
            return print_json(entry, out);
        }
        let Entry {
            scope,
            value,
            origin,
            reason,
            ..
        } = entry;
        let end = entry
            .expires
            .map_or("no expiry".into(), |time| time.strftime("%F").to_string());
        let line = format!(
            "{}  {scope:10}  {origin:9}  {end:10}  {value}  {reason}",
            entry.id()
        );
        Ok(writeln!(out, "{}", line.trim_end())?)
    }
}

/// The entries that a person may mean by `typed`.
fn ids_of(typed: &str, knowledge: &Knowledge) -> Vec<Id> {
    match Target::parse(typed, None, knowledge) {
        Ok(target) if target.scope == Scope::Domain => [Scope::Domain, Scope::Host]
            .map(|it| it.id(&target.value))
            .into(),
        Ok(target) => vec![target.scope.id(&target.value)],
        Err(_) => typed.trim().parse().into_iter().collect(),
    }
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> = match file == Path::new("-") {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(file)?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than 1 GiB; split it"
    );
    Ok(bytes)
}

fn print_json(entry: &Entry, out: &mut impl Write) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        id: Id,
        #[serde(flatten)]
        entry: &'a Entry,
        format: u32,
    }
    let line = Line {
        id: entry.id(),
        entry,
        format: EXPORT_FORMAT,
    };
    Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?)
}
