//! Goes on training an exported transformer, briefly, and then moves it part of the way back.

use anyhow::Context;
use candle_core::{Device, Tensor};
use clap::{Args, FromArgMatches};
use strum::VariantArray;

use super::base::TextEncoder;
use super::encoder::{Encoder, HEAD, INPUT_NORM, POSITIONS, Part, WORDS, Weights};
use super::fit::{Plan, fit};
use super::options::{Method, Tune};
use super::passages::Passages;
use super::tuning::Tuning;
use super::{Files, TuningOptions, export};
use crate::learn::examples::Example;
use crate::learn::onnx::Written;
use crate::models::{TRANSFORMER_FP32, TRANSFORMER_WORDS, Words};
use crate::settings::ModelSettings;

const BATCH: usize = 8;
/// Bounds the time on a CPU, whatever the number of labels.
const MOST_STEPS: usize = 60;
const LEARNING_RATE: f64 = 2e-4;
/// The share of the change that is kept: the rest is the pull towards the base.
const CHANGE_KEPT: f64 = 0.5;

/// `labels` of the examples are new to the model. Its word vectors stay as they are.
pub fn adapt_transformer(
    models: &ModelSettings,
    examples: &[Example],
    labels: usize,
) -> anyhow::Result<Files> {
    let base = import(models).context("cannot read the transformer's weights")?;
    let defaults = TuningOptions::augment_args(clap::Command::new("adapt"));
    let options = TuningOptions {
        method: Method::Whole,
        tune: Tune::Layers,
        tokens: base.encoder.weights.get(POSITIONS)?.dim(0)?.try_into()?,
        batch_size: BATCH.try_into()?,
        learning_rate: LEARNING_RATE,
        ..TuningOptions::from_arg_matches(&defaults.try_get_matches_from(["adapt"])?)?
    };
    let (passages, scratch) = (Passages::new(examples, &[])?, tempfile::tempdir()?);
    let steps = (4 * labels).div_ceil(BATCH).clamp(1, MOST_STEPS);
    let plan = Plan {
        name: "transformer",
        steps,
        round: steps,
        patience: 1,
        seed: options.seed,
        checkpoint: scratch.path().join("checkpoint"),
        recipe: "adaptation".into(),
    };
    let mut start = base.encoder.weights.clone();
    start.0.remove(WORDS);
    let mut trained = fit(&Tuning::new(&base, &passages, &options)?, &start, &plan)?;
    for (name, weight) in &mut trained.0 {
        *weight = ((&*weight * CHANGE_KEPT)? + (start.get(name)? * (1.0 - CHANGE_KEPT))?)?;
    }
    export::export(&TextEncoder {
        encoder: base.encoder.with(&trained),
        tokenizer: base.tokenizer,
    })
}

fn import(models: &ModelSettings) -> anyhow::Result<TextEncoder> {
    let (mut encoder, words) = import_layers(models)?;
    let (tokens, mut vectors) = (words.tokenizer.get_vocab_size(true), Vec::new());
    words.embed(&Vec::from_iter(0..tokens as u32), &mut vectors)?;
    let vectors = Tensor::from_vec(vectors, (tokens, words.width), &Device::Cpu)?;
    encoder.weights.0.insert(WORDS.into(), vectors);
    Ok(TextEncoder {
        tokenizer: words.tokenizer,
        encoder,
    })
}

/// The reverse of [`export::export`], whose order of weights this follows. The word vectors stay
/// outside the encoder.
pub(super) fn import_layers(models: &ModelSettings) -> anyhow::Result<(Encoder, Words)> {
    let graph = Written::decode(&TRANSFORMER_FP32.read(models)?)?;
    let (heads, epsilons) = (graph.numbers("num_heads"), graph.numbers("epsilon"));
    let mut written = graph.weights()?.into_iter();
    let mut next = || written.next().context("some are missing");
    let mut weights = Weights([(POSITIONS.into(), next()?)].into());
    weights.set_pair(INPUT_NORM, next()?, next()?);
    for layer in 0..heads.len() {
        for part in Part::VARIANTS {
            weights.set_pair(&part.of(layer), next()?, next()?);
            if *part == Part::Value {
                // The attention operator's own bias, which is zero.
                next()?;
            }
        }
    }
    weights.set_pair(HEAD, next()?, next()?);

    let encoder = Encoder {
        layers: heads.len(),
        heads: *heads.first().context("it has no layer")? as usize,
        norm_epsilon: *epsilons.first().context("it has no layer")?,
        weights,
    };
    Ok((encoder, Words::decode(TRANSFORMER_WORDS.read(models)?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_model_is_read_back_exactly() -> anyhow::Result<()> {
        let [_, _, (_, fp32)] = export::export(&import(&ModelSettings::default())?)?;
        assert!(fp32 == TRANSFORMER_FP32.built_in);
        Ok(())
    }
}
