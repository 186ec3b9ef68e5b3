//! What the commands that judge have in common: loading the filter, and printing its answers.

use std::io::{self, BufWriter, Read, Write};

use anyhow::{Context, ensure};
use serde::Serialize;

use crate::filter::{Filter, Judgement, Verdict, usable_version};
use crate::settings::Settings;
use crate::store::decode_text;

/// With the version of the models that the daemon uses.
pub fn load_filter(settings: &Settings, offline: bool) -> anyhow::Result<Filter> {
    load_version(settings, daemons_version(settings), offline)
}

pub fn daemons_version(settings: &Settings) -> u32 {
    let warn = |error| eprintln!("phishweir: judging without what was learnt: {error:#}");
    usable_version(settings, warn)
}

pub fn load_version(settings: &Settings, version: u32, offline: bool) -> anyhow::Result<Filter> {
    if !offline {
        super::setup::ensure(settings);
    }
    let filter = Filter::of_version(settings, version)?;
    say_what_is_missing(&filter);
    Ok(filter)
}

pub fn say_what_is_missing(filter: &Filter) {
    if let Some(missing) = &filter.missing {
        eprintln!("phishweir: judging without the URL model and the transformer: {missing}");
    }
}

#[derive(Serialize)]
pub struct Answer {
    pub source: String,
    /// The message's place in an mbox, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The `Authentication-Results` header that was believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication_results: Option<String>,
}

impl Answer {
    pub fn print(&self, out: &mut impl Write, json: bool) -> io::Result<()> {
        if json {
            return print_json(out, self);
        }
        let Judgement {
            verdict,
            score,
            explanation,
            ..
        } = &self.judgement;
        let position = self
            .position
            .map(|position| format!(":{position}"))
            .unwrap_or_default();
        writeln!(
            out,
            "{verdict:<10} {score:.2}  {}{position}",
            printable(&self.source)
        )?;
        writeln!(out, "    {explanation}")?;
        match &self.authentication_results {
            Some(header) => writeln!(
                out,
                "    Believed: Authentication-Results: {:.100}",
                printable(header)
            ),
            None => Ok(()),
        }
    }
}

/// Judges each argument, and for a `-` each line of standard input, and prints the answers.
pub fn judge_lines(
    filter: &Filter,
    arguments: &[String],
    json: bool,
    judge: impl Fn(&str) -> anyhow::Result<Judgement> + Send + Sync,
) -> anyhow::Result<()> {
    let mut lines = Vec::new();
    for argument in arguments {
        if argument == "-" {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes)?;
            let text = decode_text(&bytes).context("standard input")?;
            let given = text.split(['\r', '\n']).map(str::trim);
            lines.extend(given.filter(|line| !line.is_empty()).map(str::to_owned));
        } else {
            lines.push(argument.clone());
        }
    }
    let (mut out, mut failures) = (BufWriter::new(io::stdout()), 0);
    let answer = |source: String| Answer {
        judgement: judge(&source)
            .unwrap_or_else(|fault| Judgement::unchecked(format_args!("{fault:#}"))),
        source,
        position: None,
        authentication_results: None,
    };
    let print = |answer: Answer| {
        failures += usize::from(answer.judgement.verdict == Verdict::Unchecked);
        Ok(answer.print(&mut out, json)?)
    };
    in_order(
        filter.parallelism(),
        lines.into_iter(),
        String::len,
        answer,
        print,
    )?;
    out.flush()?;
    ensure!(failures == 0, "{failures} could not be judged");
    Ok(())
}

pub fn print_json(out: &mut impl Write, item: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, item)?;
    writeln!(out)
}

/// Text from outside, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    crate::mail::fold(text).replace(char::is_control, " ")
}

/// Works on `items` on `threads` threads, a bounded batch at a time, and hands over the results in order.
pub fn in_order<T: Send, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T>,
    size_of: impl Fn(&T) -> usize,
    work: impl Fn(T) -> R + Send + Sync,
    mut deliver: impl FnMut(R) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    use rayon::prelude::*;
    const BATCH_ITEMS: usize = 512;
    const BATCH_BYTES: usize = 64 << 20;
    let pool = thread_pool(threads)?;
    let mut items = items.peekable();
    while items.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(item) = items.next_if(|_| batch.len() < BATCH_ITEMS && bytes < BATCH_BYTES) {
            bytes += size_of(&item);
            batch.push(item);
        }
        let results: Vec<R> =
            pool.install(|| batch.into_par_iter().with_max_len(4).map(&work).collect());
        results.into_iter().try_for_each(&mut deliver)?;
    }
    Ok(())
}

pub fn thread_pool(threads: usize) -> anyhow::Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(super::STACK_BYTES)
        .build()?)
}
