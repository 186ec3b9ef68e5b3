//! Learns what to add to a model's linear weights.

use rand::prelude::*;

/// A text's or a link's features, of about unit length.
pub type Features = Vec<(u32, f32)>;

pub struct Point {
    pub features: Features,
    /// The base model's log-odds.
    pub logit: f32,
    pub phishing: bool,
    /// The log-odds past which it is right enough.
    pub goal: f32,
    /// The most that it may push with, so that a wrong label does bounded harm.
    pub force: f32,
}

const PASSES: usize = 12;

/// The smallest shifts that bring the points to their goals, as far as their force goes: a
/// support vector machine centred on the base weights, by dual coordinate descent.
pub fn shifts(points: &[&Point], weights: usize) -> Vec<f32> {
    let mut rng = StdRng::seed_from_u64(1);
    let (mut shifts, mut pushes) = (vec![0.0_f32; weights], vec![0.0_f32; points.len()]);
    let mut order = Vec::from_iter(0..points.len());
    for _ in 0..PASSES {
        order.shuffle(&mut rng);
        for &index in &order {
            let point = points[index];
            let (mut logit, mut squares) = (point.logit, f32::EPSILON);
            for &(feature, value) in &point.features {
                logit += shifts[feature as usize] * value;
                squares += value * value;
            }
            let sign = if point.phishing { 1.0 } else { -1.0 };
            let push =
                (pushes[index] + sign * (point.goal - logit) / squares).clamp(0.0, point.force);
            let change = sign * (push - std::mem::replace(&mut pushes[index], push));
            if change != 0.0 {
                for &(feature, value) in &point.features {
                    shifts[feature as usize] += change * value;
                }
            }
        }
    }
    shifts
}

/// Adds shifts to weights that are stored in whole steps. Most are under half a step, so each is
/// rounded up or down at random, which keeps their sums right.
pub fn add_shifts<'a>(stored: impl Iterator<Item = &'a mut u8>, step: f32, shifts: &[f32]) {
    let mut rng = StdRng::seed_from_u64(1);
    for (weight, shift) in stored.zip(shifts).filter(|(_, shift)| **shift != 0.0) {
        let steps = (shift / step + rng.random::<f32>()).floor();
        *weight = ((f32::from(weight.cast_signed()) + steps) as i8).cast_unsigned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(features: &[(u32, f32)], phishing: bool, goal: f32, force: f32) -> Point {
        Point {
            features: features.to_vec(),
            logit: 0.0,
            phishing,
            goal,
            force,
        }
    }

    #[test]
    fn a_lesson_is_learnt_through_what_rehearsal_does_not_hold() {
        let lesson = point(&[(0, 0.6), (1, 0.8)], true, 4.0, 100.0);
        let rehearsed = point(&[(0, 1.0)], false, 0.0, 100.0);
        let shifts = shifts(&[&lesson, &rehearsed], 3);
        for (shift, expected) in shifts.into_iter().zip([0.0, 5.0, 0.0]) {
            assert!((shift - expected).abs() < 0.05, "{shift}");
        }
    }

    #[test]
    fn one_label_pushes_no_harder_than_its_force() {
        assert_eq!(shifts(&[&point(&[(0, 1.0)], false, -50.0, 2.0)], 1), [-2.0]);
    }

    #[test]
    fn shifts_of_less_than_a_step_add_up() {
        let mut stored = vec![0_u8; 10_000];
        add_shifts(stored.iter_mut(), 0.5, &[-0.1; 10_000]);
        let total: i32 = stored.iter().map(|it| i32::from(it.cast_signed())).sum();
        assert!((-2200..-1800).contains(&total), "{total}");
    }
}
