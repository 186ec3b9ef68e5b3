//! Decides whether a candidate is better than its rival.

use std::collections::BTreeMap;

use rand::prelude::*;
use rayon::prelude::*;

use super::FUSION_TRAINING;
use super::guard::GuardFigures;
use super::lessons::{Lesson, Queue};
use crate::filter::{Filter, Judgement};
use crate::models::{Comparison, Objection, Trial};

const SIGNIFICANCE: f64 = 0.05;
const SHUFFLES: u32 = 10_000;

/// What a filter said of one message or link.
#[derive(Clone, Copy)]
pub struct Answer {
    pub is_flagged: bool,
    pub score: f32,
}

impl From<Judgement> for Answer {
    fn from(judgement: Judgement) -> Self {
        Self {
            is_flagged: judgement.verdict.is_flagged(),
            score: judgement.score,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pair {
    pub phishing: bool,
    pub before: Answer,
    pub after: Answer,
}

impl Pair {
    /// 1 for a verdict put right, -1 for one spoilt.
    fn verdict_gain(self) -> f32 {
        let is_right = |answer: Answer| f32::from(answer.is_flagged == self.phishing);
        is_right(self.after) - is_right(self.before)
    }

    /// How much nearer to the label the score came. Wrong labels, while they are the fewer,
    /// shrink this on average and leave its sign; log loss would reward a model for hedging.
    pub fn score_gain(self) -> f32 {
        (self.after.score - self.before.score) * if self.phishing { 1.0 } else { -1.0 }
    }
}

pub fn compare(pairs: impl IntoIterator<Item = Pair>) -> Comparison {
    let mut sum = Comparison::default();
    for pair in pairs {
        sum.phishing += usize::from(pair.phishing);
        sum.genuine += usize::from(!pair.phishing);
        for (mistakes, answer) in [(&mut sum.before, pair.before), (&mut sum.after, pair.after)] {
            mistakes.missed += usize::from(pair.phishing && !answer.is_flagged);
            mistakes.false_alarms += usize::from(!pair.phishing && answer.is_flagged);
        }
    }
    sum
}

/// Both filters' answers on held-out labels, each with its campaign and its weight.
#[derive(Default)]
pub struct Answers(Vec<(Pair, usize, f32)>);

impl Answers {
    pub fn add(
        &mut self,
        queue: &Queue,
        held_out: &[&Lesson],
        rival: &Filter,
        candidate: &Filter,
    ) -> anyhow::Result<()> {
        let answer = |lesson: &&Lesson| {
            let pair = Pair {
                phishing: lesson.phishing,
                before: queue.judge(lesson, rival)?.into(),
                after: queue.judge(lesson, candidate)?.into(),
            };
            Ok((pair, lesson.campaign, lesson.weight))
        };
        let answers: anyhow::Result<Vec<_>> = held_out.par_iter().map(answer).collect();
        self.0.extend(answers?);
        Ok(())
    }

    pub fn trial(&self, guard: &GuardFigures) -> Trial {
        let gain_where_false_alarms_cost = |cost: f32| {
            let gains = self.0.iter().map(|(pair, _, weight)| {
                weight * pair.verdict_gain() * if pair.phishing { 1.0 } else { cost }
            });
            gains.sum::<f32>()
        };
        let is_better = gain_where_false_alarms_cost(1.0) > 0.0
            && gain_where_false_alarms_cost(FUSION_TRAINING.false_alarm_cost) >= 0.0;
        let chance = self.chance();
        let objections = [
            (!guard.holds, Objection::FailsGuard),
            (!is_better, Objection::NoBetter),
            (chance > SIGNIFICANCE, Objection::CouldBeChance),
        ];
        Trial {
            held_out: compare(self.0.iter().map(|it| it.0)),
            chance,
            guard: guard.messages,
            guard_links: guard.links,
            objection: objections.into_iter().find(|it| it.0).map(|it| it.1),
            ..Trial::default()
        }
    }

    /// A paired permutation test: how often the gain is as large when a coin decides, for each
    /// campaign, which filter is which.
    fn chance(&self) -> f64 {
        let mut gains = BTreeMap::<usize, f32>::new();
        for (pair, campaign, weight) in &self.0 {
            *gains.entry(*campaign).or_default() += weight * pair.score_gain();
        }
        let mut rng = StdRng::seed_from_u64(1);
        let is_as_large = |_: &u32| gains.values().filter(|_| rng.random()).sum::<f32>() <= 0.0;
        let as_large = (0..SHUFFLES).filter(is_as_large).count();
        (as_large + 1) as f64 / f64::from(SHUFFLES + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(phishing: bool, before: f32, after: f32) -> Pair {
        let [before, after] = [before, after].map(|score| Answer {
            is_flagged: score > 0.5,
            score,
        });
        Pair {
            phishing,
            before,
            after,
        }
    }

    fn objection(pairs: impl Iterator<Item = (Pair, usize)>) -> Option<Objection> {
        let answers = pairs.map(|(pair, campaign)| (pair, campaign, 1.0));
        let guard = GuardFigures {
            holds: true,
            ..GuardFigures::default()
        };
        Answers(answers.collect()).trial(&guard).objection
    }

    #[test]
    fn a_gain_must_span_campaigns() {
        let caught = |campaigns: usize| {
            objection((0..40).map(|index| (pair(true, 0.1, 0.9), index % campaigns)))
        };
        assert_eq!(caught(3), Some(Objection::CouldBeChance));
        assert_eq!(caught(8), None);
    }

    #[test]
    fn catching_more_does_not_excuse_many_false_alarms() {
        let pairs = (0..50).map(|index| (pair(index < 35, 0.1, 0.9), index));
        assert_eq!(objection(pairs), Some(Objection::NoBetter));
    }

    #[test]
    fn wrong_labels_do_not_make_a_worse_model_look_better() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..20 {
            // The candidate hedges, and is wrong one time in five where its rival is right.
            let pairs = Vec::from_iter((0..200).map(|campaign| {
                let (truth, is_spoilt) = (rng.random::<bool>(), rng.random_bool(0.2));
                let after = if truth != is_spoilt { 0.7 } else { 0.3 };
                let label = truth != rng.random_bool(0.3);
                (pair(label, f32::from(truth), after), campaign)
            }));
            assert!(objection(pairs.into_iter()).is_some());
        }
    }
}
