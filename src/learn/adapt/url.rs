//! Adapts the URL model's table of n-gram weights. Its convolutions stay as they are: a few
//! hundred links can teach which sites are whose, but not what links look like.

use anyhow::Context;
use rustc_hash::FxHashSet;
use url::Url;

use super::lessons::Lesson;
use super::linear::{Point, add_shifts, shifts};
use crate::learn::onnx::Written;
use crate::models::url_input::{FIELDS, GRAM_BITS, UrlInput};

const WEIGHTS: usize = 1 << GRAM_BITS;
const GOAL: f32 = 2.0;
const FORCE: f32 = 2.0;
/// What these have, most links have: shifting that would shift them all.
const PLAIN_LINKS: [&str; 2] = ["https://www.example.com/", "https://example.com/"];

pub fn adapt(onnx: &[u8], lessons: &[&Lesson]) -> anyhow::Result<Vec<u8>> {
    let mut common = FxHashSet::default();
    for link in PLAIN_LINKS {
        common.extend(UrlInput::new(&Url::parse(link)?).grams);
    }
    let mut points = Vec::new();
    for lesson in lessons {
        for (link, probability) in &lesson.links {
            let input = UrlInput::new(link);
            // The network adds up the fields' scores, near enough.
            let features = (0..FIELDS).flat_map(|field| {
                let grams = input.grams_of(field);
                let value = (grams.len() as f32).sqrt().recip();
                grams.iter().map(move |&gram| (gram, value))
            });
            let probability = probability.clamp(1e-6, 1.0 - 1e-6);
            points.push(Point {
                features: features.filter(|it| !common.contains(&it.0)).collect(),
                logit: (probability / (1.0 - probability)).ln(),
                phishing: lesson.phishing,
                goal: if lesson.phishing { GOAL } else { -GOAL },
                force: FORCE * lesson.weight / (lesson.links.len() as f32).sqrt(),
            });
        }
    }
    let mut model = Written::decode(onnx)?;
    let step = model.weights()?.into_iter().rfind(|it| it.rank() == 0);
    let step = step.context("it has no step")?.to_scalar()?;
    let table = model.table(WEIGHTS).context("it has no n-grams")?;
    let shifts = shifts(&Vec::from_iter(&points), WEIGHTS);
    add_shifts(table.iter_mut(), step, &shifts);
    Ok(model.encode())
}
