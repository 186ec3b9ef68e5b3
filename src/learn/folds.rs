//! Cross-validation: each item is scored by a model that was trained without it.

use std::fmt;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::metrics::{Rate, recall_at, roc_auc};

/// Log-odds, and whether it is phishing.
pub type Scored = Vec<(f32, bool)>;

/// Items of one `group` stay in one fold. `score` gets those to train on, and those held out.
pub fn cross_validate<T>(
    items: &[T],
    folds: u8,
    group: impl Fn(&T) -> &str,
    score: impl Fn(&[&T], &[&T]) -> anyhow::Result<Scored>,
) -> anyhow::Result<Scored> {
    let mut scored = Vec::new();
    for fold in 0..folds {
        let (held_out, training): (Vec<&T>, Vec<&T>) =
            (items.iter()).partition(|item| Sha256::digest(group(item))[0] % folds == fold);
        scored.extend(score(&training, &held_out)?);
    }
    Ok(scored)
}

/// How a model did, where it flags what it gives better than even odds.
#[derive(Serialize)]
pub struct Figures {
    pub of: String,
    pub accuracy: Rate,
    pub recall: Rate,
    pub false_alarms: Rate,
    pub roc_auc: Option<f64>,
    pub recall_at_one_percent: Rate,
}

impl Figures {
    pub fn of(name: &str, scored: &[(f32, bool)]) -> Self {
        let [genuine, phishing] = [false, true]
            .map(|label| Vec::from_iter(scored.iter().filter(|it| it.1 == label).map(|it| it.0)));
        let flagged = |scores: &[f32]| Rate::of(scores.iter().map(|score| *score > 0.0));
        Self {
            of: name.to_owned(),
            accuracy: Rate::of(scored.iter().map(|&(score, label)| (score > 0.0) == label)),
            recall: flagged(&phishing),
            false_alarms: flagged(&genuine),
            roc_auc: roc_auc(&phishing, &genuine),
            recall_at_one_percent: recall_at(&phishing, &genuine, 0.01),
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.of)?;
        writeln!(f, "  accuracy       {}", self.accuracy)?;
        writeln!(f, "  recall         {}", self.recall)?;
        writeln!(f, "  false alarms   {}", self.false_alarms)?;
        writeln!(f, "  recall at 1%   {}", self.recall_at_one_percent)?;
        (self.roc_auc.iter()).try_for_each(|auc| writeln!(f, "  ROC-AUC        {auc:.4}"))
    }
}
