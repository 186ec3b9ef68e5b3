//! Adapts the n-gram model's answer to "does it read like phishing?". Labels do not say what a
//! message asks for, so that answer stays.

use std::ops::Range;

use super::lessons::Lesson;
use super::linear::{Features, Point, add_shifts, shifts};
use super::rehearsal::Rehearsal;
use crate::models::{Hasher, ModelText, NGRAM_BUCKETS, NgramModel};

/// Log-odds at which wording counts in full, for phishing and against.
const PHISHING_GOAL: f32 = 8.0;
const GENUINE_GOAL: f32 = -4.0;
const FORCE: f32 = 4.0;

pub fn adapt(base: &NgramModel, lessons: &[&Lesson], rehearsal: &Rehearsal) -> NgramModel {
    let (mut hasher, mut points) = (Hasher::default(), Vec::new());
    for lesson in lessons {
        let text = &lesson.text;
        // A message reads as its worst passage does: in genuine mail, none may rise to be that.
        let (passages, goal) = match lesson.phishing {
            true => (vec![base.read(text).1], PHISHING_GOAL),
            false => (text.passages(), GENUINE_GOAL),
        };
        let force = FORCE * lesson.weight / (passages.len() as f32).sqrt();
        points.extend(passages.into_iter().map(|passage| {
            let (features, logit) = read(base, &mut hasher, text, passage);
            Point {
                features,
                logit,
                phishing: lesson.phishing,
                goal,
                force,
            }
        }));
    }
    let points = Vec::from_iter(points.iter().chain(&rehearsal.points));
    let mut adapted = base.clone();
    let (weights, step) = adapted.phishing_weights();
    add_shifts(weights, step, &shifts(&points, NGRAM_BUCKETS));
    adapted
}

/// A passage's features, and the base model's log-odds for it.
pub fn read(
    base: &NgramModel,
    hasher: &mut Hasher,
    text: &ModelText,
    passage: Range<usize>,
) -> (Features, f32) {
    let blocks = text.blocks().into_iter();
    let mut buckets = Vec::new();
    for block in blocks.filter(|block| passage.contains(&block.start)) {
        buckets.extend_from_slice(hasher.buckets(&text.as_str()[block]));
    }
    let idf = Vec::from_iter(buckets.iter().map(|&bucket| base.idf(bucket)));
    let length = idf.iter().map(|it| it * it).sum::<f32>().sqrt().max(1.0);
    let values = idf.into_iter().map(|it| it / length);
    let (reading, _) = base.read(&ModelText::new(&text.as_str()[passage]));
    (buckets.into_iter().zip(values).collect(), reading.phishing)
}
