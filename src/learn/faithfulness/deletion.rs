//! What a model's answer loses when words are taken away.

use crate::models::sigmoid;

/// How many of the strongest words are taken away, or kept.
pub const SIZES: [usize; 5] = [1, 2, 5, 10, 20];

/// The fall in the probability of the predicted class, for each of [`SIZES`].
#[derive(Default)]
pub struct Drops {
    pub without: [f32; SIZES.len()],
    pub with_only: [f32; SIZES.len()],
}

/// The words' numbers, first those that speak most for the class that `log_odds` predicts.
pub fn strongest(shares: &[f32], log_odds: f32) -> Vec<usize> {
    let mut order = Vec::from_iter(0..shares.len());
    let support = |word: usize| shares[word] * log_odds.signum();
    order.sort_by(|&a, &b| support(b).total_cmp(&support(a)));
    order
}

impl Drops {
    pub fn of(
        order: &[usize],
        log_odds: f32,
        read: impl Fn(&[Vec<bool>]) -> anyhow::Result<Vec<f32>>,
    ) -> anyhow::Result<Self> {
        let drops = |keeps_strongest: bool| {
            let after = read(&SIZES.map(|size| {
                let mut mask = vec![!keeps_strongest; order.len()];
                order
                    .iter()
                    .take(size)
                    .for_each(|&word| mask[word] = keeps_strongest);
                mask
            }))?;
            anyhow::Ok(std::array::from_fn(|size| {
                sigmoid(log_odds.abs()) - sigmoid(after[size] * log_odds.signum())
            }))
        };
        Ok(Self {
            without: drops(false)?,
            with_only: drops(true)?,
        })
    }
}
