//! `phishweir sms`: judge text messages.

use super::output::{judge_lines, load_filter};
use crate::filter::refang;
use crate::gateways::admin::Admin;
use crate::mail::Sms;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A whole text message, in quotes; - reads one a line from standard input
    #[arg(required = true, value_name = "TEXT")]
    texts: Vec<String>,
    /// Print a line of JSON for each text
    #[arg(long)]
    json: bool,
    /// No downloads
    #[arg(long)]
    offline: bool,
}

pub fn run(args: &Args, settings: &Settings) -> anyhow::Result<()> {
    let filter = load_filter(settings, args.offline)?;
    let stored = Admin::for_judging(settings)?;
    judge_lines(&filter, &args.texts, args.json, |text| {
        let recall = |link: &_| stored.recall_link(link, &filter.knowledge);
        let mut judgement = filter.judge_sms(&Sms::read(&refang(text))?, &recall)?;
        if args.json {
            filter.score_all_links(&mut judgement)?;
        }
        Ok(judgement)
    })
}
