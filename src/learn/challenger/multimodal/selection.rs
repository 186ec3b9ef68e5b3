//! Choosing features: the Cauchy seagull optimiser, or as many guesses at random.

use std::f32::consts::PI;

use rand::prelude::*;

const GULLS: usize = 10;
const FLIGHTS: usize = 30;
/// The study's frequency control: how widely the flock ranges at first.
const RANGE: f32 = 2.0;
/// Of the Cauchy steps, in a space that runs from -1 to 1.
const STEP: f32 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Random,
    Seagull,
}

/// A number for each feature; those above zero are chosen.
type Position = Vec<f32>;

impl Search {
    /// The fittest choice that it finds among `count` features. Both searches try equally many.
    pub fn choose(
        self,
        count: usize,
        fitness: impl Fn(&[usize]) -> anyhow::Result<f64>,
        rng: &mut StdRng,
    ) -> anyhow::Result<Vec<usize>> {
        let chosen = |at: &Position| Vec::from_iter((0..count).filter(|&it| at[it] > 0.0));
        let mut flock = vec![Position::new(); GULLS];
        let (mut best, mut fittest) = (vec![1.0; count], f64::NEG_INFINITY);
        for flight in 0..FLIGHTS {
            let range = RANGE * (1.0 - flight as f32 / FLIGHTS as f32);
            for gull in &mut flock {
                *gull = match self {
                    Self::Seagull if flight > 0 => fly(gull, &best, range, rng),
                    _ => (0..count).map(|_| rng.random_range(-1.0..1.0)).collect(),
                };
                let features = chosen(gull);
                if !features.is_empty() {
                    let fitness = fitness(&features)?;
                    if fitness > fittest {
                        (best, fittest) = (gull.clone(), fitness);
                    }
                }
            }
        }
        Ok(chosen(&best))
    }
}

/// Migration gives a distance from the best gull, and the attack lands a Cauchy draw times that
/// far from it. As printed, every term of the update is positive, so no feature could be dropped.
fn fly(gull: &Position, best: &Position, range: f32, rng: &mut StdRng) -> Position {
    let land = |(&at, &best): (&f32, &f32)| {
        let pull = 2.0 * range * range * rng.random::<f32>();
        let distance = (range * at + pull * (best - at)).abs();
        let cauchy = (PI * (rng.random::<f32>() - 0.5)).tan();
        (best + distance * STEP * cauchy).clamp(-1.0, 1.0)
    };
    gull.iter().zip(best).map(land).collect()
}
