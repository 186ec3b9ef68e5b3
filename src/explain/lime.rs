//! LIME: a model's answers around one input, fitted by a line that weighs near neighbours most.
//!
//! It knows nothing of what a feature is. The caller draws the neighbours, with [`masks`] or in
//! its own way, and asks its model about them.

use anyhow::{Context, ensure};
use nalgebra::{DMatrix, DVector};
use rand::prelude::*;

const RIDGE: f64 = 1.0;

pub struct Neighbour {
    /// The input as a person reads it: 1 for a word that was kept, say, or for a value in the same bin.
    pub features: Vec<f32>,
    /// From the input that is being explained.
    pub distance: f32,
    /// The model's answer.
    pub output: f32,
}

#[derive(Debug)]
pub struct Surrogate {
    pub intercept: f32,
    /// One for each feature.
    pub weights: Vec<f32>,
}

/// Which features each neighbour keeps. The first keeps all; the others lose from one to all of
/// them, each number as often.
pub fn masks(features: usize, neighbours: usize, rng: &mut impl Rng) -> Vec<Vec<bool>> {
    let mask = |index| {
        let mut kept = vec![true; features];
        if index > 0 && features > 0 {
            let lost = rng.random_range(1..=features);
            for feature in rand::seq::index::sample(rng, features, lost) {
                kept[feature] = false;
            }
        }
        kept
    };
    (0..neighbours).map(mask).collect()
}

impl Surrogate {
    /// Ridge regression with a free intercept, weighted by a Gaussian kernel of the distance.
    pub fn fit(neighbours: &[Neighbour], kernel_width: f32) -> anyhow::Result<Self> {
        let kernel = |it: &Neighbour| (-0.5 * f64::from(it.distance / kernel_width).powi(2)).exp();
        let nearness: Vec<f64> = neighbours.iter().map(kernel).collect();
        let total: f64 = nearness.iter().sum();
        ensure!(total > 0.0, "LIME has no neighbour near enough to count");
        let features = neighbours[0].features.len();
        ensure!(
            neighbours.iter().all(|it| it.features.len() == features),
            "LIME's neighbours differ in their number of features"
        );

        // A column for each neighbour: its features, a 1 for the intercept, and its output.
        let mut values = Vec::with_capacity((features + 2) * neighbours.len());
        for (neighbour, nearness) in neighbours.iter().zip(nearness) {
            let (root, last) = (nearness.sqrt(), [1.0, neighbour.output]);
            let column = neighbour.features.iter().chain(&last);
            values.extend(column.map(|&value| root * f64::from(value)));
        }
        let columns = DMatrix::from_vec(features + 2, neighbours.len(), values);
        let products = &columns * columns.transpose();
        let unknowns = features + 1;
        let normal = DMatrix::from_fn(unknowns, unknowns, |row, column| {
            let is_penalised = row == column && row < features;
            products[(row, column)] + if is_penalised { RIDGE } else { 0.0 }
        });
        let targets = DVector::from_fn(unknowns, |row, _| products[(row, unknowns)]);
        let line = normal.cholesky().map(|factors| factors.solve(&targets));
        let line = line.filter(|line| line.iter().all(|value| value.is_finite()));
        let line = line.context("LIME was given a value that is not a number")?;
        Ok(Self {
            intercept: line[features] as f32,
            weights: line.iter().take(features).map(|&it| it as f32).collect(),
        })
    }
}
