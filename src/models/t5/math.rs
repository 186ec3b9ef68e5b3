//! The arithmetic between T5's matrix products, on plain rows: sentences of different lengths
//! lie end to end, so nothing is padded.

use std::slice::{ChunksExact, ChunksExactMut};

use candle_core::{Device, Result, Tensor};

const NORM_EPSILON: f32 = 1e-6;
/// GELU is `x * sigmoid(x * (GELU.0 + GELU.1 * x * x))`.
pub const GELU: (f32, f32) = (1.595_769, 0.071_354_82);

#[derive(Clone)]
pub struct Rows {
    pub width: usize,
    pub values: Vec<f32>,
}

impl Rows {
    pub fn zeros(count: usize, width: usize) -> Self {
        Self {
            width,
            values: vec![0.0; count * width],
        }
    }

    pub fn of(matrix: &Tensor) -> Result<Self> {
        Ok(Self {
            width: matrix.dim(1)?,
            values: matrix.flatten_all()?.to_vec1()?,
        })
    }

    pub fn tensor(&self) -> Result<Tensor> {
        Tensor::from_slice(&self.values, (self.count(), self.width), &Device::Cpu)
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn rows_mut(&mut self) -> ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width)
    }

    pub fn plus(mut self, other: &Self) -> Self {
        add_scaled(&mut self.values, 1.0, &other.values);
        self
    }
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums, so that the compiler may use vector instructions.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.into_iter().chain(rest).sum()
}

pub fn add_scaled(sum: &mut [f32], factor: f32, values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

pub fn softmax(values: &mut [f32]) {
    let largest = values.iter().copied().fold(f32::MIN, f32::max);
    // The floor keeps the results clear of subnormal numbers, which are slow.
    let raise = |value: &mut f32| *value = (*value - largest).max(-30.0).exp();
    values.iter_mut().for_each(raise);
    let total: f32 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
}

pub fn inverse_size(row: &[f32]) -> f32 {
    let mean_square = dot(row, row) / row.len() as f32;
    (mean_square + NORM_EPSILON).sqrt().recip()
}

pub fn norm(input: &Rows, gains: &[f32]) -> Rows {
    let mut normed = input.clone();
    for row in normed.rows_mut() {
        let scale = inverse_size(row);
        for (value, gain) in row.iter_mut().zip(gains) {
            *value *= scale * gain;
        }
    }
    normed
}

/// The share of `value` that GELU lets through.
pub fn opening(value: f32) -> f32 {
    let logit = value * (GELU.0 + GELU.1 * value * value);
    crate::models::sigmoid(logit.clamp(-30.0, 30.0))
}

/// The first half of each row, through GELU, times its second half.
pub fn gate(input: &Rows) -> Rows {
    let mut gated = Rows::zeros(input.count(), input.width / 2);
    for (gated, row) in gated.rows_mut().zip(input.rows()) {
        let (gates, values) = row.split_at(gated.len());
        for ((gated, &gate), value) in gated.iter_mut().zip(gates).zip(values) {
            *gated = gate * opening(gate) * value;
        }
    }
    gated
}

/// The row of T5's position biases for a key `offset` places after its query.
pub fn bucket(offset: isize, buckets: usize, sees_ahead: bool) -> usize {
    const FARTHEST: f32 = 128.0;
    let buckets = if sees_ahead { buckets / 2 } else { buckets };
    let (distance, exact) = (offset.unsigned_abs(), buckets / 2);
    let side = if offset > 0 { buckets } else { 0 };
    if distance < exact {
        return side + distance;
    }
    let far = (distance as f32 / exact as f32).ln() / (FARTHEST / exact as f32).ln();
    side + (exact + (far * (buckets - exact) as f32) as usize).min(buckets - 1)
}
