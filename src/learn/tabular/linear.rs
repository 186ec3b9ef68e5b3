//! Naive Bayes, and logistic regression and the SVM by Newton's method with conjugate gradients,
//! as in LIBLINEAR. smartcore's take dense rows only, which a vocabulary does not fit.

use anyhow::ensure;

use super::{Labelled, Options, Scales, width};
use crate::models::tabular::{Layer, Linear};

const COSTS: [f64; 5] = [0.01, 0.1, 1.0, 10.0, 100.0];
const NEWTON_STEPS: usize = 30;
const GRADIENT_STEPS: usize = 30;
/// Of the gradient's length, against that at zero.
const TOLERANCE: f64 = 1e-3;
const BAYES_SMOOTHING: f32 = 0.1;

pub fn naive_bayes(data: &[Labelled]) -> anyhow::Result<Linear> {
    let (mut sums, mut priors) = (vec![[BAYES_SMOOTHING; 2]; width(data)], [0.0_f32; 2]);
    for it in data {
        priors[usize::from(it.phishing)] += it.weight;
        for (column, value) in it.row.entries() {
            ensure!(value >= 0.0, "naive Bayes takes no negative features");
            sums[column][usize::from(it.phishing)] += it.weight * value;
        }
    }
    let totals = [0, 1].map(|label| sums.iter().map(|sum| sum[label]).sum::<f32>());
    let log_ratio = |sum: &[f32; 2]| (sum[1] / totals[1] * totals[0] / sum[0]).ln();
    Ok(Linear {
        weights: sums.iter().map(log_ratio).collect(),
        bias: (priors[1] / priors[0]).ln(),
    })
}

#[derive(Clone, Copy)]
pub enum Loss {
    Logistic,
    SquaredHinge,
}

impl Loss {
    /// Its value, slope and curvature, where a positive `margin` is on the right side.
    fn at(self, margin: f64) -> [f64; 3] {
        match self {
            Self::Logistic => {
                let wrong = 1.0 / (1.0 + margin.exp());
                let value = (-margin).max(0.0) + (-margin.abs()).exp().ln_1p();
                [value, -wrong, wrong * (1.0 - wrong)]
            }
            Self::SquaredHinge if margin < 1.0 => {
                [(1.0 - margin).powi(2), 2.0 * (margin - 1.0), 2.0]
            }
            Self::SquaredHinge => [0.0; 3],
        }
    }
}

pub fn fit(data: &[Labelled], loss: Loss, options: &Options) -> Linear {
    let scales = Scales::of(data);
    let scale = |it: &Labelled| Labelled {
        row: scales.apply(&it.row),
        ..*it
    };
    let scaled = Vec::from_iter(data.iter().map(scale));
    let width = width(data);
    let all = Problem {
        data: scaled.iter().collect(),
        loss,
    };
    let mut weights = vec![0.0; width + 1];
    all.solve(
        &mut weights,
        options.cost.unwrap_or_else(|| all.best_cost(width)),
    );
    let mut layer = Layer {
        weights: weights[1..].iter().map(|&it| vec![it as f32]).collect(),
        bias: vec![weights[0] as f32],
    };
    scales.fold_into(&mut layer, 0..width);
    Linear {
        weights: layer.weights.concat(),
        bias: layer.bias[0],
    }
}

/// Its weights are the bias, and then one for each column.
struct Problem<'a> {
    data: Vec<&'a Labelled>,
    loss: Loss,
}

impl Problem<'_> {
    fn best_cost(&self, width: usize) -> f64 {
        let [training, validation] = [false, true].map(|is_fifth| {
            let rows = (self.data.iter().zip(0..)).filter(|(_, at)| (at % 5 == 0) == is_fifth);
            Problem {
                data: rows.map(|(it, _)| *it).collect(),
                loss: self.loss,
            }
        });
        let (mut weights, mut best) = (vec![0.0; width + 1], (f64::INFINITY, COSTS[0]));
        for cost in COSTS {
            training.solve(&mut weights, cost);
            let loss = validation.total_loss(&weights);
            if loss > best.0 {
                break;
            }
            best = (loss, cost);
        }
        best.1
    }

    fn losses(&self, weights: &[f64]) -> Vec<[f64; 3]> {
        let weighed = |it: &&Labelled| {
            let losses = self.loss.at(margin(it, weights));
            losses.map(|loss| loss * f64::from(it.weight))
        };
        self.data.iter().map(weighed).collect()
    }

    fn total_loss(&self, weights: &[f64]) -> f64 {
        self.losses(weights).iter().map(|[value, ..]| value).sum()
    }

    /// `start` plus each row, signed by its label, times its factor.
    fn combine(&self, start: &[f64], factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sum = start.to_vec();
        for (place, it) in self.data.iter().enumerate() {
            let factor = factor(place) * sign(it);
            if factor != 0.0 {
                sum[0] += factor;
                for (column, value) in it.row.entries() {
                    sum[column + 1] += factor * f64::from(value);
                }
            }
        }
        sum
    }

    /// Minimises half the squared weights plus `cost` times the loss.
    fn solve(&self, weights: &mut Vec<f64>, cost: f64) {
        let objective = |at: &[f64]| dot(at, at) / 2.0 + cost * self.total_loss(at);
        let zero = vec![0.0; weights.len()];
        let at_zero = self.losses(&zero);
        let at_zero = self.combine(&zero, |row| cost * at_zero[row][1]);
        let small_enough = TOLERANCE.powi(2) * dot(&at_zero, &at_zero);
        for _ in 0..NEWTON_STEPS {
            let losses = self.losses(weights);
            let gradient = self.combine(weights, |row| cost * losses[row][1]);
            if dot(&gradient, &gradient) <= small_enough {
                return;
            }
            let step = conjugate_gradients(gradient, |direction| {
                self.combine(direction, |row| match losses[row][2] {
                    0.0 => 0.0,
                    curvature => cost * curvature * margin(self.data[row], direction),
                })
            });
            let before = objective(weights);
            let mut tries = (0..20).map(|halved| moved(weights, &step, -0.5_f64.powi(halved)));
            match tries.find(|tried| objective(tried) < before) {
                Some(better) => *weights = better,
                None => return,
            }
        }
    }
}

/// Roughly the `x` for which `times(x)` is `wanted`.
fn conjugate_gradients(wanted: Vec<f64>, times: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let (mut solution, mut direction) = (vec![0.0; wanted.len()], wanted.clone());
    let mut left = dot(&wanted, &wanted);
    let (mut residual, small_enough) = (wanted, 0.01 * left);
    for _ in 0..GRADIENT_STEPS {
        let product = times(&direction);
        let length = left / dot(&direction, &product);
        solution = moved(&solution, &direction, length);
        residual = moved(&residual, &product, -length);
        let before = std::mem::replace(&mut left, dot(&residual, &residual));
        if left <= small_enough {
            break;
        }
        direction = moved(&residual, &direction, left / before);
    }
    solution
}

fn sign(it: &Labelled) -> f64 {
    if it.phishing { 1.0 } else { -1.0 }
}

fn margin(it: &Labelled, weights: &[f64]) -> f64 {
    let share = |(column, value): (usize, f32)| weights[column + 1] * f64::from(value);
    sign(it) * (weights[0] + it.row.entries().map(share).sum::<f64>())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn moved(from: &[f64], direction: &[f64], length: f64) -> Vec<f64> {
    let step = |(from, direction): (&f64, &f64)| from + length * direction;
    from.iter().zip(direction).map(step).collect()
}
