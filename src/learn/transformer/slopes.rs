//! The served transformer's gradient with respect to its words.

use anyhow::Context;
use candle_core::{DType, Device, IndexOp, Tensor, Var};

use super::adapt::import_layers;
use super::encoder::Encoder;
use crate::explain::Slope;
use crate::models::{Words, placed_tokens};
use crate::settings::ModelSettings;

/// The backward pass keeps every step of a batch in memory.
const BATCH: usize = 3;
/// The average word is the mean of one token in so many.
const SAMPLING: usize = 16;

pub struct TextSlopes {
    encoder: Encoder,
    words: Words,
    /// The baseline. A vector of zero would not do: layer norm makes it unlike any word.
    average: Tensor,
}

impl TextSlopes {
    pub fn load(files: &ModelSettings) -> anyhow::Result<Self> {
        let (encoder, words) = import_layers(files)?;
        let sample = (0..words.tokenizer.get_vocab_size(true) as u32).step_by(SAMPLING);
        let average = vectors(&words, &Vec::from_iter(sample))?.mean_keepdim(0)?;
        Ok(Self {
            encoder,
            words,
            average,
        })
    }

    /// Each token's difference from the average is multiplied by a gate, whose gradient is its share.
    pub fn at(&self, passage: &str, scales: &[f32]) -> anyhow::Result<Vec<Slope>> {
        let (tokens, places): (Vec<_>, Vec<_>) = placed_tokens(&self.words.tokenizer, passage)?
            .into_iter()
            .unzip();
        let differences = vectors(&self.words, &tokens)?.broadcast_sub(&self.average)?;
        let mut slopes = Vec::with_capacity(scales.len());
        for batch in scales.chunks(BATCH) {
            let shape = (batch.len(), tokens.len());
            let openings = batch
                .iter()
                .flat_map(|&scale| places.iter().map(move |place| place.map_or(1.0, |_| scale)));
            let gates = Var::from_vec(openings.collect(), shape, &Device::Cpu)?;
            let words = gates.unsqueeze(2)?.broadcast_mul(&differences)?;
            let words = words.broadcast_add(&self.average)?;
            let mask = Tensor::ones(shape, DType::F32, &Device::Cpu)?;
            let encoded = self.encoder.encode(&words, &mask, None)?;
            let log_odds = self.encoder.logits(&encoded)?.i((.., 0))?;
            let gradients = log_odds.sum_all()?.backward()?;
            let gradients = gradients
                .get(&gates)
                .context("no gradient reached the words")?;
            for (log_odds, by_token) in log_odds
                .to_vec1()?
                .into_iter()
                .zip(gradients.to_vec2::<f32>()?)
            {
                let mut shares = vec![0.0; passage.len()];
                for (place, share) in places.iter().zip(by_token) {
                    place.iter().for_each(|&place| shares[place] += share);
                }
                slopes.push(Slope { log_odds, shares });
            }
        }
        Ok(slopes)
    }
}

fn vectors(words: &Words, tokens: &[u32]) -> anyhow::Result<Tensor> {
    let mut values = Vec::new();
    words.embed(tokens, &mut values)?;
    Ok(Tensor::from_vec(
        values,
        (tokens.len(), words.width),
        &Device::Cpu,
    )?)
}
