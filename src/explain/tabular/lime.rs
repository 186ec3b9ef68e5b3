//! Tabular LIME: each column is cut at its quartiles, and a neighbour either shares the row's bin or not.

use rand::prelude::*;

use crate::explain::lime::{Neighbour, Surrogate};
use crate::models::sigmoid;
use crate::models::tabular::{Row, Tabular};

const NEIGHBOURS: usize = 2000;

/// That `column` is above one bound and at most the other adds `weight` to the chance of phishing.
#[derive(Debug, serde::Serialize)]
pub struct Rule {
    pub column: usize,
    pub above: Option<f32>,
    pub at_most: Option<f32>,
    pub weight: f32,
}

/// The strongest rule first. Neighbours take each value from some row of `background`.
pub fn lime(
    model: &Tabular,
    row: &Row,
    background: &[&Row],
    rng: &mut StdRng,
) -> anyhow::Result<Vec<Rule>> {
    anyhow::ensure!(!background.is_empty(), "LIME needs rows to draw from");
    let rule = |column| {
        let mut values = Vec::from_iter(background.iter().map(|it| it.get(column)));
        values.sort_by(f32::total_cmp);
        let quartiles = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
        Rule {
            column,
            above: quartiles.into_iter().rfind(|&it| it < row.get(column)),
            at_most: quartiles.into_iter().find(|&it| it >= row.get(column)),
            weight: 0.0,
        }
    };
    let mut rules = Vec::from_iter((0..row.width()).map(rule));
    let neighbour = |_| {
        let draw = |rule: &Rule| background[rng.random_range(0..background.len())].get(rule.column);
        let values = Vec::from_iter(rules.iter().map(draw));
        let holds = |(rule, &value): (&Rule, &f32)| {
            let is_above = rule.above.is_none_or(|bound| value > bound);
            f32::from(is_above && rule.at_most.is_none_or(|bound| value <= bound))
        };
        let features = Vec::from_iter(rules.iter().zip(&values).map(holds));
        Neighbour {
            distance: features.iter().map(|kept| 1.0 - kept).sum::<f32>().sqrt(),
            features,
            output: sigmoid(model.log_odds(&Row::dense(&values))),
        }
    };
    let neighbours = Vec::from_iter((0..NEIGHBOURS).map(neighbour));
    let line = Surrogate::fit(&neighbours, 0.75 * (rules.len() as f32).sqrt())?;
    for (rule, weight) in rules.iter_mut().zip(line.weights) {
        rule.weight = weight;
    }
    rules.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()));
    Ok(rules)
}
