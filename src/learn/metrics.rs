//! The figures that `eval` reports.

use std::fmt;

use serde::Serialize;

/// A share, with its 95% Wilson interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Rate {
    pub hits: usize,
    pub total: usize,
}

impl Rate {
    pub fn of(outcomes: impl IntoIterator<Item = bool>) -> Self {
        outcomes
            .into_iter()
            .fold(Self::default(), |rate, hit| Self {
                hits: rate.hits + usize::from(hit),
                total: rate.total + 1,
            })
    }

    pub fn share(self) -> f64 {
        self.hits as f64 / self.total as f64
    }

    pub fn interval(self) -> (f64, f64) {
        const Z: f64 = 1.96;
        let (share, total) = (self.share(), self.total as f64);
        let centre = share + Z * Z / (2.0 * total);
        let margin = Z * (share * (1.0 - share) / total + Z * Z / (4.0 * total * total)).sqrt();
        let scale = 1.0 + Z * Z / total;
        (
            ((centre - margin) / scale).max(0.0),
            ((centre + margin) / scale).min(1.0),
        )
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total == 0 {
            return f.pad("-");
        }
        let (low, high) = self.interval();
        let [share, low, high] = [self.share(), low, high].map(|value| value * 100.0);
        f.pad(&format!(
            "{}/{} {share:.1}% [{low:.1}, {high:.1}]",
            self.hits, self.total
        ))
    }
}

fn sorted(scores: &[f32]) -> Vec<f32> {
    let mut scores = scores.to_vec();
    scores.sort_by(f32::total_cmp);
    scores
}

/// The chance that a positive outscores a negative, ties counting half. `None` without both.
pub fn roc_auc(positives: &[f32], negatives: &[f32]) -> Option<f64> {
    let negatives = sorted(negatives);
    let halves: usize = positives
        .iter()
        .map(|score| {
            negatives.partition_point(|n| n < score) + negatives.partition_point(|n| n <= score)
        })
        .sum();
    let pairs = positives.len() * negatives.len();
    (pairs > 0).then(|| halves as f64 / (2 * pairs) as f64)
}

/// The positives above the lowest threshold that at most `false_alarms` of the negatives pass.
pub fn recall_at(positives: &[f32], negatives: &[f32], false_alarms: f64) -> Rate {
    let allowed = (negatives.len() as f64 * false_alarms) as usize;
    match sorted(negatives).into_iter().rev().nth(allowed) {
        Some(threshold) => Rate::of(positives.iter().map(|&score| score > threshold)),
        None => Rate::default(),
    }
}

/// The corners of the curve of recall against false alarms. Empty without both labels.
pub fn roc_curve(positives: &[f32], negatives: &[f32]) -> Vec<(f64, f64)> {
    if positives.is_empty() || negatives.is_empty() {
        return Vec::new();
    }
    let (positives, negatives) = (sorted(positives), sorted(negatives));
    let from = |scores: &[f32], threshold: f32| {
        1.0 - scores.partition_point(|&score| score < threshold) as f64 / scores.len() as f64
    };
    let mut curve = vec![(0.0, 0.0)];
    for threshold in sorted(&[&positives[..], &negatives].concat())
        .into_iter()
        .rev()
    {
        let point = (from(&negatives, threshold), from(&positives, threshold));
        match curve[..] {
            [.., last] if last == point => continue,
            [.., before, _] if before.0 == point.0 || before.1 == point.1 => drop(curve.pop()),
            _ => {}
        }
        curve.push(point);
    }
    curve
}

/// McNemar's exact test, on which items each of two models got right: the probability of so
/// uneven a record where they disagree, if neither is better.
pub fn mcnemar(one: &[bool], other: &[bool]) -> f64 {
    let disputed = one.iter().zip(other).filter(|(one, other)| one != other);
    let Rate { hits, total } = Rate::of(disputed.map(|(one, _)| *one));
    // In logarithms, since a half to the power of a thousand is no longer a float.
    let (mut log_chance, mut tail) = (-(total as f64) * std::f64::consts::LN_2, 0.0);
    for wins in 0..=hits.min(total - hits) {
        tail += log_chance.exp();
        log_chance += ((total - wins) as f64 / (wins + 1) as f64).ln();
    }
    f64::min(2.0 * tail, 1.0)
}

/// Platt scaling: the slope and offset that turn logits into calibrated log-odds.
pub fn calibrate(points: &[(f32, bool, f32)]) -> (f32, f32) {
    let (mut slope, mut offset) = (1.0_f32, 0.0_f32);
    for _ in 0..50 {
        // Newton's method, with a pull towards no change that keeps separable data finite.
        let (mut by_slope, mut by_offset) = (slope - 1.0, offset);
        let (mut xx, mut x1, mut ones) = (1.0, 0.0, 1.0);
        for &(logit, positive, weight) in points {
            let probability = crate::models::sigmoid(slope * logit + offset);
            let error = weight * (probability - f32::from(positive));
            let curvature = weight * probability * (1.0 - probability);
            by_slope += error * logit;
            by_offset += error;
            xx += curvature * logit * logit;
            x1 += curvature * logit;
            ones += curvature;
        }
        let determinant = xx * ones - x1 * x1;
        slope -= 0.5 * (ones * by_slope - x1 * by_offset) / determinant;
        offset -= 0.5 * (xx * by_offset - x1 * by_slope) / determinant;
    }
    (slope, offset)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn figures_match_worked_examples() {
        assert_eq!(roc_auc(&[0.9, 0.5], &[0.5, 0.1]), Some(0.875));
        assert_eq!(roc_auc(&[0.9], &[]), None);
        let negatives: Vec<f32> = (0..100).map(|n| n as f32).collect();
        assert_eq!(
            recall_at(&[97.0, 98.0, 98.5, 200.0], &negatives, 0.01).hits,
            2
        );
        assert_eq!(
            Rate {
                hits: 10,
                total: 100
            }
            .to_string(),
            "10/100 10.0% [5.5, 17.4]"
        );
    }

    #[test]
    fn calibration_recovers_the_true_odds() {
        let mut rng = StdRng::seed_from_u64(2);
        let points: Vec<_> = (0..20_000)
            .map(|_| {
                let logit = rng.random_range(-8.0..8.0);
                (
                    logit,
                    rng.random::<f32>() < crate::models::sigmoid(0.5 * logit - 1.0),
                    1.0,
                )
            })
            .collect();
        let (slope, offset) = calibrate(&points);
        assert!(
            (slope - 0.5).abs() < 0.03 && (offset + 1.0).abs() < 0.1,
            "{slope} {offset}"
        );
    }
}
