//! Model-written text, built into the program, that stands in for the corpus: while the models
//! learn from labels, they must go on reading it as before.

use rand::prelude::*;
use rayon::prelude::*;

use super::lessons::Lesson;
use super::linear::Point;
use super::text;
use crate::learn::corpus::read_table;
use crate::learn::examples::{Example, examples};
use crate::models::{Ask, Hasher, NgramModel};

macro_rules! samples {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../models/samples/", $name, ".tsv")))),*]
    };
}

const SAMPLES: &[(&str, &str)] = samples!(
    "ar" "bg" "ca" "cs" "da" "de" "el" "en-accounts" "en-documents" "en-full" "en-invoices"
    "en-jobs" "en-marketing" "en-office" "en-parcels" "en-payroll" "en-tax" "en-wallets"
    "es" "et" "fa" "fi" "fr" "he" "hi" "hr" "hu" "id" "it" "ja" "ko" "lt" "lv" "nl"
    "no" "pl" "pt" "ro" "ru" "sk" "sl" "sv" "th" "tr" "uk" "vi" "zh" "zh-tw"
);
/// Each text must read this much better than before, in log-odds: text that is only like it is
/// held less firmly.
const MARGIN: f32 = 0.5;
const FORCE: f32 = 10.0;
/// The transformer's training needs some text to measure its loss on.
const VALIDATION_TEXTS: usize = 16;
const FEWEST_TEXTS: usize = 200;

pub struct Rehearsal {
    examples: Vec<Example>,
    /// For the n-gram model.
    pub points: Vec<Point>,
}

impl Rehearsal {
    pub fn read(ngram: &NgramModel) -> anyhow::Result<Self> {
        let mut samples = Vec::new();
        for (name, table) in SAMPLES {
            samples.extend(read_table(table, name)?);
        }
        let examples = examples(&samples)?;
        let point = |hasher: &mut Hasher, example: &Example| {
            let worst = ngram.read(&example.text).1;
            let (features, logit) = text::read(ngram, hasher, &example.text, worst);
            Point {
                features,
                logit,
                phishing: example.phishing,
                goal: logit + if example.phishing { MARGIN } else { -MARGIN },
                force: FORCE,
            }
        };
        let points = examples
            .par_iter()
            .map_init(Hasher::default, point)
            .collect();
        Ok(Self { examples, points })
    }

    /// For the transformer: the lessons, and a draw of the built-in text that weighs as much.
    pub fn beside(&self, lessons: &[&Lesson]) -> Vec<Example> {
        let count = (2 * lessons.len()).clamp(FEWEST_TEXTS, self.examples.len());
        let weight = lessons.iter().map(|it| it.weight).sum::<f32>() / count as f32;
        let drawn = self.examples.sample(&mut StdRng::seed_from_u64(1), count);
        let rehearsed = drawn.enumerate().map(|(index, it)| Example {
            weight,
            is_validation: index < VALIDATION_TEXTS,
            ..it.clone()
        });
        let worded = lessons.iter().filter(|it| !it.text.as_str().is_empty());
        let taught = worded.map(|lesson| Example {
            text: lesson.text.clone(),
            phishing: lesson.phishing,
            asks: std::array::from_fn(|ask| !lesson.phishing || ask != Ask::Nothing as usize),
            weight: lesson.weight,
            source: "labels".into(),
            is_validation: false,
        });
        rehearsed.chain(taught).collect()
    }
}
