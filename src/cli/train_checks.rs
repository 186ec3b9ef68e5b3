//! `phishweir train sms` and `phishweir train page`

use std::path::PathBuf;

use super::train::write_model;
use crate::learn::corpus::Label;
use crate::learn::ngram::NgramTraining;
use crate::learn::page::{read_features, train_page};
use crate::learn::sms::corpus::SmsCorpus;
use crate::learn::sms::train_sms;
use crate::models::SMS_FILE;
use crate::models::page::PAGE_FILE;
use crate::models::tabular::Saved;

#[derive(clap::Args)]
pub struct SmsArgs {
    /// Files with a text and a label a row (.csv, .tsv, .jsonl, gzipped or not), or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Leave out the texts that are like one in this file, which you will measure on
    #[arg(long, value_name = "PATH")]
    apart_from: Vec<PathBuf>,
    /// Count spam as phishing, as the published studies do
    #[arg(long)]
    spam_is_phishing: bool,
    /// The folder to write sms.bin.gz to; name it in models.dir to use the model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: NgramTraining,
}

#[derive(clap::Args)]
pub struct PageArgs {
    /// A table with a url, a label, and a saved page's file or its features a row
    #[arg(value_name = "FILE")]
    table: PathBuf,
    /// The folder to write page.json to; name it in models.dir to use the model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn sms(args: SmsArgs) -> anyhow::Result<()> {
    let corpus = SmsCorpus {
        paths: args.paths,
        apart_from: args.apart_from,
        spam_is_phishing: args.spam_is_phishing,
    };
    let samples = corpus.read()?;
    let count = |label| samples.iter().filter(|it| it.label == label).count();
    let [phishing, genuine] = [Label::Phishing, Label::Legitimate].map(count);
    eprintln!("Training on {phishing} phishing and {genuine} genuine texts, no two alike.");
    let model = train_sms(&samples, &args.options)?;
    write_model(&args.out, SMS_FILE.name, &model.to_bytes()?)
}

pub fn page(args: &PageArgs) -> anyhow::Result<()> {
    let table = read_features(&args.table)?;
    let model = train_page(&table, args.seed)?;
    let (pages, features) = (table.rows.len(), model.columns.len());
    eprintln!("Trained on {features} features of {pages} pages.");
    write_model(&args.out, PAGE_FILE.name, &model.to_bytes()?)
}
