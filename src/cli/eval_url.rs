//! `phishweir eval --urls`

use std::io::Write;
use std::path::PathBuf;

use crate::learn::url::{self, Report};
use crate::models::{Runtime, UrlModel};
use crate::settings::Settings;

pub fn run(paths: &[PathBuf], json: bool, settings: &Settings) -> anyhow::Result<()> {
    let urls = url::read(paths)?;
    super::setup::ensure(settings);
    let model = UrlModel::load(&Runtime::load(settings)?, settings)?;
    let report = Report::measure(&urls, |urls| model.score(urls))?;
    let mut out = std::io::stdout().lock();
    if json {
        super::output::print_json(&mut out, &report)?;
    } else {
        write!(out, "{report}")?;
    }
    Ok(())
}
