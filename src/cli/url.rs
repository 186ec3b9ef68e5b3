//! `phishweir url`: judge links.

use std::io::{BufWriter, Read, Write};

use anyhow::{Context, ensure};

use super::output::{Answer, in_order, load_filter};
use crate::filter::{Judgement, Verdict};
use crate::gateways::admin::Admin;
use crate::mail::Link;
use crate::settings::Settings;
use crate::store::decode_text;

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
    let mut urls = Vec::new();
    for url in &args.urls {
        if url == "-" {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            let text = decode_text(&bytes).context("standard input")?;
            urls.extend(
                text.split(['\r', '\n'])
                    .map(str::trim)
                    .filter(|line| !line.is_empty())
                    .map(str::to_owned),
            );
        } else {
            urls.push(url.clone());
        }
    }
    let mut out = BufWriter::new(std::io::stdout());
    let mut failures = 0;
    let judge = |source: String| {
        let judgement = match Link::parse(&crate::filter::refang(&source)) {
            Some(link) => match stored.recall_link(&link, &filter.knowledge) {
                Ok(remembered) => filter.judge_url(&link, &remembered),
                Err(fault) => Judgement::unchecked(format_args!("{fault:#}")),
            },
            None => Judgement::unchecked("it is not a web address"),
        };
        Answer {
            source,
            position: None,
            judgement,
            authentication_results: None,
        }
    };
    in_order(
        filter.parallelism(),
        urls.into_iter(),
        String::len,
        judge,
        |answer| {
            failures += usize::from(answer.judgement.verdict == Verdict::Unchecked);
            Ok(answer.print(&mut out, args.json)?)
        },
    )?;
    out.flush()?;
    ensure!(failures == 0, "{failures} could not be judged");
    Ok(())
}
