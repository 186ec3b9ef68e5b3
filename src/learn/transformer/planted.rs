//! A small transformer whose reasons are known, to test explanations on.

use candle_core::{DType, Device, Tensor};
use rand::prelude::*;
use strum::VariantArray;

use super::base::TextEncoder;
use super::encoder::{Encoder, HEAD, INPUT_NORM, POSITIONS, Part, WORDS, Weights};
use super::export::{Files, export};
use crate::models::{TEXT_OUTPUTS, TRANSFORMER_WORDS, Words, tokenise};

const WIDTH: usize = 16;
const MOST_TOKENS: usize = 512;
const PLANTED_VALUE: f32 = 6.0;
const HEAD_WEIGHT: f32 = 20.0;

/// Its weights are random but for one dimension, which the head reads, and which only the tokens
/// of `planted` have. A token that `innocent` has too is left out.
pub fn planted_transformer(
    planted: &str,
    innocent: &str,
    rng: &mut StdRng,
) -> anyhow::Result<Files> {
    let device = &Device::Cpu;
    let tokenizer = Words::decode(TRANSFORMER_WORDS.built_in.into())?.tokenizer;
    let mut marked = tokenise(&tokenizer, planted)?;
    let common = tokenise(&tokenizer, innocent)?;
    marked.retain(|token| !common.contains(token));
    let mut table = |rows: usize, marked: &[u32]| {
        let value = |index: usize| match index % WIDTH {
            0 => PLANTED_VALUE * f32::from(marked.contains(&((index / WIDTH) as u32))),
            _ => rng.random_range(-1.0..1.0),
        };
        Tensor::from_iter((0..rows * WIDTH).map(value), device)?.reshape((rows, WIDTH))
    };
    let words = table(tokenizer.get_vocab_size(true), &marked)?;
    let positions = table(MOST_TOKENS, &[])?;
    let mut weights = Weights([(WORDS.into(), words), (POSITIONS.into(), positions)].into());

    let ones = Tensor::ones(WIDTH, DType::F32, device)?;
    weights.set_pair(INPUT_NORM, ones.clone(), ones.zeros_like()?);
    for part in Part::VARIANTS {
        match part.is_norm() {
            true => weights.set_pair(&part.of(0), ones.clone(), ones.zeros_like()?),
            false => weights.add_linear(&part.of(0), (WIDTH, WIDTH), rng, device)?,
        }
    }
    let mut head = vec![0.0; WIDTH * TEXT_OUTPUTS];
    head[0] = HEAD_WEIGHT;
    let head = Tensor::from_vec(head, (WIDTH, TEXT_OUTPUTS), device)?;
    weights.set_pair(HEAD, head, Tensor::zeros(TEXT_OUTPUTS, DType::F32, device)?);
    let encoder = Encoder {
        layers: 1,
        heads: 1,
        norm_epsilon: 1e-5,
        weights,
    };
    export(&TextEncoder { encoder, tokenizer })
}
