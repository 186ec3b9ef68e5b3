//! A URL model whose reasons are known, to test explanations on.

use candle_core::{Device, Result, Tensor, Var};
use rand::prelude::*;
use url::Url;

use super::network::Network;
use super::ngrams::Ngrams;
use super::training::Trained;
use crate::models::url_input::{ALPHABET, GRAM_BITS, HOST_FIELDS, UrlInput};

/// The share of a perfect match below which the planted filter is silent.
const THRESHOLD: f32 = 0.9;

/// Its weights are random but for one filter, which looks for the three letters of `in_name` in
/// the registered name, and the n-grams of the word `in_path`.
pub fn planted_url_model(
    in_name: &str,
    in_path: &str,
    rng: &mut StdRng,
) -> anyhow::Result<Vec<u8>> {
    let network = Network::new(rng, &Device::Cpu)?;
    let host = &network.towers[0];
    let symbols = in_name
        .bytes()
        .map(|byte| ALPHABET as u32 + u32::from(byte));
    let symbols = Tensor::from_iter(symbols, &Device::Cpu)?;
    let pattern = host
        .embedding
        .index_select(&symbols, 0)?
        .flatten_all()?
        .to_vec1::<f32>()?;
    let filters = &host.convolutions[0].filters;
    for (row, &value) in pattern.iter().enumerate() {
        set_first_of(&filters.weight, row, value)?;
    }
    let perfect: f32 = pattern.iter().map(|value| value * value).sum();
    set_first_of(&filters.bias, 0, -THRESHOLD * perfect)?;
    // One hidden unit adds up that filter and the path's n-gram score, and is the output.
    set_first_of(&network.hidden.weight, 0, 1.0)?;
    set_first_of(
        &network.hidden.weight,
        Network::features() + HOST_FIELDS,
        5.0,
    )?;
    set_first_of(&network.output.weight, 0, 1.0)?;

    let grams = |path: String| {
        anyhow::Ok(UrlInput::new(&Url::parse(&format!("http://a.example/{path}"))?).grams)
    };
    let elsewhere = grams(format!("c{in_path}d"))?;
    let without = grams("z".repeat(in_path.len() + 2))?;
    let mut weights = vec![0; 1 << GRAM_BITS];
    for gram in grams(format!("a{in_path}b"))? {
        if elsewhere.contains(&gram) && !without.contains(&gram) {
            weights[gram as usize] = i8::MAX;
        }
    }
    let model = Trained {
        ngrams: Ngrams { weights, step: 0.1 },
        network,
        held_out: Vec::new(),
    };
    Ok(model.to_onnx()?)
}

/// Sets the first value of one row.
fn set_first_of(weights: &Var, row: usize, value: f32) -> Result<()> {
    let mut values = weights.flatten_all()?.to_vec1::<f32>()?;
    values[row * weights.elem_count() / weights.dim(0)?] = value;
    weights.set(&Tensor::from_vec(values, weights.shape(), &Device::Cpu)?)
}
