//! Positive controls: models that react to planted words alone, which each method must find.
//! They are written as model files and loaded as the real ones are.

use rand::prelude::*;
use url::Url;

use super::contender::{Contender, Model, Subject};
use super::deletion::strongest;
use crate::explain::Attributor;
use crate::learn::Networks;
use crate::learn::metrics::Rate;
use crate::learn::transformer::planted_transformer;
use crate::learn::url::planted_url_model;
use crate::models::{
    Hasher, NGRAM_BUCKETS, NgramModel, Runtime, TEXT_OUTPUTS, Transformer, URL_MODEL,
};
use crate::settings::{ModelSettings, Settings};

const PLANTED: &str = "walrus tulip quartz";
/// Words of several tokens and of several bytes a letter, so that a slip in places would show.
const INNOCENT: &str = "we moved the meeting to noon, and anna will bring her notes. everyone \
    agreed that überraschungen are bothersome! спасибо for coming by our café in june or maybe \
    september when gardens look finest";
const IN_NAME: &str = "owl";
const IN_PATH: &str = "walrus";
const INPUTS: u64 = 5;

/// For each contender, how many of the planted words it ranks above all the others.
pub fn planted_words_found(settings: &Settings) -> anyhow::Result<Vec<(Contender, Rate)>> {
    let (folder, mut rng) = (tempfile::tempdir()?, StdRng::seed_from_u64(1));
    let links = (
        URL_MODEL.name,
        planted_url_model(IN_NAME, IN_PATH, &mut rng)?,
    );
    for (name, bytes) in planted_transformer(PLANTED, INNOCENT, &mut rng)?
        .into_iter()
        .chain([links])
    {
        std::fs::write(folder.path().join(name), bytes)?;
    }
    let models = ModelSettings {
        dir: Some(folder.path().into()),
        ..ModelSettings::default()
    };
    let settings = Settings {
        models,
        ..settings.clone()
    };
    let attributor = Attributor {
        ngram: &planted_ngrams(&mut rng),
        transformer: Some(&Transformer::load(&Runtime::load(&settings)?, &settings)?),
        gradients: &Networks::new(&settings.models),
    };
    let try_one = |contender: Contender| {
        let mut hits = Vec::new();
        for seed in 0..INPUTS {
            let mut rng = StdRng::seed_from_u64(!seed);
            let (subject, planted) = match contender.model() {
                Model::Url => link(&mut rng)?,
                _ => text(&mut rng),
            };
            let order = strongest(&contender.explain(attributor, &subject, seed)?.shares, 1.0);
            let count = planted.iter().filter(|it| **it).count();
            hits.extend(order.into_iter().take(count).map(|unit| planted[unit]));
        }
        Ok((contender, Rate::of(hits)))
    };
    Contender::ALL.into_iter().map(try_one).collect()
}

fn planted_ngrams(rng: &mut StdRng) -> NgramModel {
    let (mut hasher, mut weights) = (Hasher::default(), vec![[0.0; TEXT_OUTPUTS]; NGRAM_BUCKETS]);
    for (words, range) in [(INNOCENT, -0.3..0.3), (PLANTED, 0.7..1.0)] {
        for &bucket in hasher.buckets(words) {
            weights[bucket as usize][0] = rng.random_range(range.clone());
        }
    }
    NgramModel::quantise(&vec![1.0; NGRAM_BUCKETS], &weights, [0.0; TEXT_OUTPUTS])
}

/// With whether each unit is planted.
fn text(rng: &mut StdRng) -> (Subject, Vec<bool>) {
    let mut words = Vec::from_iter(
        [INNOCENT, PLANTED]
            .into_iter()
            .flat_map(str::split_ascii_whitespace),
    );
    words.shuffle(rng);
    let planted = words
        .iter()
        .map(|word| PLANTED.split(' ').any(|it| it == *word));
    (Subject::words(&words.join(" ")), planted.collect())
}

fn link(rng: &mut StdRng) -> anyhow::Result<(Subject, Vec<bool>)> {
    let [a, b, c, d] = [(); 4].map(|()| {
        let length = rng.random_range(1..9);
        String::from_iter((0..length).map(|_| rng.random_range('b'..='k')))
    });
    let link = format!("https://{a}.{b}{IN_NAME}.example/{c}{IN_PATH}{d}");
    let marked = link
        .replace(IN_NAME, &IN_NAME.to_uppercase())
        .replace(IN_PATH, &IN_PATH.to_uppercase());
    let units = marked["https://".len()..]
        .chars()
        .filter(char::is_ascii_alphanumeric);
    Ok((
        Subject::link(&Url::parse(&link)?),
        units.map(char::is_uppercase).collect(),
    ))
}
