//! Preparing columns: a common scale, and a choice among too many.

use super::{Labelled, width};
use crate::models::tabular::{Layer, Row};

/// Boosting and the MLP hold every value of every row, so they read no more columns than this.
const MOST_COLUMNS: usize = 1000;

/// Gives each column a mean of 0 and a deviation of 1.
pub struct Scales {
    pub means: Vec<f32>,
    /// The inverse of the deviation, or 0 for a column that never varies.
    pub factors: Vec<f32>,
}

impl Scales {
    /// Sparse rows are left as they are: they share a scale, and centring would fill them.
    pub fn of(data: &[Labelled]) -> Self {
        let width = width(data);
        if data.iter().any(|it| it.row.entries().len() < width) {
            return Self {
                means: vec![0.0; width],
                factors: vec![1.0; width],
            };
        }
        let scale = |column| {
            let values = || data.iter().map(|it| f64::from(it.row.get(column)));
            let mean = values().sum::<f64>() / data.len() as f64;
            let squares = values().map(|value| (value - mean).powi(2)).sum::<f64>();
            let deviation = (squares / data.len() as f64).sqrt();
            let factor = if deviation > 1e-9 {
                1.0 / deviation
            } else {
                0.0
            };
            (mean as f32, factor as f32)
        };
        let (means, factors) = (0..width).map(scale).unzip();
        Self { means, factors }
    }

    pub fn scaled(&self, column: usize, value: f32) -> f32 {
        (value - self.means[column]) * self.factors[column]
    }

    pub fn apply(&self, row: &Row) -> Row {
        let scale = |(column, value)| (column as u32, self.scaled(column, value));
        Row::sparse(row.entries().map(scale).collect())
    }

    /// Makes a layer that was trained on these `columns`, scaled, take them as they come.
    pub fn fold_into(&self, layer: &mut Layer, columns: impl IntoIterator<Item = usize>) {
        for (weights, column) in layer.weights.iter_mut().zip(columns) {
            for (weight, bias) in weights.iter_mut().zip(&mut layer.bias) {
                *weight *= self.factors[column];
                *bias -= *weight * self.means[column];
            }
        }
    }
}

/// All the columns, or of too many those whose presence says most about the label (chi-squared).
pub fn most_telling(data: &[Labelled]) -> Vec<usize> {
    let mut columns = Vec::from_iter(0..width(data));
    if columns.len() <= MOST_COLUMNS {
        return columns;
    }
    let (mut present, mut totals) = (vec![[0.0; 2]; columns.len()], [0.0; 2]);
    for it in data {
        totals[usize::from(it.phishing)] += f64::from(it.weight);
        for (column, _) in it.row.entries().filter(|(_, value)| *value != 0.0) {
            present[column][usize::from(it.phishing)] += f64::from(it.weight);
        }
    }
    let chi_squared = |column: usize| {
        let [genuine, phishing]: [f64; 2] = present[column];
        let spread = (genuine + phishing) * (totals[0] + totals[1] - genuine - phishing);
        (genuine * totals[1] - phishing * totals[0]).powi(2) / spread.max(1.0)
    };
    columns.sort_by(|&a, &b| chi_squared(b).total_cmp(&chi_squared(a)));
    columns.truncate(MOST_COLUMNS);
    columns.sort_unstable();
    columns
}
