//! Measures explanations: does a model rest on the words that each method points to?

mod contender;
mod controls;
mod deletion;
mod plot;

use std::time::Duration;

use anyhow::ensure;
use rand::prelude::*;
use serde::Serialize;
use url::Url;

pub use contender::Contender;
pub use controls::planted_words_found;
pub use deletion::SIZES;
pub use plot::plot;

use self::contender::{Model, Subject};
use self::deletion::{Drops, strongest};
use super::corpus::{Label, Sample};
use super::metrics::Rate;
use super::noise::add_noise;
use super::progress_bar;
use crate::explain::{Attributor, CueWords, Method};
use crate::models::ModelText;

const NOISE: f64 = 0.05;
const STABLE_WORDS: usize = 10;
const PLAUSIBLE_WORDS: usize = 5;
/// Random attribution is the mean of this many.
const DRAWS: u64 = 10;
const LONGEST: usize = SIZES[SIZES.len() - 1];

#[derive(Serialize)]
pub struct Row {
    pub model: Model,
    pub method: String,
    pub inputs: usize,
    /// The mean of `curve`, and half the width of its 95% interval.
    pub comprehensiveness: f32,
    pub margin: f32,
    /// `None` where random attribution takes nothing away.
    pub times_random: Option<f32>,
    /// How far the predicted class's probability falls without the strongest [`SIZES`] words.
    pub curve: [f32; SIZES.len()],
    pub sufficiency: f32,
    pub stability: Option<f32>,
    pub plausibility: Option<f32>,
    /// The mean size of what the shares leave unexplained, in log-odds.
    pub residual: Option<f32>,
    pub cpu_ms: Option<f32>,
    pub planted_words_found: Rate,
}

/// One explanation's results.
#[derive(Default)]
struct Trial {
    drops: Drops,
    stability: Option<f32>,
    plausibility: Option<f32>,
    residual: Option<f32>,
    cpu_ms: Option<f32>,
}

/// Up to `count` messages, half of them phishing, with enough words to take some away.
pub fn choose(samples: &[Sample], count: usize) -> Vec<(ModelText, Option<Url>)> {
    let mut shuffled = Vec::from_iter(samples);
    shuffled.shuffle(&mut StdRng::seed_from_u64(1));
    let with_label = |(label, count)| {
        let labelled = shuffled.iter().filter(move |sample| sample.label == label);
        let read = labelled.map(|sample| sample.message()).map(|message| {
            let link = message.links.first().map(|link| link.url.clone());
            (ModelText::of(&message), link)
        });
        let is_long = |text: &ModelText| text.as_str().split(' ').nth(LONGEST).is_some();
        read.filter(move |(text, _)| is_long(text)).take(count)
    };
    let halves = [
        (Label::Phishing, count.div_ceil(2)),
        (Label::Legitimate, count / 2),
    ];
    halves.into_iter().flat_map(with_label).collect()
}

/// A row for each contender that has an input. It runs on one thread, to time each method.
pub fn measure(
    attributor: Attributor,
    mail: &[(ModelText, Option<Url>)],
    planted: &[(Contender, Rate)],
) -> anyhow::Result<Vec<Row>> {
    ensure!(
        !mail.is_empty(),
        "no phishing or genuine message there has more than {LONGEST} words"
    );
    let cues = CueWords::load()?;
    let is_cue = &|word: &str| cues.cue(word).is_some();
    // Reading the networks is no part of a method's time.
    attributor.gradients.of_passage("", &[])?;
    attributor
        .gradients
        .of_link(&Url::parse("https://example.org/")?)?;
    let bar = progress_bar("explaining", planted.len() * mail.len());
    let mut rows: Vec<Row> = Vec::new();
    for &(contender, planted_words_found) in planted {
        let (mut trials, mut inputs) = (Vec::new(), 0);
        for ((text, link), seed) in mail.iter().zip((0..).step_by(2 * DRAWS as usize)) {
            bar.inc(1);
            let passage = |method| {
                anyhow::Ok(Subject::words(
                    &text.as_str()[attributor.read(method, text)?.1],
                ))
            };
            let subject = match (contender.model(), link) {
                (Model::Ngram, _) => passage(Method::Shap)?,
                (Model::Transformer, _) => passage(Method::Lime)?,
                (Model::Url, Some(link)) => Subject::link(link),
                (Model::Url, None) => continue,
            };
            inputs += 1;
            for draw in 0..if contender.is_random() { DRAWS } else { 1 } {
                trials.push(try_one(
                    contender,
                    attributor,
                    &subject,
                    seed + 2 * draw,
                    is_cue,
                )?);
            }
        }
        if inputs > 0 {
            let random = rows.iter().find(|row| row.model == contender.model());
            let random = random.map(|row| row.comprehensiveness);
            rows.push(Row::of(
                contender,
                &trials,
                inputs,
                random,
                planted_words_found,
            ));
        }
    }
    Ok(rows)
}

fn try_one(
    contender: Contender,
    attributor: Attributor,
    subject: &Subject,
    seed: u64,
    is_cue: &dyn Fn(&str) -> bool,
) -> anyhow::Result<Trial> {
    let read = |masks: &[Vec<bool>]| contender.model().read(attributor, subject, masks);
    let log_odds = read(&[vec![true; subject.len()]])?[0];
    let explained = contender.explain(attributor, subject, seed)?;
    let order = strongest(&explained.shares, log_odds);
    let mut trial = Trial {
        drops: Drops::of(&order, log_odds, read)?,
        residual: explained.total.map(|total| (log_odds - total).abs()),
        cpu_ms: explained
            .time
            .map(|time: Duration| time.as_secs_f32() * 1e3),
        ..Trial::default()
    };
    let Subject::Words(words) = subject else {
        return Ok(trial);
    };
    let share_of_top = |count: usize, is_hit: &dyn Fn(usize) -> bool| {
        let hits = order.iter().take(count).map(|&word| is_hit(word));
        Some(Rate::of(hits).share() as f32)
    };
    let is_cue = |word: &str| is_cue(word.trim_end_matches(['.', ',', '!', '?']));
    if log_odds > 0.0 && words.iter().any(|word| is_cue(word)) {
        trial.plausibility = share_of_top(PLAUSIBLE_WORDS, &|word| is_cue(&words[word]));
    }
    let mut rng = StdRng::seed_from_u64(seed);
    // A word that noise would wipe out stays, so that the others keep their places.
    let damaged = words.iter().map(|word| {
        let noisy = add_noise(word, NOISE, &mut rng);
        if noisy.is_empty() {
            word.clone()
        } else {
            noisy
        }
    });
    let again = contender.explain(attributor, &Subject::Words(damaged.collect()), seed + 1)?;
    let mut kept = strongest(&again.shares, log_odds);
    kept.truncate(STABLE_WORDS);
    trial.stability = share_of_top(STABLE_WORDS, &|word| kept.contains(&word));
    Ok(trial)
}

impl Row {
    fn of(
        contender: Contender,
        trials: &[Trial],
        inputs: usize,
        random: Option<f32>,
        planted_words_found: Rate,
    ) -> Self {
        let mean_of =
            |figure: &dyn Fn(&Trial) -> Option<f32>| mean(trials.iter().filter_map(figure));
        let sure =
            |figure: &dyn Fn(&Trial) -> f32| mean_of(&|it| Some(figure(it))).unwrap_or_default();
        let by_input = trials.chunks(trials.len() / inputs);
        let by_input = Vec::from_iter(
            by_input.filter_map(|draws| mean(draws.iter().flat_map(|it| it.drops.without))),
        );
        let comprehensiveness = mean(by_input.iter().copied()).unwrap_or_default();
        let variance = mean(by_input.iter().map(|it| (it - comprehensiveness).powi(2)));
        Self {
            model: contender.model(),
            method: contender.to_string(),
            inputs,
            comprehensiveness,
            margin: 1.96 * (variance.unwrap_or_default() / inputs as f32).sqrt(),
            times_random: random
                .filter(|it| *it > 0.0)
                .map(|it| comprehensiveness / it),
            curve: std::array::from_fn(|size| sure(&|it| it.drops.without[size])),
            sufficiency: sure(&|it| mean(it.drops.with_only.into_iter()).unwrap_or_default()),
            stability: mean_of(&|it| it.stability),
            plausibility: mean_of(&|it| it.plausibility),
            residual: mean_of(&|it| it.residual),
            cpu_ms: mean_of(&|it| it.cpu_ms),
            planted_words_found,
        }
    }
}

fn mean(values: impl Iterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f32)
}
