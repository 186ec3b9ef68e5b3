//! `phishweir eval --explanations`: how true each method of attribution is.

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::output::{load_filter, print_json};
use crate::explain::Method;
use crate::learn::Networks;
use crate::learn::corpus::Sample;
use crate::learn::faithfulness::{Row, choose, measure, planted_words_found, plot};
use crate::settings::Settings;

#[derive(clap::Args)]
#[group(id = "explanation_options")]
pub struct Args {
    /// How many messages to explain; each takes several seconds
    #[arg(
        long,
        value_name = "N",
        default_value = "50",
        requires = "explanations"
    )]
    messages: NonZero<usize>,
    /// Draw what removing the strongest words does, as SVG
    #[arg(long, value_name = "FILE", requires = "explanations")]
    plot: Option<PathBuf>,
}

pub fn run(samples: &[Sample], args: &Args, json: bool, settings: &Settings) -> anyhow::Result<()> {
    let filter = load_filter(settings, false)?;
    let networks = Networks::new(&filter.files);
    let attributor = filter.attributor(&networks);
    attributor.reader(Method::Lime)?;
    let planted = planted_words_found(settings)?;
    let mail = choose(samples, args.messages.get());
    let rows = measure(attributor, &mail, &planted)?;

    let mut out = std::io::stdout();
    match json {
        true => rows.iter().try_for_each(|row| print_json(&mut out, row))?,
        false => print_table(&mut out, &rows)?,
    }
    if let Some(path) = &args.plot {
        std::fs::write(path, plot(&rows)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    for (contender, found) in planted {
        ensure!(
            contender.is_random() || found.hits == found.total,
            "{contender} missed words that were planted in the {} model, so its figures mean nothing",
            contender.model()
        );
    }
    Ok(())
}

fn print_table(out: &mut impl Write, rows: &[Row]) -> std::io::Result<()> {
    writeln!(
        out,
        "model        method                inputs  comprehensiveness  x random  sufficiency  stability  plausibility  residual     CPU ms  planted"
    )?;
    for row in rows {
        let shown = |figure: Option<f32>, digits: usize| {
            figure.map_or("-".into(), |it| format!("{it:.digits$}"))
        };
        writeln!(
            out,
            "{:<12} {:<21} {:>6} {:>10.3} ± {:.3} {:>9} {:>12.3} {:>10} {:>13} {:>9} {:>10} {:>5}/{}",
            row.model,
            row.method,
            row.inputs,
            row.comprehensiveness,
            row.margin,
            shown(row.times_random, 1),
            row.sufficiency,
            shown(row.stability, 2),
            shown(row.plausibility, 2),
            shown(row.residual, 3),
            shown(row.cpu_ms, 3),
            row.planted_words_found.hits,
            row.planted_words_found.total,
        )?;
    }
    writeln!(
        out,
        "\n± is a 95% interval. Lower is better for sufficiency and the residual."
    )
}
