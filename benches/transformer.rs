//! The transformer's speed on a CPU and, where there is one, its speed and exactness on a GPU.
//!
//! `cargo bench --bench transformer -- DATA/mail/test`

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Parser;
use phishweir::learn::corpus::Corpus;
use phishweir::models::{ModelText, Precision, Provider, Runtime, Transformer, sigmoid};
use phishweir::settings::Settings;

const BATCH_SIZES: [u16; 6] = [1, 4, 16, 32, 64, 128];
const LARGEST_DIFFERENCE: f32 = 0.001;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    corpus: Corpus,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let texts: Vec<_> = Args::parse()
        .corpus
        .read()?
        .iter()
        .map(|sample| ModelText::of(&sample.message()))
        .collect();
    let openings: Vec<&str> = texts
        .iter()
        .map(|text| &text.as_str()[text.passages().swap_remove(0)])
        .collect();
    let mut settings = Settings::load(None)?;
    let runtime = Runtime::load(&settings)?;

    let started = Instant::now();
    let int8 = Transformer::load_on(&runtime, &settings, Provider::Cpu, Precision::Int8)?;
    println!(
        "loaded in {:.0?}; {} passages",
        started.elapsed(),
        openings.len()
    );
    let int8 = measure("CPU int8, one core", &int8, &openings, 1)?;
    let fp32 = Transformer::load_on(&runtime, &settings, Provider::Cpu, Precision::Fp32)?;
    let fp32 = measure("CPU fp32, one core", &fp32, &openings, 1)?;
    compare("int8", &int8, &fp32);

    if !Transformer::load(&runtime, &settings)?.on_gpu() {
        println!("no GPU was used: it needs `phishweir setup --gpu`");
        return Ok(());
    }
    for size in BATCH_SIZES {
        settings.transformer.batch_size = NonZero::new(size);
        let gpu = Transformer::load_on(&runtime, &settings, Provider::Cuda, Precision::Fp32)?;
        measure("  warming up", &gpu, &openings, gpu.parallelism())?;
        let scores = measure(
            &format!("GPU, batches of {size}"),
            &gpu,
            &openings.repeat(3),
            gpu.parallelism(),
        )?;
        ensure!(
            compare("GPU", &scores, &fp32) <= LARGEST_DIFFERENCE,
            "the GPU's scores are not the CPU's"
        );
    }
    Ok(())
}

/// Each of `callers` threads asks about one passage at a time, as the daemon's do. Returns the scores.
fn measure(
    name: &str,
    model: &Transformer,
    passages: &[&str],
    callers: usize,
) -> anyhow::Result<Vec<f32>> {
    let next = AtomicUsize::new(0);
    let call = || -> anyhow::Result<Vec<(usize, f32, Duration)>> {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let read = |index: usize| {
            let asked = Instant::now();
            Ok((
                index,
                sigmoid(model.read(&passages[index..=index])?[0].phishing),
                asked.elapsed(),
            ))
        };
        indices
            .take_while(|&index| index < passages.len())
            .map(read)
            .collect()
    };
    let started = Instant::now();
    let answers = std::thread::scope(|scope| {
        let callers: Vec<_> = (0..callers).map(|_| scope.spawn(call)).collect();
        callers
            .into_iter()
            .map(|caller| caller.join().expect("a caller panicked"))
            .collect::<anyhow::Result<Vec<_>>>()
    });
    let rate = passages.len() as f64 / started.elapsed().as_secs_f64();
    let mut answers = answers?.concat();
    answers.sort_by_key(|&(_, _, wait)| wait);
    let [median, p99] = [50, 99].map(|percent| answers[answers.len() * percent / 100].2);
    println!("{name}: {rate:.0} messages/s, median {median:.2?}, p99 {p99:.2?}");
    answers.sort_by_key(|&(index, ..)| index);
    Ok(answers.into_iter().map(|(_, score, _)| score).collect())
}

/// Returns the largest difference.
fn compare(name: &str, scores: &[f32], exact: &[f32]) -> f32 {
    let differences = || {
        scores
            .iter()
            .zip(exact)
            .map(|(score, exact)| (score - exact).abs())
    };
    let (largest, mean) = (
        differences().fold(0.0, f32::max),
        differences().sum::<f32>() / exact.len() as f32,
    );
    println!(
        "  {name} scores differ from the CPU's fp32 by {mean:.6} on average, {largest:.6} at most"
    );
    largest
}
