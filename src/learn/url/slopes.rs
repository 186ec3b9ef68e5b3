//! The served URL model's gradient times its input, character by character.

use anyhow::Context;
use candle_core::{Device, Tensor, Var};
use rand::prelude::*;
use url::Url;

use super::network::{EXTRAS, Network};
use super::ngrams::Ngrams;
use crate::explain::Slope;
use crate::learn::onnx::Written;
use crate::models::url_input::{FIELDS, GRAM_BITS, UrlInput, WINDOW};

/// candle gives a maximum's whole gradient to each position that ties for it, as repeated
/// characters do. So each position is scaled by this much more than the one before.
const TIE_BREAK: f32 = 1e-6;

pub struct LinkSlopes {
    /// Its towers' embeddings are put aside in `embeddings`.
    network: Network,
    embeddings: Vec<Tensor>,
    ngrams: Ngrams,
}

impl LinkSlopes {
    /// The reverse of `Trained::to_onnx`, whose order of weights this follows.
    pub fn new(onnx: &[u8]) -> anyhow::Result<Self> {
        let mut graph = Written::decode(onnx)?;
        let mut written = graph.weights()?.into_iter();
        let mut next = || written.next().context("some are missing");
        let mut network = Network::new(&mut StdRng::seed_from_u64(0), &Device::Cpu)?;
        let mut embeddings = Vec::new();
        for tower in &mut network.towers {
            embeddings.push(next()?);
            let shape = (tower.length, tower.embedding.dim(1)?);
            tower.embedding = Var::zeros(shape, tower.embedding.dtype(), &Device::Cpu)?;
            for layer in &tower.convolutions {
                layer.filters.weight.set(&next()?)?;
                layer.filters.bias.set(&next()?)?;
            }
        }
        let step = next()?.to_scalar()?;
        for layer in [&network.hidden, &network.output] {
            layer.weight.set(&next()?)?;
            layer.bias.set(&next()?)?;
        }
        let table = graph.table(1 << GRAM_BITS).context("it has no n-grams")?;
        let weights = table.iter().map(|byte| byte.cast_signed()).collect();
        Ok(Self {
            network,
            embeddings,
            ngrams: Ngrams { weights, step },
        })
    }

    pub fn at(&self, link: &Url) -> anyhow::Result<Slope> {
        let (input, sources) = UrlInput::traced(link);
        let (towers, device) = (&self.network.towers, &Device::Cpu);
        // Each position becomes a symbol of its own, and so gets a gradient of its own.
        for (tower, embedding) in towers.iter().zip(&self.embeddings) {
            let symbols = input.chars[tower.start..][..tower.length].iter();
            let symbols = Tensor::from_iter(symbols.map(|&it| u32::from(it)), device)?;
            let scales = (0..tower.length).map(|place| 1.0 + TIE_BREAK * place as f32);
            let scales = Tensor::from_iter(scales, device)?.unsqueeze(1)?;
            tower.embedding.set(
                &embedding
                    .index_select(&symbols, 0)?
                    .broadcast_mul(&scales)?,
            )?;
        }
        let positions = towers.iter().flat_map(|tower| 0..tower.length as u32);
        let positions = Tensor::from_iter(positions, device)?.reshape((1, WINDOW))?;
        let extras = [self.ngrams.scores(&input), input.log_lengths].concat();
        let extras = Var::from_vec(extras, (1, EXTRAS), device)?;
        let log_odds = self.network.forward(&positions, &extras, None)?.sum_all()?;
        let gradients = log_odds.backward()?;
        let gradient = |of: &Var| gradients.get(of).context("no gradient reached the link");

        let mut shares = vec![0.0; link.as_str().len()];
        for tower in towers {
            let products = (gradient(&tower.embedding)? * tower.embedding.as_tensor())?;
            let places = &sources.chars[tower.start..];
            for (share, place) in products.sum(1)?.to_vec1::<f32>()?.into_iter().zip(places) {
                place.iter().for_each(|&place| shares[place] += share);
            }
        }
        let by_field = gradient(&extras)?.flatten_all()?.to_vec1::<f32>()?;
        for (field, gradient) in by_field.into_iter().enumerate().take(FIELDS) {
            let grams = input.grams_of(field);
            let scale = gradient * self.ngrams.step / (grams.len() as f32).sqrt();
            for (&gram, place) in grams.iter().zip(&sources.grams[input.bounds[field]..]) {
                let whole = scale * f32::from(self.ngrams.weights[gram as usize]);
                for share in &mut shares[place.clone()] {
                    *share += whole / place.len() as f32;
                }
            }
        }
        Ok(Slope {
            log_odds: log_odds.to_scalar()?,
            shares,
        })
    }
}
