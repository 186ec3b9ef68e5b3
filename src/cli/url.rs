//! `phishweir url`: judge links.

use anyhow::Context;

use super::output::{judge_lines, load_filter};
use crate::filter::refang;
use crate::gateways::admin::Admin;
use crate::mail::Link;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A link, with or without its scheme; - reads one a line from standard input
    #[arg(required = true, value_name = "URL")]
    urls: Vec<String>,
    /// Print a line of JSON for each link
    #[arg(long)]
    json: bool,
    /// No downloads
    #[arg(long)]
    offline: bool,
}

pub fn run(args: &Args, settings: &Settings) -> anyhow::Result<()> {
    let filter = load_filter(settings, args.offline)?;
    let stored = Admin::for_judging(settings)?;
    judge_lines(&filter, &args.urls, args.json, |typed| {
        let link = Link::parse(&refang(typed)).context("it is not a web address")?;
        Ok(filter.judge_url(&link, &stored.recall_link(&link, &filter.knowledge)?))
    })
}
