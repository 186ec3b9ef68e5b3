//! `phishweir model`: see and choose the version of the models.

use std::io::{self, Write};

use super::output::{print_json, printable};
use crate::gateways::admin::USER;
use crate::models::{Trial, Version};
use crate::settings::Settings;
use crate::store;

const TIME: &str = "%F %R UTC";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the versions, with their figures and history
    List {
        /// Print a line of JSON for each version
        #[arg(long)]
        json: bool,
    },
    /// Make a version active, whatever its figures. 0 is the base, with nothing learnt
    Promote { version: u32 },
    /// Go back to the version before. The sidecar then promotes nothing until you do
    Rollback,
}

pub fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let store = store::connect(settings)?;
    let (versions, mut out) = (store::versions(settings, &store), io::stdout());
    versions.fetch()?;
    match command {
        Command::List { json } => {
            for version in versions.list()? {
                match json {
                    true => print_json(&mut out, &version)?,
                    false => print_version(&mut out, &version)?,
                }
            }
        }
        Command::Promote { version } => {
            versions.promote(version, &USER.name)?;
            writeln!(out, "Version {version} is active.")?;
        }
        Command::Rollback => {
            let version = versions.rollback(&USER.name)?;
            writeln!(
                out,
                "Version {version} is active. The sidecar promotes nothing until you run \
                 `phishweir model promote`, with this version or another."
            )?;
        }
    }
    Ok(())
}

fn print_version(out: &mut impl Write, version: &Version) -> io::Result<()> {
    write!(out, "{:<3} {:<9}", version.id, version.state)?;
    match (&version.trial, version.created) {
        (Some(trial), Some(created)) => {
            let created = created.strftime(TIME);
            writeln!(out, "learnt {created} from {} labels", trial.labels)?;
            print_trial(out, trial)?;
        }
        _ if version.id == crate::models::BASE_VERSION => writeln!(out, "the base models")?,
        _ => writeln!(out)?,
    }
    for change in &version.history {
        let (time, by) = (change.time.strftime(TIME), printable(&change.by));
        writeln!(out, "    {time}: {} ({by})", change.reason)?;
    }
    Ok(())
}

pub fn print_trial(out: &mut impl Write, trial: &Trial) -> io::Result<()> {
    writeln!(
        out,
        "    held-out labels, against version {}: {} (p = {:.3})",
        trial.rival, trial.held_out, trial.chance
    )?;
    writeln!(out, "    guard messages: {}", trial.guard)?;
    writeln!(out, "    guard links: {}", trial.guard_links)?;
    match trial.objection {
        Some(objection) => writeln!(out, "    refused: {objection}"),
        None => Ok(()),
    }
}
