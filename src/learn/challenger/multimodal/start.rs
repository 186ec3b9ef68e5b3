//! The first weights of the layer that narrows BERT's word vectors.

use candle_core::{Device, Result, Tensor};
use rand::prelude::*;

use crate::learn::transformer::random_matrix;
use crate::models::challenger::lstm::WIDTH;

const TOKENS_CLUSTERED: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Random,
    /// "Entropy MacQueen": the centres that MacQueen's k-means finds among the training tokens,
    /// each weighted by the entropy of its similarity to them.
    Entropy,
}

impl Start {
    /// Either way of the same size overall, so that only the directions differ.
    pub fn weights(self, words: &Tensor, tokens: &[u32], rng: &mut StdRng) -> Result<Tensor> {
        let random = random_matrix((words.dim(1)?, WIDTH), rng, &Device::Cpu)?;
        if self == Self::Random {
            return Ok(random);
        }
        let drawn = (0..TOKENS_CLUSTERED).filter_map(|_| tokens.choose(rng).copied());
        let points = words.index_select(&Tensor::from_iter(drawn, &Device::Cpu)?, 0)?;
        let centres = mac_queen(random.t()?.to_vec2()?, &points.to_vec2()?);
        let centres = unit_rows(&Tensor::new(centres, &Device::Cpu)?)?.t()?;
        let similarity = unit_rows(&points)?.matmul(&centres)?.affine(0.499, 0.5)?;
        let entropies = (similarity.log()? * similarity)?.mean_keepdim(0)?.neg()?;
        let weights = centres.broadcast_mul(&entropies)?;
        let size = (random.norm()? / weights.norm()?)?;
        weights.broadcast_mul(&size)?.contiguous()
    }
}

/// One pass, in which each point moves the most similar centre to the mean of its points.
fn mac_queen(mut centres: Vec<Vec<f32>>, points: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let mut lengths = Vec::from_iter(centres.iter().map(|it| dot(it, it).sqrt()));
    let mut counts = vec![0.0; centres.len()];
    for point in points {
        let similarities =
            (0..centres.len()).map(|at| (at, dot(&centres[at], point) / lengths[at]));
        let (nearest, _) = (similarities.max_by(|a, b| a.1.total_cmp(&b.1))).unwrap_or_default();
        counts[nearest] += 1.0;
        for (centre, value) in centres[nearest].iter_mut().zip(point) {
            *centre += (value - *centre) / counts[nearest];
        }
        lengths[nearest] = dot(&centres[nearest], &centres[nearest]).sqrt();
    }
    centres
}

pub fn unit_rows(rows: &Tensor) -> Result<Tensor> {
    rows.broadcast_div(&(rows.sqr()?.sum_keepdim(1)?.sqrt()? + 1e-9)?)
}
