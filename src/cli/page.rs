//! `phishweir page`: judge a saved web page.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::output::{Answer, load_filter, printable};
use crate::filter::refang;
use crate::gateways::admin::Admin;
use crate::mail::{MAX_PAGE_BYTES, WebPage};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The page as HTML or MHTML, or - for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The address that the page was saved from, after any redirects. It is not opened
    #[arg(long)]
    url: String,
    /// Print a line of JSON
    #[arg(long)]
    json: bool,
    /// No downloads
    #[arg(long)]
    offline: bool,
}

pub fn run(args: &Args, settings: &Settings) -> anyhow::Result<()> {
    let source = args.file.display().to_string();
    let read = || anyhow::Ok(WebPage::read(&saved(&args.file)?, &refang(&args.url))?);
    let page = read().with_context(|| format!("cannot judge {}", printable(&source)))?;
    let filter = load_filter(settings, args.offline)?;
    let stored = Admin::for_judging(settings)?;
    let recall = |link: &_| stored.recall_link(link, &filter.knowledge);
    let answer = Answer {
        source,
        position: None,
        judgement: filter.judge_page(&page, &recall)?,
        authentication_results: None,
    };
    Ok(answer.print(&mut std::io::stdout(), args.json)?)
}

/// No more than it takes to tell that a page is too large.
fn saved(file: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match file == "-" {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(file)?),
    };
    let mut bytes = Vec::new();
    (source.take(MAX_PAGE_BYTES as u64 + 1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
