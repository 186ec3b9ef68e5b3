//! Trains the multimodal model, with each of the study's four parts or its plain counterpart.

mod components;
mod selection;
mod start;

use candle_core::{Device, Tensor};
use rand::prelude::*;
use tokenizers::Tokenizer;

pub use components::Pca;
pub use selection::Search;
pub use start::Start;

use super::NetworkOptions;
use crate::learn::classifier::Classifier;
use crate::learn::metrics::Rate;
use crate::learn::tabular::{self, Labelled, Learner, Scales};
use crate::learn::transformer::{Tokens, WORDS, Weights, named_base, random_matrix};
use crate::models::challenger::lstm::{self, Gates, WIDTH};
use crate::models::challenger::multimodal::{Multimodal, Record};
use crate::models::tabular::{Layer, Row};
use crate::models::tokenise;
use crate::settings::Settings;

const NARROWING: &str = "narrowing";
/// A choice of features is judged by logistic regression: fitted to half of so many rows, and
/// tried on the other half.
const ROWS_FOR_FITNESS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub pca: Pca,
    pub search: Search,
    pub start: Start,
    pub gates: Gates,
}

impl Parts {
    pub const STUDY: Self = Self {
        pca: Pca::Spherical,
        search: Search::Seagull,
        start: Start::Entropy,
        gates: Gates::SerfColu,
    };
    pub const PLAIN: Self = Self {
        pca: Pca::Ordinary,
        search: Search::Random,
        start: Start::Random,
        gates: Gates::Sigmoid,
    };
}

#[derive(Clone)]
pub struct LabelledRecord {
    pub record: Record,
    pub phishing: bool,
    pub weight: f32,
}

/// A pre-trained encoder's word vectors, centred and of one length.
pub struct Embeddings {
    tokenizer: Tokenizer,
    words: Tensor,
}

impl Embeddings {
    pub fn load(options: &NetworkOptions, settings: &Settings) -> anyhow::Result<Self> {
        let base = named_base(
            &options.base,
            Some(0),
            options.tokens.into(),
            &Device::Cpu,
            settings,
        )?;
        let words = base.encoder.weights.get(WORDS)?;
        let centred = words.broadcast_sub(&words.mean_keepdim(0)?)?;
        Ok(Self {
            words: (start::unit_rows(&centred)? * (words.dim(1)? as f64).sqrt())?,
            tokenizer: base.tokenizer,
        })
    }
}

pub fn train(
    data: &[LabelledRecord],
    Embeddings { tokenizer, words }: &Embeddings,
    parts: Parts,
    epochs: f64,
    seed: u64,
) -> anyhow::Result<Multimodal> {
    // Each step draws afresh, so that changing one part leaves the others' chances as they were.
    let rng = |step: u64| StdRng::seed_from_u64(seed.rotate_left(8) ^ step);
    let features = choose_features(data, parts, &mut rng(0))?;
    let rows = data.iter().map(|it| features.apply(it.record.numbers()));
    let rows = Tensor::new(Vec::from_iter(rows), &Device::Cpu)?;
    let texts = data.iter().map(|it| tokenise(tokenizer, &it.record.text));
    let texts: Vec<_> = texts.collect::<Result<_, _>>()?;
    let Tokens { ids, mask } = Tokens::new(&texts, &Device::Cpu)?;
    let ids = ids.reshape(mask.shape())?;

    let mut initial = first_weights(features.bias.len(), parts.gates, &mut rng(1))?;
    let narrowing = parts.start.weights(words, &texts.concat(), &mut rng(2))?;
    initial.0.insert(NARROWING.into(), narrowing);
    let classifier = Classifier {
        name: "lstm",
        labels: data.iter().map(|it| (it.phishing, it.weight)).collect(),
        epochs,
        batch_size: (data.len() / 10).clamp(1, 32),
        learning_rate: |weight| if weight == NARROWING { 2e-3 } else { 1e-2 },
        seed,
        logits: &|weights, places| {
            let ids = ids.index_select(places, 0)?;
            let narrowed = (words.index_select(&ids.flatten_all()?, 0)?)
                .matmul(weights.get(NARROWING)?)?
                .reshape((ids.dim(0)?, (), WIDTH))?;
            let (mask, rows) = (mask.index_select(places, 0)?, rows.index_select(places, 0)?);
            lstm::logits(parts.gates, &weights.0, &narrowed, &mask, &rows)
        },
    };
    let mut trained = classifier.fit(&initial)?;
    let words = words.matmul(trained.get(NARROWING)?)?;
    trained.0.remove(NARROWING);
    Ok(Multimodal {
        tokenizer: tokenizer.clone(),
        words,
        features,
        gates: parts.gates,
        weights: trained.0,
    })
}

fn first_weights(features: usize, gates: Gates, rng: &mut StdRng) -> anyhow::Result<Weights> {
    let attention = lstm::ATTENTION.map(|name| (name, (WIDTH, WIDTH)));
    let mut weights = Weights::default();
    for (name, shape) in attention.into_iter().chain([
        (lstm::FROM_WORD, (WIDTH, 4 * WIDTH)),
        (lstm::FROM_STATE, (WIDTH, 4 * WIDTH)),
        (lstm::HEAD, (WIDTH, 1)),
        (lstm::FROM_FEATURES, (features, 4 * WIDTH)),
    ]) {
        (weights.0).insert(name.into(), random_matrix(shape, rng, &Device::Cpu)?);
    }
    let bias = [vec![gates.middle(); 3 * WIDTH], vec![0.0; WIDTH]].concat();
    for (name, bias) in [(lstm::GATE_BIAS, bias), (lstm::HEAD_BIAS, vec![0.0])] {
        (weights.0).insert(name.into(), Tensor::new(vec![bias], &Device::Cpu)?);
    }
    Ok(weights)
}

/// From a record's numbers to the best of its URL features and of its structure's components.
fn choose_features(
    data: &[LabelledRecord],
    parts: Parts,
    rng: &mut StdRng,
) -> anyhow::Result<Layer> {
    let labelled = |it: &LabelledRecord, values: Vec<f32>| Labelled {
        row: Row::dense(&values),
        phishing: it.phishing,
        weight: it.weight,
    };
    let numbers = Vec::from_iter(
        data.iter()
            .map(|it| labelled(it, it.record.numbers().collect())),
    );
    let scales = Scales::of(&numbers);
    let (links, width) = (
        data.first().map_or(0, |it| it.record.link.len()),
        scales.means.len(),
    );
    let structure = |it: &Labelled| {
        Vec::from_iter((links..width).map(|column| scales.scaled(column, it.row.get(column))))
    };
    let axes = parts
        .pca
        .axes(&Vec::from_iter(numbers.iter().map(structure)));
    let candidates: Vec<Vec<f32>> = (0..links)
        .map(|link| (0..width).map(|column| f32::from(column == link)).collect())
        .chain(
            axes.into_iter()
                .map(|axis| [vec![0.0; links], axis].concat()),
        )
        .collect();
    let layer = |chosen: &[usize]| {
        let row = |column: usize| chosen.iter().map(|&it| candidates[it][column]).collect();
        let mut layer = Layer {
            weights: (0..width).map(row).collect(),
            bias: vec![0.0; chosen.len()],
        };
        scales.fold_into(&mut layer, 0..width);
        layer
    };

    let all = layer(&Vec::from_iter(0..candidates.len()));
    let drawn = data.sample(rng, ROWS_FOR_FITNESS);
    let mut drawn = Vec::from_iter(drawn.map(|it| (it, all.apply(it.record.numbers()))));
    // So that both halves have both labels.
    drawn.sort_by_key(|(it, _)| it.phishing);
    let options = tabular::Options {
        cost: Some(1.0),
        ..Default::default()
    };
    let fitness = |chosen: &[usize]| {
        let [fitted, tried] = [0, 1].map(|half| {
            let rows = drawn.iter().skip(half).step_by(2);
            Vec::from_iter(
                rows.map(|(it, all)| labelled(it, chosen.iter().map(|&at| all[at]).collect())),
            )
        });
        let model = Learner::LogisticRegression.fit(&fitted, &options)?;
        let is_right = |it: &Labelled| (model.log_odds(&it.row) > 0.0) == it.phishing;
        Ok(Rate::of(tried.iter().map(is_right)).share())
    };
    Ok(layer(&parts.search.choose(
        candidates.len(),
        fitness,
        rng,
    )?))
}
