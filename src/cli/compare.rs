//! `phishweir compare`: train rival models on the same splits, and measure them side by side.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::output::{load_filter, print_json, printable, thread_pool};
use crate::learn::challenger::{Challenger, NetworkOptions};
use crate::learn::compare::{self, Entry, Report, Sampling, Splits, Table};
use crate::learn::corpus::Corpus;
use crate::learn::page::corpus::PageTable;
use crate::learn::url;
use crate::settings::Settings;

/// Those that need no download, and take seconds.
const QUICK: [Challenger; 7] = [
    Challenger::NaiveBayes,
    Challenger::LogisticRegression,
    Challenger::Svm,
    Challenger::DecisionTree,
    Challenger::RandomForest,
    Challenger::BoostedDepthwise,
    Challenger::BoostedLeafwise,
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    corpus: Corpus,
    /// Compare URL models instead, on JSON lines or CSV with a url and a label a row
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["Corpus", "study", "encoders"])]
    urls: Vec<PathBuf>,
    /// Run the multimodal study on a CSV file of pages' URLs, features and labels instead
    #[arg(long, value_name = "FILE", conflicts_with_all = ["Corpus", "urls", "study", "test", "models", "encoders"])]
    pages: Option<PathBuf>,
    /// Also test on this other corpus, which no model is trained on
    #[arg(long, value_name = "PATH")]
    test: Vec<PathBuf>,
    /// Leave spam out of the other corpus, whatever --spam-is-phishing says
    #[arg(long, requires = "test")]
    no_test_spam: bool,
    /// The challengers [default: from naive-bayes to boosted-leafwise; for URLs, random-forest]
    #[arg(long, value_name = "MODEL", value_delimiter = ',')]
    models: Vec<Challenger>,
    /// Also fine-tune these: bert, distilbert, roberta, another Hugging Face name, or a folder
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    encoders: Vec<String>,
    /// How many of an encoder's top layers to fine-tune
    #[arg(long, value_name = "N", default_value_t = 1, requires = "encoders")]
    tuned_layers: usize,
    /// Compare the variants of one study's method instead
    #[arg(long, value_enum, conflicts_with_all = ["models", "encoders"])]
    study: Option<Study>,
    /// Also write a report with ROC curves
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print a line of JSON for each row of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    options: NetworkOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Study {
    /// Four learners on temporal features, with and without the year
    Temporal,
    /// The multimodal LSTM, with each part replaced by its plain counterpart
    Multimodal,
}

pub fn run(args: &Args, settings: &Settings) -> anyhow::Result<()> {
    // Found out now rather than after the training, and without emptying an earlier report.
    let cannot_write = |path: &PathBuf| format!("cannot write {}", path.display());
    if let Some(path) = &args.html {
        let opened = File::options().append(true).create(true).open(path);
        let is_new = opened
            .with_context(|| cannot_write(path))?
            .metadata()?
            .len()
            == 0;
        if is_new && path.is_file() {
            std::fs::remove_file(path)?;
        }
    }
    let report = thread_pool(0)?.install(|| report(args, settings))?;
    if let Some(path) = &args.html {
        std::fs::write(path, compare::html(&report)?).with_context(|| cannot_write(path))?;
    }
    let mut out = io::BufWriter::new(io::stdout());
    if args.json {
        print_lines(&mut out, &report)?;
    } else {
        for table in &report.tables {
            print_table(&mut out, table)?;
        }
        for note in report
            .notes
            .iter()
            .map(String::as_str)
            .chain([Table::LEGEND])
        {
            writeln!(out, "{note}")?;
        }
    }
    Ok(out.flush()?)
}

fn report(args: &Args, settings: &Settings) -> anyhow::Result<Report> {
    let Args {
        sampling, options, ..
    } = args;
    let models = |otherwise: &[Challenger]| match args.models.is_empty() {
        true => otherwise.to_vec(),
        false => args.models.clone(),
    };
    if let Some(path) = &args.pages {
        return compare::ablate_on_pages(&PageTable::read(path)?, sampling, options, settings);
    }
    if !args.urls.is_empty() {
        let (corpus, others) = (url::read(&args.urls)?, url::read(&args.test)?);
        let (filter, models) = (
            load_filter(settings, false)?,
            models(&[Challenger::RandomForest]),
        );
        return compare::compare_on_urls(
            corpus,
            others,
            filter.urls.as_ref(),
            &models,
            sampling,
            options,
        );
    }
    let (corpus, mut others) = (args.corpus.read()?, Vec::new());
    if !args.test.is_empty() {
        let test = Corpus {
            paths: args.test.clone(),
            spam_is_phishing: args.corpus.spam_is_phishing && !args.no_test_spam,
            ..Corpus::default()
        };
        others = test.read()?;
    }
    let splits = || Splits::of_mail(&corpus, &others, sampling, options.seed);
    match args.study {
        Some(Study::Temporal) => compare::temporal_study(&corpus, &others, sampling, options.seed),
        Some(Study::Multimodal) => compare::ablate_on_mail(&splits()?, options, settings),
        None => {
            let (splits, filter) = (splits()?, load_filter(settings, false)?);
            let encoders = (args.encoders.as_slice(), args.tuned_layers);
            compare::compare_on_mail(
                &splits,
                &filter,
                &models(&QUICK),
                encoders,
                options,
                settings,
            )
        }
    }
}

fn print_lines(out: &mut impl Write, report: &Report) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        table: &'a str,
        #[serde(flatten)]
        entry: &'a Entry,
    }
    for Table { title, entries, .. } in &report.tables {
        for entry in entries {
            print_json(
                out,
                &Line {
                    table: title,
                    entry,
                },
            )?;
        }
    }
    report.notes.iter().for_each(|note| eprintln!("{note}"));
    Ok(())
}

fn print_table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    writeln!(out, "{}\n{}", table.title, table.sizes)?;
    let width = table
        .entries
        .iter()
        .map(|it| it.model.chars().count())
        .max();
    for [model, figures @ ..] in [Table::COLUMNS.map(String::from)]
        .into_iter()
        .chain(table.cells())
    {
        let figures = figures.map(|figure| format!("{figure:>9}")).concat();
        writeln!(
            out,
            "{:<1$} {figures}",
            printable(&model),
            width.unwrap_or_default()
        )?;
    }
    writeln!(out)
}
